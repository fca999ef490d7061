import { describe, expect, it } from "vitest";
import { jump, useStoppedClock } from "../support/clock.ts";
import { openGateway, uniqueName } from "../support/gateway.ts";
import { DAY, HOUR, SECOND, statusesOf, waitingOrigin } from "../support/keys.ts";
import { uniqueAddress } from "../support/quotas.ts";
import { outcome } from "../support/traffic.ts";
import { credits, leftOf, openUnits } from "../support/units.ts";

useStoppedClock();

const calls = (more) => ({ credits: { per: "org", requests: 5, every: "month", ...more } });
const byRequest = (quotas, more) => openUnits(quotas, { ...more, policy: { units: undefined, ...more?.policy } });

describe("an error of the vendor's own", () => {
  it.each([
    ["key", "day"],
    ["org", "week"],
    ["org", "month"],
    ["user", "month"],
    ["org", "never"],
  ])("is given back to a quota of requests per %s and %s, as its headers say", async (per, every) => {
    const key = await byRequest(calls({ per, every }));
    const get = (status) => key.fetch(`/v1/items?status=${status}`, { headers: { "x-acme-user": "ann" } });
    for (const status of [500, 502, 503, 504, 599, 500]) expect(leftOf(await get(status))).toBe(5);
    expect(leftOf(await get(404))).toBe(4);
    expect(await key.today()).toMatchObject({ requests: 7, freeRequests: 6 });
  });

  it("still counts against what protects the origin", async () => {
    const quotas = {
      minute: { per: "org", requests: 5, every: "minute" },
      visitor: { per: "address", requests: 5, every: "day" },
      ...calls(),
    };
    const key = await byRequest(quotas, { policy: { hourly: { limit: 5 }, families: { default: { burst: 5 } } } });
    const response = await key.fetch("/v1/items?status=500", { headers: { "cf-connecting-ip": uniqueAddress() } });
    const left = ["default", "minute", "visitor", "credits"].map((name) => leftOf(response, name));
    expect([...left, response.headers.get("x-ratelimit-remaining")]).toEqual([4, 4, 4, 5, "4"]);
  });

  it.each(["minute", "month"])("costs no units by the %s", async (every) => {
    const key = await openUnits(credits(5, { every }));
    const response = await key.search("?status=500");
    expect([leftOf(response), response.headers.get("x-acme-units-charged")]).toEqual([5, "0"]);
    expect(await statusesOf(2, key.search)).toEqual([200, 429]);
    expect((await key.today()).unitsBy).toEqual({ search: 5 });
  });

  it("includes an origin that cannot be reached", async () => {
    const key = await openUnits(credits(1000), { origin: () => Promise.reject(new Error("Refused.")) });
    for (const send of [key.search, key.export]) expect((await send()).status).toBe(502);
    expect(await key.quota()).toMatchObject({ used: 0, held: 0 });
  });

  it("is given back to the day that bore it, by objects that have slept since", async () => {
    const origin = waitingOrigin();
    const key = await openUnits(credits(100, { every: "day" }), { origin });
    const failing = key.search();
    await origin.reached();
    await Promise.all([key.orgObject.evict(), key.keyObject.evict()]);
    jump(DAY);
    await origin.answer(new Response(null, { status: 504 }));
    await failing;
    expect(await key.usage()).toMatchObject([{ requests: 1, units: 0 }]);
    jump(-DAY);
    expect((await key.quota()).used).toBe(0);
  });

  it("is given back once, however often that is sent, and leaves no row for good", async () => {
    const key = await openUnits(credits(100));
    await key.search();
    key.objects.fail("HEADGATE_ORGANIZATION", "lost-reply", { method: "end" });
    await key.outwait(key.search("?status=500"));
    await key.orgObject.evict();
    key.objects.recover();
    await key.pass(10 * SECOND);
    expect(
      key.objects.callsTo("HEADGATE_ORGANIZATION").filter(({ method }) => method === "end").length,
    ).toBeGreaterThan(1);
    expect((await key.quota()).used).toBe(5);

    jump(2 * HOUR);
    await key.search("?status=500");
    expect(Object.keys(await key.orgObject.rows()).filter((row) => row.startsWith("arrived:"))).toHaveLength(1);
  });

  it("is free in the usage of a customer with no limit", async () => {
    const key = await byRequest(calls({ requests: null }));
    await Promise.all([key.get(), key.get("/v1/items?status=500"), key.get("/v1/health")]);
    await key.pass(30 * SECOND);
    expect(await key.today()).toMatchObject({ requests: 3, freeRequests: 2 });
  });

  it("costs no call where nothing is sold", async () => {
    const key = await byRequest({}, { policy: { hourly: {} } });
    await key.get("/v1/items?status=500");
    expect(key.objects.calls.filter(({ method }) => method === "end")).toEqual([]);
  });
});

it("a route that costs nothing does not pass on the units that its origin states", async () => {
  const key = await openUnits(credits(100));
  const { headers } = await key.get("/v1/me?units=9");
  expect([headers.get("x-headgate-units"), (await key.quota()).used]).toEqual([null, 0]);
});

describe("a client that leaves", () => {
  const quotas = { ...credits(100), running: { per: "org", concurrent: 5 } };

  it("pays nothing for a call that was never sent on", async () => {
    const key = await openUnits(quotas);
    const client = new AbortController();
    const call = key.search("", { signal: client.signal });
    client.abort();
    expect([(await call).status, (await key.quota()).used]).toEqual([499, 0]);
    expect(await key.today()).toMatchObject({ requests: 1, freeRequests: 1, units: 0 });
  });

  it("pays for one that the origin has begun", async () => {
    const [origin, client] = [waitingOrigin(), new AbortController()];
    const key = await openUnits(quotas, { origin });
    const call = key.search("", { signal: client.signal });
    await origin.reached();
    client.abort();
    expect([(await call).status, (await key.quota()).used]).toEqual([499, 5]);
  });
});

describe("the health route", () => {
  it("answers when quotas are spent, even in a flood, and spends none", async () => {
    const quotas = {
      ...credits(1),
      calls: { per: "key", requests: 1, every: "day" },
      running: { per: "org", concurrent: 1 },
    };
    const key = await openUnits(quotas);
    expect(await statusesOf(3, () => key.get("/v1/health"))).toEqual([200, 200, 200]);
    await (await key.get()).text();
    expect(await statusesOf(5, key.get)).toEqual([429, 429, 429, 429, 429]);
    const health = await key.get("/v1/health");
    expect((await health.json()).quotas).toMatchObject({ credits: { used: 1, remaining: 0 }, calls: { used: 1 } });
    expect(await key.today()).toMatchObject({ requests: 5, freeRequests: 4, units: 1 });
  });

  it("answers in a flood too where a caller is an organization by itself", async () => {
    const quotas = {
      own: { per: "key", requests: 99, every: "day" },
      shared: { per: "org", requests: 0, every: "day" },
    };
    const { fetch } = openGateway({ auth: "passthrough", quotas }).clientFor(uniqueName("secret"));
    expect(await statusesOf(5, () => fetch("/v1/items"))).toEqual([429, 429, 429, 429, 429]);
    expect(await outcome(fetch("/v1/health"))).toBe("200");
  });

  it("is paced like any route by a quota of a minute", async () => {
    const key = await byRequest(calls({ requests: 1, every: "minute" }));
    expect([await outcome(key.get("/v1/health")), await outcome(key.get("/v1/health"))]).toEqual([
      "200",
      "429 quota_exceeded",
    ]);
  });
});
