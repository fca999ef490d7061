// Files share a runtime, because starting one and loading the source costs more than most of their tests.
import { reset } from "cloudflare:test";
import { afterAll, beforeEach, vi } from "vitest";
import { MemoryShare } from "../../src/bodies/memory.ts";
import "./direct-calls.ts";
import "./plain-exports.ts";

const END_OF_TIME = new Date("9999-01-01");

/** Bodies that a test left half read hold memory of the isolate, until a later one finds that they have lapsed. */
function freeBodyMemory() {
  vi.useFakeTimers({ now: END_OF_TIME });
  const share = new MemoryShare("nobody", { waitUntil() {} });
  share.grow(2 ** 20);
  share.release();
  vi.useRealTimers();
}

// The runtime's own clock stands still until something waits. After ten seconds of tests that never do, the next wait
// would evict every object as idle, even one that was just made.
beforeEach(() => scheduler.wait(0));

afterAll(async () => {
  await reset();
  freeBodyMemory();
});
