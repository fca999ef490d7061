import { type List, parseList } from "structured-headers";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { BUCKET_HEADERS, budgetHeaderNames, HOURLY_HEADERS, RETRY_HEADERS } from "./limit-headers.ts";

export interface BucketReading {
  /** Whole requests left, rounded down. */
  readonly remaining: number;
  /** Rounded up to a second. */
  readonly fullInMs: number;
  readonly perMinute: number;
}

export interface HourlyReading {
  readonly remaining: number;
  readonly resetInMs: number;
}

export interface BudgetReading {
  readonly usedTokens: number;
  readonly limitTokens: number;
}

/** What one response says. A part whose headers are missing or malformed is `undefined`: unknown, never zero. */
export interface LimitReading {
  readonly bucket: BucketReading | undefined;
  readonly hourly: HourlyReading | undefined;
  readonly budget: BudgetReading | undefined;
  readonly retryAfterMs: number | undefined;
}

const BUDGET_USED_HEADER = new RegExp(`^${budgetHeaderNames("(.+)").used}$`, "i");
const HTTP_DATE = /^\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT$/;

/** Never throws. Moments become waits, by the response's own `Date` if it has one, since `nowMs` may be off. */
export function readLimitHeaders(headers: Headers, nowMs: number): LimitReading {
  const serverNowMs = readDate(headers.get("Date")) ?? nowMs;
  return {
    bucket: readBucket(headers),
    hourly: readHourly(headers, serverNowMs),
    budget: readBudget(headers),
    retryAfterMs: readRetryAfter(headers.get(RETRY_HEADERS.after), serverNowMs),
  };
}

function readBucket(headers: Headers): BucketReading | undefined {
  const state = readDefaultItem(headers.get(BUCKET_HEADERS.state));
  const policy = readDefaultItem(headers.get(BUCKET_HEADERS.policy));
  const [remaining, fullInSeconds, perMinute] = [state?.get("r"), state?.get("t"), policy?.get("q")];
  if (!isCount(remaining) || !isCount(fullInSeconds) || !isCount(perMinute) || perMinute === 0) return undefined;
  // Another window means another server, whose quota need not refill continuously.
  if (policy?.get("w") !== MINUTE_MS / SECOND_MS) return undefined;
  return { remaining, fullInMs: fullInSeconds * SECOND_MS, perMinute };
}

function readDefaultItem(value: string | null): ReadonlyMap<string, unknown> | undefined {
  let items: List;
  try {
    items = parseList(value ?? "");
  } catch {
    return undefined;
  }
  return items.find(([name]) => name === "default")?.[1];
}

function readHourly(headers: Headers, serverNowMs: number): HourlyReading | undefined {
  const remaining = readCount(headers.get(HOURLY_HEADERS.remaining));
  const resetAtSeconds = readCount(headers.get(HOURLY_HEADERS.reset));
  if (remaining === undefined || resetAtSeconds === undefined) return undefined;
  const resetInMs = resetAtSeconds * SECOND_MS - serverNowMs;
  // Other APIs put milliseconds or a duration under this name, which lands nowhere near the present.
  return Math.abs(resetInMs) > 2 * HOUR_MS ? undefined : { remaining, resetInMs: Math.max(0, resetInMs) };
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
