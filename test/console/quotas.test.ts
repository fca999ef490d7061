import { describe, expect, test } from "vitest";
import { DAY_MS, HOUR_MS } from "../../src/core/time.ts";
import { elapse, jump, useStoppedClock } from "../support/clock.ts";
import { uniqueName } from "../support/gateway.ts";
import { signedInConsole } from "./browser.ts";

useStoppedClock();

const POLICY = {
  budget: { tokens: 10_000, routes: [{ route: "POST /v1/chat", api: "openai-chat" }] },
  prices: { models: { small: { input: 0, output: 1000 }, large: { input: 0, output: 2000 } } },
  quotas: {
    daily: { per: "key", requests: 100, every: "day" },
    spend: { per: "org", usd: 50, every: "month" },
    credit: { per: "org", usd: null, every: "never" },
    running: { per: "org", concurrent: 1, routes: ["GET /v1/slow"] },
    each: { per: "user", requests: 1, every: "minute" },
  },
  tiers: { pro: { quotas: { spend: 500, daily: null }, models: ["small"] }, free: {} },
};

/** A chat call uses its whole cap, at a tenth of a cent a token. */
async function origin(request) {
  if (request.url.endsWith("/slow")) return new Response(new ReadableStream());
  const tokens = request.method === "POST" ? (await request.json()).max_tokens : 0;
  return Response.json({ usage: { prompt_tokens: 0, completion_tokens: tokens, total_tokens: tokens } });
}

async function customer(fields = {}, ofOrg = undefined) {
  const browser = await signedInConsole(POLICY, { origin });
  const org = uniqueName("org");
  if (ofOrg) await browser.admin("PATCH", `/orgs/${org}`, ofOrg);
  const key = await browser.createKey({ org, ...fields });
  const [keyPage, orgPage] = [`/_headgate/keys/${key.id}`, `/_headgate/orgs/${org}`];
  return {
    ...browser,
    ...{ key, org, keyPage, orgPage },
    read: async () => (await browser.admin("GET", `/keys/${key.id}`)).body,
    async chat(tokens, model = "small") {
      const response = await key.fetch("/v1/chat", { json: { model, max_tokens: tokens } });
      await response.text();
      return response.status;
    },
    /** The first finding once refusals are counted, and the form that its first remedy leads to. */
    async diagnose() {
      await elapse(3000);
      const { html } = await browser.open(keyPage);
      const [, title, href] = /class="finding \w+"><div><h2>([^<]+).*?href="([^"]+)"/s.exec(html);
      return { title: title.replace("&#39;", "'"), remedy: await browser.open(href) };
    },
  };
}

test("a key's page and its organization's show each quota, with dollars as dollars", async () => {
  const { chat, open, keyPage, orgPage } = await customer();
  await chat(1250);
  const spend = "$1.25 of $50.00 a month $48.75 left Nothing held 80% mark Resets on 1 Feb 2041";
  expect((await open(orgPage)).text).toContain(`Quota spend ${spend}`);
  const { text } = await open(keyPage);
  expect(text).toContain(`Quota spend Organization ${spend}`);
  expect(text).toContain("Quota daily Correct the count 1 of 100 requests a day 99 left Resets on 10 Jan 2041");
  expect(text).not.toContain("Quota credit");
});

describe("the diagnosis", () => {
  test("leads from a key's quota to a raise that lasts until it resets", async () => {
    const { chat, diagnose, read } = await customer({ quotas: { daily: 1 } });
    expect([await chat(1), await chat(1)]).toEqual([200, 429]);
    const { title, remedy } = await diagnose();
    expect([title, remedy.fields["quotas.daily"]]).toEqual(["The daily quota is reached", "2"]);
    await remedy.submit({ until: "cycle" });
    expect(await chat(1)).toBe(200);
    expect((await read()).temporary).toEqual([{ until: "2041-01-10T00:00:00.000Z", quotas: { daily: 2 } }]);
  });

  test("leads from an organization's dollars to the organization's form", async () => {
    const { chat, diagnose, orgPage } = await customer({}, { quotas: { spend: 0.5 } });
    expect([await chat(500), await chat(1)]).toEqual([200, 429]);
    const { title, remedy } = await diagnose();
    expect([title, remedy.fields["quotas.spend"]]).toEqual(["The organization's spend quota is spent", "$1.00"]);
    const raised = await remedy.submit();
    expect([raised.path, raised.text]).toEqual([orgPage, expect.stringContaining("spend: $1.00 a month until")]);
    expect(await chat(1)).toBe(200);
  });

  test("leads from an empty balance to credit, which a double submit adds once", async () => {
    const { chat, diagnose, read } = await customer({}, { quotas: { credit: 0 } });
    expect(await chat(1)).toBe(402);
    const { remedy } = await diagnose();
    expect((await remedy.submit({ amount: "much" })).invalid).toEqual(["amount"]);
    await Promise.all([remedy.submit({ amount: "$12.50" }), remedy.submit({ amount: "$12.50" })]);
    expect((await remedy.submit({ amount: "13" })).status).toBe(409);
    expect([(await read()).quotas.credit.limit, await chat(1)]).toEqual([12.5, 200]);
  });

  test("names calls at once, an end user's quota and a model that is not allowed", async () => {
    const busy = await customer();
    await busy.key.fetch("/v1/slow");
    expect((await busy.diagnose()).title).toBe("The organization's running quota is reached");

    const shared = await customer();
    for (let sent = 0; sent < 2; sent++) await shared.key.fetch("/v1/items", { headers: { "x-headgate-user": "u" } });
    expect(await shared.diagnose()).toMatchObject({
      title: "1 request refused today, by the each quota",
      remedy: { path: `${shared.orgPage}/raise?limit=quota%3Aeach` },
    });

    const { chat, diagnose } = await customer({ tier: "pro" });
    expect(await chat(1, "large")).toBe(403);
    const { title, remedy } = await diagnose();
    expect(title).toBe("1 request refused today, by the list of models");
    await remedy.submit({ models: "small, lar*" });
    expect(await chat(1, "large")).toBe(200);
  });

  test.each([
    ["keyPage", "This key is suspended"],
    ["orgPage", "Its organization is suspended"],
  ])("leads from a suspension on the %s to lifting it", async (page, expected) => {
    const { chat, diagnose, open, ...pages } = await customer();
    await (await open(`${pages[page]}/suspend`)).submit();
    jump(5000);
    expect(await chat(1)).toBe(403);
    const { title, remedy } = await diagnose();
    expect(title).toBe(expected);
    await remedy.submit();
    jump(5000);
    expect(await chat(1)).toBe(200);
  });
});

test("a key with room, but less than its calls need, is blocked until there is enough or an hour has passed", async () => {
  const { chat, diagnose, open, read, admin, key, org } = await customer();
  await chat(9000);
  expect((await read()).blockedBy).toEqual([]);
  expect(await chat(2000)).toBe(429);
  expect((await diagnose()).title).toBe("The token budget has too little left for this key's calls");
  expect((await open(`/_headgate/?org=${org}`)).text).toContain("Blocked token budget");

  const blockedAt = async (tokenBudget) => (await admin("PATCH", `/keys/${key.id}`, { tokenBudget })).body.blockedBy;
  expect([await blockedAt(12_000), await blockedAt(10_001)]).toEqual([[], ["budget"]]);
  jump(HOUR_MS);
  expect((await read()).blockedBy).toEqual([]);
});

test("the forms set a quota, lift it and give it back, and refuse what is not an amount", async () => {
  const { open, keyPage, orgPage, read } = await customer();
  const save = async (path, typed) => {
    await (await open(path)).submit(typed);
    const { quotas } = await read();
    return [quotas.daily.limit, quotas.spend.limit];
  };
  expect(await save(`${keyPage}/edit`, { "quotas.daily": "5k" })).toEqual([5000, 50]);
  expect(await save(`${keyPage}/edit`, { "quotas.daily": "", "none.daily": "on" })).toEqual([null, 50]);
  expect(await save(`${keyPage}/edit`, { "none.daily": undefined })).toEqual([100, 50]);
  expect(await save(orgPage, { "quotas.spend": "$1,250.50", "quotas.daily": "7" })).toEqual([7, 1250.5]);
  expect(await save(orgPage, { "quotas.spend": "" })).toEqual([7, 50]);
  for (const typed of [
    { "quotas.spend": "1,5" },
    { "quotas.daily": "2.5" },
    { "quotas.spend": "9", "none.spend": "on" },
  ]) {
    expect((await (await open(orgPage)).submit(typed)).invalid).toEqual([Object.keys(typed)[0]]);
  }
  expect((await open(`${keyPage}/edit`)).fields).not.toHaveProperty(["quotas.spend"]);
});

test("a charge is corrected once, in the key's limits and its organization's", async () => {
  const { chat, open, keyPage, read } = await customer();
  await chat(1000);
  const form = await open(`${keyPage}/adjust`);
  for (let sent = 0; sent < 2; sent++) await form.submit({ tokens: "400", usd: "0.40", note: "Bad answer" });
  expect(await read()).toMatchObject({ budget: { used: 600 }, quotas: { spend: { used: 0.6 } } });
  expect((await open(keyPage)).text).toContain("Dollars: -$0.40");
});

test("a key moves to another organization, and is listed there", async () => {
  const { open, keyPage, key } = await customer();
  const org = uniqueName("new");
  expect((await (await open(`${keyPage}/move`)).submit({ org })).text).toContain("The key is moved.");
  expect((await open(`/_headgate/orgs/${org}`)).text).toContain(key.id);
});

test("after a rotation, the page says until when the old secret works, and ends it", async () => {
  const { open, admin, keyPage, key, chat, fetch } = await customer();
  const { body } = await admin("POST", `/keys/${key.id}/rotate`, { graceSeconds: DAY_MS / 1000 });
  expect(body.graceEndsAt).toBe("2041-01-10T08:30:00.000Z");
  expect((await open(keyPage)).text).toContain("its old secret works until 10 Jan 2041, 08:30 UTC");
  expect((await (await open(`${keyPage}/end-grace`)).submit()).text).not.toContain("works until");
  jump(5000);
  const renewed = await fetch("/v1/items", { headers: { authorization: `Bearer ${body.key}` } });
  expect([await chat(1), renewed.status]).toEqual([401, 200]);
});

test("a change of an organization's tier names the keys that keep their own", async () => {
  const { open, orgPage, key, org, createKey } = await customer({ name: "Legacy", tier: "free" });
  const others = [await createKey({ org }), await createKey({ org, tier: "pro" })];
  const { text } = await (await open(orgPage)).submit({ tier: "pro" });
  expect(text).toContain(`does not reach 1 key with a tier of its own. Key Its own tier Legacy ${key.id} free`);
  for (const { id } of others) expect(text).not.toContain(id);
});

test("the policy page and the route checker state quotas, and Observed states a peak in dollars", async () => {
  const { open, chat } = await customer({ mode: "observe" }, { quotas: { spend: 0.5 } });
  const { text } = await open("/_headgate/policy?method=POST&path=/v1/chat&tier=pro");
  expect(text).toContain("Quota spend $500.00 a month for each organization");
  expect(text).toContain(
    "Quota running 1 call at once for each organization A call counts until its reply ends. GET /v1/slow",
  );
  expect(text).toContain("pro Quota spend: $500.00 a month; Quota daily: no limit; Models: small");
  await chat(750);
  await elapse(3000);
  expect((await open("/_headgate/observed")).text).toContain("spend quota 1 $0.75 a month");
});
