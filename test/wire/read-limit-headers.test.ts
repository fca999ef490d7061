import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { msUntilFull, UNITS_PER_REQUEST, wholeRequests } from "../../src/core/bucket.ts";
import { writeBucketHeaders, writeLimitHeaders } from "../../src/wire/limit-headers.ts";
import { readLimitHeaders } from "../../src/wire/read-limit-headers.ts";

const NOW_MS = Date.UTC(2027, 0, 9, 8, 30);
const SEEDED = { seed: 429, numRuns: 2000 };
const UNKNOWN = { bucket: undefined, quotas: [], budget: undefined, retryAfterMs: undefined, advisesNoRetry: false };
const VALID = {
  RateLimit: '"default";r=41;t=12, "daily";r=9120;t=30211',
  "RateLimit-Policy": '"default";q=300;w=60;pk=:3q2+7wAAq83vASNF:, "daily";q=10000;w=86400',
  "X-RateLimit-Limit": "10",
  "X-RateLimit-Remaining": "7",
  "X-RateLimit-Reset": String(NOW_MS / 1000 + 90),
  "X-Acme-Budget-Used": "1200",
  "X-Acme-Budget-Limit": "5000",
  "Retry-After": "3",
  "x-should-retry": "false",
  Date: new Date(NOW_MS).toUTCString(),
};

const REQUESTS = { measure: "requests", isPerUser: false };
const HOURLY = { ...REQUESTS, name: "hourly limit", limit: 10, remaining: 7, windowMs: 3_600_000, resetInMs: 90_000 };
const DAILY = {
  ...REQUESTS,
  name: "daily",
  limit: 10_000,
  remaining: 9120,
  windowMs: 86_400_000,
  resetInMs: 30_211_000,
};

const read = (headers, nowMs = NOW_MS) =>
  readLimitHeaders(new Headers(Object.entries(headers).filter(([, value]) => value !== null)), nowMs);

test("every header is read", () => {
  expect(read(VALID)).toEqual({
    bucket: { remaining: 41, fullInMs: 12_000, perMinute: 300, cost: 1 },
    quotas: [HOURLY, DAILY],
    budget: { usedTokens: 1200, limitTokens: 5000 },
    retryAfterMs: 3000,
    advisesNoRetry: true,
  });
});

test("no headers are no knowledge", () => expect(read({})).toEqual(UNKNOWN));

test("the bucket is found among other policies, whatever the order of its parameters", () => {
  const { bucket } = read({ ...VALID, RateLimit: '"daily";r=1;t=1, "default"; t=12; x; r=41' });
  expect(bucket).toEqual(read(VALID).bucket);
});

test("moments are measured by the server's clock, or by ours if it shows none", () => {
  const headers = { ...VALID, "Retry-After": new Date(NOW_MS + 5000).toUTCString() };
  expect(read(headers, 0)).toMatchObject({ quotas: [HOURLY, DAILY], retryAfterMs: 5000 });
  expect(read({ ...headers, Date: null }, NOW_MS + 6000)).toMatchObject({
    quotas: [{ resetInMs: 84_000 }, DAILY],
    retryAfterMs: 0,
  });
});

test.each([
  ["bucket", "RateLimit", null],
  ["bucket", "RateLimit", "limit=10, remaining=5, reset=3"],
  ["bucket", "RateLimit", '"default";r=-1;t=1'],
  ["bucket", "RateLimit", '"default";r=1.5;t=1'],
  ["bucket", "RateLimit", '"default";r="1";t=1'],
  ["bucket", "RateLimit", '"default";r=1'],
  ["bucket", "RateLimit-Policy", '"default";q=0;w=60'],
  ["bucket", "RateLimit-Policy", '"default";q=300;w=3600'],
  ["budget", "X-Acme-Budget-Limit", null],
  ["budget", "X-Acme-Budget-Used", "1,200"],
  ["retryAfterMs", "Retry-After", "-1"],
  ["retryAfterMs", "Retry-After", "1.5"],
  ["retryAfterMs", "Retry-After", "Sat, 99 Jan 2027 08:30:00 GMT"],
])("%s alone is unknown when %s is %j", (part, name, value) => {
  const quotas = name.startsWith("RateLimit") ? [HOURLY] : [HOURLY, DAILY];
  expect(read({ ...VALID, [name]: value })).toEqual({ ...read(VALID), quotas, [part]: undefined });
});

test.each([
  ["X-RateLimit-Remaining", ""],
  ["X-RateLimit-Remaining", "1e3"],
  ["X-RateLimit-Reset", "30"],
  ["X-RateLimit-Reset", String(NOW_MS)],
])("the hourly limit alone is unknown when %s is %j", (name, value) => {
  expect(read({ ...VALID, [name]: value })).toEqual({ ...read(VALID), quotas: [DAILY] });
});

test.each([
  ["5", 5],
  ["0", 1],
  ["-2", 1],
  ["2.5", 1],
])("a cost of %j is read as %i", (value, cost) => {
  expect(read({ ...VALID, "RateLimit-Cost": value }).bucket.cost).toBe(cost);
});

test.each([
  ["r=5;t=9", 'q=8;w=60;qu="tokens"', [{ measure: "usage", windowMs: 60_000, resetInMs: 9000 }]],
  ["r=5", 'q=8;qu="micro-usd"', [{ measure: "usage", windowMs: undefined, resetInMs: undefined }]],
  ["r=5", 'q=8;qu="concurrent-requests"', [{ measure: "concurrent", limit: 8, remaining: 5 }]],
  ["r=5;t=9", "q=8;w=60;pk=:YW5u:", [{ measure: "requests", isPerUser: true }]],
  ["r=5;t=9", 'q=8;w=60;qu="content-bytes"', []],
  ["r=-5;t=9", "q=8;w=60", []],
  ["r=5;t=9", "w=60", []],
])("a quota with %s and %s is read without a bucket", (state, policy, quotas) => {
  expect(read({ RateLimit: `"some";${state}`, "RateLimit-Policy": `"some";${policy}` }).quotas).toMatchObject(quotas);
});

describe("properties", () => {
  test("whatever the headers hold, the reading has only finite numbers that are not negative", () => {
    const text = fc.string({ unit: fc.integer({ min: 32, max: 255 }).map((code) => String.fromCharCode(code)) });
    const damaged = (valid) =>
      fc
        .tuple(fc.nat(valid.length), fc.nat(3), fc.oneof(text, fc.bigInt().map(String)))
        .map(([at, cut, insert]) => valid.slice(0, at) + insert + valid.slice(at + cut));
    const values = Object.entries(VALID).map(([name, valid]) => [
      name,
      fc.oneof(fc.constantFrom(valid, null), text, damaged(valid)),
    ]);
    const holds = (headers) => {
      const { bucket, quotas, budget, retryAfterMs = 0 } = read(headers);
      const amounts = quotas.map(({ limit, remaining, windowMs = 0, resetInMs = 0 }) => [
        limit,
        remaining,
        windowMs,
        resetInMs,
      ]);
      const numbers = [retryAfterMs, ...[bucket, ...amounts, budget].flatMap((part) => Object.values(part ?? {}))];
      expect(numbers.filter((value) => !(Number.isFinite(value) && value >= 0))).toEqual([]);
      expect(bucket?.perMinute).not.toBe(0);
    };
    fc.assert(fc.property(fc.record(Object.fromEntries(values)), holds), SEEDED);
  });

  test("what the gateway writes is read back, rounded only to the safe side", () => {
    const million = fc.integer({ min: 1, max: 1_000_000 });
    const cases = fc.record({
      burst: million,
      perMinute: million,
      cost: million,
      share: fc.double({ min: 0, max: 1, noNaN: true }),
      limit: million,
      used: fc.nat(1_000_000),
      resetInMs: fc.nat(3_601_000),
      brand: fc.stringMatching(/^[A-Za-z][A-Za-z0-9-]{0,20}$/),
      usedTokens: fc.nat(),
      limitTokens: fc.option(fc.nat()),
    });
    const holds = ({ burst, perMinute, cost, share, limit, used, resetInMs, brand, usedTokens, limitTokens }) => {
      const bucket = { burst, perMinute, levelUnits: Math.floor(share * burst * UNITS_PER_REQUEST), atMs: NOW_MS };
      const headers = {};
      writeBucketHeaders(headers, bucket, cost, "3q2+7wAAq83vASNF", NOW_MS);
      const standing = { mode: "enforce", held: 0, atMs: NOW_MS, resetAtMs: NOW_MS + resetInMs };
      writeLimitHeaders(headers, { ...standing, name: "hourly", amount: limit, used }, brand);
      writeLimitHeaders(headers, { ...standing, name: "budget", amount: limitTokens, used: usedTokens }, brand);
      const upToSecond = (ms) => Math.ceil(ms / 1000) * 1000;
      expect(read(headers)).toEqual({
        bucket: {
          remaining: wholeRequests(bucket),
          fullInMs: upToSecond(msUntilFull(bucket, NOW_MS)),
          perMinute,
          cost,
        },
        quotas: [{ ...HOURLY, limit, remaining: Math.max(0, limit - used), resetInMs: upToSecond(resetInMs) }],
        budget: limitTokens === null ? undefined : { usedTokens, limitTokens },
        advisesNoRetry: false,
      });
    };
    fc.assert(fc.property(cases, holds), SEEDED);
  });
});
