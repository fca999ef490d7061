import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type BucketState, msUntilFull, msUntilHolds, take, wholeRequests } from "../../src/core/bucket.ts";
import { addDemand, type Demand, neededBurst } from "../../src/core/demand.ts";
import { retryAfterSeconds } from "../../src/core/time.ts";

const SEEDED = { seed: 20_261, numRuns: 500 };
const limits = fc.record({ burst: fc.integer({ min: 1, max: 50 }), perMinute: fc.integer({ min: 1, max: 6000 }) });
const arrivals = fc.array(fc.record({ afterMs: fc.nat(3000), cost: fc.integer({ min: 1, max: 5 }) }), {
  maxLength: 120,
});

/** Plays a timeline of [time, cost, limit], and returns each verdict with the requests left. */
function play(timeline) {
  let bucket: BucketState | undefined;
  return timeline.map(([atMs, cost, limit]) => {
    const verdict = take(bucket, limit, cost, atMs);
    bucket = verdict.bucket;
    return `${verdict.admitted ? "yes" : "no"} ${wholeRequests(bucket)}`;
  });
}

describe("a timeline", () => {
  const slow = { burst: 3, perMinute: 60 };

  it("starts full, refills continuously, and takes nothing on a refusal", () => {
    expect(
      play([
        [0, 2, slow],
        [0, 2, slow],
        [999, 2, slow],
        [1000, 2, slow],
        [3_600_000, 1, slow],
      ]),
    ).toEqual(["yes 1", "no 1", "no 1", "yes 0", "yes 2"]);
  });

  it("carries the level over to new numbers, clamped, and refills the past at the old rate", () => {
    expect(
      play([
        [0, 3, slow],
        [500, 1, { burst: 1000, perMinute: 60_000 }],
        [600, 1, { burst: 1000, perMinute: 60_000 }],
        [600, 1, slow],
      ]),
    ).toEqual(["yes 0", "no 0", "yes 99", "yes 2"]);
  });

  it("grants nothing when isolates flip between an old burst and a lower one", () => {
    const large = { burst: 60, perMinute: 60 };
    expect(
      play([
        [0, 60, large],
        [0, 1, slow],
        [4000, 1, large],
      ]),
    ).toEqual(["yes 0", "no 0", "yes 2"]);
  });

  it("does not refill twice when the clock steps back and forth", () => {
    expect(
      play([
        [10_000, 3, slow],
        [0, 1, slow],
        [10_000, 1, slow],
        [11_000, 1, slow],
      ]),
    ).toEqual(["yes 0", "no 0", "no 0", "yes 0"]);
  });

  it("stays exact at the largest numbers that a policy allows", () => {
    const huge = { burst: 1e9, perMinute: 1e9 };
    const { bucket } = take(undefined, huge, 1, 4e12);
    expect([wholeRequests(bucket), msUntilFull(bucket, 4e12)]).toEqual([999_999_999, 1]);
    expect(wholeRequests(take(bucket, huge, 1, 8e12).bucket)).toBe(999_999_999);
  });
});

describe("for any arrivals", () => {
  function* run(limit, steps) {
    let bucket: BucketState | undefined;
    let nowMs = 0;
    for (const step of steps) {
      nowMs += step.afterMs;
      const cost = Math.min(step.cost, limit.burst);
      const verdict = take(bucket, limit, cost, nowMs);
      bucket = verdict.bucket;
      yield { ...verdict, nowMs, cost };
    }
  }

  it("no span of time admits more than the burst plus its refill", async () => {
    await fc.assert(
      fc.property(limits, arrivals, (limit, steps) => {
        const admitted = [...run(limit, steps)].filter((step) => step.admitted);
        return admitted.every((first, index) => {
          let taken = 0;
          return admitted.slice(index).every((last) => {
            taken += last.cost;
            return (taken - limit.burst) * 60_000 <= (last.nowMs - first.nowMs) * limit.perMinute;
          });
        });
      }),
      SEEDED,
    );
  });

  it("Retry-After is true, and a second less is not", async () => {
    await fc.assert(
      fc.property(limits, arrivals, (limit, steps) =>
        [...run(limit, steps)]
          .filter((step) => !step.admitted)
          .every(({ bucket, cost, nowMs }) => {
            const seconds = retryAfterSeconds(msUntilHolds(bucket, cost, nowMs));
            const passesAfter = (waitSeconds) => take(bucket, limit, cost, nowMs + waitSeconds * 1000).admitted;
            return passesAfter(seconds) && !passesAfter(seconds - 1);
          }),
      ),
      SEEDED,
    );
  });

  it("the burst that observe mode suggests is the least that refuses nothing", async () => {
    await fc.assert(
      fc.property(limits, arrivals, ({ perMinute }, steps) => {
        let demand: Demand | undefined;
        let burst = 5;
        for (const { cost, nowMs } of run({ burst: 5, perMinute }, steps)) {
          demand = addDemand(demand, perMinute, cost, nowMs);
          burst = Math.max(burst, neededBurst(demand));
        }
        const admitsAll = (size) => [...run({ burst: size, perMinute }, steps)].every((step) => step.admitted);
        return admitsAll(burst) && (burst === 5 || !admitsAll(burst - 1));
      }),
      SEEDED,
    );
  });
});
