import { describe, expect, it } from "vitest";
import { elapse, useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway, uniqueName } from "../support/gateway.ts";
import { from } from "../support/throttle.ts";
import { atOnce, countStatuses, header, inTurn, outcome, POST, pass, remaining, waitOut } from "../support/traffic.ts";

useStoppedClock();

const FAULTS = ["throw", "hang", "overload"];
const DEADLINE_MS = 1000;
const families = { default: { burst: 5, perMinute: 1 }, writes: { burst: 1, perMinute: 1, routes: ["POST /*"] } };

async function setUp(policy = {}, { fields, ...options } = {}) {
  const gateway = openGateway({ families, ...policy }, options);
  const key = await gateway.createKey(fields);
  const timed = (path = "/", init = {}) => waitOut(gateway, key.fetch(path, init));
  const send = async (path, init) => (await timed(path, init)).result;
  return { gateway, key, objects: gateway.objects, timed, send };
}

describe.each(FAULTS)("when a bucket's calls %s", (fault) => {
  it("the request proceeds within the deadline, without the bucket's headers, and that is logged", async () => {
    const origin = () => new Response("ok", { headers: { ratelimit: "theirs", "ratelimit-policy": "theirs" } });
    const { key, objects, timed } = await setUp({ hourly: {} }, { origin });
    const logs = captureLogs();
    objects.fail("HEADGATE_BUCKET", fault);
    const { result, waitedMs } = await timed();
    expect([result.status, waitedMs]).toEqual([200, fault === "hang" ? DEADLINE_MS : 0]);
    expect([result.headers.get("ratelimit"), result.headers.get("ratelimit-policy")]).toEqual([null, null]);
    expect(result.headers.get("x-ratelimit-remaining")).toBe("999");
    expect(logs).toContainEqual(expect.objectContaining({ event: "failed_open", control: "family", keyId: key.id }));
  });

  it("a caller within its limit goes on passing", async () => {
    const { gateway, objects, send } = await setUp({ families: { default: { burst: 2, perMinute: 60 } } });
    objects.fail("HEADGATE_BUCKET", fault);
    const responses = await inTurn(10, () => pass(gateway, 1000).then(() => send()));
    expect(countStatuses(responses)).toEqual({ 200: 10 });
  });

  it("no other family, caller or control opens", async () => {
    const { gateway, key, objects, send } = await setUp({ hourly: { limit: 4 } });
    const other = await gateway.createKey({ hourlyLimit: 100 });
    objects.fail("HEADGATE_BUCKET", fault, { name: `default:${key.id}` });
    await inTurn(3, () => send());
    expect(await inTurn(2, () => remaining(send("/", POST)))).toEqual([0, 0]);
    expect(countStatuses(await atOnce(6, () => other.fetch("/")))).toEqual({ 200: 5, 429: 1 });
    expect(await (await send()).json()).toMatchObject({ status: 429, limitedBy: "hourly" });
  });

  it("the exact count is back a second after the object is", async () => {
    const { gateway, objects, send } = await setUp();
    await inTurn(2, () => send());
    objects.fail("HEADGATE_BUCKET", fault);
    await inTurn(3, () => send());
    objects.recover();
    await pass(gateway, 1000);
    expect(await inTurn(2, () => remaining(send()))).toEqual([2, 1]);
  });
});

describe("a struggling bucket", () => {
  it.each(["overload", "hang"])("still refuses a flood when its calls %s", async (fault) => {
    const { gateway, key, objects, send } = await setUp();
    objects.fail("HEADGATE_BUCKET", fault);
    const { result } = await waitOut(
      gateway,
      atOnce(100, () => key.fetch("/")),
    );
    // One timeout alone is no sign of struggle, so the first request to time out is not counted.
    expect(countStatuses(result)[200]).toBe(fault === "hang" ? 6 : 5);
    const refusal = await send();
    expect(await outcome(refusal)).toBe("429 rate_limit_exceeded");
    expect(Number(refusal.headers.get("retry-after"))).toBeGreaterThan(50);
  });

  it("is not sent a call for each request", async () => {
    const { objects, send } = await setUp();
    objects.fail("HEADGATE_BUCKET", "overload");
    await inTurn(50, () => send());
    expect(objects.callsTo("HEADGATE_BUCKET")).toHaveLength(1);
  });

  it("does not hand a new burst to a flood that had emptied it", async () => {
    const { gateway, objects, send } = await setUp();
    await inTurn(6, () => send());
    objects.fail("HEADGATE_BUCKET", "overload");
    await pass(gateway, 1000);
    expect(countStatuses(await inTurn(5, () => send()))).toEqual({ 429: 5 });
  });

  it.each([
    ["to what is left", 1, 19],
    ["after a flood", 6, 15],
  ])("adds an operator's raise %s", async (_when, sentBefore, admitted) => {
    const { gateway, key, objects, send } = await setUp();
    objects.fail("HEADGATE_BUCKET", "overload");
    await inTurn(sentBefore, () => send());
    await openGateway({ families }).admin("PATCH", `/keys/${key.id}`, { families: { default: { burst: 20 } } });
    await pass(gateway, 5000);
    expect(countStatuses(await inTurn(25, () => send()))).toEqual({ 200: admitted, 429: 25 - admitted });
  });
});

describe("a slow bucket", () => {
  it("is heeded if it answers within the deadline", async () => {
    const { gateway, key, objects } = await setUp();
    await key.fetch("/", POST);
    objects.fail("HEADGATE_BUCKET", "late");
    const answer = key.fetch("/", POST);
    await pass(gateway, DEADLINE_MS - 1);
    await objects.deliverLate();
    expect(await outcome(answer)).toBe("429 rate_limit_exceeded");
  });

  it("counts a request once if it answers after the deadline", async () => {
    const { gateway, objects, send } = await setUp();
    objects.fail("HEADGATE_BUCKET", "late");
    await send();
    objects.recover();
    await objects.deliverLate();
    expect(await remaining(send())).toBe(3);
    expect(gateway.forwarded).toHaveLength(2);
  });

  it("is given the policy's deadline", async () => {
    const { objects, timed } = await setUp({ outage: { deadlineMs: 3000 } });
    objects.fail("HEADGATE_BUCKET", "hang");
    expect((await timed()).waitedMs).toBe(3000);
  });
});

it.each([
  ["HEADGATE_BUCKET", "/"],
  ["HEADGATE_ORGANIZATION", "/v1/events"],
  ["HEADGATE_KEY", "/"],
])("a lasting outage of %s costs only the first requests the full deadline", async (binding, path) => {
  const { gateway, objects, timed } = await setUp({ streams: {} });
  objects.fail(binding, "hang");
  await inTurn(2, () => timed(path));
  const later = await inTurn(8, () => pass(gateway, 1000).then(() => timed(path)));
  expect(Math.max(...later.map(({ waitedMs }) => waitedMs))).toBeLessThan(DEADLINE_MS);
});

describe.each(FAULTS)("when an organization's calls %s", (fault) => {
  it.each([
    ["streams", "/v1/events", {}],
    ["webhooks", "/v1/webhooks", { json: {} }],
  ])("its %s cap opens, with a log line, and the bucket still counts", async (control, path, init) => {
    const { objects, send } = await setUp({ families: { default: { burst: 5, perMinute: 1 } }, [control]: {} });
    const logs = captureLogs();
    objects.fail("HEADGATE_ORGANIZATION", fault);
    const response = await send(path, init);
    expect([response.status, await remaining(response)]).toEqual([200, 4]);
    expect(logs).toContainEqual(expect.objectContaining({ event: "failed_open", control }));
  });

  it("another organization's cap holds, and so does the limit on event types", async () => {
    const { gateway, key, objects, send } = await setUp({ families: {}, webhooks: { perOrg: 1, eventTypes: 1 } });
    const other = await gateway.createKey();
    objects.fail("HEADGATE_ORGANIZATION", fault, { name: key.org });
    await inTurn(3, () => send("/v1/webhooks", { json: {} }));
    expect(countStatuses(await atOnce(3, () => other.fetch("/v1/webhooks", { json: {} })))).toEqual({ 200: 1, 409: 2 });
    expect(await outcome(send("/v1/webhooks", { json: { events: ["a", "b"] } }))).toBe("422 too_many_event_types");
  });

  it("its keys keep its tier, also in an isolate that never heard of it", async () => {
    const policy = { families, tiers: { pro: { families: { default: { perMinute: 9 } } } } };
    const { gateway, key } = await setUp(policy);
    await gateway.admin("PATCH", `/orgs/${key.org}`, { tier: "pro" });
    await key.fetch("/");
    const fresh = openGateway(policy);
    fresh.objects.fail("HEADGATE_ORGANIZATION", fault);
    const { result } = await waitOut(fresh, fresh.clientFor(key.key).fetch("/"));
    expect(result.headers.get("ratelimit-policy")).toContain("q=9;");
  });
});

describe.each(FAULTS)("when a key's calls %s", (fault) => {
  it("a key that the isolate has not verified gets a 503 with a short wait, and that is logged", async () => {
    const { gateway, objects, send } = await setUp();
    const logs = captureLogs();
    objects.fail("HEADGATE_KEY", fault);
    const response = await send();
    expect(await outcome(response)).toBe("503 auth_unavailable");
    expect(response.headers.get("retry-after")).toMatch(/^[1-9]$/);
    expect([gateway.forwarded, objects.callsTo("HEADGATE_BUCKET")]).toEqual([[], []]);
    expect(logs).toContainEqual(expect.objectContaining({ event: "failed_closed", control: "auth" }));
  });

  it.each([{}, { hourly: {} }])("a verified key passes for a minute, within its bucket, under %j", async (policy) => {
    const { objects, send } = await setUp(policy);
    await send();
    objects.fail("HEADGATE_KEY", fault);
    await elapse(50_000);
    expect(await inTurn(2, () => outcome(send("/", POST)))).toEqual(["200", "429 rate_limit_exceeded"]);
    await elapse(10_000);
    expect(await outcome(send())).toBe("503 auth_unavailable");
  });

  it("a verified key does not pass once it has expired", async () => {
    const { objects, send } = await setUp({}, { fields: { expiresAt: new Date(Date.now() + 20_000).toISOString() } });
    await send();
    objects.fail("HEADGATE_KEY", fault);
    await elapse(20_000);
    expect(await outcome(send())).toMatch(/^(?:401 invalid_api_key|503 auth_unavailable)$/);
  });

  it("a key that the isolate knows to be revoked does not pass", async () => {
    const { gateway, key, objects, send } = await setUp();
    await send();
    await gateway.admin("DELETE", `/keys/${key.id}`);
    await elapse(5000);
    await send();
    objects.fail("HEADGATE_KEY", fault);
    await elapse(5000);
    expect(await outcome(send())).toBe("401 invalid_api_key");
  });

  it("its address is not taken for one that guesses, and the key works once the object is back", async () => {
    const { gateway, objects, send } = await setUp({ address: { unknownKeysPerMinute: 1 } });
    objects.fail("HEADGATE_KEY", fault);
    await inTurn(3, () => send("/", from("192.0.2.1")));
    objects.recover();
    await pass(gateway, 1000);
    expect(await outcome(send("/", from("192.0.2.1")))).toBe("200");
  });

  it("a passthrough caller, whom the origin authenticates, passes within its bucket", async () => {
    const gateway = openGateway({ auth: "passthrough", families });
    gateway.objects.fail("HEADGATE_KEY", fault);
    const { result } = await waitOut(gateway, gateway.clientFor(uniqueName("secret")).fetch("/"));
    expect(await header(result, "ratelimit")).toBe('"default";r=4;t=60');
  });
});

it("a look-up that answers after its 503 forwards nothing and charges nothing", async () => {
  const { gateway, objects, send } = await setUp({ hourly: {} });
  objects.fail("HEADGATE_KEY", "late");
  expect(await outcome(send())).toBe("503 auth_unavailable");
  objects.recover();
  await objects.deliverLate();
  expect(gateway.forwarded).toEqual([]);
  const response = await send();
  expect([await remaining(response), response.headers.get("x-ratelimit-remaining")]).toEqual([4, "999"]);
});

it("no request needs the registry", async () => {
  const { objects, timed } = await setUp({ streams: {}, hourly: {}, budget: {} });
  objects.fail("HEADGATE_REGISTRY", "hang");
  const { result, waitedMs } = await timed("/v1/events");
  expect([result.status, waitedMs]).toEqual([200, 0]);
});
