import { runDurableObjectAlarm } from "cloudflare:test";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { dayOf } from "../../src/core/cycle.ts";
import { UNUSED_DAY } from "../../src/core/day-usage.ts";
import { lastingLead, STATES } from "../../src/core/states.ts";
import { jump, START, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { HOUR, MINUTE } from "../support/keys.ts";
import { chargingOrigin, chatOf, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { inTurn, pass } from "../support/traffic.ts";

useStoppedClock();

const registry = storedObject("HEADGATE_REGISTRY", "registry");

// The tests share one Registry, so each has a year of its own.
let year = START.getUTCFullYear();
beforeEach(() => vi.setSystemTime(`${++year}-01-09T08:30:00Z`));

function open(policy = {}) {
  const gateway = openGateway({ ...METERING, hourly: { limit: 5 }, ...policy }, { origin: chargingOrigin });
  const get = async (path) => (await gateway.admin("GET", path)).body;
  const tag = uniqueName("tag");
  const made = [];
  return {
    ...gateway,
    tag,
    get,
    async key(name, requests = 0, { org = "main", ...fields } = {}) {
      const key = await gateway.createKey({ name, org: `${org} ${tag}`, ...fields });
      made.push(key);
      await inTurn(requests, () => key.fetch("/v1/items"));
      return key;
    },
    chat: async (key, json) => (await key.fetch("/v1/chat", { json })).status,
    /** Lets every object send what it has, as its alarm would. */
    async settle() {
      await pass(gateway, 5 * MINUTE);
      for (const { id, org } of made) {
        await runDurableObjectAlarm(storedObject("HEADGATE_KEY", id).stub());
        await runDurableObjectAlarm(storedObject("HEADGATE_ORGANIZATION", org).stub());
      }
    },
    keysIn: async (query) => (await get(`/keys?q=${tag}&${query}`)).keys.map(({ name }) => name),
    orgsIn: async (query) => (await get(`/orgs?q=${tag}&${query}`)).orgs.map(({ org }) => org.split(" ")[0]),
  };
}

describe("a list by state", () => {
  it("finds keys in each state, and shows none whose state has passed", async () => {
    const { key, admin, settle, keysIn } = open();
    await key("idle");
    await key("near", 4);
    const blocked = await key("blocked", 5);
    await key("expired", 0, { expiresAt: new Date(Date.now() + 10 * MINUTE).toISOString() });
    const suspended = await key("suspended");
    await admin("PATCH", `/keys/${suspended.id}`, { suspended: true });
    await admin("DELETE", `/keys/${(await key("revoked", 5)).id}`);
    await settle();
    expect(await keysIn("state=expired")).toEqual([]);
    jump(10 * MINUTE);
    for (const state of STATES) {
      expect(await keysIn(`state=${state}`)).toEqual(state === "active" ? ["near", "idle"] : [state]);
    }

    await admin("PATCH", `/keys/${blocked.id}`, { hourlyLimit: 100 });
    await admin("PATCH", `/keys/${suspended.id}`, { suspended: false });
    jump(HOUR);
    for (const state of ["near", "blocked", "suspended"]) expect(await keysIn(`state=${state}`)).toEqual([]);
  });

  it("finds an organization whose calls no longer fit, with its keys, until it gets credit", async () => {
    const quotas = { prepaid: { per: "org", tokens: 10_000, every: "never" } };
    const { key, chat, admin, settle, keysIn, orgsIn, get } = open({ quotas });
    const [busy] = [await key("busy"), await key("sibling"), await key("other", 0, { org: "other" })];
    await admin("PATCH", `/orgs/${(await key("stopped", 0, { org: "stopped" })).org}`, { suspended: true });
    expect(await chat(busy, chatOf(9000))).toBe(200);
    await settle();
    expect([await orgsIn("state=near"), await keysIn("state=near")]).toEqual([["main"], ["sibling", "busy"]]);
    expect([await orgsIn("state=suspended"), await keysIn("state=suspended")]).toEqual([["stopped"], ["stopped"]]);

    expect(await chat(busy, chatOf(5000))).not.toBe(200);
    await settle();
    expect([await orgsIn("state=blocked"), await keysIn("state=blocked")]).toEqual([["main"], ["busy"]]);
    expect((await get("/overview")).atLimit).toMatchObject([
      { scope: "org", id: busy.org, state: "blocked", limit: { name: "prepaid", standing: { used: 9000 } } },
    ]);

    await admin("POST", `/orgs/${busy.org}/credits`, { quota: "prepaid", amount: 90_000, reference: "pay_1" });
    expect([await orgsIn("state=blocked"), (await get("/overview")).atLimit]).toEqual([[], []]);
    await settle();
    expect(await registry.stub().pressed("org", 10)).toEqual([]);
  });

  it("does not judge an organization by the policy's amount where its key's tier allows more", async () => {
    const quotas = { daily: { per: "org", requests: 2, every: "day" } };
    const { key, settle, get } = open({ quotas, tiers: { pro: { quotas: { daily: 100 } } } });
    const { org } = await key("pro", 3, { tier: "pro" });
    await settle();
    expect((await get(`/orgs/${org}`)).state).toBe("active");
  });

  it("learns a state once the Registry is back, and no request waits for it", async () => {
    const { key, settle, keysIn, objects } = open();
    const logs = captureLogs();
    const blocked = await key("blocked");
    objects.calls.length = 0;
    await inTurn(6, () => blocked.fetch("/v1/items"));
    expect(objects.callsTo("HEADGATE_REGISTRY")).toEqual([]);
    const received = await registry.inside((_, instance) => vi.spyOn(Object.getPrototypeOf(instance), "receiveLeads"));
    received.mockRejectedValueOnce(new Error("The object was reset."));
    await settle();
    expect(logs).toContainEqual(expect.objectContaining({ event: "state_deferred", keyId: blocked.id }));
    await storedObject("HEADGATE_KEY", blocked.id).evict();
    await settle();
    expect(await keysIn("state=blocked")).toEqual(["blocked"]);
  });

  it("finds a key that release 0.1 revoked, once it has been asked for its usage", async () => {
    const { key, settle, keysIn } = open();
    const object = storedObject("HEADGATE_KEY", (await key("old")).id);
    await object.inside(({ kv }) => kv.put("record", { ...kv.get("record"), revokedAtMs: Date.now() }));
    await object.evict();
    await object.stub().sendUsage();
    await settle();
    expect(await keysIn("state=revoked")).toEqual(["old"]);
  });

  it("lets one failing object spoil only its own row", async () => {
    const { key, settle, get, objects, tag } = open();
    const [down, up] = [await key("down", 5), await key("up", 5)];
    await settle();
    objects.fail("HEADGATE_KEY", "throw", { name: down.id });
    const { keys, unavailable } = await get(`/keys?q=${tag}&state=blocked`);
    expect([keys, unavailable]).toMatchObject([[{ id: up.id }], [{ id: down.id }]]);
    expect((await get("/overview")).atLimit).toMatchObject([
      { id: up.id, state: "blocked" },
      { id: down.id, state: null },
    ]);
  });
});

it("sorts by this month's use with the unused last, a page at a time", async () => {
  const { key, settle, get, tag, orgsIn, admin } = open();
  for (const [name, requests] of Object.entries({ a: 1, b: 0, c: 3, d: 0, e: 2 }))
    await key(name, requests, { org: name });
  await settle();
  for (const filter of ["", "state=active"]) {
    const listed = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await get(`/keys?q=${tag}&sort=requests&limit=2&${filter}&cursor=${cursor}`);
      listed.push(...page.keys.map(({ name, thisMonth }) => name + thisMonth.requests));
      cursor = page.nextCursor;
    }
    expect(listed).toEqual(["c3", "e2", "a1", "d0", "b0"]);
  }
  expect(await orgsIn("sort=requests")).toEqual(["c", "e", "a", "b", "d"]);
  expect((await admin("GET", "/keys?cursor=nonsense")).status).toBe(400);
});

it("counts all that a moved key used this month, whether or not it has called since", async () => {
  const { key, settle, get, tag, admin } = open({ hourly: { limit: 100 } });
  const keys = {};
  for (const [name, requests] of Object.entries({ a: 5, b: 3, c: 4, d: 7, e: 1 }))
    keys[name] = await key(name, requests);
  for (const { id } of [keys.b, keys.c]) await admin("PATCH", `/keys/${id}`, { org: `new ${tag}` });
  jump(5000);
  await inTurn(3, () => keys.b.fetch("/v1/items"));
  await settle();

  async function listed(query, pages = Number.POSITIVE_INFINITY) {
    const names = [];
    for (let cursor = "", left = pages; cursor !== null && left > 0; left--) {
      const page = await get(`/keys?limit=1&${query}&cursor=${cursor}`);
      names.push(...page.keys.map(({ name, thisMonth }) => name + thisMonth.requests));
      cursor = page.nextCursor;
    }
    return names;
  }
  const byUse = ["d7", "b6", "a5", "c4", "e1"];
  expect(await listed("sort=requests", 5)).toEqual(byUse);
  expect(await listed(`sort=requests&q=${tag}`)).toEqual(byUse);
  expect(await listed(`org=new ${tag}`)).toEqual(["c4", "b6"]);

  await registry.inside(({ sql }) => {
    sql.exec("DROP INDEX usage_months_split; ALTER TABLE usage_months DROP COLUMN is_split");
  });
  await registry.evict();
  expect(await listed("sort=requests", 5)).toEqual(byUse);
});

it("gives an overview under a families-only policy", async () => {
  const families = { reads: { burst: 2, perMinute: 1, routes: ["GET /*"] } };
  const { key, settle, get } = open({ families, hourly: undefined, budget: undefined, prices: undefined });
  const { id, org } = await key("busy", 3);
  await settle();
  const figures = { requests: 2, refusals: 1 };
  expect(await get("/overview")).toMatchObject({
    sort: "requests",
    total: figures,
    heaviest: { orgs: [{ org, ...figures }], keys: [{ id, ...figures }], models: [] },
    atLimit: [],
  });
});

it("reads a bounded number of rows and objects, with 10,000 keys in 1,000 organizations", async () => {
  const { get, objects } = open({
    auth: () => undefined,
    quotas: { daily: { per: "org", requests: 9, every: "day" } },
  });
  const day = dayOf(Date.now());
  const exec = await registry.inside(({ sql }, instance) => {
    const entry = { actor: "test", action: "key.import", subject: "", details: "{}", changes: "{}" };
    const keys = Array.from({ length: 10_000 }, (_, n) => ({
      id: `key-${n}`,
      org: `org-${n % 1000}`,
      name: "",
      pk: "",
    }));
    instance.record(entry, keys);
    for (const [n, { id, org }] of keys.entries()) {
      if (n % 10 > 0) instance.receiveUsage(id, [{ org, day, usage: { ...UNUSED_DAY, requests: n } }], 1);
      // One state is common among the oldest, one is common throughout, and one is rare.
      const state = n < 3000 ? "revoked" : n % 7 === 0 ? "near" : n % 997 === 0 ? "blocked" : undefined;
      if (state) instance.receiveLeads("key", id, [lastingLead(state)]);
    }
    for (let n = 0; n < 1000; n += 20) instance.receiveLeads("org", `org-${n}`, [lastingLead("suspended")]);
    instance.list({ scope: "org", limit: 1 });
    return vi.spyOn(sql, "exec");
  });

  async function costOf(path) {
    exec.mockClear();
    objects.calls.length = 0;
    const { nextCursor } = await get(path);
    const rows = await registry.inside(() => exec.mock.results.reduce((sum, { value }) => sum + value.rowsRead, 0));
    return { rows, calls: objects.calls.length, nextCursor };
  }
  async function expectBounded(path, mostRows, mostCalls) {
    const first = await costOf(path);
    for (const { rows, calls } of first.nextCursor
      ? [first, await costOf(`${path}&cursor=${first.nextCursor}`)]
      : [first]) {
      expect.soft(rows, path).toBeGreaterThan(0);
      expect.soft(rows, path).toBeLessThan(mostRows);
      expect.soft(calls, path).toBeLessThan(mostCalls);
    }
  }
  await expectBounded("/overview", 300, 170);
  await expectBounded("/usage?by=key&org=org-5", 300, 20);
  for (const sort of ["", "requests"]) {
    for (const list of ["/keys?", "/keys?org=org-5&", "/orgs?"])
      await expectBounded(`${list}limit=25&sort=${sort}`, 200, 110);
    for (const state of STATES) await expectBounded(`/keys?limit=25&sort=${sort}&state=${state}`, 9000, 410);
    await expectBounded(`/orgs?limit=25&sort=${sort}&state=suspended`, 2000, 210);
  }
}, 120_000);
