import { type BucketState, msUntilFull, wholeRequests } from "../core/bucket.ts";
import { BUDGET, canRefuse, HOURLY, roomOf, type Standing } from "../core/limit.ts";
import { MEASURES } from "../core/measures.ts";
import { SECOND_MS } from "../core/time.ts";
import { windowNamed } from "../core/windows.ts";

/** Headers to set on a response. `null` removes the origin's header of that name, which would pass for ours. */
export type HeaderChanges = Record<string, string | null>;

export const BUCKET_HEADERS = { state: "RateLimit", policy: "RateLimit-Policy", cost: "RateLimit-Cost" } as const;

export const HOURLY_HEADERS = {
  limit: "X-RateLimit-Limit",
  remaining: "X-RateLimit-Remaining",
  reset: "X-RateLimit-Reset",
} as const;

export const RETRY_HEADERS = { after: "Retry-After", shouldRetry: "x-should-retry" } as const;
export const IDEMPOTENCY_HEADERS = { key: "Idempotency-Key", replayed: "Idempotent-Replayed" } as const;
export const REQUEST_ID_HEADER = "X-Request-Id";
export const ALLOW_ORIGIN_HEADER = "Access-Control-Allow-Origin";
export const EXPOSE_HEADERS_HEADER = "Access-Control-Expose-Headers";

export type BudgetHeaderNames = Readonly<Record<"used" | "limit" | "outputCap" | "receipt" | "units", string>>;

export function budgetHeaderNames(brand: string): BudgetHeaderNames {
  return {
    used: `X-${brand}-Budget-Used`,
    limit: `X-${brand}-Budget-Limit`,
    outputCap: `X-${brand}-Output-Cap`,
    receipt: `X-${brand}-Receipt`,
    units: `X-${brand}-Units-Charged`,
  };
}

/** Names the end user of a request, for quotas per user. */
export function userHeaderName(brand: string): string {
  return `X-${brand}-User`;
}

/** The value for `Access-Control-Expose-Headers`. */
export function exposedHeaders(brand: string): string {
  const groups = [BUCKET_HEADERS, HOURLY_HEADERS, budgetHeaderNames(brand), RETRY_HEADERS];
  return [...groups.flatMap(Object.values), IDEMPOTENCY_HEADERS.replayed, REQUEST_ID_HEADER].join(", ");
}

export function writeBucketHeaders(
  headers: HeaderChanges,
  bucket: BucketState,
  cost: number,
  pk: string,
  nowMs: number,
): void {
  const fullInSeconds = Math.ceil(msUntilFull(bucket, nowMs) / SECOND_MS);
  headers[BUCKET_HEADERS.state] = `"default";r=${wholeRequests(bucket)};t=${fullInSeconds}`;
  headers[BUCKET_HEADERS.policy] = `"default";q=${bucket.perMinute};w=60;pk=:${pk}:`;
  if (cost > 1) headers[BUCKET_HEADERS.cost] = String(cost);
}

/** Says where a caller stands with one limit of a ledger. `pk` tells one end user's quota from another's. */
export function writeLimitHeaders(headers: HeaderChanges, standing: Standing, brand: string, pk?: string): void {
  const amount = canRefuse(standing) ? String(standing.amount) : null;
  if (standing.name === BUDGET) {
    const names = budgetHeaderNames(brand);
    headers[names.used] = String(standing.used);
    headers[names.limit] = amount;
  } else if (amount && standing.name === HOURLY) {
    headers[HOURLY_HEADERS.limit] = amount;
    headers[HOURLY_HEADERS.remaining] = String(roomOf(standing));
    headers[HOURLY_HEADERS.reset] = String(Math.ceil((standing.resetAtMs ?? standing.atMs) / SECOND_MS));
  } else if (amount) appendQuota(headers, standing, pk);
}

/** Adds a quota to the bucket's two headers. */
function appendQuota(headers: HeaderChanges, standing: Standing, pk: string | undefined): void {
  const { name, amount, measure, startedAtMs = 0, resetAtMs, atMs } = standing;
  const window = windowNamed(standing.window);
  const seconds = (parameter: string, spanMs: number): string => `;${parameter}=${Math.ceil(spanMs / SECOND_MS)}`;
  const reset = resetAtMs === undefined ? "" : seconds("t", resetAtMs - atMs);
  const span =
    resetAtMs === undefined ? "" : seconds("w", window?.kind === "recent" ? window.spanMs : resetAtMs - startedAtMs);
  const unit = MEASURES[measure].headerUnit ? `;qu="${MEASURES[measure].headerUnit}"` : "";
  const append = (header: string, member: string): void => {
    headers[header] = headers[header] ? `${headers[header]}, ${member}` : member;
  };
  append(BUCKET_HEADERS.state, `"${name}";r=${roomOf(standing)}${reset}`);
  append(BUCKET_HEADERS.policy, `"${name}";q=${amount}${span}${unit}${pk ? `;pk=:${pk}:` : ""}`);
}

/** For a control that failed open, and so has nothing true to say. */
export function withholdHeaders(headers: HeaderChanges, names: Readonly<Record<string, string>>): void {
  for (const role in names) headers[names[role] as string] = null;
}
