import * as fc from "fast-check";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { createPacedFetch, WaitTooLongError } from "../../src/client/index.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/core/time.ts";
import { API, expectAllPassed, finish, PATHS, setUp, times } from "./model-server.ts";

beforeEach(() => vi.useFakeTimers({ now: Date.UTC(2027, 0, 9, 8, 30) }));
afterEach(() => vi.useRealTimers());

const READS = { burst: 100, perMinute: 300 };
const UNTIL_MIDNIGHT_MS = 15.5 * HOUR_MS;
const items = PATHS["one route"];
const as = (user) => ({ headers: { "X-Acme-User": user } });
const passed = ({ results }) => results.filter(({ status }) => status === 200);

describe("a quota of requests", () => {
  test.each(Object.entries(PATHS))("by the minute paces calls to %s", async (_, path) => {
    const { server, run } = setUp({ families: [READS], quotas: { shared: { requests: 30, every: "minute" } } });
    const outcome = await run(100, path);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(1.05 * 3 * MINUTE_MS);
  });

  test("is never overdrawn beside other limits, whatever the numbers and the network's delays", async () => {
    const cases = fc.record({
      requests: fc.integer({ min: 3, max: 40 }),
      concurrent: fc.integer({ min: 1, max: 20 }),
      slowestLegMs: fc.integer({ min: 0, max: 900 }),
      longestWorkMs: fc.constantFrom(0, 2000, 40_000),
      path: fc.constantFrom(PATHS["one route"], PATHS["numbered items"], PATHS["named items"]),
      seed: fc.nat(),
    });
    const holds = async ({ requests, concurrent, slowestLegMs, longestWorkMs, path, seed }) => {
      const quotas = { shared: { requests, every: "minute" }, running: { concurrent } };
      const workMs = (_, random) => Math.round(random() * longestWorkMs);
      const model = { families: [READS], quotas, legMs: [0, slowestLegMs], workMs, seed };
      const { server, run } = setUp(model, { maxWaitMs: HOUR_MS });
      expectAllPassed(server, await run(40, path));
    };
    await fc.assert(fc.asyncProperty(cases, holds), { seed: 5, numRuns: 40 });
  });

  test("counts a costly call as one", async () => {
    const { server, run } = setUp({
      families: [READS],
      cost: () => 5,
      quotas: { daily: { requests: 20, every: "day" } },
    });
    expectAllPassed(server, await run(20, items));
  });

  test("by the day is used up, and the rest fail at once with its name", async () => {
    const { server, run } = setUp({ quotas: { daily: { requests: 50, every: "day" } } });
    const outcome = await run(80, items);
    expect([server.refusals, passed(outcome).length]).toEqual([0, 50]);
    expect(outcome.tookMs).toBeLessThan(1000);
    const { error } = outcome.results.at(-1);
    expect(error).toBeInstanceOf(WaitTooLongError);
    expect(error.message).toContain('The quota "daily"');
    expect(Math.abs(error.retryAfterMs - UNTIL_MIDNIGHT_MS)).toBeLessThan(2000);
  });

  test("fails at once the calls that later windows cannot take in time", async () => {
    const { run } = setUp({ quotas: { shared: { requests: 10, every: "minute" } } }, { maxWaitMs: 150_000 });
    const outcome = await run(50, items);
    expect(passed(outcome)).toHaveLength(30);
    expect(outcome.results.slice(30).filter(({ atMs }) => atMs > 1000)).toEqual([]);
  });

  test("that is raised is noticed after a minute, not at its reset", async () => {
    const daily = { requests: 5, every: "day" };
    const { server, run } = setUp({ quotas: { daily } });
    await run(5, items);
    await vi.advanceTimersByTimeAsync(2 * MINUTE_MS);
    const { results } = await run(10, items);
    expect([results[0].status, server.refusals]).toEqual([429, 1]);
    expect(results.slice(1).every(({ error }) => error instanceof WaitTooLongError)).toBe(true);

    daily.requests = 100;
    await vi.advanceTimersByTimeAsync(2 * MINUTE_MS);
    expect(passed(await run(20, items))).toHaveLength(20);
  });

  test("that another key spends too is followed", async () => {
    const { server, start } = setUp({ quotas: { shared: { requests: 20, every: "minute" } } });
    await finish(start(15, items, { headers: { Authorization: "Bearer other" } }));
    expectAllPassed(server, await finish(start(30, items)));
  });

  test.each(["minute", "day"])("for one route, spent for the %s, holds up no other", async (every) => {
    const quotas = { login: { requests: 5, every, path: /login/ } };
    const { server, run } = setUp({ quotas, legMs: [50, 50] });
    await run(5, () => "/v1/login");
    const outcome = await run(20, items);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBe(200);
  });

  test("that every route has shown is waited for by a new route", async () => {
    const { server, run } = setUp({ quotas: { shared: { requests: 10, every: "minute" } } });
    await run(10, (index) => (index % 2 ? "/v1/graph" : "/v1/settings"));
    expectAllPassed(server, await run(5, items));
  });

  test("for each end user holds up that user alone", async () => {
    const quotas = { each: { requests: 5, every: "minute", perUser: true } };
    const { server, start } = setUp({ families: [READS], quotas });
    const outcome = await finish([...start(12, items, as("ann")), ...start(5, items, as("bob")), ...start(20, items)]);
    expectAllPassed(server, outcome);
    expect(outcome.results[11].atMs).toBeGreaterThan(2 * MINUTE_MS);
    expect(outcome.results.slice(12).filter(({ atMs }) => atMs > 2000)).toEqual([]);
  });

  test("that end users share is paced across them", async () => {
    const quotas = { each: { requests: 5, every: "day", perUser: true }, shared: { requests: 20, every: "minute" } };
    const { server, start } = setUp({ quotas });
    expectAllPassed(server, await finish(times(20, (user) => start(3, items, as(`user ${user}`))).flat()));
  });
});

describe("a concurrent quota", () => {
  const quotas = { running: { concurrent: 4 } };

  test.each([3000, 90_000])("keeps its slots full, each until a body of %i ms has ended", async (durationMs) => {
    const { server, run } = setUp({ quotas, bodyMs: () => durationMs });
    const outcome = await run(20, items);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(4 * (durationMs + 300) + 300);
    expect(await outcome.results[0].response.text()).toBe("body");
  });

  test("gets a slot back when a body is cancelled", async () => {
    const { server, start } = setUp({ quotas, bodyMs: () => HOUR_MS });
    const cancelled = start(12, items).map(async (call) => {
      const response = await call;
      await response.body.cancel();
      return response;
    });
    const outcome = await finish(cancelled);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(1500);
  });

  test("takes only the slots that another key leaves", async () => {
    const { server, start } = setUp({ quotas, bodyMs: vi.fn(() => 2000).mockReturnValueOnce(HOUR_MS) });
    await finish(start(1, items, { headers: { Authorization: "Bearer other" } }));
    const outcome = await finish(start(30, items));
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(10 * 2300);
  });

  test("leaves the response as fetch gave it", async () => {
    const headers = { RateLimit: '"running";r=1', "RateLimit-Policy": '"running";q=2;qu="concurrent-requests"' };
    const given = new Response("made", { status: 201, statusText: "Created", headers });
    const fetch = async () => Object.defineProperty(given, "url", { value: `${API}/moved` });
    const response = await createPacedFetch({ fetch })(API);
    expect(response).toMatchObject({ status: 201, statusText: "Created", url: `${API}/moved` });
    expect([response.headers.get("RateLimit"), await response.text()]).toEqual([headers.RateLimit, "made"]);
  });
});

describe("a quota of tokens or dollars", () => {
  test("by the minute is waited out", async () => {
    const { server, run } = setUp({ quotas: { tpm: { tokens: 2000, every: "minute" } } });
    const outcome = await run(60, items);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(1.05 * 2 * MINUTE_MS);
  });

  test("takes calls of uneven size with few refusals, and fails none", async () => {
    const usage = (random) => 50 + Math.round(random() * 100);
    const { server, run } = setUp({ quotas: { tpm: { tokens: 2000, every: "minute" } }, usage });
    const outcome = await run(100, items);
    expect(passed(outcome)).toHaveLength(100);
    expect(server.refusals).toBeLessThan(25);
    expect(outcome.tookMs).toBeLessThan(6 * MINUTE_MS);
  });

  test("that is mostly used still lets calls go together", async () => {
    const usage = vi.fn(() => 100).mockReturnValueOnce(900_000);
    const { run } = setUp({ quotas: { spend: { usd: 1_000_000, every: "day" } }, usage, legMs: [50, 50] });
    expect((await run(50, items)).tookMs).toBe(300);
  });

  test("that is spent for the day fails the rest after one refusal", async () => {
    const { server, run } = setUp({ quotas: { spend: { usd: 1000, every: "day" } } });
    const outcome = await run(50, items);
    expect([passed(outcome).length, server.refusals]).toEqual([10, 1]);
    expect(outcome.results.at(-1).error.message).toContain('The quota "spend"');
    expect(outcome.tookMs).toBeLessThan(1000);
  });

  test("that is only held by calls in flight is not taken for spent", async () => {
    const headers = { RateLimit: '"spend";r=0;t=50000', "RateLimit-Policy": '"spend";q=9;w=86400;qu="micro-usd"' };
    const answers = [{ headers }, { status: 429, headers: { ...headers, "Retry-After": "1" } }];
    const { run } = setUp({}, { fetch: async () => new Response(null, answers.shift()) });
    expect(passed(await run(2, items))).toHaveLength(2);
  });

  test("that is prepaid gives its 402 at once, and works again after a credit", async () => {
    const credit = { usd: 500, every: "never" };
    const { server, run } = setUp({ quotas: { credit } });
    const { results, tookMs } = await run(50, items);
    expect(results.map(({ status }) => status)).toEqual([...Array(5).fill(200), ...Array(45).fill(402)]);
    expect([server.arrivals.length, tookMs < 1000]).toEqual([50, true]);

    credit.usd += 1000;
    expect(passed(await run(10, items))).toHaveLength(10);
  });
});

describe("a quota of units", () => {
  test.each([5, 7])("by the minute paces calls of %i units with no refusal", async (units) => {
    const { server, run } = setUp({ quotas: { credits: { units: 150, every: "minute" } }, usage: () => units });
    const outcome = await run(100, items);
    expectAllPassed(server, outcome);
    expect(outcome.tookMs).toBeLessThan(1.05 * (Math.ceil(100 / Math.floor(150 / units)) - 1) * MINUTE_MS);
  });

  test("by the day is used to its last call, and then one refusal fails the rest", async () => {
    const { server, run } = setUp({ quotas: { credits: { units: 250, every: "day" } }, usage: () => 5 });
    const outcome = await run(80, items);
    expect([server.refusals, passed(outcome).length]).toEqual([1, 50]);
    expect(outcome.results.at(-1).error).toBeInstanceOf(WaitTooLongError);
  });
});

test("a quota that an error has given back is not taken for spent", async () => {
  const reply = (status, left) => {
    const headers = { RateLimit: `"daily";r=${left};t=50000`, "RateLimit-Policy": '"daily";q=3;w=86400' };
    return new Response(null, { status, headers });
  };
  const replies = [
    [200, 2, 0],
    [200, 0, 10],
    [501, 1, 20],
    [200, 0, 0],
  ];
  const fetch = async () => {
    const [status, left, delayMs] = replies.shift();
    await new Promise((resolve) => setTimeout(resolve, delayMs));
    return reply(status, left);
  };
  const pacedFetch = createPacedFetch({ fetch });
  await finish(times(3, () => pacedFetch(API + items())));
  expect((await finish([pacedFetch(API + items())])).results).toMatchObject([{ status: 200 }]);
});
