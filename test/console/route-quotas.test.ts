import { runDurableObjectAlarm } from "cloudflare:test";
import { expect, test } from "vitest";
import { stateText } from "../../src/cli/remote/account-text.ts";
import { useStoppedClock } from "../support/clock.ts";
import { chargingOrigin, METERING } from "../support/quotas.ts";
import { storedObject } from "../support/storage.ts";
import { POST } from "../support/traffic.ts";
import { signedInConsole } from "./browser.ts";

useStoppedClock();

const EXPORTS = { per: "key", every: "day", routes: ["POST /v1/exports"] };

async function customer(quota, policy = {}) {
  const browser = await signedInConsole(
    { ...METERING, quotas: { exports: quota }, ...policy },
    { origin: chargingOrigin },
  );
  const key = await browser.createKey();
  return {
    ...browser,
    key,
    get: async (path) => (await browser.admin("GET", path)).body,
    exportOnce: async () => (await key.fetch("/v1/exports", { ...POST, json: { cost: 0 } })).status,
    tellRegistry: () => runDurableObjectAlarm(storedObject("HEADGATE_KEY", key.id).stub()),
  };
}

test.each(["key", "org"])(
  "a quota of 0 for each %s on one route leaves it active, and names the route",
  async (per) => {
    const { key, get, open, exportOnce } = await customer({ ...EXPORTS, per, requests: 0 });
    expect([await exportOnce(), (await key.fetch("/v1/items")).status]).toEqual([429, 200]);

    const read = await get(per === "key" ? `/keys/${key.id}` : `/orgs/${key.org}`);
    expect(read).toMatchObject({ state: "active", blockedBy: [], nearLimits: [], partlyBlockedBy: ["exports"] });
    expect(read.limits.at(-1).routes).toEqual(["POST /v1/exports"]);
    expect(stateText(read)).toBe("active; exports quota refuses POST /v1/exports");
    expect((await open(`/_headgate/${per}s?q=${key.org}`)).text).toContain(
      "Active exports quota refuses POST /v1/exports",
    );
    expect((await open(`/_headgate/keys/${key.id}`)).text).toMatch(
      /Active.*exports quota is 0 .*Every request to POST \/v1\/exports gets 429. Other routes are not affected./,
    );
  },
);

test("a closed route takes no place among those that the overview examines", async () => {
  const { key, exportOnce, tellRegistry } = await customer({ ...EXPORTS, requests: 0 });
  await exportOnce();
  await tellRegistry();
  expect(await storedObject("HEADGATE_REGISTRY", "registry").stub().pressed("key", 100)).not.toContain(key.id);
});

test("a quota that has run out on one route blocks no key, and stays on the overview", async () => {
  const { key, get, open, exportOnce, tellRegistry } = await customer({ ...EXPORTS, requests: 1 });
  expect([await exportOnce(), await exportOnce()]).toEqual([200, 429]);
  await tellRegistry();
  const listed = async (state) => (await get(`/keys?org=${key.org}&state=${state}`)).keys.map(stateText);
  expect(await listed("blocked")).toEqual([]);
  expect(await listed("active")).toEqual(["active; exports quota refuses POST /v1/exports"]);
  expect((await open("/_headgate/")).text).toContain("Quota exports, only for POST /v1/exports 1 of 1");
});

test.each([
  ["active", { requests: 0, routes: ["GET /*"] }],
  ["blocked", { requests: 0, routes: ["ALL /*"] }],
  ["active", { usd: 0, routes: ["POST /v1/chat"] }],
  ["blocked", { usd: 0, routes: ["POST /v1/*"] }],
  ["blocked", { usd: 0, routes: undefined }],
])("a key is %s under %j, by whether the routes leave out anything that it could count", async (state, quota) => {
  const budget = { tokens: null, routes: ["POST /v1/chat", "POST /v1/embeddings"] };
  const { key } = await customer({ ...EXPORTS, ...quota }, { budget });
  expect(key.state).toBe(state);
});

test.each([
  ["active", ["POST /v1/exports"]],
  ["blocked", ["POST /v1/*"]],
])("a key is %s under a quota of 0 units on %j", async (state, routes) => {
  const units = { jobs: { each: 1, routes: ["POST /v1/exports", "POST /v1/imports"] } };
  const { key, open } = await customer({ ...EXPORTS, units: 0, routes }, { units });
  expect(key.state).toBe(state);
  expect((await open(`/_headgate/keys/${key.id}`)).text).toContain("that costs units gets 429");
});
