import { parseList } from "structured-headers";
import { isModelMeasure, MEASURE_NAMES, MEASURES, type Measure, type ModelMeasure } from "../core/measures.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { BUCKET_HEADERS, budgetHeaderNames, HOURLY_HEADERS, RETRY_HEADERS } from "./limit-headers.ts";

export interface BucketReading {
  /** Whole requests left, rounded down. */
  readonly remaining: number;
  /** Rounded up to a second. */
  readonly fullInMs: number;
  readonly perMinute: number;
  readonly cost: number;
}

export interface QuotaReading {
  readonly name: string;
  /** `usage` is any other, such as tokens or money, of which a call takes an amount that is not known beforehand. */
  readonly measure: Exclude<Measure, ModelMeasure> | "usage";
  readonly isPerUser: boolean;
  readonly limit: number;
  readonly remaining: number;
  /** A prepaid balance and a concurrent quota have no window and no reset. */
  readonly windowMs: number | undefined;
  readonly resetInMs: number | undefined;
}

export interface BudgetReading {
  readonly usedTokens: number;
  readonly limitTokens: number;
}

/** What one response says. A part whose headers are missing or malformed is `undefined`: unknown, never zero. */
export interface LimitReading {
  readonly bucket: BucketReading | undefined;
  /** Those that can be read, the hourly limit among them. */
  readonly quotas: readonly QuotaReading[];
  readonly budget: BudgetReading | undefined;
  /** What the call was charged of any quota of units. */
  readonly units: number | undefined;
  readonly retryAfterMs: number | undefined;
  readonly advisesNoRetry: boolean;
}

/** The hourly limit has headers of its own. It is read as a quota, under a name that no policy can give. */
export const HOURLY_NAME = "hourly limit";

type Member = ReadonlyMap<string, unknown>;

const BUCKET_NAME = "default";
const MEASURE_OF_UNIT = new Map<unknown, QuotaReading["measure"]>(
  MEASURE_NAMES.map((name) => [MEASURES[name].headerUnit ?? name, isModelMeasure(name) ? "usage" : name]),
);
const BUDGET_USED_HEADER = new RegExp(`^${budgetHeaderNames("(.+)").used}$`, "i");
const UNITS_HEADER = new RegExp(`^${budgetHeaderNames(".+").units}$`, "i");
const HTTP_DATE = /^\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT$/;

/** Never throws. Moments become waits, by the response's own `Date` if it has one, since `nowMs` may be off. */
export function readLimitHeaders(headers: Headers, nowMs: number): LimitReading {
  const serverNowMs = readDate(headers.get("Date")) ?? nowMs;
  const states = readMembers(headers.get(BUCKET_HEADERS.state));
  const policies = readMembers(headers.get(BUCKET_HEADERS.policy));
  const quotas = [...states].map(([name, state]) => readQuota(name, state, policies.get(name)));
  const cost = readCount(headers.get(BUCKET_HEADERS.cost)) || 1;
  return {
    bucket: readBucket(states.get(BUCKET_NAME), policies.get(BUCKET_NAME), cost),
    quotas: [readHourly(headers, serverNowMs), ...quotas].filter((quota) => quota !== undefined),
    budget: readBudget(headers),
    units: readCount([...headers].find(([name]) => UNITS_HEADER.test(name))?.[1] ?? null),
    retryAfterMs: readRetryAfter(headers.get(RETRY_HEADERS.after), serverNowMs),
    advisesNoRetry: headers.get(RETRY_HEADERS.shouldRetry) === "false",
  };
}

function readBucket(state: Member | undefined, policy: Member | undefined, cost: number): BucketReading | undefined {
  const [remaining, fullInSeconds, perMinute] = [state?.get("r"), state?.get("t"), policy?.get("q")];
  if (!isCount(remaining) || !isCount(fullInSeconds) || !isCount(perMinute) || perMinute === 0) return undefined;
  // Another window means another server, whose quota need not refill continuously.
  if (policy?.get("w") !== MINUTE_MS / SECOND_MS) return undefined;
  return { remaining, fullInMs: fullInSeconds * SECOND_MS, perMinute, cost };
}

function readQuota(name: string, state: Member, policy: Member | undefined): QuotaReading | undefined {
  const [remaining, limit] = [state.get("r"), policy?.get("q")];
  const measure = MEASURE_OF_UNIT.get(policy?.get("qu") ?? "requests");
  if (name === BUCKET_NAME || !policy || !measure || !isCount(remaining) || !isCount(limit)) return undefined;
  const [windowMs, resetInMs] = [policy.get("w"), state.get("t")].map((seconds) =>
    isCount(seconds) ? seconds * SECOND_MS : undefined,
  );
  return { name, measure, isPerUser: policy.has("pk"), limit, remaining, windowMs, resetInMs };
}

function readMembers(value: string | null): Map<string, Member> {
  try {
    return new Map(parseList(value ?? "").map(([name, parameters]) => [String(name), parameters]));
  } catch {
    return new Map();
  }
}

function readHourly(headers: Headers, serverNowMs: number): QuotaReading | undefined {
  const remaining = readCount(headers.get(HOURLY_HEADERS.remaining));
  const resetAtSeconds = readCount(headers.get(HOURLY_HEADERS.reset));
  if (remaining === undefined || resetAtSeconds === undefined) return undefined;
  const resetInMs = resetAtSeconds * SECOND_MS - serverNowMs;
  // Other APIs put milliseconds or a duration under this name, which lands nowhere near the present.
  if (Math.abs(resetInMs) > 2 * HOUR_MS) return undefined;
  const limit = readCount(headers.get(HOURLY_HEADERS.limit)) ?? 0;
  const kind = { name: HOURLY_NAME, measure: "requests", isPerUser: false, windowMs: HOUR_MS } as const;
  return { ...kind, limit, remaining, resetInMs: Math.max(0, resetInMs) };
}

function readBudget(headers: Headers): BudgetReading | undefined {
  for (const [name, value] of headers) {
    const brand = BUDGET_USED_HEADER.exec(name)?.[1];
    if (brand === undefined) continue;
    const usedTokens = readCount(value);
    const limitTokens = readCount(headers.get(budgetHeaderNames(brand).limit));
    if (usedTokens !== undefined && limitTokens !== undefined) return { usedTokens, limitTokens };
  }
  return undefined;
}

function readRetryAfter(value: string | null, serverNowMs: number): number | undefined {
  const seconds = readCount(value);
  if (seconds !== undefined) return seconds * SECOND_MS;
  const atMs = readDate(value);
  return atMs === undefined ? undefined : Math.max(0, atMs - serverNowMs);
}

function readDate(value: string | null): number | undefined {
  // `Date.parse` alone finds a date in "-1" and "1.5".
  const atMs = value !== null && HTTP_DATE.test(value) ? Date.parse(value) : Number.NaN;
  return Number.isNaN(atMs) ? undefined : atMs;
}

function readCount(value: string | null): number | undefined {
  return value !== null && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}

function isCount(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 0;
}
