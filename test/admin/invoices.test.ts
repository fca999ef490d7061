import { beforeEach, describe, expect, it, vi } from "vitest";
import { Key } from "../../src/index.ts";
import { useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { chargingOrigin, chatOf, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { askedOrigin, credits, UNITS } from "../support/units.ts";

useStoppedClock();

const registry = storedObject("HEADGATE_REGISTRY", "registry");

beforeEach(async () => {
  await registry.inside((storage) => storage.deleteAlarm().then(() => storage.deleteAll()));
  await registry.evict();
});

const PRO = { included: 12, usdEach: 0.001 };
const tiers = { free: {}, pro: { quotas: { credits: PRO } }, team: {} };
const REST = { brand: "Acme", importedKeys: true, units: UNITS, quotas: credits(1000), tiers };
const resale = (per = "org") => ({
  ...METERING,
  brand: "Acme",
  quotas: { credit: { per, usd: null, every: "never" } },
  tiers: { pro: {}, prepaid: { quotas: { credit: 1 } } },
});

/** Moves the clock to a day of 2041. */
const on = (date, time = "12:00:00") => vi.setSystemTime(`2041-${date}T${time}Z`);

function open(policy = REST) {
  const gateway = openGateway(policy, { origin: policy.budget ? chargingOrigin : askedOrigin });
  const ask = async (method, path, json) => {
    const { status, body } = await gateway.admin(method, path, json);
    expect(status, body.detail).toBeLessThan(300);
    return body;
  };
  async function customer(fields) {
    const key = await gateway.createKey(fields);
    const post = async (path, json) => {
      const response = await key.fetch(path, { method: "POST", json });
      await response.text();
      await gateway.objects.idle();
      return response.headers.get("x-acme-receipt");
    };
    return {
      ...key,
      post,
      chat: (tokens) => post("/v1/chat", chatOf(1000, tokens)),
      rows: (units) => post(`/v1/exports?units=${units}`),
      set: (patch) => ask("PATCH", `/orgs/${key.org}`, patch),
      invoice: (month) => ask("GET", `/orgs/${key.org}/invoice${month ? `?month=2041-${month}` : ""}`),
    };
  }
  async function pages(query = "") {
    const found = [];
    for (let cursor = ""; cursor !== null; cursor = found.at(-1).nextCursor)
      found.push(await ask("GET", `/invoices?${query}&cursor=${cursor}`));
    return found;
  }
  async function importKeys(count, orgOf) {
    for (let start = 0; start < count; start += 400) {
      const row = (_, index) => ({ key: uniqueName("sk"), org: orgOf(start + index), tier: "free" });
      await ask("POST", "/keys/import", { keys: Array.from({ length: Math.min(400, count - start) }, row) });
    }
  }
  return { ...gateway, ask, customer, pages, importKeys };
}

const linesOf = ({ lines }) => lines.map(({ item, quantity, usd }) => [item, quantity, usd]);
const cycleOf = ({ from, to }) => `${from.slice(5)} ${to.slice(5)}`;

describe.each(["org", "key"])("with overage per %s, an invoice", (per) => {
  const policy = { ...REST, quotas: credits(1000, { per }) };

  it("names the plan, has each kind of unit, and owes what is past the included amount", async () => {
    const key = await open(policy).customer({ tier: "pro" });
    for (const path of ["/v1/search", "/v1/search", "/v1/search?status=500", "/v1/items"]) await key.post(path);
    await key.rows(20);
    await key.fetch("/v1/health");
    expect(await key.invoice()).toEqual({
      org: key.org,
      month: "2041-01",
      from: "2041-01-01",
      to: "2041-01-31",
      isOpen: true,
      isExact: true,
      tier: "pro",
      tiers: [
        { tier: null, from: "2041-01-01" },
        { tier: "pro", from: "2041-01-09" },
      ],
      lines: [
        { item: "requests", kind: "requests", quantity: 4, unit: "requests", usd: 0 },
        { item: "rows", kind: "units", quantity: 20, unit: "units", usd: 0 },
        { item: "search", kind: "units", quantity: 10, unit: "units", usd: 0 },
        { item: "default", kind: "units", quantity: 1, unit: "units", usd: 0 },
        { item: "credits overage", kind: "overage", quantity: 19, unit: "units", usdEach: 0.001, usd: 0.019 },
      ],
      usd: 0.019,
      prepaidUsd: 0,
      owedUsd: 0.019,
    });
  });

  it("closes an hour after its cycle, and then stays whatever changes", async () => {
    const { customer, ask } = open(policy);
    const key = await customer({ tier: "pro" });
    const receipt = await key.rows(20);
    on("02-01", "00:59:59");
    expect((await key.invoice("01")).isOpen).toBe(true);
    on("02-01", "01:00:00");
    const closed = await key.invoice("01");
    expect(closed).toMatchObject({ isOpen: false, tier: "pro", owedUsd: 0.008 });

    await key.set({ tier: "team", resetDay: 20, quotas: { credits: { included: 0, usdEach: 5 } } });
    await ask("POST", `/receipts/${receipt}/refund`, {});
    await ask("PATCH", `/keys/${key.id}`, { org: uniqueName("org") });
    const later = open({ ...REST, units: undefined, quotas: {}, tiers: {} });
    expect(await later.ask("GET", `/orgs/${key.org}/invoice?month=2041-01`)).toEqual(closed);
    expect(await key.invoice("02")).toMatchObject({ tier: "team", owedUsd: -0.008 });
  });

  it("takes an adjustment off the overage", async () => {
    const { customer, ask } = open(policy);
    const key = await customer({ tier: "pro" });
    await key.rows(20);
    await ask("POST", `/keys/${key.id}/adjustments`, { units: -5, reference: "goodwill" });
    expect(linesOf(await key.invoice()).slice(1)).toEqual([
      ["rows", 20, 0],
      ["(adjustments)", -5, 0],
      ["credits overage", 3, 0.003],
    ]);
  });

  it.each([
    [1, 15, "02-05", "02-01 03-14"],
    [15, 1, "01-20", "01-15 01-31"],
    [15, 1, "01-12", "01-15 01-31"],
  ])("has all that is included when reset day %i becomes %i on %s", async (before, after, changedOn, cycle) => {
    const key = await open(policy).customer({ tier: "pro" });
    const [from, to] = cycle.split(" ");
    await key.set({ resetDay: before });
    on(before === 1 ? "01-20" : "01-10");
    await key.rows(12);
    on(changedOn);
    await key.set({ resetDay: after });
    on([from, changedOn].sort()[1], "13:00:00");
    await key.rows(10);
    on(to);
    const receipt = await key.rows(5);
    const { quotas } = await (await key.fetch("/v1/health")).json();
    expect(quotas.credits).toMatchObject({ used: 15, overage: 3 });
    const invoice = await key.invoice(from.slice(0, 2));
    expect([cycleOf(invoice), invoice.owedUsd]).toEqual([cycle, 0.003]);
    await open(policy).ask("POST", `/receipts/${receipt}/refund`, {});
    expect((await key.invoice(from.slice(0, 2))).owedUsd).toBe(0);
  });

  it("puts no price on units that a balance paid for", async () => {
    const pack = { per: "org", units: 500, every: "never", routes: ["POST /v1/exports"] };
    const trial = { per: "user", units: 500, every: "never" };
    const key = await open({ ...policy, quotas: { ...policy.quotas, pack, trial } }).customer({ tier: "pro" });
    await key.rows(20);
    await key.post("/v1/search");
    expect(linesOf(await key.invoice()).slice(-2)).toEqual([
      ["credits overage", 5, 0.005],
      ["credits overage", 8, 0],
    ]);
  });

  it("has a line for each price, and rounds a line only once", async () => {
    const key = await open(policy).customer();
    for (const [date, usdEach] of [
      ["01-10", 0.0000004],
      ["01-11", 0.0000004],
      ["01-12", 0.0000004],
      ["01-13", 0.1],
    ]) {
      on(date);
      await key.set({ quotas: { credits: { included: 0, usdEach } } });
      await key.rows(3);
    }
    const invoice = await key.invoice();
    expect(linesOf(invoice).slice(-2)).toEqual([
      ["credits overage", 3, 0.3],
      ["credits overage", 9, 0.000004],
    ]);
    expect(invoice.owedUsd).toBe(0.300004);
  });
});

it("counts the requests that a quota of requests does", async () => {
  const quotas = { calls: { per: "org", requests: { included: 1, usdEach: 0.5 }, every: "month" } };
  const { customer, ask } = open({ quotas });
  const key = await customer();
  for (const status of [200, 404, 503, 200]) await key.post(`/v1/items?status=${status}`);
  await key.fetch("/v1/health");
  expect((await ask("GET", `/orgs/${key.org}`)).quotas.calls.used).toBe(3);
  expect(linesOf(await key.invoice())).toEqual([
    ["requests", 3, 0],
    ["calls overage", 2, 1],
  ]);
});

describe.each(["org", "key"])("with a balance per %s, a reseller's invoice", (per) => {
  /** $0.0009 is prepaid and $0.0002 is not, partly on one day. */
  async function switching() {
    const gateway = open(resale(per));
    const key = await gateway.customer();
    await key.set({ tier: "prepaid" });
    await key.chat(400);
    on("01-10");
    const receipt = await key.chat(500);
    await key.set({ tier: "pro" });
    on("01-10", "13:00:00");
    await key.chat(200);
    return { ...gateway, key, receipt };
  }

  it("has a line for each model, and separates what was prepaid, also of a refund", async () => {
    const { key, ask, receipt } = await switching();
    const invoice = await key.invoice();
    expect(invoice).toMatchObject({ tier: "pro", usd: 0.0011, prepaidUsd: 0.0009, owedUsd: 0.0002 });
    expect(linesOf(invoice).at(-1)).toEqual(["small", 1100, 0.0011]);
    on("02-02");
    await ask("POST", `/receipts/${receipt}/refund`, {});
    expect(await key.invoice("01")).toEqual({ ...invoice, isOpen: false });
    expect(await key.invoice("02")).toMatchObject({ usd: -0.0005, prepaidUsd: -0.0005, owedUsd: 0 });
  });

  it("finds what was prepaid on days that do not say, and on the day of the upgrade", async () => {
    const { key, ask } = await switching();
    const object = storedObject("HEADGATE_KEY", key.id);
    const isOld = (name, value) => (/^p(?:re|ost)paidMicroUsd$/.test(name) ? undefined : value);
    await object.inside(({ kv }) => {
      for (const [row, value] of [...kv.list()].filter(([row]) => /^(?:day:|latest)/.test(row)))
        kv.put(row, JSON.parse(JSON.stringify(value, isOld)));
    });
    await object.evict();
    expect(await key.invoice()).toMatchObject({ isExact: true, prepaidUsd: 0.0009, owedUsd: 0.0002 });

    await key.set({ tier: "prepaid" });
    on("01-10", "14:00:00");
    await ask("POST", `/receipts/${await key.chat(1)}/refund`, {});
    await key.set({ tier: "pro" });
    on("01-10", "15:00:00");
    await key.chat(30);
    expect(await key.invoice()).toMatchObject({ isExact: true, prepaidUsd: 0.0009, owedUsd: 0.00023 });
  });
});

describe("a cycle", () => {
  it("starts on the reset day of a new organization, and in a short month on the last", async () => {
    const key = await open().customer({ tier: "pro" });
    on("01-11");
    await key.set({ resetDay: 31 });
    expect(await key.invoice()).toMatchObject({ month: "2040-12", from: "2040-12-31", to: "2041-01-30" });
    expect([await key.invoice("01"), await key.invoice("02")].map(cycleOf)).toEqual(["01-31 02-27", "02-28 03-30"]);
  });

  it("follows a later reset day from the next month, so that every day is billed once", async () => {
    const key = await open().customer();
    const steps = [["01-09"], ["01-20", 15], ["02-10"], ["02-15"], ["03-01", 28], ["03-20", 3], ["04-02"], ["04-03"]];
    for (const [date, resetDay] of steps) {
      on(date);
      if (resetDay) await key.set({ resetDay });
      await key.rows(1);
    }
    const invoices = await Promise.all(["01", "02", "03", "04"].map(key.invoice));
    expect(invoices.map((invoice) => [cycleOf(invoice), invoice.lines[0].quantity])).toEqual([
      ["01-01 02-14", 3],
      ["02-15 03-14", 2],
      ["03-15 04-02", 2],
      ["04-03 05-02", 1],
    ]);
  });

  it("stays closed for an organization that had a tier and no use", async () => {
    const key = await open().customer({ tier: "pro" });
    on("02-05");
    const closed = await key.invoice("01");
    expect(closed).toMatchObject({ isOpen: false, tier: "pro", lines: [], owedUsd: 0 });
    await key.set({ resetDay: 10, tier: "free" });
    expect(await key.invoice("01")).toEqual(closed);
  });

  it("keeps the tier that its keys gave it, though the policy is put in another order", async () => {
    const { customer } = open();
    const key = await customer({ tier: "pro" });
    await customer({ tier: "free", org: key.org });
    on("02-05");
    expect((await key.invoice("01")).tier).toBe("pro");
    const { ask } = open({ ...REST, tiers: { pro: tiers.pro, free: {} } });
    const tierIn = async (month) => (await ask("GET", `/orgs/${key.org}/invoice?month=2041-${month}`)).tier;
    expect([await tierIn("01"), await tierIn("02")]).toEqual(["pro", "free"]);
  });

  it("has its plan from a history of one entry a day for 13 months", async () => {
    const key = await open().customer();
    for (let month = 1; month <= 30; month++) {
      vi.setSystemTime(Date.UTC(2041, month, 5));
      for (const tier of ["team", month % 2 ? "free" : "pro"]) await key.set({ tier });
    }
    const { plans } = (await storedObject("HEADGATE_ORGANIZATION", key.org).rows()).settings;
    expect(plans).toHaveLength(15);
    const { tiers } = await open().ask("GET", `/orgs/${key.org}/invoice?month=2042-07`);
    expect(tiers.map(({ tier }) => tier)).toEqual(["free", "pro"]);
  });
});

describe("an invoice says that it is not exact", () => {
  it("while a key does not answer", async () => {
    const { customer, objects, pages } = open();
    const key = await customer();
    objects.fail("HEADGATE_KEY", "throw");
    expect((await key.invoice()).isExact).toBe(false);
    expect((await pages())[0].invoices).toMatchObject([{ org: key.org, isExact: false }]);
  });

  it("but is so with more keys than one request may call", { timeout: 120_000 }, async () => {
    const { customer, importKeys, objects } = open();
    const key = await customer();
    await importKeys(810, () => key.org);
    await key.rows(7);
    objects.calls.length = 0;
    expect(await key.invoice()).toMatchObject({ isExact: true, lines: [{ quantity: 1 }, { quantity: 7 }] });
    expect(objects.calls.length).toBeLessThan(20);
    vi.spyOn(Key.prototype, "sendUsage").mockResolvedValueOnce(false);
    expect((await key.invoice()).isExact).toBe(false);
  });
});

describe("an invoice run", () => {
  it("has each organization with a tier or use once, and names those that it could not read", async () => {
    const { customer, pages, objects } = open();
    const name = uniqueName("org");
    const [used, , planned, down] = await Promise.all(
      [undefined, undefined, "pro", "pro"].map((tier, index) => customer({ org: `${name}-${index}`, tier })),
    );
    await used.rows(3);
    objects.fail("HEADGATE_ORGANIZATION", "throw", { name: down.org });
    const found = await pages("month=2041-01&limit=1");
    expect(found.flatMap(({ invoices }) => invoices)).toEqual([await used.invoice(), await planned.invoice()]);
    expect(found.map(({ unavailable }) => unavailable)).toEqual([[], [], [], [down.org]]);
  });

  it("has an organization that has become idle since", async () => {
    const { customer, pages } = open();
    const key = await customer();
    await key.rows(3);
    await key.invoice();
    on("06-01");
    await registry.inside(
      ({ sql }) => void sql.exec("UPDATE orgs SET is_idle = 1, used_day = (SELECT max(day) FROM usage_days)"),
    );
    expect((await pages("month=2041-01"))[0].invoices).toMatchObject([{ org: key.org }]);
  });

  it("ends a page before its keys take more calls than a request may make", { timeout: 120_000 }, async () => {
    const { importKeys, pages } = open();
    const name = uniqueName("org");
    await importKeys(330, (index) => `${name}-${Math.floor(index / 110)}`);
    expect((await pages()).map(({ invoices }) => invoices.length)).toEqual([2, 1]);
  });

  it("reads as many rows for a page, however many organizations there are", async () => {
    const { customer, ask } = open();
    for (const org of ["a", "b", "c"]) await (await customer({ org: uniqueName(org) })).rows(1);
    const { nextCursor } = await ask("GET", "/invoices?limit=1");
    const exec = await registry.inside(({ sql }) => vi.spyOn(Object.getPrototypeOf(sql), "exec"));
    async function rowsRead() {
      exec.mockClear();
      await ask("GET", `/invoices?limit=1&cursor=${nextCursor}`);
      return registry.inside(() => exec.mock.results.reduce((sum, { value }) => sum + value.rowsRead, 0));
    }
    await rowsRead();
    const among = [await rowsRead()];
    const many = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)";
    await registry.inside(({ sql }) => {
      sql.exec(`${many} INSERT INTO orgs (search, org, used_day) SELECT 'z' || i, 'z' || i, 99999 FROM n`);
      sql.exec(`${many} INSERT INTO keys (id, org, name, search) SELECT 'key_' || i, 'z' || i, '', '' FROM n`);
      sql.exec(
        `${many} INSERT INTO usage_months (org, key_id, month, scope) SELECT 'z' || i, 'key_' || i, 25933, 'key' FROM n`,
      );
    });
    among.push(await rowsRead());
    expect(among[0]).toBeGreaterThan(0);
    expect(among[1] - among[0]).toBeLessThan(10);
  });
});

it.each([
  ["/invoices?month=2041-13", 400, 'month must be a month, such as "2027-01".'],
  ["/invoices?month=2039-12", 400, "month must have begun in the last 13 months, which is how long usage is kept."],
  ["/invoices?cursor=12", 400, "cursor must be the nextCursor of the page before."],
  ["/orgs/nobody/invoice", 404, "No organization has this name."],
])("refuses %s", async (path, status, detail) => {
  expect(await open().admin("GET", path)).toMatchObject({ status, body: { detail } });
});
