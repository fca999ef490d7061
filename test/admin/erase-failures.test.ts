import { expect, test, vi } from "vitest";
import { Key, Organization, Replay } from "../../src/index.ts";
import { Database } from "../../src/objects/database.ts";
import { StoredObject } from "../../src/objects/stored-object.ts";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { DAY, MINUTE } from "../support/keys.ts";
import { storedObject } from "../support/storage.ts";
import { outcome } from "../support/traffic.ts";

useStoppedClock();

const registry = storedObject("HEADGATE_REGISTRY", "registry");

const AUTH = {
  managed: { importedKeys: true },
  passthrough: { auth: "passthrough" },
  "a function": { auth: ({ req }) => ({ id: req.header("x-api-key"), org: req.header("x-api-key").split("_")[1] }) },
};

/** From the `fatalStep` on, nothing more happens. A wipe is cut where it hurts most: with nothing written back. */
function dieAt(fatalStep) {
  const run = { steps: 0, isDead: false };
  const step = (lastAct = () => {}) => {
    if (run.steps++ === fatalStep) {
      run.isDead = true;
      lastAct();
    }
    if (run.isDead) throw new Error("The runtime was killed.");
  };
  const methods = [
    [Organization, ["close", "erase"]],
    [Key, ["eraseOrg", "erase"]],
    [Replay, ["erase"]],
    [Database, ["transaction"]],
    [StoredObject, ["wipe"]],
  ];
  for (const [{ prototype }, names] of methods) {
    for (const name of names.filter((name) => prototype[name])) {
      const real = prototype[name];
      vi.spyOn(prototype, name).mockImplementation(function (...values) {
        step(() => name === "wipe" && void real.call(this, () => {}));
        const result = real.apply(this, values);
        return result instanceof Promise ? result.finally(() => step()) : result;
      });
    }
  }
  return run;
}

async function suspendedOrg(settings) {
  const open = () => openGateway({ hourly: {}, idempotency: {}, ...settings });
  const { admin, objects } = open();
  const org = uniqueName("org");
  const secrets = [0, 1].map((index) => `sk_${org}_${index}`);
  // Each time from an isolate that remembers nothing.
  const outcomes = () => Promise.all(secrets.map((secret) => outcome(open().clientFor(secret).fetch("/v1/items"))));
  const isImported = typeof settings.auth !== "function";
  if (isImported) await admin("POST", "/keys/import", { keys: secrets.map((key) => ({ key, org })) });
  expect(await outcomes()).toEqual(["200", "200"]);
  if (!isImported) for (const id of secrets) await storedObject("HEADGATE_KEY", id).stub().sendUsage();
  await admin("PATCH", `/orgs/${org}`, { suspended: true });
  await objects.idle();
  return { org, outcomes, admin: (...call) => open().admin(...call) };
}

const REFUSED = [expect.stringMatching(/^40[13]/), expect.stringMatching(/^40[13]/)];

test.each(Object.keys(AUTH))("under %s, no key works again, wherever an erasure is cut off", async (auth) => {
  for (let fatalStep = 0; ; fatalStep++) {
    const { org, outcomes, admin } = await suspendedOrg(AUTH[auth]);
    const run = dieAt(fatalStep);
    await admin("DELETE", `/orgs/${org}`);
    vi.restoreAllMocks();
    expect(await outcomes(), `step ${fatalStep}`).toEqual(REFUSED);

    await admin("DELETE", `/orgs/${org}`);
    jump(2 * DAY);
    expect(await outcomes(), `step ${fatalStep}`).toEqual(["401 invalid_api_key", "401 invalid_api_key"]);
    if (!run.isDead) return expect(fatalStep).toBeGreaterThan(20);
  }
});

test("an erasure that is stuck keeps its keys refused, whatever an admin does and however long it takes", async () => {
  const { org, outcomes, admin } = await suspendedOrg(AUTH.managed);
  vi.spyOn(Key.prototype, "eraseOrg").mockRejectedValue(new Error("The object is overloaded."));
  expect((await admin("DELETE", `/orgs/${org}`)).status).toBe(503);
  expect((await admin("PATCH", `/orgs/${org}`, { tier: null })).status).toBe(409);
  expect((await admin("PUT", `/orgs/${org}/webhooks`, { ids: [] })).status).toBe(409);
  jump(2 * DAY);
  expect(await outcomes()).toEqual(["403 suspended", "403 suspended"]);

  vi.restoreAllMocks();
  await registry.runAlarmsFor(MINUTE);
  expect(await outcomes()).toEqual(["401 invalid_api_key", "401 invalid_api_key"]);
});
