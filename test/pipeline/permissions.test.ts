import { Hono } from "hono";
import { describe, expect, it } from "vitest";
import { headgate } from "../../src/index.ts";
import { elapse, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { outcome } from "../support/traffic.ts";

useStoppedClock();

const POLICY = {
  public: ["GET /status"],
  scopes: { read: ["GET /*"], "exports:create": ["POST /v1/exports"], items: ["GET|DELETE /v1/items/:id"] },
  families: { default: { burst: 100, perMinute: 1 } },
  hourly: { limit: 100 },
  idempotency: { routes: ["POST /v1/exports"] },
  quotas: { shared: { per: "org", requests: 100, every: "month" } },
};
const [NO_SCOPE, NO_ADDRESS] = ["403 scope_not_allowed", "403 address_not_allowed"];
const FRESH_MS = 5000;
const from = (address, headers = {}) => ({ headers: { "cf-connecting-ip": address, ...headers } });

async function setUp(fields, policy = POLICY, options = {}) {
  const gateway = openGateway(policy, options);
  const key = await gateway.createKey(fields);
  const change = (patch) => gateway.admin("PATCH", `/keys/${key.id}`, patch);
  const send = (request, headers = {}) => {
    const [method, path] = request.split(" ");
    return outcome(key.fetch(path, { method, headers }));
  };
  return { gateway, key, change, send };
}

describe("scopes", () => {
  it.each([
    [undefined, "DELETE /anything", {}, "200"],
    [["read"], "GET /v1/items/1", {}, "200"],
    [["read"], "HEAD /v1/items/1", {}, "200"],
    [["read"], "POST /v1/exports", {}, NO_SCOPE],
    [["read"], "GET /v1/items/1", { "x-http-method-override": "DELETE" }, NO_SCOPE],
    [["read"], "POST /v1/exports", { "x-http-method-override": "GET" }, NO_SCOPE],
    [["read", "exports:create"], "POST /v1/exports", { "x-http-method-override": "GET" }, "200"],
    [["exports:create"], "POST /v1/exports?_method=DELETE", {}, NO_SCOPE],
    [["exports:create"], "POST /v1/exports?format=csv", {}, "200"],
    [["exports:create"], "POST /V1/Exports", {}, NO_SCOPE],
    [["exports:create"], "POST /v1/exports.json", {}, NO_SCOPE],
    [["items"], "DELETE /v1/items/7", {}, "200"],
    [["items"], "DELETE /v1/items/7%2Fowner", {}, NO_SCOPE],
    [[], "GET /v1/items/1", {}, NO_SCOPE],
    [[], "GET /v1/health", {}, "200"],
    [[], "GET /v1/health", { "x-http-method-override": "DELETE" }, NO_SCOPE],
    [[], "GET /status", {}, "200"],
    [[], "OPTIONS /v1/exports", { origin: "https://app.example", "access-control-request-method": "POST" }, "200"],
    [[], "OPTIONS /v1/exports", {}, NO_SCOPE],
  ])("a key with %j sends %s %j and gets %s", async (scopes, request, headers, expected) => {
    const { send, gateway } = await setUp({ scopes });
    expect(await send(request, headers)).toBe(expected);
    if (expected === NO_SCOPE) expect(gateway.forwarded).toEqual([]);
  });

  it("name what would allow the request, and hold in observe mode", async () => {
    const { key } = await setUp({ scopes: ["exports:create"] }, { ...POLICY, mode: "observe" });
    const response = await key.fetch("/v1/items/1");
    expect(response.headers.get("x-should-retry")).toBe("false");
    expect(await response.json()).toMatchObject({ status: 403, limitedBy: "auth", allowed_by: ["read", "items"] });
  });

  it("are narrowed on the next request, widened within 5 seconds, and guard a stored reply", async () => {
    const { send, change, gateway } = await setUp({});
    const repeat = () => send("POST /v1/exports", { "idempotency-key": "first" });
    expect(await repeat()).toBe("200");
    await change({ scopes: ["read"] });
    expect(await repeat()).toBe(NO_SCOPE);

    await change({ scopes: null });
    await elapse(FRESH_MS);
    expect(await repeat()).toBe("200");
    expect(gateway.forwarded).toHaveLength(1);
  });

  it("can be widened until a time", async () => {
    const { send, change } = await setUp({ scopes: ["read"] });
    await change({ scopes: ["exports:create"], until: new Date(Date.now() + 1000).toISOString() });
    expect(await send("POST /v1/exports")).toBe("200");
    await elapse(1000);
    expect(await send("POST /v1/exports")).toBe(NO_SCOPE);
  });

  it.each([[{ other: ["GET /*"] }], [undefined]])("that have left the policy allow nothing: %j", async (scopes) => {
    const { key } = await setUp({ scopes: ["read"] });
    expect(await outcome(openGateway({ scopes }).clientFor(key.key).fetch("/v1/items"))).toBe(NO_SCOPE);
  });

  it("stay with a key that is rotated or moved, as do its addresses", async () => {
    const { gateway, key, change } = await setUp({ scopes: ["read"], addresses: ["192.0.2.1"] });
    await change({ org: uniqueName("org") });
    const { body } = await gateway.admin("POST", `/keys/${key.id}/rotate`, {});
    const { fetch } = gateway.clientFor(body.key);
    expect(await outcome(fetch("/", from("192.0.2.1")))).toBe("200");
    expect(await outcome(fetch("/", from("192.0.2.2")))).toBe(NO_ADDRESS);
    expect(await outcome(fetch("/", { method: "PUT", ...from("192.0.2.1") }))).toBe(NO_SCOPE);
  });

  it("hold for the caller of an auth function, who is refused while they cannot be read", async () => {
    const id = uniqueName("user");
    const policy = { auth: () => ({ id }), scopes: POLICY.scopes };
    const [gateway, cold] = [openGateway(policy), openGateway(policy)];
    await gateway.admin("PATCH", `/keys/${id}`, { scopes: ["read"] });
    expect(await outcome(gateway.fetch("/", { method: "PUT" }))).toBe(NO_SCOPE);

    captureLogs();
    cold.objects.fail("HEADGATE_KEY", "throw");
    expect(await outcome(cold.fetch("/", { method: "PUT" }))).toBe("503 auth_unavailable");
  });
});

describe("addresses", () => {
  it.each([
    ["203.0.113.255", {}, "200"],
    ["203.0.114.0", { "x-forwarded-for": "203.0.113.1", "x-real-ip": "203.0.113.1" }, NO_ADDRESS],
    ["198.51.100.7", {}, "200"],
    ["::ffff:198.51.100.7", {}, "200"],
    ["2001:DB8:1::9", {}, "200"],
    ["2001:db9::1", {}, NO_ADDRESS],
    ["240.1.2.3", { "cf-connecting-ipv6": "2001:db8::1" }, "200"],
    ["192.0.2.1", { "cf-connecting-ipv6": "2001:db8::1" }, NO_ADDRESS],
    ["", {}, NO_ADDRESS],
  ])("a request from %j with %j gets %s, on the health route too", async (address, headers, expected) => {
    const { key } = await setUp({ addresses: ["203.0.113.0/24", "198.51.100.7", "2001:db8::/32"] });
    for (const path of ["/v1/items", "/v1/health"]) {
      expect(await outcome(key.fetch(path, from(address, headers)))).toBe(expected);
    }
  });
});

describe("the cost", () => {
  const narrow = { scopes: ["read"], addresses: ["192.0.2.0/24"], metadata: { plan: "pro" } };

  it("of an allowed request is the same calls as without them", async () => {
    async function callsOf(fields) {
      const { gateway, key } = await setUp(fields);
      gateway.objects.calls.length = 0;
      for (const waitMs of [0, 0, FRESH_MS]) {
        await elapse(waitMs);
        expect(await outcome(key.fetch("/v1/items", from("192.0.2.1")))).toBe("200");
        await gateway.objects.idle();
      }
      return gateway.objects.calls.map(({ binding, method }) => `${binding} ${method}`);
    }
    expect(await callsOf(narrow)).toEqual(await callsOf({}));
  });

  it("of a refusal is no call once the key is known, and nothing of any limit", async () => {
    const { gateway, key } = await setUp(narrow);
    const refuse = async () => [
      await outcome(key.fetch("/v1/exports", { json: {}, ...from("192.0.2.1", { "idempotency-key": "a" }) })),
      await outcome(key.fetch("/v1/items", from("198.51.100.1"))),
    ];
    await refuse();
    gateway.objects.calls.length = 0;
    for (let round = 0; round < 10; round++) expect(await refuse()).toEqual([NO_SCOPE, NO_ADDRESS]);
    expect(gateway.objects.calls).toEqual([]);

    expect((await gateway.admin("GET", `/keys/${key.id}`)).body).toMatchObject({
      buckets: [{ remaining: 100 }],
      hourly: { used: 0 },
      quotas: { shared: { used: 0 } },
    });
  });

  it("of a refusal that the key's object brings about is given back", async () => {
    const { gateway, key, send, change } = await setUp({});
    await send("GET /v1/items");
    await change({ scopes: [] });
    expect(await send("GET /v1/items")).toBe(NO_SCOPE);
    expect((await gateway.admin("GET", `/keys/${key.id}`)).body).toMatchObject({
      buckets: [{ remaining: 99 }],
      hourly: { used: 1 },
      quotas: { shared: { used: 1 } },
    });
  });
});

describe("what is told of a caller", () => {
  const NAMES = ["x-headgate-scopes", "x-headgate-metadata", "x-headgate-address"];
  const claimed = Object.fromEntries(
    NAMES.flatMap((name) => [name, name.replaceAll("-", "_")]).map((name) => [name, "mine"]),
  );
  const toldTo = ({ forwarded }) => [...forwarded.at(-1).headers].filter(([name]) => name in claimed);
  const metadata = { plan: "prö\r\n😀", crm: "42" };

  it("reaches the operator's origin, with the key's metadata over its organization's", async () => {
    const { gateway, key } = await setUp({ scopes: ["read", "items"], metadata });
    await gateway.admin("PATCH", `/orgs/${key.org}`, { metadata: { crm: "7", region: "eu" } });
    await key.fetch("/v1/items", from("2001:db8::1", claimed));

    expect(toldTo(gateway)).toEqual([
      ["x-headgate-address", "2001:db8::1"],
      ["x-headgate-metadata", String.raw`{"crm":"42","region":"eu","plan":"pr\u00f6\r\n\ud83d\ude00"}`],
      ["x-headgate-scopes", "read,items"],
    ]);
  });

  it("is never what the client says", async () => {
    const { gateway, key } = await setUp({});
    await key.fetch("/v1/items", { headers: claimed });
    expect(toldTo(gateway)).toEqual([]);
    await gateway.fetch("/status", from("192.0.2.1", claimed));
    expect(toldTo(gateway)).toEqual([["x-headgate-address", "192.0.2.1"]]);
  });

  it.each([
    [{ headers: { Authorization: { secret: "SECRET" } }, forwardHeaders: NAMES, sharedIds: true }, 0],
    [{ proof: false }, 0],
    [{ headers: { Authorization: { secret: "SECRET" } }, proof: true }, 3],
  ])("reaches an origin with %j in %i headers", async (origin, count) => {
    const policy = { scopes: POLICY.scopes, origins: [{ binding: "ORIGIN", routes: ["ALL /*"], ...origin }] };
    const { gateway, key } = await setUp({ scopes: ["read"], metadata }, policy, { env: { SECRET: "secret" } });
    await key.fetch("/v1/items", from("192.0.2.1", claimed));
    expect(toldTo(gateway)).toHaveLength(count);
  });

  it("reaches the middleware's handlers, apart from the caller that an app may show", async () => {
    const { key } = await setUp({ scopes: ["read"], addresses: ["192.0.2.1"], metadata });
    const app = new Hono().use(headgate(POLICY)).all("*", (c) => c.json(c.var.headgate));
    const { fetch } = openGateway(undefined, { app }).clientFor(key.key);

    const told = await (await fetch("/v1/items", from("192.0.2.1", claimed))).json();
    expect(told).toMatchObject({ scopes: ["read"], metadata, address: "192.0.2.1" });
    expect(told.caller).toEqual({ id: key.id, org: key.org });
    expect(await outcome(fetch("/v1/items", { method: "PUT", ...from("192.0.2.1") }))).toBe(NO_SCOPE);
    expect(await outcome(fetch("/v1/items", from("192.0.2.2")))).toBe(NO_ADDRESS);
  });
});
