import { vi } from "vitest";
import { msUntilHolds, take } from "../../src/core/bucket.ts";
import { HOUR_MS, retryAfterSeconds } from "../../src/core/time.ts";
import { writeBucketHeaders, writeHourlyHeaders } from "../../src/wire/limit-headers.ts";

export const API = "https://api.example";

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * The gateway's arithmetic and headers behind a network that delays each leg by its own random time, so that requests
 * and replies both overtake each other. A path belongs to the first family whose `path` matches it.
 */
export function modelServer({
  families = [],
  hourly,
  cost = () => 1,
  workMs = () => 0,
  legMs = [5, 60],
  seed = 1,
  skewMs = 0,
}) {
  const random = seededRandom(seed);
  const leg = () => pause(Math.round(legMs[0] + random() * (legMs[1] - legMs[0])));
  const buckets = new Map();
  const startMs = Date.now();
  let counted = [];
  const server = { refusals: 0, arrivals: [], fetch, spend };

  function spend(path, amount, credential = null) {
    const family = families.find((candidate) => candidate.path?.test(path) ?? true);
    if (!family) return undefined;
    const name = `${credential} ${families.indexOf(family)}`;
    const verdict = take(buckets.get(name), family, amount, Date.now() + skewMs);
    buckets.set(name, verdict.bucket);
    return verdict;
  }

  function countHourly(headers, nowMs) {
    const leavesAt = (atMs) =>
      hourly.window === "fixed" ? atMs - (atMs % HOUR_MS) + HOUR_MS : atMs - (atMs % 1000) + 1000 + HOUR_MS;
    counted = counted.filter((atMs) => leavesAt(atMs) > nowMs);
    const admitted = counted.length < hourly.limit;
    if (admitted) counted.push(nowMs);
    const resetAtMs = leavesAt(counted[0]);
    writeHourlyHeaders(headers, { limit: hourly.limit, used: counted.length, resetAtMs });
    return admitted ? undefined : resetAtMs - nowMs;
  }

  async function fetch(input, init) {
    const path = new URL(input.url ?? input).pathname;
    await leg();
    const nowMs = Date.now() + skewMs;
    server.arrivals.push({ path, atMs: Date.now() - startMs });
    const headers = {};
    const verdict = spend(path, cost(path), new Headers(init?.headers).get("Authorization"));
    if (verdict) writeBucketHeaders(headers, verdict.bucket, "3q2+7wAAq83vASNF", nowMs);
    const waitMs =
      verdict?.admitted === false
        ? msUntilHolds(verdict.bucket, cost(path), nowMs)
        : hourly && countHourly(headers, nowMs);
    if (waitMs) {
      server.refusals++;
      headers["Retry-After"] = String(retryAfterSeconds(waitMs));
    } else {
      await pause(workMs(path, random));
    }
    headers.Date = new Date(Date.now() + skewMs).toUTCString();
    await leg();
    return new Response(null, { status: waitMs ? 429 : 200, headers });
  }

  return server;
}

/** Runs the clock until every call has ended, and says how each did and when. */
export async function finish(calls) {
  const startMs = Date.now();
  const timed = calls.map((call) =>
    call.then(
      (response) => ({ response, status: response.status, atMs: Date.now() - startMs }),
      (error) => ({ error, atMs: Date.now() - startMs }),
    ),
  );
  let isRunning = true;
  const ending = Promise.all(timed).finally(() => {
    isRunning = false;
  });
  while (isRunning) await vi.advanceTimersToNextTimerAsync();
  const results = await ending;
  return { results, tookMs: Math.max(...results.map(({ atMs }) => atMs)) };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** An id without a digit in it, which nothing marks as an id. */
export const slug = (index) => [...String(index)].map((digit) => "abcdefghij"[digit]).join("");

export const leastMs = ({ burst, perMinute }, totalCost) => ((totalCost - burst) * 60_000) / perMinute;
