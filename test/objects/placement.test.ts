import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { Key } from "../../src/index.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";

const BINDINGS = ["HEADGATE_BUCKET", "HEADGATE_KEY", "HEADGATE_ORGANIZATION", "HEADGATE_REGISTRY", "HEADGATE_REPLAY"];
const POLICY = {
  families: { default: {} },
  idempotency: {},
  quotas: { all: { per: "org", requests: 9, every: "day" } },
};

/** The local runtime has no jurisdictions, so these note where each stub was asked for, and hand out the real one. */
function watchedNamespaces() {
  const asked = new Set();
  const namespace = (binding, jurisdiction) => ({
    jurisdiction: (name) => namespace(binding, name),
    getByName(name, options) {
      asked.add(`${binding} ${jurisdiction} ${options?.locationHint}`);
      return env[binding].getByName(name);
    },
  });
  return { asked, bindings: Object.fromEntries(BINDINGS.map((binding) => [binding, namespace(binding, "none")])) };
}

test("requests and admin calls reach every class in the policy's jurisdiction and with its hint", async () => {
  const { asked, bindings } = watchedNamespaces();
  const gateway = openGateway({ ...POLICY, objects: { jurisdiction: "eu", locationHint: "weur" } }, { env: bindings });
  const key = await gateway.createKey();
  const response = await key.fetch("/v1/chat", { json: {}, headers: { "idempotency-key": uniqueName("call") } });

  expect(await response.json()).toEqual({ ok: true });
  expect([...asked].sort()).toEqual(BINDINGS.map((binding) => `${binding} eu weur`));
});

test("an object calls the others in its own jurisdiction", async () => {
  const { asked, bindings } = watchedNamespaces();
  await runInDurableObject(env.HEADGATE_KEY.getByName(uniqueName("key")), (_key, state) => {
    Object.defineProperty(state, "id", { value: { name: "key", jurisdiction: "eu" } });
    const key = new Key(state, { ...bindings, ALERT_URL: "kept" });
    for (const binding of BINDINGS) key.env[binding].getByName("any");
    expect(key.env.ALERT_URL).toBe("kept");
  });
  expect([...asked]).toEqual(BINDINGS.map((binding) => `${binding} eu undefined`));
});

test("a jurisdiction that the platform refuses is an outage, and never falls back to objects outside it", async () => {
  const { asked, bindings } = watchedNamespaces();
  for (const namespace of Object.values(bindings)) {
    namespace.jurisdiction = () => {
      throw new Error("This account may not use that jurisdiction.");
    };
  }
  const gateway = openGateway({ objects: { jurisdiction: "fedramp" } }, { env: bindings });

  expect((await gateway.admin("POST", "/keys", { name: "Key", org: "acme" })).status).toBe(503);
  expect(asked.size).toBe(0);
});
