import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { createPacedFetch } from "../../src/client/index.ts";
import { API, expectAllPassed, finish, modelServer, pause, times } from "./model-server.ts";

beforeEach(() => vi.useFakeTimers({ now: Date.UTC(2027, 0, 9, 8, 30) }));
afterEach(() => vi.useRealTimers());

/** A 403 for a key's scopes or its address comes with no limit headers. */
function setUp() {
  const server = modelServer({ families: [{ burst: 5, perMinute: 60 }] });
  const rules = { forbids: /exports/, forbidden: 0 };
  const pacedFetch = createPacedFetch({
    async fetch(url, init) {
      if (!rules.forbids.test(url)) return server.fetch(url, init);
      rules.forbidden++;
      await pause(20);
      return new Response(null, { status: 403, headers: { "x-should-retry": "false" } });
    },
  });
  return { server, rules, run: (count, path) => finish(times(count, () => pacedFetch(API + path))) };
}

test("a 403 is returned at once and never sent again", async () => {
  const { rules, run } = setUp();
  const { results, tookMs } = await run(50, "/v1/exports");
  expect(results.map(({ status }) => status)).toEqual(Array(50).fill(403));
  expect(rules.forbidden).toBe(50);
  expect(tookMs).toBeLessThan(100);
});

test("a first reply of 403 is not taken to show that the API has no limits", async () => {
  const { server, run } = setUp();
  await run(1, "/v1/exports");
  expectAllPassed(server, await run(20, "/v1/items"));
});

test("a call that gets 403 leaves the bucket to the calls that are allowed", async () => {
  const { server, run } = setUp();
  await run(1, "/v1/items");
  await run(1, "/v1/exports");
  const outcome = await run(4, "/v1/items");
  expectAllPassed(server, outcome);
  expect(outcome.tookMs).toBeLessThan(500);
});

test("a route is paced once it is allowed", async () => {
  const { server, rules, run } = setUp();
  await run(1, "/v1/exports");
  rules.forbids = /nothing/;
  await run(1, "/v1/exports");
  expectAllPassed(server, await run(20, "/v1/exports"));
});
