import { reset } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Webhook } from "standardwebhooks";
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { jump, START, useStoppedClock } from "../support/clock.ts";
import { captureLogs } from "../support/gateway.ts";
import { DAY, HOUR, MINUTE, openKey, openReply, SECOND, spending, waitingOrigin } from "../support/keys.ts";
import { listen } from "../support/origins.ts";
import { chatOf, costing, openQuotas } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { credits, openUnits } from "../support/units.ts";

useStoppedClock();

const ALERT_URL = "https://alerts.example/hooks/T0PSECRET";
const ALERT_SECRET = `whsec_${btoa("twenty-four random bytes")}`;

/** Stands in for the operator's receiver. No request leaves the isolate. */
const receiver = {};

beforeEach(() => {
  Object.assign(env, { ALERT_URL, ALERT_SECRET });
  Object.assign(receiver, { posts: [], answer: () => new Response(null, { status: 204 }) });
  vi.spyOn(globalThis, "fetch").mockImplementation(async (request, init) => {
    const { url, method, headers } = request;
    receiver.posts.push({
      url,
      method,
      headers: Object.fromEntries(headers),
      body: await request.text(),
      atMs: Date.now(),
    });
    return receiver.answer(init.signal);
  });
});

afterEach(() => {
  Object.assign(env, { ALERT_URL: undefined, ALERT_SECRET: undefined });
});

const percentsPosted = () => receiver.posts.map(({ body }) => JSON.parse(body).data.percent);

/** A key with a budget of 10,000, whose `spend` makes a call of that cost and lets a second pass. */
async function watchedKey(setUp) {
  const origin = async (request) => spending((await request.json()).cost);
  const key = await openKey({ origin, tokenBudget: 10_000, ...setUp });
  const object = storedObject("HEADGATE_KEY", key.id);
  async function spend(cost) {
    expect((await key.chat({ max_tokens: 1, cost })).status).toBe(200);
    await object.runAlarmsFor(SECOND);
  }
  return { ...key, ...object, spend };
}

describe("an alert", () => {
  it("is a Standard Webhooks event, with a text for chat tools", async () => {
    const key = await watchedKey({ name: "Nightly job" });
    await key.spend(8000);
    const [{ url, method, headers, body }] = receiver.posts;
    expect([url, method]).toEqual([ALERT_URL, "POST"]);
    expect(new Webhook(ALERT_SECRET).verify(body, headers)).toMatchObject({
      timestamp: START.toISOString(),
      text: expect.stringMatching(/Nightly job.*80%.*8,000 of 10,000/),
      data: { keyId: key.id, org: key.org, percent: 80, used: 8000, limit: 10_000 },
    });
  });

  it("keeps a name from becoming a mention or a link", async () => {
    const key = await watchedKey({ name: "<!channel> @all [pay](https://x.example)" });
    await key.spend(8000);
    expect(JSON.parse(receiver.posts[0].body).text).not.toMatch(/<!|@all|\]\(/);
  });

  it("goes out at 80% and at 100%, not a token sooner", async () => {
    const key = await watchedKey({ mode: "observe" });
    const counts = [];
    for (const cost of [7999, 1, 1999, 1, 5000]) {
      await key.spend(cost);
      counts.push(receiver.posts.length);
    }
    expect([counts, percentsPosted()]).toEqual([
      [0, 1, 1, 2, 2],
      [80, 100],
    ]);
  });

  it("goes out for both when one call passes both, in order", async () => {
    const key = await watchedKey();
    await key.chat({ max_tokens: 1, cost: 20_000 });
    await key.evict();
    await key.runAlarmsFor(SECOND);
    expect(percentsPosted()).toEqual([80, 100]);
  });

  it("goes out once per cycle, across evictions, and again in the next", async () => {
    const key = await watchedKey();
    await key.spend(8000);
    for (let day = 0; day < 22; day += 2) {
      await key.evict();
      await key.runAlarmsFor(2 * DAY);
      await key.spend(1);
    }
    expect(percentsPosted()).toEqual([80]);
    await key.runAlarmsFor(DAY);
    await key.spend(8000);
    expect(percentsPosted()).toEqual([80, 80]);
    expect(new Set(receiver.posts.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
  });

  it("goes out when the budget is lowered under what was used", async () => {
    const key = await watchedKey();
    await key.spend(900);
    await key.change({ tokenBudget: 1000 });
    await key.runAlarmsFor(SECOND);
    expect(percentsPosted()).toEqual([80]);
  });

  it("goes out for a dead Worker's hold within five minutes, with no further request", async () => {
    const reply = openReply();
    const key = await watchedKey({ origin: () => reply.response });
    listen(await key.chat({ max_tokens: 9000, stream: true }));
    reply.event({ choices: [{ delta: { content: "Hi" } }], usage: { prompt_tokens: 10, completion_tokens: 8500 } });
    await key.pass(21 * SECOND);
    vi.clearAllTimers();
    vi.setSystemTime(START.getTime() + 20 * SECOND);
    await key.runAlarmsFor(30 * SECOND);
    expect(percentsPosted()).toEqual([]);
    await key.evict();
    await key.runAlarmsFor(4.5 * MINUTE + SECOND);
    expect(percentsPosted()).toEqual([80]);
  });

  it("goes by the policy's own percents", async () => {
    const key = await watchedKey({ policy: { budget: { alertPercents: [50] } } });
    await key.spend(10_000);
    expect(percentsPosted()).toEqual([50]);
  });

  it("does not go out for a key without a budget", async () => {
    const key = await watchedKey({ tokenBudget: null });
    await key.spend(9_000_000);
    expect(percentsPosted()).toEqual([]);
  });

  it("does not go out for a share of an old tier, at an adjustment or a request that is judged again", async () => {
    const policy = { tiers: { free: { budget: { tokens: 10_000 } }, pro: { budget: { tokens: 1_000_000 } } } };
    const key = await watchedKey({ policy, tokenBudget: undefined });
    await key.changeOrg({ tier: "free" });
    await key.spend(100);
    await key.changeOrg({ tier: "pro" });
    await key.admin("POST", `/keys/${key.id}/adjustments`, { tokens: 8500, reference: "a" });
    jump(10 * SECOND);
    await key.spend(100);
    expect(percentsPosted()).toEqual([]);
  });

  it("does not go out for a key that was only renamed, and is well within its organization's tier", async () => {
    const policy = { importedKeys: true, budget: { tokens: 1000 }, tiers: { pro: { budget: { tokens: 1_000_000 } } } };
    const key = await openKey({ policy });
    await key.changeOrg({ tier: "pro" });
    const keys = [{ key: `sk-${key.org}`, org: key.org, usedTokens: 5000 }];
    const [{ id }] = (await key.admin("POST", "/keys/import", { keys })).results;
    await key.admin("PATCH", `/keys/${id}`, { name: "Renamed" });
    await storedObject("HEADGATE_KEY", id).runAlarmsFor(SECOND);
    expect(percentsPosted()).toEqual([]);
  });
});

describe("an alert that is not delivered", () => {
  it.each([
    ["a 500", () => new Response(null, { status: 500 })],
    ["a redirect", () => new Response(null, { status: 302, headers: { location: "https://other.example/" } })],
    ["a failed connection", () => Promise.reject(new Error("Refused."))],
  ])("after %s is retried as the same message, across an eviction, until it is", async (_, failure) => {
    const key = await watchedKey();
    receiver.answer = failure;
    await key.spend(8000);
    await key.evict();
    await key.runAlarmsFor(3 * HOUR);
    const failed = receiver.posts.length;
    receiver.answer = () => new Response("ok");
    await key.runAlarmsFor(2 * DAY);

    expect(failed).toBeGreaterThan(2);
    expect(receiver.posts).toHaveLength(failed + 1);
    expect(new Set(receiver.posts.map(({ headers, body }) => headers["webhook-id"] + body)).size).toBe(1);
    const { body, headers, atMs } = receiver.posts.at(-1);
    jump(atMs - Date.now());
    expect(new Webhook(ALERT_SECRET).verify(body, headers).data.percent).toBe(80);
  });

  it("is given up after a day, which is logged without the address, and is not raised again", async () => {
    const key = await watchedKey();
    const logs = captureLogs();
    receiver.answer = () => new Response(null, { status: 500 });
    await key.spend(8000);
    await key.runAlarmsFor(3 * DAY);
    await key.spend(1);
    expect(Math.floor((receiver.posts.at(-1).atMs - START.getTime()) / HOUR)).toBe(24);
    expect(receiver.posts.length).toBeLessThan(50);
    expect(logs.filter(({ event }) => event === "alert_abandoned")).toMatchObject([{ keyId: key.id }]);
    expect(JSON.stringify(logs)).not.toContain("T0PSECRET");
  });

  it("to a receiver that never answers is retried", async () => {
    const key = await watchedKey();
    await key.chat({ max_tokens: 1, cost: 8000 });
    receiver.answer = async (signal) => {
      vi.advanceTimersByTime(30 * SECOND);
      signal.throwIfAborted();
      return new Response("Too late.");
    };
    await key.runAlarmsFor(SECOND);
    receiver.answer = () => new Response("ok");
    await key.runAlarmsFor(HOUR);
    expect(percentsPosted()).toEqual([80, 80]);
  });

  it("is never sent unsigned, and goes out once the secret is set", async () => {
    env.ALERT_SECRET = undefined;
    const key = await watchedKey();
    const logs = captureLogs();
    await key.spend(8000);
    expect(percentsPosted()).toEqual([]);
    expect(logs).toContainEqual(expect.objectContaining({ error: expect.stringContaining("ALERT_SECRET") }));
    env.ALERT_SECRET = ALERT_SECRET;
    await key.runAlarmsFor(MINUTE);
    expect(percentsPosted()).toEqual([80]);
  });
});

describe("a quota's alert", () => {
  /** `request` makes so many requests, and lets the quota's object send what they raised. */
  async function watchedQuota(quota) {
    const key = await openKey({ policy: { quotas: { q: { requests: 10, ...quota } } } });
    async function request(count) {
      for (let made = 0; made < count; made++) await key.fetch("/", { headers: { "x-acme-user": "<!here>" } });
      await key.objects.idle();
      const { binding, name } = key.objects.calls.findLast(({ values }) => JSON.stringify(values).includes('"q"'));
      await storedObject(binding, name).runAlarmsFor(SECOND);
      return percentsPosted();
    }
    return { ...key, request };
  }

  it.each(["key", "org", "user"])("per %s says whose it is, and is armed again by a raise", async (per) => {
    const key = await watchedQuota({ per, every: "day" });
    expect([await key.request(7), await key.request(1), await key.request(9)]).toEqual([[], [80], [80, 100]]);
    const { type, text, data } = JSON.parse(receiver.posts[0].body);
    expect([type, data]).toMatchObject(["quota.threshold_reached", { org: key.org, quota: "q", per, used: 8 }]);
    expect([data.user, text.includes("<")]).toEqual([per === "user" ? "<!here>" : undefined, false]);

    await key.changeOrg({ quotas: { q: 20 } });
    expect([await key.request(5), await key.request(5)]).toEqual([
      [80, 100],
      [80, 100, 80, 100],
    ]);
  });

  it.each(["key", "org", "user"])("per %s is not raised by a share of an amount that has been raised", async (per) => {
    const key = await watchedQuota({ per, every: "day" });
    await key.request(7);
    await key.changeOrg({ quotas: { q: 20 } });
    jump(10 * SECOND);
    expect([await key.request(8), await key.request(1)]).toEqual([[], [80]]);
  });

  it("is raised though its ledger misses the Worker's word at first", async () => {
    const key = await watchedQuota({ per: "key", every: "day" });
    await key.request(7);
    key.objects.fail("HEADGATE_KEY", "throw", { method: "end" });
    expect(await key.request(1)).toEqual([]);
    key.objects.recover();
    await key.pass(10 * SECOND);
    expect(await key.request(0)).toEqual([80]);
  });

  it("is not raised by a request that another limit refuses", async () => {
    const quotas = { q: { per: "key", requests: 10, every: "day" }, all: { per: "org", requests: 7, every: "hour" } };
    const key = await openKey({ policy: { quotas } });
    const statuses = [];
    for (let made = 0; made < 8; made++) statuses.push((await key.fetch("/")).status);
    await key.objects.idle();
    await storedObject("HEADGATE_KEY", key.id).runAlarmsFor(SECOND);
    expect([statuses.at(-1), percentsPosted()]).toEqual([429, []]);
  });

  it("is armed again by a credit, for a share of what is left", async () => {
    const key = await watchedQuota({ per: "org", requests: 50, every: "never" });
    await key.request(50);
    await key.admin("POST", `/orgs/${key.org}/credits`, { quota: "q", amount: 10, reference: "pay_1" });
    expect([await key.request(7), await key.request(1)]).toEqual([
      [80, 100],
      [80, 100, 80],
    ]);
  });

  it("of an organization is raised by an adjustment, though the organization had gone to sleep", async () => {
    const key = await openKey({ policy: { quotas: { q: { per: "org", tokens: 1000, every: "month" } } } });
    const org = storedObject("HEADGATE_ORGANIZATION", key.org);
    await org.evict();
    await key.admin("POST", `/keys/${key.id}/adjustments`, { tokens: 900, reference: "a" });
    await org.runAlarmsFor(SECOND);
    expect(percentsPosted()).toEqual([80]);
  });

  it("of an end user is raised by a call whose admission it missed", async () => {
    const quotas = { q: { per: "user", tokens: 120, every: "day", mode: "observe" } };
    const key = await openKey({ policy: { quotas } });
    await key.chat({ max_tokens: 1 }, { headers: { "x-acme-user": "ann" } });
    const { name } = key.objects.calls.findLast((call) => call.name.startsWith("#user:"));
    await storedObject("HEADGATE_KEY", name).evict();
    key.objects.fail("HEADGATE_KEY", "throw", { name, method: "reserve" });
    await key.chat({ max_tokens: 1 }, { headers: { "x-acme-user": "ann" } });
    await key.objects.idle();
    await storedObject("HEADGATE_KEY", name).runAlarmsFor(SECOND);
    expect(percentsPosted()).toEqual([80, 100]);
  });

  it("is not sent for a window under a day", async () => {
    expect(await (await watchedQuota({ per: "org", every: "hour" })).request(11)).toEqual([]);
  });
});

describe("a refusal", () => {
  const posted = () => receiver.posts.map(({ body }) => JSON.parse(body).data);

  async function refuse(key, times = 1) {
    for (let time = 0; time < times; time++) {
      expect((await key.chat({ max_tokens: 1000, n: 100 })).status).toBe(429);
      await key.runAlarmsFor(5 * SECOND);
    }
  }

  it("is alerted about once, whatever share is used, and again after a raise", async () => {
    const key = await watchedKey();
    await key.spend(3050);
    await refuse(key, 3);
    expect(posted()).toMatchObject([{ keyId: key.id, refused: true, percent: 30, used: 3050, limit: 10_000 }]);
    expect(JSON.parse(receiver.posts[0].body).text).toMatch(/30%.*3,050 of 10,000.*was refused/);
    await key.change({ tokenBudget: 20_000 });
    await refuse(key, 2);
    expect(percentsPosted()).toEqual([30, 15]);
  });

  it("leaves the alerts at 80% and 100% to come, and adds none to the last", async () => {
    const key = await watchedKey();
    await refuse(key);
    await key.spend(10_000);
    await key.change({ tokenBudget: 9999 });
    await refuse(key);
    expect(percentsPosted()).toEqual([0, 80, 100]);
  });

  it("under an old tier is not alerted about, since its request is judged again and served", async () => {
    const policy = { tiers: { free: { budget: { tokens: 10_000 } }, pro: { budget: { tokens: 1_000_000 } } } };
    const key = await watchedKey({ policy, tokenBudget: undefined });
    await key.changeOrg({ tier: "free" });
    await key.spend(100);
    await key.changeOrg({ tier: "pro" });
    jump(10 * SECOND);
    expect((await key.chat({ max_tokens: 1000, n: 100, cost: 100 })).status).toBe(200);
    await key.runAlarmsFor(5 * SECOND);
    expect(posted()).toEqual([]);
  });

  it("under an old price is not alerted about either", async () => {
    onTestFinished(() => reset());
    const key = await openQuotas({ spend: { per: "key", usd: 0.005, every: "day" } });
    const setPrice = (output) =>
      key.admin("PATCH", "/settings", { prices: { models: { small: { input: 1, output } } } });
    await setPrice(10);
    jump(10 * SECOND);
    expect((await key.call(chatOf(10))).status).toBe(200);
    await setPrice(2);
    jump(10 * SECOND);
    expect((await key.call(chatOf(1000, 10))).status).toBe(200);
    await storedObject("HEADGATE_KEY", key.id).runAlarmsFor(5 * SECOND);
    expect(posted()).toEqual([]);
  });

  it("costs a call only until it has been told, however many come at once", async () => {
    const key = await watchedKey();
    await key.spend(100);
    const endings = () => key.objects.calls.filter(({ method }) => method === "end").length;
    const before = endings();
    await Promise.all(Array.from({ length: 30 }, () => key.chat({ max_tokens: 1000, n: 100 })));
    await key.objects.idle();
    const told = endings();
    expect(told - before).toBeLessThanOrEqual(3);
    await key.runAlarmsFor(5 * SECOND);
    await refuse(key, 3);
    expect([endings(), percentsPosted()]).toEqual([told, [1]]);
  });

  it("of an end user is alerted about though its ledger misses the news at first, and restarts", async () => {
    const key = await openQuotas({ each: { per: "user", tokens: 2000, every: "day" } });
    await key.call(chatOf(100));
    const object = storedObject("HEADGATE_KEY", key.objects.calls.find(({ name }) => name.startsWith("#")).name);
    key.objects.fail("HEADGATE_KEY", "throw", { method: "end" });
    expect((await key.call({ ...chatOf(), n: 100 })).status).toBe(429);
    await key.objects.idle();
    await object.evict();
    key.objects.recover();
    await key.pass(10 * SECOND);
    await object.runAlarmsFor(SECOND);
    expect(posted()).toMatchObject([{ user: "ann", refused: true, used: 100 }]);
  });

  it("of a customer that has no credit yet is alerted about", async () => {
    const key = await openQuotas({ credit: { per: "key", usd: 0, every: "never" } });
    await key.call();
    await storedObject("HEADGATE_KEY", key.id).runAlarmsFor(SECOND);
    expect(posted()).toMatchObject([{ quota: "credit", refused: true, limit: 0 }]);
  });

  it.each([
    ["for running calls alone", { budget: { capField: "max_tokens", waitSeconds: 0 } }, 6],
    ["by the minute", { quotas: { pace: { per: "key", tokens: 7000, every: "minute" } } }, 100],
    ["under alertPercents: []", { budget: { capField: "max_tokens", alertPercents: [] } }, 100],
  ])("%s is not", async (name, policy, n) => {
    const origin = waitingOrigin();
    const key = await watchedKey({ origin, policy, tokenBudget: name === "by the minute" ? null : 10_000 });
    void key.chat({ max_tokens: 6000 });
    await origin.reached();
    const prompt = name === "by the minute" ? "word ".repeat(10_000) : "";
    expect((await key.chat({ max_tokens: 1000, n, prompt })).status).toBe(429);
    await key.runAlarmsFor(5 * SECOND);
    expect(posted()).toEqual([]);
  });
});

it.each([
  ["user", (key) => ({ user: "ann", org: key.org })],
  ["address", (key) => ({ address: key.headers["cf-connecting-ip"] })],
])("an alert names its %s though the object slept during the call", async (per, named) => {
  const origin = waitingOrigin();
  const key = await openQuotas({ each: { per, tokens: 2000, every: "day" } }, { origin });
  const call = key.call(chatOf());
  await origin.reached();
  const object = storedObject("HEADGATE_KEY", key.objects.calls.find(({ name }) => name.startsWith("#")).name);
  await object.evict();
  await origin.answer(costing(1700));
  await call;
  await object.runAlarmsFor(SECOND);
  expect(receiver.posts.map(({ body }) => JSON.parse(body).data)).toMatchObject([{ percent: 80, ...named(key) }]);
});

it.each(["key", "org", "user"])("per %s, a raise during a call leaves the new amount's alert to come", async (per) => {
  const origin = waitingOrigin();
  const key = await openQuotas({ each: { per, tokens: 2000, every: "day" } }, { origin });
  async function spend(tokens, meanwhile) {
    const call = key.call(chatOf());
    await origin.reached();
    const { binding, name } = key.objects.calls.findLast(({ values }) => JSON.stringify(values).includes('"each"'));
    const object = storedObject(binding, name);
    await meanwhile?.();
    await object.evict();
    await origin.answer(costing(tokens));
    await call;
    await key.objects.idle();
    await object.runAlarmsFor(SECOND);
  }

  await spend(1700, () => key.changeOrg({ quotas: { each: 20_000 } }));
  await spend(14_000);
  await spend(300);
  expect(receiver.posts.map(({ body }) => JSON.parse(body).data)).toMatchObject([
    { percent: 80, used: 1700, limit: 2000 },
    { percent: 80, used: 16_000, limit: 20_000 },
  ]);
});

describe("an amount with overage", () => {
  it("has each alert once in a cycle that a new reset day has lengthened", async () => {
    const key = await openUnits(credits({ included: 5, limit: null, usdEach: 0.01 }));
    for (const change of [
      () => {},
      () => key.changeOrg({ resetDay: 20 }),
      () => key.orgObject.runAlarmsFor(30 * DAY),
    ]) {
      await change();
      await key.search();
      await key.orgObject.runAlarmsFor(DAY);
    }
    expect([percentsPosted(), (await key.quota()).used]).toEqual([[80, 100], 15]);
  });

  it.each(["org", "key"])(
    "per %s tells of a refusal once in such a cycle, though it was idle at the change",
    async (per) => {
      const key = await openUnits(credits({ included: 3, limit: 8, usdEach: 0.01 }, { per }));
      const ledger = per === "org" ? key.orgObject : key.keyObject;
      expect([(await key.search()).status, (await key.search()).status]).toEqual([200, 429]);
      await ledger.runAlarmsFor(DAY);
      await key.changeOrg({ resetDay: 20 });
      await ledger.runAlarmsFor(30 * DAY);
      expect((await key.search()).status).toBe(429);
      await ledger.runAlarmsFor(DAY);
      expect(receiver.posts.filter(({ body }) => JSON.parse(body).data.refused)).toHaveLength(1);
    },
  );

  it("has alerts for what it includes, and for its limit", async () => {
    const key = await openUnits(credits({ included: 10, limit: 25, usdEach: 0.0000005 }));
    for (let call = 0; call < 5; call++) {
      await key.search();
      await key.orgObject.runAlarmsFor(SECOND);
    }
    const alerts = receiver.posts.map(({ body }) => JSON.parse(body));
    expect(alerts.map(({ data }) => `${data.percent}% of ${data.of} at ${data.used}`)).toEqual([
      "80% of included at 10",
      "100% of included at 10",
      "80% of limit at 20",
      "100% of limit at 25",
    ]);
    expect(alerts[1].text).toMatch(/100% of what its quota "credits" includes: 10 of 10. More cost \$0.0000005 each.$/);
    expect(alerts[1].data).toMatchObject({ included: 10, limit: 25 });
  });
});
