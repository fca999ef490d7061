import * as fc from "fast-check";
import { expect, it } from "vitest";
import { HourWindow } from "../../src/core/window.ts";

const HOUR_MS = 3_600_000;
const SEEDED = { seed: 20_262, numRuns: 300 };
const gapsMs = fc.array(fc.oneof(fc.nat(1500), fc.nat(HOUR_MS / 2)), { minLength: 1, maxLength: 80 });

function filled(gaps) {
  const window = new HourWindow();
  let nowMs = 1000 * HOUR_MS;
  const madeAtMs = gaps.map((gapMs) => {
    nowMs += gapMs;
    window.add(nowMs, 1);
    return nowMs;
  });
  return { window, madeAtMs, nowMs };
}

it("lets a request slide out an hour after it was made, never earlier and at most a second later", async () => {
  await fc.assert(
    fc.property(gapsMs, fc.nat(HOUR_MS + 2000), (gaps, laterMs) => {
      const { window, madeAtMs, nowMs } = filled(gaps);
      const madeWithin = (spanMs) => madeAtMs.filter((atMs) => nowMs + laterMs - atMs < spanMs).length;
      const { used } = window.standing("sliding", 10, nowMs + laterMs);
      return used >= madeWithin(HOUR_MS) && used <= madeWithin(HOUR_MS + 1000);
    }),
    SEEDED,
  );
});

it.each(["sliding", "fixed"])("resets a full %s window at the first moment that a request would pass", async (kind) => {
  await fc.assert(
    fc.property(gapsMs, fc.integer({ min: 1, max: 5 }), (gaps, limit) => {
      const { window, nowMs } = filled(gaps);
      const { used, resetAtMs } = window.standing(kind, limit, nowMs);
      const usedAt = (atMs) => window.standing(kind, limit, atMs).used;
      return used < limit || (usedAt(resetAtMs) < limit && usedAt(resetAtMs - 1) >= limit);
    }),
    SEEDED,
  );
});

it("restarts a fixed window on the hour", () => {
  const { window, nowMs } = filled([HOUR_MS - 1]);
  expect(window.standing("fixed", 5, nowMs)).toEqual({ limit: 5, used: 1, resetAtMs: nowMs + 1 });
  expect(window.standing("fixed", 5, nowMs + 1).used).toBe(0);
});

it("forgets nothing when the clock steps back", () => {
  const { window, nowMs } = filled([0, 5000]);
  window.add(nowMs - HOUR_MS, 1);
  expect(window.standing("sliding", 5, nowMs - HOUR_MS).used).toBe(3);
  expect(window.standing("sliding", 5, nowMs + HOUR_MS).used).toBe(2);
});
