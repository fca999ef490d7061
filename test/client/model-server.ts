import { expect, vi } from "vitest";
import { createPacedFetch } from "../../src/client/index.ts";
import { msUntilFull, msUntilHolds, take, wholeRequests } from "../../src/core/bucket.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, retryAfterSeconds } from "../../src/core/time.ts";

export const API = "https://api.example";

export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const WINDOWS_MS = { minute: MINUTE_MS, hour: HOUR_MS, day: DAY_MS };
const UNITS = { units: "units", tokens: "tokens", usd: "micro-usd", concurrent: "concurrent-requests" };
const seconds = (ms) => Math.ceil(ms / 1000);

/** One quota's count for one end user, or for everyone. Each entry is an amount and the moment at which it leaves. */
function quotaCounter(quota) {
  const measure = ["requests", "units", "tokens", "usd", "concurrent"].find((name) => name in quota);
  const windowMs = WINDOWS_MS[quota.every];
  const entries = [];
  const live = (nowMs) => entries.filter(({ leavesAtMs }) => leavesAtMs > nowMs);
  const left = (nowMs) => live(nowMs).reduce((rest, { amount }) => rest - amount, quota[measure]);
  const amountOf = (usage) => (measure === "requests" || measure === "concurrent" ? 1 : usage);

  function leavesAt(nowMs) {
    if (!windowMs) return Number.POSITIVE_INFINITY;
    const isFixed = quota.every === "day" || quota.window === "fixed";
    return isFixed ? nowMs - (nowMs % windowMs) + windowMs : nowMs - (nowMs % 1000) + 1000 + windowMs;
  }

  function msUntilFits(usage, nowMs) {
    if (left(nowMs) >= amountOf(usage)) return 0;
    if (measure === "concurrent") return 1000;
    const entry = live(nowMs).find(({ leavesAtMs }) => left(leavesAtMs) >= amountOf(usage));
    return (entry?.leavesAtMs ?? Number.POSITIVE_INFINITY) - nowMs;
  }

  /** Returns what to call when the reply has ended. */
  function add(usage, nowMs) {
    const entry = { amount: amountOf(usage), leavesAtMs: leavesAt(nowMs) };
    entries.push(entry);
    return () => measure === "concurrent" && Object.assign(entry, { leavesAtMs: 0 });
  }

  function standing(nowMs) {
    const resetInMs = windowMs && (msUntilFits(1, nowMs) || (live(nowMs)[0]?.leavesAtMs ?? nowMs) - nowMs);
    return { limit: quota[measure], remaining: Math.max(0, left(nowMs)), resetInMs, windowMs, unit: UNITS[measure] };
  }

  return { msUntilFits, add, standing };
}

/** The parameters that have a value, as a member of a structured list. */
function member(name, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return `"${name}"${given.map(([key, value]) => `;${key}=${value}`).join("")}`;
}

/**
 * The gateway's arithmetic and headers behind a network that delays each leg by its own random time, so that requests
 * and replies both overtake each other. A path belongs to the first family whose `path` matches it, and to every quota
 * whose `path` does. All credentials share the quotas.
 */
export function modelServer({
  families = [],
  hourly,
  quotas = {},
  cost = () => 1,
  usage = () => 100,
  workMs = () => 0,
  bodyMs,
  legMs = [5, 60],
  seed = 1,
  skewMs = 0,
}) {
  const random = seededRandom(seed);
  const leg = () => pause(Math.round(legMs[0] + random() * (legMs[1] - legMs[0])));
  const buckets = new Map();
  const counters = new Map();
  const hourlyCounter = hourly && quotaCounter({ requests: hourly.limit, every: "hour", window: hourly.window });
  const startMs = Date.now();
  const server = { refusals: 0, arrivals: [], fetch, spend };
  const matches = (path) => (limit) => limit.path?.test(path) ?? true;

  function spend(path, amount, credential = null) {
    const family = families.find(matches(path));
    if (!family) return undefined;
    const name = `${credential} ${families.indexOf(family)}`;
    const verdict = take(buckets.get(name), family, amount, Date.now() + skewMs);
    buckets.set(name, verdict.bucket);
    return verdict;
  }

  function countersFor(path, user) {
    const applying = Object.entries(quotas).filter(([, quota]) => matches(path)(quota) && (user || !quota.perUser));
    return applying.map(([name, quota]) => {
      const pk = quota.perUser && `:${btoa(user)}:`;
      if (!counters.has(name + pk)) counters.set(name + pk, quotaCounter(quota));
      return { name, pk, ...counters.get(name + pk) };
    });
  }

  function limitHeaders(bucket, applying, nowMs) {
    const [states, policies] = [[], []];
    if (bucket) {
      states.push(member("default", { r: wholeRequests(bucket), t: seconds(msUntilFull(bucket, nowMs)) }));
      policies.push(member("default", { q: bucket.perMinute, w: 60, pk: ":3q2+7wAAq83vASNF:" }));
    }
    for (const { name, pk, standing } of applying) {
      const { limit, remaining, resetInMs, windowMs, unit } = standing(nowMs);
      states.push(member(name, { r: remaining, t: resetInMs && seconds(resetInMs) }));
      policies.push(member(name, { q: limit, w: windowMs && seconds(windowMs), qu: unit && `"${unit}"`, pk }));
    }
    const hour = hourlyCounter?.standing(nowMs);
    return {
      ...(states.length > 0 && { RateLimit: states.join(", "), "RateLimit-Policy": policies.join(", ") }),
      ...(hour && {
        "X-RateLimit-Limit": hour.limit,
        "X-RateLimit-Remaining": hour.remaining,
        "X-RateLimit-Reset": seconds(nowMs + hour.resetInMs),
      }),
    };
  }

  function slowBody(durationMs, onEnd) {
    const body = { timer: undefined };
    const start = (controller) => {
      controller.enqueue(new TextEncoder().encode("body"));
      body.timer = setTimeout(() => {
        controller.close();
        onEnd();
      }, durationMs);
    };
    const cancel = () => {
      clearTimeout(body.timer);
      onEnd();
    };
    return new ReadableStream({ start, cancel });
  }

  async function fetch(input, init) {
    const url = new URL(input.url ?? input);
    const path = url.pathname;
    const sent = new Headers(init?.headers);
    await leg();
    const nowMs = Date.now() + skewMs;
    server.arrivals.push({ path, atMs: Date.now() - startMs });

    const [credential, price, used] = [sent.get("Authorization"), cost(path, url), usage(random)];
    const applying = countersFor(path, sent.get("X-Acme-User"));
    const counted = hourlyCounter ? [...applying, hourlyCounter] : applying;
    const before = spend(path, 0, credential)?.bucket;
    const waitMs = Math.max(
      before ? msUntilHolds(before, price, nowMs) : 0,
      ...counted.map(({ msUntilFits }) => msUntilFits(used, nowMs)),
    );
    const endings = waitMs ? [] : counted.map(({ add }) => add(used, nowMs));
    const headers = limitHeaders(waitMs ? before : spend(path, price, credential)?.bucket, applying, nowMs);
    if (price > 1) headers["RateLimit-Cost"] = price;
    if (!waitMs && Object.values(quotas).some((quota) => "units" in quota)) headers["X-Acme-Units-Charged"] = used;
    if (waitMs) server.refusals++;
    else await pause(workMs(path, random));
    if (waitMs && Number.isFinite(waitMs)) headers["Retry-After"] = retryAfterSeconds(waitMs);
    headers.Date = new Date(Date.now() + skewMs).toUTCString();
    await leg();

    if (waitMs) return new Response(null, { status: Number.isFinite(waitMs) ? 429 : 402, headers });
    // The gateway frees a slot a little after the client has the last byte.
    const end = () => setTimeout(() => endings.map((ending) => ending()), 30);
    if (bodyMs) return new Response(slowBody(bodyMs(random), end), { headers });
    if (applying.length > 0) end();
    return new Response(null, { headers });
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

export const ROUTES = ["/v1/graph", "/v1/settings", "/v1/graph/nodes", "/v1/jobs/7/cancel"];
export const PATHS = {
  "one route": () => "/v1/items",
  "numbered items": (index) => `/v1/items/${index}`,
  "named items": (index) => `/v1/items/${slug(index)}`,
  "items named twice": (index) => `/v1/repos/${slug(index)}/${slug(index * 7)}`,
  "several routes": (index) => ROUTES[index % ROUTES.length],
};

export function setUp(model, options = {}) {
  const server = modelServer(model);
  const pacedFetch = createPacedFetch({ fetch: server.fetch, ...options });
  const start = (count, path, init) => times(count, (index) => pacedFetch(API + path(index), init));
  return { server, start, run: (count, path, init) => finish(start(count, path, init)) };
}

export function expectAllPassed(server, { results }) {
  expect(server.refusals).toBe(0);
  expect(results.filter(({ status }) => status !== 200)).toEqual([]);
}
