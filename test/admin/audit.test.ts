import { describe, expect, it } from "vitest";
import policy from "../../headgate.config.ts";
import { useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";

useStoppedClock();

const UNTIL = "2042-01-01T00:00:00.000Z";
const { admin, createKey } = openGateway(policy);
const latestChanges = async (subject) => (await admin("GET", `/audit?subject=${subject}`)).body.entries[0].changes;

it.each([
  ["PATCH", { name: "New", hourlyLimit: 20 }, { name: { from: "Old", to: "New" }, hourlyLimit: { from: 10, to: 20 } }],
  ["PATCH", { tokenBudget: null }, { tokenBudget: { from: 500, to: "unlimited" } }],
  ["PATCH", { expiresAt: UNTIL }, { expiresAt: { from: null, to: UNTIL } }],
  ["PATCH", { families: { reads: { burst: 7 } } }, { "families.reads.burst": { from: null, to: 7 } }],
  [
    "PATCH",
    { hourlyLimit: 99, until: UNTIL },
    { hourlyLimit: { from: 10, to: 99 }, temporary: { from: null, to: [{ hourlyLimit: 99, until: UNTIL }] } },
  ],
  ["PATCH", { name: "Old", hourlyLimit: 10 }, {}],
  ["DELETE", undefined, { status: { from: "active", to: "revoked" } }],
])("%s of a key with %j is logged from and to", async (method, json, changes) => {
  const key = await createKey({ name: "Old", hourlyLimit: 10, tokenBudget: 500 });
  await key.fetch("/v1/items");
  await admin(method, `/keys/${key.id}`, json);
  expect(await latestChanges(key.id)).toEqual(changes);
});

it("a new key's settings come from nothing, and its secret is not among them", async () => {
  const { id, key } = await createKey({ name: "Fresh", hourlyLimit: 10 });
  const changes = await latestChanges(id);
  expect(changes).toMatchObject({ name: { from: null, to: "Fresh" }, hourlyLimit: { from: null, to: 10 } });
  expect(JSON.stringify(changes)).not.toContain(key);
});

it("an organization's settings and list are logged from and to, and a long list by its length", async () => {
  const org = uniqueName("org");
  await admin("PATCH", `/orgs/${org}`, { resetDay: 15 });
  expect(await latestChanges(org)).toEqual({ resetDay: { from: 1, to: 15 } });
  await admin("PUT", `/orgs/${org}/webhooks`, { ids: ["a"] });
  await admin("PUT", `/orgs/${org}/webhooks`, { ids: Array.from({ length: 1000 }, (_, index) => `wh_${index}`) });
  expect(await latestChanges(org)).toEqual({ webhookIds: { from: ["a"], to: "1,000 items" } });
});

it.each([
  [["b", "a"], 200, ["c"]],
  [["a"], 409, ["a", "b"]],
  [["a", "a"], 409, ["a", "b"]],
  [["a", "x"], 409, ["a", "b"]],
])("a webhook list that replaces %j gets %i", async (replaces, status, ids) => {
  const path = `/orgs/${uniqueName("org")}`;
  await admin("PUT", `${path}/webhooks`, { ids: ["a", "b"] });
  expect((await admin("PUT", `${path}/webhooks`, { ids: ["c"], replaces })).status).toBe(status);
  expect((await admin("GET", path)).body.webhookIds).toEqual(ids);
});

describe("a change in words", () => {
  const { admin, createKey } = openGateway({
    ...METERING,
    hourly: { limit: 1000 },
    families: { reads: { routes: ["GET /*"] } },
    prices: { models: { small: { input: 1, output: 1 } } },
    quotas: { spend: { per: "key", usd: 5, every: "month" }, credit: { per: "org", usd: 0, every: "never" } },
    tiers: { open: { budget: { tokens: null } } },
  });
  const latest = async (subject) => (await admin("GET", `/audit?subject=${subject}`)).body.entries[0];

  it.each([
    [{}, { quotas: { spend: null } }, "Quota spend: not set → no limit", [null, "unlimited"]],
    [
      { quotas: { spend: null } },
      { quotas: { spend: "inherit" } },
      "Quota spend: no limit → not set",
      ["unlimited", null],
    ],
    [{ quotas: { spend: 1.125 } }, { quotas: { spend: 0 } }, "Quota spend: $1.125 → $0.00", [1.125, 0]],
    [{}, { models: null }, "Models: not set → any", [null, "unlimited"]],
    [{ models: null }, { models: [] }, "Models: any → an empty list", ["unlimited", []]],
    [{ models: [] }, { models: "inherit" }, "Models: an empty list → not set", [[], null]],
    [{ tier: "open" }, { tokenBudget: null }, "Token budget: not set → no limit", [null, "unlimited"]],
    [
      { tier: "open", tokenBudget: 5 },
      { tokenBudget: "inherit" },
      "Token budget: 5 → not set (no limit)",
      [5, "unlimited"],
    ],
    [{ hourlyLimit: 5 }, { hourlyLimit: null }, "Hourly limit: 5 → not set (1,000)", [5, 1000]],
    [{}, { hourlyLimit: 1000 }, "Hourly limit: not set → 1,000", [null, 1000]],
    [{}, { families: { reads: { perMinute: 7 } } }, "Bucket reads, per minute: not set → 7", [null, 7]],
    [{}, { expiresAt: UNTIL }, "Expiry: not set → 1 Jan 2042, 00:00 UTC", [null, UNTIL]],
  ])("of a key with %j, by %j and a new name, is %s", async (fields, patch, phrase, [from, to]) => {
    const { id } = await createKey({ name: "unlimited", ...fields });
    await admin("PATCH", `/keys/${id}`, { name: "New", ...patch });
    const { phrases, changes } = await latest(id);
    expect(phrases).toEqual(["Name: unlimited → New", phrase]);
    expect(Object.values(changes)[1]).toEqual({ from, to });
  });

  it("covers a new key, a raise, a rotation, a credit and an organization", async () => {
    const { id, org } = await createKey({ name: "A", tokenBudget: null });
    const after = async (subject, ...call) => (await admin(...call)) && (await latest(subject)).phrases;
    expect((await latest(id)).phrases.toSorted()).toEqual([
      "Hourly limit: 1,000",
      "Name: A",
      `Organization: ${org}`,
      "Token budget: no limit",
    ]);
    expect(await after(id, "PATCH", `/keys/${id}`, { quotas: { spend: 9 }, until: UNTIL })).toEqual([
      "Temporary limits: not set → spend: $9.00 a month until 1 Jan 2042, 00:00 UTC",
    ]);
    expect(await after(id, "POST", `/keys/${id}/rotate`, {})).toEqual(["Seconds left to the old secret: 0"]);
    const credit = { quota: "credit", amount: -0.5, reference: "pay_1" };
    await admin("POST", `/orgs/${org}/credits`, { ...credit, amount: 1, reference: "pay_0" });
    expect(await after(org, "POST", `/orgs/${org}/credits`, credit)).toEqual([
      "Limit: credit",
      "Amount: -$0.50",
      "Reference: pay_1",
    ]);
    expect(await after(org, "PATCH", `/orgs/${org}`, { suspended: true, quotas: { credit: null } })).toEqual([
      "Suspended: no → yes",
      "Quota credit: not set → no limit",
    ]);
  });

  it("reads the null of an earlier release by what was asked", async () => {
    const subject = uniqueName("key");
    const [details, changes] = ['{"tokenBudget":null}', '{"tokenBudget":{"from":500,"to":null}}'];
    const entry = { actor: "api", action: "key.update", subject, details, changes };
    await storedObject("HEADGATE_REGISTRY", "registry").stub().record(entry, []);
    expect((await latest(subject)).phrases).toEqual(["Token budget: 500 → no limit"]);
  });
});
