import { expect, test } from "vitest";
import { DAY_MS, MINUTE_MS } from "../../src/core/time.ts";
import { elapse, jump, useStoppedClock } from "../support/clock.ts";
import { atOnce, inTurn, pass } from "../support/traffic.ts";
import { POLICY, signedInConsole } from "./browser.ts";

useStoppedClock();

/** Answers a chat call with the usage that its query asks for, and keeps any other stream open. */
function origin(request) {
  const { pathname, searchParams } = new URL(request.url);
  const tokens = Number(searchParams.get("tokens"));
  if (tokens) return Response.json({ usage: { prompt_tokens: 0, completion_tokens: tokens, total_tokens: tokens } });
  if (pathname !== "/v1/events" && pathname !== "/v1/chat") return Response.json({});
  return new Response(new ReadableStream(), { headers: { "content-type": "text/event-stream" } });
}

async function customer(fields) {
  const browser = await signedInConsole(POLICY, { origin });
  const key = await browser.createKey(fields);
  return {
    ...browser,
    key,
    async searchTimes(count) {
      for (let sent = 0; sent < count; sent++) await key.fetch("/v1/search", { json: {} });
    },
    spend: async (tokens) => (await key.fetch(`/v1/chat?tokens=${tokens}`, { json: { max_tokens: 1 } })).text(),
    /** Refusals are counted once they pause. */
    async countRefusals() {
      await elapse(3000);
      await Promise.all(browser.background);
    },
    async look(query = "") {
      const page = await browser.open(`/_headgate/keys/${key.id}${query}`);
      const findings = page.html.matchAll(/class="finding (\w+)"><div><h2>([^<]+)/g);
      return { ...page, findings: [...findings].map(([, tone, title]) => `${tone}: ${title}`) };
    },
  };
}

test("with room everywhere, it says where else a 429 can come from", async () => {
  const { findings, text } = await (await customer()).look();
  expect(findings).toEqual(["good: No limit is refusing this key"]);
  expect(text).toMatch(/address throttle.*your origin/);
});

test("a key whose scopes have all left the policy, or that has no address, is not said to be fine", async () => {
  const { createKey } = await signedInConsole({ ...POLICY, scopes: { read: ["GET /*"], old: ["POST /*"] } });
  const { open, admin } = await signedInConsole({ ...POLICY, scopes: { read: ["GET /*"] } });
  const textOf = async ({ id }) => (await open(`/_headgate/keys/${id}`)).text;
  const [lost, narrowed] = [await createKey({ scopes: ["old"] }), await createKey({ scopes: ["old", "read"] })];
  expect(await textOf(lost)).toMatch(/is allowed no scopes\s*The policy no longer has old\./);
  expect(await textOf(await createKey({ addresses: [] }))).toContain("This key is allowed no addresses");
  expect(await textOf(narrowed)).toMatch(/No limit is refusing this key.*outside its scopes gets 403/);
  const { body } = await admin("GET", `/keys/${narrowed.id}`);
  expect([body.scopes, body.overrides.scopes]).toEqual([["read"], ["old", "read"]]);
});

test("a refusal by the budget is put down to the prompt, since a cap is lowered", async () => {
  const { key, countRefusals, look } = await customer({ tokenBudget: 100 });
  expect((await key.fetch("/v1/chat", { json: { messages: [{ content: "word ".repeat(500) }] } })).status).toBe(429);
  await countRefusals();
  expect((await look()).text).toContain("A call must fit with its prompt and a short answer.");
});

test("an empty bucket is named, and still is after it has refilled", async () => {
  const { searchTimes, countRefusals, look, signIn } = await customer();
  await searchTimes(5);
  expect((await look()).findings).toEqual(["bad: The search bucket is empty"]);
  await countRefusals();
  expect((await look()).findings).toEqual(["warn: 2 requests refused today, by the search bucket"]);

  jump(DAY_MS);
  await signIn();
  expect((await look()).findings).toEqual(["warn: 2 requests refused since yesterday began, by the search bucket"]);
  jump(DAY_MS);
  await signIn();
  expect((await look()).text).toContain("Its last refusal was on 9 Jan 2041.");
});

test("steady refusals by a bucket are named from their first second, and then counted twice a minute", async () => {
  const { key, look, objects, admin } = await customer();
  await admin("PATCH", `/keys/${key.id}`, { families: { search: { perMinute: 600 } } });
  async function burstsFor(durationMs) {
    for (let leftMs = durationMs; leftMs > 0; leftMs -= 500) {
      await atOnce(5, () => key.fetch("/v1/search", { json: {} }));
      await pass({ objects }, 500);
    }
  }
  await burstsFor(1500);
  expect((await look()).findings).toEqual(["warn: 4 requests refused today, by the search bucket"]);
  await burstsFor(26_000);
  expect(objects.calls.filter(({ method }) => method === "tally")).toHaveLength(2);
});

test("those who are known only by their address have one row on Observed", async () => {
  const quotas = { tries: { per: "address", requests: 1, every: "hour", mode: "observe" } };
  const browser = await signedInConsole({ ...POLICY, quotas });
  await inTurn(3, () => browser.fetch("/openapi.json"));
  await pass(browser, 3000);
  expect((await browser.open("/_headgate/observed")).text).toContain(
    "Callers by address tries quota 2 3 requests an hour",
  );
});

test("the hourly limit says how long it lasts, and refusals are ranked by limit", async () => {
  const { key, searchTimes, countRefusals, look } = await customer({ hourlyLimit: 4 });
  await searchTimes(4);
  for (let sent = 0; sent < 3; sent++) await key.fetch("/v1/items");
  await countRefusals();
  jump(20 * MINUTE_MS);
  const { findings, text } = await look();
  expect(findings).toEqual([
    "bad: The hourly limit is reached",
    "warn: 3 requests refused today, most often by the hourly limit",
  ]);
  expect(text).toContain("Every request gets 429 for the next 40 minutes.");
  expect(text).toContain("2 by the hourly limit, 1 by the search bucket.");
});

test("a budget goes from a note to a warning to the cause", async () => {
  const { spend, look } = await customer();
  await spend(799_999);
  expect((await look()).findings).toEqual(["good: No limit is refusing this key"]);
  await spend(1);
  expect((await look()).findings).toEqual(["info: 80% of the token budget is used"]);
  await spend(195_000);
  expect((await look()).findings).toEqual(["warn: Only small calls still fit the token budget"]);
  await spend(5000);
  const { findings, text } = await look();
  expect(findings).toEqual(["bad: The token budget is spent"]);
  expect(text).toContain("Resets on 1 Feb 2041");
});

test("holds that fill the budget are named, and can be dropped", async () => {
  const { key, look, open } = await customer();
  await key.fetch("/v1/chat", { json: { max_tokens: 999_000, stream: true } });
  const { findings, text } = await look();
  expect(findings).toEqual(["bad: Calls in flight hold the rest of the token budget"]);
  expect(text).toMatch(/999,\d{3} held for 1 call/);
  expect((await (await open(`/_headgate/keys/${key.id}/drop-holds`)).submit()).text).toContain("Nothing held");
});

test("a stream of another key of the organization is found", async () => {
  const { key, createKey, look } = await customer();
  await (await createKey({ org: key.org })).fetch("/v1/events");
  expect((await look()).findings).toEqual(["bad: Every stream slot is taken"]);
});

test("a full webhook list is noted, but never as the cause of a 429", async () => {
  const { key, admin, searchTimes, countRefusals, look } = await customer();
  await admin("PUT", `/orgs/${key.org}/webhooks`, { ids: ["a", "b"] });
  await searchTimes(4);
  await countRefusals();
  expect((await look()).findings).toEqual([
    "warn: 1 request refused today, by the search bucket",
    "info: Every webhook place is taken",
  ]);
});

test("an expired key is a 401, whatever its limits say", async () => {
  const { searchTimes, look } = await customer({ expiresAt: "2041-01-09T08:31:00Z", hourlyLimit: 1 });
  await searchTimes(1);
  jump(MINUTE_MS);
  expect((await look()).findings).toEqual(["bad: This key has expired"]);
});

test("a limit in observe mode is never blamed, and the report shows who passed it and how far", async () => {
  const { key, searchTimes, countRefusals, look, open } = await customer({
    name: "Trial",
    mode: "observe",
    hourlyLimit: 4,
  });
  await searchTimes(6);
  await countRefusals();
  const { findings } = await look();
  expect(findings).toContain("info: The hourly limit is reached");
  expect(findings.filter((finding) => !finding.startsWith("info"))).toEqual([]);

  const { text } = await open("/_headgate/observed?days=1");
  expect(text).toContain(`Trial ${key.id} ${key.org} search bucket 3 6 a minute, burst 6`);
  expect(text).toContain(`Trial ${key.id} ${key.org} hourly limit 2 6 an hour`);
});

test("the charts place each day, and cover the chosen period", async () => {
  const { spend, look, signIn } = await customer();
  await spend(400);
  jump(30 * DAY_MS);
  await signIn();
  await spend(100);
  const month = await look();
  expect(month.text).toContain("Tokens Peak 100 100");
  const quarter = await look("?period=3-months");
  expect(quarter.text).toContain("Tokens Peak 400 500");
  expect(quarter.html).toContain('<rect x="39.15" y="0" width="0.7" height="100"><title>9 Jan 2041: 400</title>');
  expect(quarter.html).toContain('<rect x="69.15" y="75" width="0.7" height="25"><title>8 Feb 2041: 100</title>');
});

test("it gives no all-clear on what it could not read", async () => {
  const { objects, look } = await customer();
  objects.fail("HEADGATE_KEY", "throw", { method: "usage" });
  objects.fail("HEADGATE_REGISTRY", "throw", { method: "audit" });
  expect(await look()).toMatchObject({ status: 200, findings: ["info: Part of the picture is missing"] });
  objects.fail("HEADGATE_KEY", "throw");
  expect(await look()).toMatchObject({ status: 503, text: expect.stringContaining("Reload this page") });
});
