import { describe, expect, it } from "vitest";
import { REGISTRY_NAME } from "../../src/core/names.ts";
import { signedInConsole } from "../console/browser.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { DAY, HOUR, MINUTE, SECOND, statusesOf } from "../support/keys.ts";
import { storedObject } from "../support/storage.ts";
import { pass } from "../support/traffic.ts";

useStoppedClock();

const POLICY = {
  brand: "Acme",
  importedKeys: true,
  hourly: { limit: 100 },
  streams: { perOrg: 2 },
  quotas: {
    calls: { per: "org", requests: 3, every: "month" },
    each: { per: "user", requests: 50, every: "day" },
    credit: { per: "org", requests: null, every: "never" },
  },
  tiers: {
    free: {},
    prepaid: { quotas: { calls: null, credit: 0 } },
    pro: { hourly: { limit: 5000 }, quotas: { calls: 1000, each: 500 }, streams: { perOrg: 8 } },
  },
};

/** The credential is the identity, as a JWT's claims are. */
const auth = (context) => JSON.parse(context.req.header("x-api-key"));

async function openOrg(changes = {}) {
  const policy = { ...POLICY, importedKeys: !("auth" in changes), ...changes };
  const gateway = await signedInConsole(policy);
  const org = uniqueName("org");
  const read = async (path = `/orgs/${org}`) => (await gateway.admin("GET", path)).body;
  return {
    ...gateway,
    policy,
    org,
    read,
    tier: async () => (await read()).tier,
    issue: (tier?, more = {}) => gateway.createKey({ org, tier, ...more }),
    change: (key, patch) => gateway.admin("PATCH", `/keys/${key.id}`, patch),
    page: (path = "") => gateway.open(`/_headgate/orgs/${org}${path}`),
    async import(tier?, more = {}, key = uniqueName("sk")) {
      const { body } = await gateway.admin("POST", "/keys/import", { keys: [{ key, org, tier, ...more }] });
      return { id: body.results[0].id, key, ...gateway.clientFor(key) };
    },
    /** One request of a caller that `auth` names, and then the alarm of its key. */
    async callAs(name, tier?, of = org) {
      const id = `${org}/${name}`;
      const response = await gateway.clientFor(JSON.stringify({ id, org: of, tier })).fetch("/v1/items");
      await gateway.objects.idle();
      await storedObject("HEADGATE_KEY", id).runAlarmsFor(0);
      return response;
    },
  };
}

/** The amounts that a reply states. */
function amountsIn(response: Response) {
  const members = response.headers.get("ratelimit-policy").matchAll(/"([\w-]+)";q=(\d+)/g);
  return Object.fromEntries([...members].map(([, name, amount]) => [name, Number(amount)]));
}

const amountsOf = async (key) => amountsIn(await key.fetch("/v1/items", { headers: { "x-acme-user": "ann" } }));

describe("an organization with no tier of its own", () => {
  it.each(["issue", "import"])("has the tier of a key (%s), whichever key calls", async (how) => {
    const customer = await openOrg();
    const pro = await customer[how]("pro");
    expect(await customer.read()).toMatchObject({ tier: "pro", followsKeys: true, keyTiers: ["pro"], maxStreams: 8 });
    expect(await statusesOf(5, () => pro.fetch("/v1/items"))).toEqual(Array(5).fill(200));

    const plain = await customer.issue();
    expect(await amountsOf(plain)).toMatchObject({ calls: 1000, each: 500 });
    expect(await customer.read()).toMatchObject({ state: "active", quotas: { calls: { limit: 1000, used: 6 } } });
    expect(await customer.read(`/keys/${plain.id}`)).toMatchObject({ tier: null, hourlyLimit: 100, state: "active" });
    expect((await customer.read(`/orgs?q=${customer.org}`)).orgs).toMatchObject([{ tier: "pro", followsKeys: true }]);
  });

  it.each([[["pro", "free"]], [["free", "pro"]]])("has the last in the policy of %j, and says so", async (tiers) => {
    const customer = await openOrg();
    for (const tier of tiers) await customer.issue(tier);
    const free = await customer.issue("free");
    expect(await customer.read()).toMatchObject({ tier: "pro", keyTiers: ["free", "pro"] });
    expect(await amountsOf(free)).toMatchObject({ calls: 1000 });
    expect(await customer.read(`/keys/${free.id}`)).toMatchObject({ tier: "free", hourlyLimit: 100 });
    expect((await customer.page()).text).toContain("pro, from its keys, whose tiers differ: free, pro");
  });

  it("is not given one by saving its other settings, and loses its own on request", async () => {
    const customer = await openOrg();
    await customer.issue("pro");
    await (await customer.page()).submit({ maxStreams: "9" });
    expect(await customer.read()).toMatchObject({ tier: "pro", followsKeys: true, maxStreams: 9 });

    for (const tier of ["pro", "free"]) await (await customer.page()).submit({ tier });
    expect(await customer.read()).toMatchObject({ tier: "free", followsKeys: false, quotas: { calls: { limit: 3 } } });
    await (await customer.page()).submit({ tier: "" });
    expect(await customer.read()).toMatchObject({ tier: "pro", followsKeys: true });
    const { entries } = await customer.read(`/audit?subject=${customer.org}`);
    expect(entries.map(({ changes }) => changes.tier?.to ?? null)).toEqual(["pro", "free", "pro", null]);
  });

  it("is blocked on the overview when it is prepaid and out of credit", async () => {
    const customer = await openOrg();
    const key = await customer.import("prepaid");
    await customer.admin("POST", `/orgs/${customer.org}/credits`, { quota: "credit", amount: 2, reference: "a" });
    expect(await statusesOf(3, () => key.fetch("/v1/items"))).toEqual([200, 200, 402]);
    await storedObject("HEADGATE_ORGANIZATION", customer.org).runAlarmsFor(SECOND);

    const { atLimit } = await customer.read("/overview");
    expect(atLimit.find(({ id }) => id === customer.org)).toMatchObject({
      state: "blocked",
      limit: { name: "credit" },
    });
    expect((await customer.open("/_headgate")).text).toMatch(new RegExp(`${customer.org}.*Blocked.*Add credit`));
    expect((await customer.page()).text).toMatch(/Blocked.*Add credit/);
  });

  it("shows the enforced numbers where they can be raised", async () => {
    const customer = await openOrg();
    await customer.import("pro");
    expect((await customer.page("/raise")).html).toMatch(/placeholder="1,000"[^>]*name="quotas.calls"/);
    expect((await customer.page()).html).toMatch(/placeholder="8"[^>]*name="maxStreams"/);
  });

  it("ranks a tier that has left the policy below the others, and gives it the policy's numbers", async () => {
    const customer = await openOrg();
    await customer.issue("pro");
    const later = openGateway({ ...POLICY, tiers: { free: { quotas: { calls: 7 } } } });
    const read = async () => (await later.admin("GET", `/orgs/${customer.org}`)).body;
    expect(await read()).toMatchObject({ tier: "pro", quotas: { calls: { limit: 3 } } });
    await customer.issue("free");
    expect(await read()).toMatchObject({ tier: "free", quotas: { calls: { limit: 7 } } });
  });

  it("costs a new key's first request one look-up and one wave", async () => {
    const customer = await openOrg();
    for (const how of ["issue", "import"]) {
      const isolate = openGateway(POLICY);
      await isolate.clientFor((await customer[how]("pro")).key).fetch("/v1/items");
      expect(
        isolate.objects.calls
          .map(({ binding }) => binding.slice(9))
          .sort()
          .join(),
      ).toBe("KEY,KEY,ORGANIZATION");
    }
  });
});

describe("the last key with the higher tier", () => {
  it.each([
    ["changed", (customer, key) => customer.change(key, { tier: "free" })],
    ["left with no tier", (customer, key) => customer.change(key, { tier: null })],
    ["imported again", (customer, key) => customer.import("free", {}, key.key)],
    ["suspended by an import", (customer, key) => customer.import("pro", { status: "suspended" }, key.key)],
    ["revoked", (customer, key) => customer.admin("DELETE", `/keys/${key.id}`)],
    ["moved", (customer, key) => customer.change(key, { org: uniqueName("org") })],
  ])("takes it along when it is %s", async (_, downgrade) => {
    const customer = await openOrg();
    const [first, last, free] = [
      await customer.import("pro"),
      await customer.import("pro"),
      await customer.issue("free"),
    ];
    await downgrade(customer, first);
    expect(await amountsOf(free)).toMatchObject({ calls: 1000 });
    await downgrade(customer, last);
    expect(await amountsOf(free)).toMatchObject({ calls: 3, each: 50 });
    expect(await customer.read()).toMatchObject({ tier: "free", keyTiers: ["free"], maxStreams: 2 });
  });

  it("shows its organization's numbers once it is revoked", async () => {
    const customer = await openOrg();
    const { body } = await customer.admin("DELETE", `/keys/${(await customer.issue("pro")).id}`);
    expect(body.quotas.calls.limit).toBe(3);
  });

  it("keeps it while it is suspended, and until it expires", async () => {
    const customer = await openOrg();
    const trial = await customer.issue("pro", { expiresAt: new Date(Date.now() + HOUR).toISOString() });
    const object = storedObject("HEADGATE_KEY", trial.id);
    await customer.change(trial, { suspended: true });
    await object.runAlarmsFor(HOUR - 1);
    expect(await customer.tier()).toBe("pro");
    await object.runAlarmsFor(1);
    expect(await customer.tier()).toBe(null);
    await customer.change(trial, { expiresAt: null });
    expect(await customer.tier()).toBe("pro");
  });

  it("gives it to the organization that it moves to, which outlasts the erasure of the first", async () => {
    const [from, to] = [await openOrg(), await openOrg()];
    const key = await from.issue("pro");
    await from.change(key, { org: to.org });
    await from.admin("DELETE", `/orgs/${from.org}`);
    expect([await from.tier(), await to.tier()]).toEqual([null, "pro"]);
  });

  it("leaves nothing to a new organization of an erased one's name", async () => {
    captureLogs();
    const customer = await openOrg();
    await customer.issue("pro");
    await customer.admin("DELETE", `/orgs/${customer.org}`);
    await storedObject("HEADGATE_KEY", (await customer.issue("free")).id).runAlarmsFor(5 * SECOND);
    expect(await customer.read()).toMatchObject({ tier: "free", keyTiers: ["free"] });
  });

  it("is not brought back by a message that arrives late", async () => {
    const customer = await openOrg();
    const key = await customer.issue("pro");
    const sent = (await storedObject("HEADGATE_KEY", key.id).rows())["tier-sent"];
    await customer.admin("DELETE", `/keys/${key.id}`);
    await storedObject("HEADGATE_ORGANIZATION", customer.org).stub().noteKeyTier(key.id, sent);
    expect(await customer.tier()).toBe(null);
  });

  it("leaves no row for good", async () => {
    const customer = await openOrg();
    await customer.admin("DELETE", `/keys/${(await customer.issue("pro")).id}`);
    jump(DAY + MINUTE);
    const { id } = await customer.issue("free");
    const rows = await storedObject("HEADGATE_ORGANIZATION", customer.org).inside(({ sql }) =>
      sql.exec("SELECT key_id FROM key_tiers").toArray(),
    );
    expect(rows).toEqual([{ key_id: id }]);
  });
});

describe("a key of another tier than an organization's keys", () => {
  const WARNING = "has the tier free from its keys";

  it("is created in the console only after a warning, and then the page says which key it is", async () => {
    const customer = await openOrg();
    await customer.issue("free");
    const create = async (tier) =>
      (await customer.open("/_headgate/new-key")).submit({ name: uniqueName("name"), org: customer.org, tier });
    expect((await create("free")).text).toContain("Key created");
    const warned = await create("prepaid");
    expect([warned.text, await customer.tier()]).toEqual([expect.stringContaining(WARNING), "free"]);
    await warned.submit();
    expect(await customer.tier()).toBe("prepaid");
    expect((await customer.page()).html).toMatch(/data-label="Tier"[^>]*><div><bdi>prepaid</);

    await customer.admin("PATCH", `/orgs/${customer.org}`, { tier: "free" });
    expect((await create("pro")).text).toContain("Key created");
  });

  it("is moved there only after a warning", async () => {
    const customer = await openOrg();
    await customer.issue("free");
    const { id } = await customer.createKey({ tier: "prepaid" });
    const warned = await (await customer.open(`/_headgate/keys/${id}/move`)).submit({ org: customer.org });
    expect([warned.text, await customer.tier()]).toEqual([expect.stringContaining(WARNING), "free"]);
    await warned.submit();
    expect(await customer.tier()).toBe("prepaid");
  });
});

it("lists organizations that follow their keys with no call to the Registry for each", async () => {
  const { createKey, admin, objects } = openGateway(POLICY);
  const name = uniqueName("org");
  for (const suffix of "abc") await createKey({ org: name + suffix, tier: "pro" });
  const before = objects.callsTo("HEADGATE_REGISTRY").length;
  for (const _ of [1, 2]) expect((await admin("GET", `/orgs?q=${name}`)).body.orgs).toHaveLength(3);
  const calls = objects.callsTo("HEADGATE_REGISTRY").slice(before);
  expect(calls.map(({ method }) => method)).toEqual(["list", "hasBacklog", "list"]);
});

describe("a tier that an `auth` function gives", () => {
  it.each([
    ["with ledgers", {}],
    ["with only buckets and streams", { hourly: undefined, quotas: {}, tiers: { pro: { streams: { perOrg: 8 } } } }],
  ])("is the organization's, up and down (%s)", async (_, changes) => {
    const customer = await openOrg({ auth, ...changes });
    for (const tier of ["free", "pro", "free", "pro", undefined]) {
      await customer.callAs("ann", tier);
      expect(await customer.read()).toMatchObject({ tier: tier ?? null, maxStreams: tier === "pro" ? 8 : 2 });
    }
  });

  it("holds for the first request that has it, and then for the other callers", async () => {
    const customer = await openOrg({ auth });
    expect(await statusesOf(4, () => customer.callAs("bob", "free"))).toEqual([200, 200, 200, 429]);
    expect(amountsIn(await customer.callAs("ann", "pro"))).toMatchObject({ calls: 1000 });
    expect(amountsIn(await customer.callAs("bob", "free"))).toMatchObject({ calls: 1000 });
  });

  it.each(["free", undefined])("lapses once its caller has missed a day on which others called (%s)", async (tier) => {
    const customer = await openOrg({ auth });
    await customer.callAs("ann", "pro");
    jump(DAY);
    await customer.callAs("bob", tier);
    expect(await customer.tier()).toBe("pro");
    jump(DAY);
    await customer.callAs("bob", tier);
    expect(await customer.tier()).toBe(tier ?? null);
    await customer.callAs("ann", "pro");
    expect(await customer.tier()).toBe("pro");
  });

  it("stays with an organization that is idle, or whose caller also works for another", async () => {
    const [customer, other] = [await openOrg({ auth }), uniqueName("org")];
    await customer.callAs("ann", "pro");
    jump(40 * DAY);
    await customer.callAs("ann", "free", other);
    expect([await customer.tier(), (await customer.read(`/orgs/${other}`)).tier]).toEqual(["pro", "free"]);
  });

  it("gives way to one that an operator sets on the caller", async () => {
    const customer = await openOrg({ auth });
    await customer.callAs("ann", "pro");
    await customer.change({ id: encodeURIComponent(`${customer.org}/ann`) }, { tier: "free" });
    expect(await customer.read()).toMatchObject({ keyTiers: ["free"] });
  });
});

describe("the keys of release 0.2", () => {
  /** Takes away what that release did not store. */
  async function storeAsReleased(org: string, ids: string[]) {
    const objects = [
      [storedObject("HEADGATE_ORGANIZATION", org), (storage) => storage.deleteAll()],
      [storedObject("HEADGATE_REGISTRY", REGISTRY_NAME), ({ sql }) => void sql.exec("ALTER TABLE keys DROP revision")],
      ...ids.map((id) => [storedObject("HEADGATE_KEY", id), ({ kv }) => kv.delete("tier-sent")]),
    ];
    for (const [object, change] of objects) {
      await object.inside(change);
      await object.evict();
    }
  }

  it("tell their tiers though they never call again, and nobody looks", async () => {
    const customer = await openOrg();
    const [pro, plain] = [await customer.issue("pro"), await customer.issue()];
    await storeAsReleased(customer.org, [pro.id, plain.id]);
    expect(await amountsOf(plain)).toMatchObject({ calls: 3 });
    await storedObject("HEADGATE_KEY", plain.id).runAlarmsFor(5 * MINUTE);
    await storedObject("HEADGATE_REGISTRY", REGISTRY_NAME).runAlarmsFor(MINUTE);
    expect(await amountsOf(plain)).toMatchObject({ calls: 1000 });
  });

  it("lose nothing on their first request", async () => {
    const customer = await openOrg();
    const pro = await customer.issue("pro");
    await storeAsReleased(customer.org, [pro.id]);
    expect(await amountsOf(pro)).toMatchObject({ calls: 1000 });
    expect(customer.objects.callsTo("HEADGATE_REGISTRY").at(-1).method).toBe("record");
  });

  it("are asked when an operator looks, and so are the callers that an `auth` function named", async () => {
    const customer = await openOrg({ auth });
    await customer.callAs("ann", "pro");
    await customer.admin("POST", "/usage/collect", {});
    await storeAsReleased(customer.org, [`${customer.org}/ann`]);
    const upgraded = openGateway(customer.policy);
    expect((await upgraded.admin("GET", `/orgs/${customer.org}`)).body.tier).toBe("pro");
  });
});

describe("imported keys in passthrough", () => {
  it("are one organization, for which `observed` proposes", async () => {
    const customer = await openOrg({ auth: "passthrough", mode: "observe" });
    const secrets = [uniqueName("sk"), uniqueName("sk")];
    await customer.clientFor(secrets[0]).fetch("/v1/items");
    const keys = [await customer.import("free", {}, secrets[0]), await customer.import("free", {}, secrets[1])];
    for (const key of keys) await statusesOf(8, () => key.fetch("/v1/items"));
    await pass(customer, MINUTE);

    expect(await customer.read()).toMatchObject({ tier: "free", quotas: { calls: { used: 16 } } });
    expect(customer.forwarded.at(-1).headers.get("x-headgate-org")).toBe(customer.org);
    const { callers } = await customer.read("/observed");
    expect(Math.max(...callers.filter(({ org }) => org === customer.org).map(({ peak }) => peak))).toBe(16);
    await customer.admin("POST", "/usage/collect", {});
    for (const { id } of keys) {
      expect(await customer.read(`/keys/${id}`)).toMatchObject({ org: customer.org, quotas: { calls: { used: 16 } } });
      expect((await customer.read(`/orgs?q=${id}`)).orgs).toEqual([]);
    }
  });

  it("are refused with their organization", async () => {
    const customer = await openOrg({ auth: "passthrough" });
    const key = await customer.import();
    await customer.admin("PATCH", `/orgs/${customer.org}`, { suspended: true });
    expect((await key.fetch("/v1/items")).status).toBe(403);
  });
});
