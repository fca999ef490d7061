import { describe, expect, test } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { POLICY, signedInConsole } from "./browser.ts";

useStoppedClock();

describe("an organization", () => {
  test("opens by its name, and takes a tier, a reset day and caps", async () => {
    const { open, admin, createKey } = await signedInConsole();
    const { org } = await createKey();
    const page = await open(`/_headgate/orgs?org=${org}`);
    const refused = await page.submit({ tier: "pro", resetDay: "32", maxStreams: "1,000" });
    expect([refused.status, refused.invalid]).toEqual([400, ["resetDay"]]);

    const saved = await refused.submit({ resetDay: "15" });
    expect(saved.text).toContain("0 of 1,000 streams");
    expect((await admin("GET", `/orgs/${org}`)).body).toMatchObject({ tier: "pro", resetDay: 15, maxStreams: 1000 });
    expect((await saved.submit({ maxStreams: "" })).text).toContain("0 of 1 streams");
  });

  test("has a webhook list that takes lines as they are pasted", async () => {
    const { open, createKey } = await signedInConsole();
    const path = `/_headgate/orgs/${(await createKey()).org}/webhooks`;
    const refused = await (await open(path)).submit({ ids: `wh_1\n${"x".repeat(300)}` });
    expect(refused.text).toContain("The list has an entry, number 2, that must be text of 1 to 256 characters");

    expect((await refused.submit({ ids: " wh_1 \r\n\r\nwh_2\r\n" })).text).toContain("2 of 2 endpoints");
    const form = await open(path);
    expect(form.fields.ids).toBe("wh_1\nwh_2");
    expect((await form.submit({ ids: "" })).text).toContain("0 of 2 endpoints");
  });
});

describe("the policy page", () => {
  test.each([
    [{ method: "POST", path: "/v1/search" }, "search, by the route POST /v1/search Bucket burst 3, 60 a minute"],
    [{ method: "POST", path: "v1/search", tier: "pro" }, "Bucket burst 50, 60 a minute"],
    [
      { method: "GET", path: "post https://api.example/v1/search?q=1 HTTP/1.1" },
      "Request POST /v1/search Family search",
    ],
    [{ method: "DELETE", path: "/v1/other" }, "default, because no route matches"],
    [
      { method: "POST", path: "/v1/chat" },
      "Token budget 1,000,000 tokens a month for each key Read as openai-chat Output held A call holds",
    ],
    [{ method: "GET", path: "/v1/events" }, "Cap 1 open stream per organization"],
    [{ method: "GET", path: "/openapi.json" }, "Public needs no key"],
    [{ method: "GET", path: "/v1/../x" }, "it gets 400"],
  ])("explains %o", async (query, answer) => {
    const { open } = await signedInConsole();
    expect((await open(`/_headgate/policy?${new URLSearchParams(query)}`)).text).toContain(answer);
  });

  test("says that a closed route is closed", async () => {
    const { open } = await signedInConsole({ ...POLICY, closed: ["POST /v1/search"] });
    const { text } = await open("/_headgate/policy?method=POST&path=/v1/search");
    expect(text).toContain("Closed by the route POST /v1/search, so it gets 503");
  });

  test("promises no output cap on a path that takes none", async () => {
    const { open } = await signedInConsole({
      budget: { routes: ["POST /v1/responses", "POST /v1/responses/compact"] },
    });
    const answerFor = async (path) => (await open(`/_headgate/policy?method=POST&path=${path}`)).text;
    expect(await answerFor("/v1/responses")).toContain("is given a cap");
    expect(await answerFor("/v1/responses/compact")).toContain("Output held A call holds 128,000 tokens");
  });

  test("shows the live numbers, and warns of a doubtful one", async () => {
    const { text } = await (await signedInConsole({ ...POLICY, hourly: { limit: 50 } })).open("/_headgate/policy");
    expect(text).toMatch(/reads a burst of 100, then 300 a minute for each key .*? GET \/\*/);
    expect(text).toContain("Burst for search: 50");
    expect(text).toContain("hourly.limit is below");
  });
});

test("the audit log says who changed what, for one subject or all", async () => {
  const { open, createKey } = await signedInConsole();
  const [key, other] = [await createKey(), await createKey()];
  await (await open(`/_headgate/keys/${key.id}/edit`)).submit({ "families.reads.burst": "2000" });
  const { text } = await open(`/_headgate/audit?subject=${key.id}`);
  expect(text).toContain(
    `Changed the key ${key.id} Bucket reads, burst: not set → 2,000 console 9 Jan 2041, 08:30 UTC`,
  );
  expect(text).not.toContain(other.id);
  expect((await open("/_headgate/audit")).text).toContain(other.id);
});

test("with nothing observed, the report says how to start", async () => {
  expect((await (await signedInConsole()).open("/_headgate/observed")).text).toContain('set mode: "observe"');
});

test("the route checker lists the budget for a route that it does not meter, since it can refuse it", async () => {
  const { open, createKey } = await signedInConsole();
  expect((await (await createKey({ tokenBudget: 0 })).fetch("/v1/me")).status).toBe(429);
  const answerFor = async (path) =>
    /Request GET.*?Answered by/.exec((await open(`/_headgate/policy?path=${path}`)).text)[0];
  expect(await answerFor("/v1/me")).toContain(
    "Token budget 1,000,000 tokens a month for each key; this request uses none, but is refused once it is spent",
  );
  expect(await answerFor("/openapi.json")).not.toContain("budget");
});
