import { describe, expect, test } from "vitest";
import { useStoppedClock } from "../support/clock.ts";
import { METERING } from "../support/quotas.ts";
import { signedInConsole, withKey } from "./browser.ts";

useStoppedClock();

describe("a typed number", () => {
  const policy = {
    ...METERING,
    hourly: {},
    prices: { models: { small: { input: 1, output: 1 } } },
    quotas: { spend: { per: "key", usd: 5, every: "month" } },
  };

  test("may have decimals before its k or M, and three of a dollar, which the form reads back", async () => {
    const { openKey, read } = await withKey({}, policy);
    await (await openKey("edit")).submit({ tokenBudget: "7.5M", hourlyLimit: "1.5k", "quotas.spend": "$1.125" });
    expect((await read()).overrides).toEqual({ tokenBudget: 7_500_000, hourlyLimit: 1500, quotas: { spend: 1.125 } });
    expect((await openKey("edit")).fields["quotas.spend"]).toBe("$1.125");
  });

  test.each(["quotas.spend", "tokenBudget"])("in %s is questioned if it reads two ways", async (field) => {
    const { openKey, read } = await withKey({}, policy);
    const page = await (await openKey("edit")).submit({ [field]: "1.500" });
    expect([page.invalid, page.text]).toEqual([[field], expect.stringContaining("may mark thousands or decimals")]);
    expect((await read()).overrides).toEqual({});
  });
});

describe("a pasted list", () => {
  async function withList(ids = []) {
    const { open, admin, key } = await withKey();
    await admin("PUT", `/orgs/${key.org}/webhooks`, { ids });
    const form = await open(`/_headgate/orgs/${key.org}/webhooks`);
    return { form, saved: async () => (await admin("GET", `/orgs/${key.org}`)).body.webhookIds };
  }

  test.each([
    "wh_1, wh_2,",
    "wh_1 wh_2",
    "wh_1;wh_2",
    "wh_1\twh_2\r\n\r\nwh_1",
    '[\n  "wh_1",\n  "wh_2"\n]',
    "['wh_1', 'wh_2']",
    "“wh_1” `wh_2`",
    "- wh_1\n- wh_2",
    "1. wh_1\n2. wh_2",
  ])("%j is two webhook ids", async (ids) => {
    const { form, saved } = await withList();
    await form.submit({ ids });
    expect(await saved()).toEqual(["wh_1", "wh_2"]);
  });

  test.each(["https://api.example/v1/webhooks/wh_1", "wh_1\thttps://hooks.example/in", '[{"id": "wh_1"}]'])(
    "%j is questioned",
    async (ids) => {
      const { form, saved } = await withList(["old"]);
      expect((await form.submit({ ids })).text).toContain("does not look like an id");
      expect(await saved()).toEqual(["old"]);
    },
  );

  test("keeps the odd ids that an origin gave", async () => {
    const ids = ["1.", "[a]", "a, b", "gid://shop/Hook/1", "https://hooks.example/1", 'say "hi"'];
    const { form, saved } = await withList(ids);
    await form.submit({ ids: `${form.fields.ids}\nnew` });
    expect((await saved()).toSorted()).toEqual([...ids, "new"].toSorted());
  });

  test("of models may be JSON too", async () => {
    const { openKey, read } = await withKey();
    await (await openKey("edit")).submit({ models: '["gpt-5*", "claude[1m]"]' });
    expect((await read()).models).toEqual(["gpt-5*", "claude[1m]"]);
  });
});

describe("the route checker", () => {
  const answerFor = async (path) =>
    (await (await signedInConsole()).open(`/_headgate/policy?${new URLSearchParams({ method: "GET", path })}`)).text;

  test.each([
    ["api.example.com/v1/items?page=2", "GET /v1/items"],
    ["localhost:8787/v1/items", "GET /v1/items"],
    ["127.0.0.1/v1/items", "GET /v1/items"],
    ["https://api.example.com", "GET /"],
    ["post api.example.com:8443/v1/search", "POST /v1/search"],
    ["POST /v1/search HTTP/1.1", "POST /v1/search"],
    ["curl https://api.example.com/v1/items", "GET /v1/items"],
    ["curl -X POST 'https://api.example.com/v1/search'", "POST /v1/search"],
    ["v1.0/items", "GET /v1.0/items"],
    ["openapi.json", "GET /openapi.json"],
    [".well-known/keys", "GET /.well-known/keys"],
  ])("reads %s as %s", async (typed, request) => {
    expect(await answerFor(typed)).toContain(`Request ${request} `);
  });

  test.each(["/v1/a /v1/b", "curl -d '{}' https://api.example.com/v1/search"])("questions %s", async (typed) => {
    expect(await answerFor(typed)).toContain("Give one path or one address");
  });
});
