import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import shipped from "../../headgate.config.ts";
import { dayOf } from "../../src/core/cycle.ts";
import { NO_TOKENS } from "../../src/core/usage.ts";
import { issueKey, newKeyId } from "../../src/wire/api-key.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { CHAT, DAY, HOUR, openKey, SECOND, spending } from "../support/keys.ts";
import { eventOrigin } from "../support/origins.ts";
import { storedObject } from "../support/storage.ts";
import { outcome } from "../support/traffic.ts";

useStoppedClock();

const NOTHING = { rows: {}, tables: [], alarmAtMs: null };

const contentsOf = async (object) => ({
  rows: await object.rows(),
  tables: await object.tables(),
  alarmAtMs: await object.alarmAtMs(),
});

const objectsCalledBy = ({ objects }) =>
  [...new Map(objects.calls.map((call) => [call.binding + call.name, call])).values()].map(({ binding, name }) =>
    storedObject(binding, name),
  );

describe("nothing is stored", () => {
  it.each([
    ["a well-formed key that was never issued", () => issueKey("Acme", newKeyId()), 2],
    ["a key that was never imported", () => uniqueName("sk"), 1],
  ])("for %s", async (_, secret, lookUps) => {
    const gateway = openGateway({ ...shipped, importedKeys: true });
    const init = { json: CHAT, headers: { "idempotency-key": "first" } };
    expect(await outcome(gateway.clientFor(secret()).fetch("/v1/chat", init))).toBe("401 invalid_api_key");
    const contents = await Promise.all(objectsCalledBy(gateway).map(contentsOf));
    expect(contents).toEqual(Array(lookUps).fill(NOTHING));
  });

  it("for a wrong secret under a real key's id", async () => {
    const key = await openKey();
    const object = storedObject("HEADGATE_KEY", key.id);
    const before = await contentsOf(object);
    expect((await key.clientFor(issueKey("Acme", key.id)).fetch("/")).status).toBe(401);
    await key.pass(3 * SECOND);
    expect(await contentsOf(object)).toEqual(before);
  });

  it("by an operator's look at what does not exist, or a dry run", async () => {
    const gateway = openGateway({ ...shipped, importedKeys: true });
    await gateway.admin("GET", `/keys/${newKeyId()}`);
    const org = uniqueName("org");
    await gateway.admin("GET", `/orgs/${org}`);
    await gateway.admin("POST", "/keys/import", { keys: [{ key: uniqueName("sk"), org: "acme" }], dryRun: true });
    const [key, organization, _registry, imported] = await Promise.all(objectsCalledBy(gateway).map(contentsOf));
    expect([key, organization, imported]).toEqual([NOTHING, NOTHING, NOTHING]);
    expect(gateway.objects.callsTo("HEADGATE_REGISTRY")).toMatchObject([{ method: "hasBacklog" }]);
    expect((await gateway.admin("GET", `/org-names/${org}`)).body.exists).toBe(false);
  });

  it("that holds a credential, its digest in passthrough, or an Idempotency-Key", async () => {
    const gateway = openGateway({ ...shipped, auth: "passthrough" });
    const [secret, name] = [uniqueName("sk"), uniqueName("order")];
    await gateway.clientFor(secret).fetch("/v1/chat", { json: CHAT, headers: { "idempotency-key": name } });
    const digest = createHash("sha256").update(secret).digest("hex");
    expect(gateway.objects.callsTo("HEADGATE_REPLAY")).not.toEqual([]);
    expect(JSON.stringify(gateway.objects.calls)).not.toMatch(new RegExp([secret, digest, name].join("|")));
  });
});

describe("idle storage is deleted by alarm", () => {
  it.each([
    ["HEADGATE_BUCKET", HOUR],
    ["HEADGATE_ORGANIZATION", 2 * HOUR],
    ["HEADGATE_REPLAY", DAY + HOUR],
    ["HEADGATE_KEY", 398 * DAY],
  ])("from %s, across an eviction, and the object works again afterwards", async (binding, idleMs) => {
    const events = eventOrigin();
    const origin = ({ method }) => (method === "GET" ? events.origin() : spending(100));
    const policy = { ...shipped, auth: "passthrough", families: { default: { burst: 9, perMinute: 1 } }, tiers: {} };
    const gateway = openGateway(policy, { origin });
    const client = gateway.clientFor(uniqueName("sk"));

    for (let life = 0; life < 2; life++) {
      const chat = await client.fetch("/v1/chat", { json: CHAT, headers: { "idempotency-key": `life-${life}` } });
      expect([chat.status, chat.headers.has("ratelimit")]).toEqual([200, true]);
      await (await client.fetch("/v1/events")).body.cancel();
      await gateway.objects.idle();
      const object = storedObject(binding, gateway.objects.callsTo(binding)[0].name);
      expect((await contentsOf(object)).rows).not.toEqual({});
      await object.evict();
      await object.runAlarmsFor(idleMs);
      expect(await contentsOf(object)).toEqual(NOTHING);
    }
  });

  it("but a key keeps its usage for 13 months, and its record for good", async () => {
    const key = await openKey();
    const object = storedObject("HEADGATE_KEY", key.id);
    await key.chat();
    await object.runAlarmsFor(Date.parse("2042-02-09T08:30:00Z") - Date.now());
    expect(await key.usage()).toMatchObject([{ date: "2041-01-09", tokens: 100 }]);
    await object.runAlarmsFor(2 * DAY);
    expect([await key.usage(), await object.alarmAtMs()]).toEqual([[], null]);
    await object.evict();
    expect((await key.get()).status).toBe(200);
  });

  it("but an organization keeps its settings and its webhook ids", async () => {
    const [withSettings, withWebhooks] = [await openKey({ policy: shipped }), await openKey({ policy: shipped })];
    await withSettings.changeOrg({ resetDay: 9 });
    await withWebhooks.admin("PUT", `/orgs/${withWebhooks.org}/webhooks`, { ids: ["a"] });
    for (const { org } of [withSettings, withWebhooks]) {
      await storedObject("HEADGATE_ORGANIZATION", org).runAlarmsFor(1000 * DAY);
      await storedObject("HEADGATE_ORGANIZATION", org).evict();
    }
    expect((await withSettings.admin("GET", `/orgs/${withSettings.org}`)).resetDay).toBe(9);
    expect((await withWebhooks.admin("GET", `/orgs/${withWebhooks.org}`)).webhookIds).toEqual(["a"]);
  });

  it("from the books of an organization that has webhook ids, and heard of a call only by its charge", async () => {
    const key = await openKey({ policy: shipped });
    const object = storedObject("HEADGATE_ORGANIZATION", key.org);
    await key.admin("PUT", `/orgs/${key.org}/webhooks`, { ids: ["a"] });
    const limits = [{ name: "spend", measure: "usd", window: "month", resetDay: 1 }];
    const charge = { lines: [{ ...NO_TOKENS, model: "m", microUsd: 752 }], isEstimated: false };
    await object.stub().post([{ kind: "transfer", id: "late", charge, limits, day: dayOf(Date.now()) }]);
    expect(await object.stub().usage(0)).toHaveLength(1);
    await object.runAlarmsFor(398 * DAY);
    expect([await object.alarmAtMs(), await object.stub().usage(0)]).toEqual([null, []]);
  });

  it("but the Registry loses only what observe mode saw over 30 days ago", async () => {
    const registry = storedObject("HEADGATE_REGISTRY", "registry");
    const key = await openKey({ mode: "observe", tokenBudget: 0 });
    const observedRows = () => registry.inside(({ sql }) => sql.exec("SELECT * FROM observed").toArray());
    await key.get();
    await key.pass(3 * SECOND);
    await registry.runAlarmsFor(29 * DAY);
    expect(await observedRows()).toHaveLength(1);
    await registry.runAlarmsFor(DAY);
    expect(await observedRows()).toEqual([]);
    expect((await key.admin("GET", `/keys?org=${key.org}`)).keys).toHaveLength(1);
  });
});

describe("an eviction", () => {
  it("loses nothing of a key, whatever was last done to it", async () => {
    const key = await openKey({ policy: shipped });
    const steps = [
      () => key.chat(),
      () => jump(61 * SECOND),
      () => key.chat(),
      () => key.change({ hourlyLimit: 9, until: "2042-01-01T00:00:00Z" }),
      () => key.admin("POST", `/keys/${key.id}/reset`),
      () => key.changeOrg({ resetDay: 10, tier: "pro" }),
      () => jump(DAY),
      () => key.chat(),
      () => key.admin("DELETE", `/keys/${key.id}`),
    ];
    for (const step of steps) {
      await step();
      const before = [await key.inspect(), await key.usage()];
      await storedObject("HEADGATE_KEY", key.id).evict();
      expect([await key.inspect(), await key.usage()]).toEqual(before);
    }
  });
});
