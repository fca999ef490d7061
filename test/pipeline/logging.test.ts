import { describe, expect, it } from "vitest";
import { elapse, jump, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { addressThrottle } from "../support/throttle.ts";
import { inTurn, outcome, POST } from "../support/traffic.ts";

useStoppedClock();

const families = { search: { burst: 1, perMinute: 1, routes: ["POST /*"] } };

async function setUp(policy = {}) {
  const points = [];
  const HEADGATE_ANALYTICS = { writeDataPoint: (point) => points.push(point) };
  const env = { HEADGATE_ANALYTICS, HEADGATE_ADDRESS_THROTTLE: addressThrottle(1) };
  const gateway = openGateway({ families, ...policy }, { env });
  const key = policy.auth ? gateway.clientFor("secret") : await gateway.createKey();
  return { gateway, key, points, logs: captureLogs(), search: (path = "/v1/search") => key.fetch(path, POST) };
}

describe("the log", () => {
  it("has no line for an admitted request, and one for a refusal, with its request id, key and control", async () => {
    const { key, logs, search } = await setUp();
    const [, refusal] = await inTurn(2, () => search("/v1/search?q=private"));
    expect(logs).toEqual([
      {
        source: "headgate",
        event: "refused",
        requestId: refusal.headers.get("x-request-id"),
        keyId: key.id,
        org: key.org,
        control: "family",
        limit: "family:search",
        status: 429,
        code: "rate_limit_exceeded",
        method: "POST",
        path: "/v1/search",
      },
    ]);
  });

  it("names no key for a request without one", async () => {
    const { gateway, logs } = await setUp();
    const requestId = (await gateway.fetch("/")).headers.get("x-request-id");
    expect(logs).toMatchObject([{ event: "refused", control: "auth", requestId }]);
    expect(logs[0]).not.toHaveProperty("keyId");
  });

  it("names a revoked key that is still in use", async () => {
    const { gateway, key, logs, search } = await setUp();
    await gateway.admin("DELETE", `/keys/${key.id}`);
    await search();
    expect(logs.at(-1)).toMatchObject({ event: "refused", code: "invalid_api_key", keyId: key.id });
  });

  it("names the key whose look-up failed", async () => {
    const { gateway, key, logs, search } = await setUp();
    gateway.objects.fail("HEADGATE_KEY", "throw");
    await search();
    expect(logs).toMatchObject([
      { event: "failed_closed", keyId: key.id, error: expect.stringContaining("The object was reset.") },
      { event: "refused", keyId: key.id },
    ]);
  });

  it("samples a flood, and says how many lines it skipped", async () => {
    const { logs, search } = await setUp();
    await inTurn(501, () => search());
    const written = logs.length;
    expect(written).toBeLessThanOrEqual(25);
    await elapse(5000);
    await search();
    expect(logs.slice(written)).toMatchObject([{ skipped: 500 - written }]);
  });

  it("does not let one key's flood hide another's refusal, or a failure", async () => {
    const { gateway, key, logs, search } = await setUp();
    const other = await gateway.createKey();
    await inTurn(100, () => search());
    await inTurn(2, () => other.fetch("/v1/search", POST));
    gateway.objects.fail("HEADGATE_BUCKET", "throw");
    await key.fetch("/");
    expect(logs.slice(-2)).toMatchObject([
      { event: "refused", keyId: other.id },
      { event: "failed_open", keyId: key.id },
    ]);
  });

  it("samples an outage too", async () => {
    const { gateway, logs, search } = await setUp();
    gateway.objects.fail("HEADGATE_BUCKET", "throw");
    await inTurn(200, () => search());
    expect(logs.length).toBeGreaterThan(0);
    expect(logs.length).toBeLessThanOrEqual(25);
  });

  it("keeps a caller's text inside its field, and a long path short", async () => {
    const id = uniqueName('a"}\n{"event":"forged');
    const { logs, search } = await setUp({ auth: () => ({ id }) });
    await inTurn(2, () => search(`/${"x".repeat(10_000)}`));
    expect(logs).toMatchObject([{ event: "refused", keyId: id, path: expect.stringMatching(/^\/x{1,500}$/) }]);
  });

  it("has the error of an auth function, which the client does not get", async () => {
    const { logs, search } = await setUp({ auth: () => Promise.reject(new Error("db.internal is down")) });
    expect(await (await search()).text()).not.toContain("db.internal");
    expect(logs[0]).toMatchObject({ event: "failed_closed", control: "auth", error: "Error: db.internal is down" });
  });
});

describe("Analytics Engine", () => {
  it("gets one data point for each request, unsampled and indexed by key", async () => {
    const { key, points, search } = await setUp();
    await inTurn(100, () => search());
    expect(points).toHaveLength(100);
    expect(new TextDecoder().decode(points[0].indexes[0])).toBe(key.id);
    expect(points.slice(0, 2)).toMatchObject([
      { blobs: ["admitted", "", key.id, key.org, "search", "POST", "POST /*"], doubles: [200, 0] },
      { blobs: ["refused", "family:search", key.id, key.org, "search", "POST", "POST /*"], doubles: [429, 0] },
    ]);
  });

  it("is told what was only observed, what failed open, and what had no key", async () => {
    const { gateway, points, search } = await setUp({ mode: "observe" });
    await inTurn(2, () => search());
    gateway.objects.fail("HEADGATE_BUCKET", "throw");
    await search();
    await gateway.fetch("/");
    expect(points.slice(1).map(({ blobs, doubles }) => [blobs[0], blobs[1], doubles[0]])).toEqual([
      ["observed", "family:search", 200],
      ["failed_open", "family", 200],
      ["refused", "auth", 401],
    ]);
  });

  it("names the policy's most specific route, never the path, and the time until the headers", async () => {
    const points = [];
    const policy = { families: { reads: { routes: ["GET /v1/*"] } }, scopes: { items: ["GET /v1/items/:id"] } };
    const origin = () => {
      jump(250);
      return new Response();
    };
    const env = { HEADGATE_ANALYTICS: { writeDataPoint: (point) => points.push(point) } };
    const key = await openGateway(policy, { origin, env }).createKey();
    for (const path of ["/v1/items/42", "/v1/users/ann", "/other"]) await key.fetch(path);
    expect(points.map(({ blobs, doubles }) => [blobs[6], doubles[1]])).toEqual([
      ["GET /v1/items/:id", 250],
      ["GET /v1/*", 250],
      ["", 250],
    ]);
  });

  it("gets an index within its 96 bytes for a long id", async () => {
    const { points, search } = await setUp({ auth: () => ({ id: uniqueName("\u00e9".repeat(200)) }) });
    await search();
    expect(points[0].indexes[0].byteLength).toBe(96);
  });

  it("cannot fail a request", async () => {
    const gateway = openGateway({}, { env: { HEADGATE_ANALYTICS: { writeDataPoint: () => JSON.parse("{") } } });
    const key = await gateway.createKey();
    const logs = captureLogs();
    expect(await outcome(key.fetch("/"))).toBe("200");
    expect(logs.at(-1)).toMatchObject({ event: "analytics_failed" });
  });
});
