import { reset } from "cloudflare:test";
import { beforeEach, expect, test, vi } from "vitest";
import { Organization } from "../../src/index.ts";
import { anonymousId, foreignKeyId } from "../../src/wire/api-key.ts";
import { sha256Hex } from "../../src/wire/digest.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { DAY, HOUR, SECOND } from "../support/keys.ts";
import { storedObject } from "../support/storage.ts";
import { outcome, pass } from "../support/traffic.ts";

useStoppedClock();
beforeEach(() => reset());

const POLICY = {
  auth: "passthrough",
  hourly: {},
  webhooks: {},
  quotas: { pack: { per: "org", requests: 2, every: "never" }, own: { per: "key", requests: 2, every: "never" } },
};

const registry = storedObject("HEADGATE_REGISTRY", "registry");
const objectsOf = (id) => ["HEADGATE_KEY", "HEADGATE_ORGANIZATION"].map((binding) => storedObject(binding, id));

const admin = (...call) => openGateway(POLICY).admin(...call);
const read = async (path) => (await admin("GET", path)).body;
const listed = async (query = "") => (await read(`/orgs${query}`)).orgs.map(({ org }) => org);

/** Makes a request that the origin accepts, and has it reported. Returns the caller's id. */
async function visit(credential, times = 1) {
  const gateway = openGateway(POLICY);
  const headers = { "cf-connecting-ip": "192.0.2.7", ...(credential && { "x-api-key": credential }) };
  for (let made = 0; made < times; made++) expect(await outcome(gateway.fetch("/robots.txt", { headers }))).toBe("200");
  await pass(gateway, 3 * SECOND);
  const id = credential ? foreignKeyId(sha256Hex(credential)) : anonymousId("192.0.2.7");
  for (const object of objectsOf(id)) await object.runAlarmsFor(HOUR);
  return id;
}

test("junk and strangers leave the lists after 35 days, and storage once their usage is too old", async () => {
  const ids = [await visit("junk", 2), await visit(undefined)].sort();
  const invoice = async () => (await read("/usage?by=org&from=2041-01-01&to=2041-01-31")).rows;
  const billed = await invoice();
  expect(billed).toHaveLength(2);
  expect((await read("/overview")).atLimit).toHaveLength(2);
  await registry.runAlarmsFor(34 * DAY);
  expect(await listed()).toEqual(ids);

  await registry.runAlarmsFor(DAY);
  for (const query of ["", "?q=_", "?sort=requests", "?state=blocked"]) expect(await listed(query), query).toEqual([]);
  expect((await read("/overview")).atLimit).toEqual([]);
  expect(await invoice()).toEqual(billed);

  await registry.runAlarmsFor(400 * DAY);
  for (const object of ids.flatMap(objectsOf)) {
    await object.runAlarmsFor(DAY);
    expect([await object.rows(), await object.alarmAtMs()]).toEqual([{}, null]);
  }
  for (const table of await registry.tables()) {
    const rows = await registry.inside(({ sql }) => sql.exec(`SELECT * FROM ${table}`).toArray());
    for (const id of ids) expect(JSON.stringify(rows), table).not.toContain(id);
  }
});

test("an idle caller keeps its balance, is in a backup, and is listed again when it calls or is credited", async () => {
  const [returning, credited] = [await visit("returning"), await visit("credited")];
  await registry.runAlarmsFor(100 * DAY);
  expect(await listed()).toEqual([]);

  const records = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const { body } = await admin("POST", "/export", { cursor });
    records.push(...body.lines.map((line) => JSON.parse(line)));
    cursor = body.nextCursor;
  }
  expect(records.filter(({ id, org }) => (id ?? org) === returning)).toMatchObject([
    { type: "caller" },
    { type: "org" },
  ]);

  await visit("returning");
  await admin("POST", `/orgs/${credited}/credits`, { quota: "pack", amount: 5, reference: "pay_1" });
  expect(await listed()).toEqual([credited, returning].sort());
  expect((await read(`/orgs/${returning}`)).quotas.pack.used).toBe(2);
  await registry.runAlarmsFor(35 * DAY);
  expect(await listed()).toEqual([credited]);
});

test("whoever has a setting, credit or a webhook stays, though an earlier release did not note that", async () => {
  const credit = { amount: 5, reference: "pay_1" };
  const changes = [
    (id) => admin("PATCH", `/orgs/${id}`, { resetDay: 9 }),
    (id) => admin("POST", `/orgs/${id}/credits`, { ...credit, quota: "pack" }),
    (id) => admin("PUT", `/orgs/${id}/webhooks`, { ids: ["wh_1"] }),
    (id) => admin("PATCH", `/keys/${id}`, { hourlyLimit: 5 }),
    (id) => admin("POST", `/keys/${id}/credits`, { ...credit, quota: "own" }),
  ];
  const kept = [];
  for (const change of changes) {
    kept.push(await visit(uniqueName("sk")));
    expect((await change(kept.at(-1))).status).toBe(200);
  }
  await visit("junk");
  await registry.inside(({ sql }) => {
    sql.exec(`DELETE FROM audit; CREATE TABLE old AS SELECT search, org FROM orgs; DROP TABLE orgs;
      CREATE TABLE orgs (search TEXT, org TEXT, PRIMARY KEY (search, org)) WITHOUT ROWID;
      INSERT INTO orgs SELECT * FROM old; DROP TABLE old`);
  });
  await registry.evict();
  jump(35 * DAY);
  await listed();

  await registry.runAlarmsFor(HOUR);
  expect(await listed()).toEqual(kept.sort());
  await registry.runAlarmsFor(500 * DAY);
  expect(await listed()).toEqual(kept);
});

test("an organization that does not answer stays listed, and is asked again the next day", async () => {
  const id = await visit("junk");
  vi.spyOn(Organization.prototype, "hasSettings").mockImplementationOnce(() => {
    throw new Error("The object is overloaded.");
  });
  await registry.runAlarmsFor(35 * DAY);
  expect(await listed()).toEqual([id]);
  await registry.runAlarmsFor(DAY);
  expect(await listed()).toEqual([]);
});

test("idle organizations cost a list, and an alarm, next to nothing", async () => {
  const id = await visit("real");
  const rowsRead = await registry.inside(async ({ sql }, instance) => {
    const today = Math.floor(Date.now() / DAY);
    for (let index = 0; index < 3000; index++)
      sql.exec("INSERT INTO orgs (search, org, used_day, is_idle) VALUES (?1, ?1, ?2, 1)", `ip_${index}`, today - 50);
    const exec = vi.spyOn(sql, "exec");
    for (const query of [{}, { sort: "requests" }, { state: "active" }, { text: "_" }, { after: ["a"] }])
      expect(instance.list({ scope: "org", limit: 50, ...query }).rows).toMatchObject([{ id }]);
    await instance.alarm();
    return exec.mock.results.reduce((sum, { value }) => sum + value.rowsRead, 0);
  });
  expect(rowsRead).toBeGreaterThan(0);
  expect(rowsRead).toBeLessThan(300);
});
