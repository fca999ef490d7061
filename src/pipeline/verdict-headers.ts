import { ledgersFor, type Needs } from "../admission/needs.ts";
import type { Verdict } from "../admission/verdict.ts";
import { refill } from "../core/bucket.ts";
import { HOURLY, isQuota, type Limit } from "../core/limit.ts";
import type { Caller } from "../identity/caller.ts";
import { familyMode } from "../policy/allowances.ts";
import type { Incoming } from "../request/incoming.ts";
import { partitionKey } from "../wire/api-key.ts";
import {
  BUCKET_HEADERS,
  budgetHeaderNames,
  type HeaderChanges,
  HOURLY_HEADERS,
  withholdHeaders,
  writeBucketHeaders,
  writeLimitHeaders,
} from "../wire/limit-headers.ts";

/**
 * The headers that tell a caller where it stands. A limit that could not be asked says nothing, and removes the origin's
 * headers of its names, which would pass for its own. One that is only observed leaves them all alone: a client would
 * slow down for it.
 */
export function verdictHeaders(
  incoming: Incoming,
  caller: Caller,
  needs: Needs,
  verdicts: readonly Verdict[],
): HeaderChanges {
  const headers: HeaderChanges = {};
  const { brand } = incoming.policy.settings;
  if (needs.bucket && familyMode(needs.bucket.family, caller.terms) === "enforce")
    withholdHeaders(headers, BUCKET_HEADERS);
  for (const { limits } of ledgersFor(incoming, caller, needs)) {
    for (const limit of limits) if (limit.mode === "enforce") withholdHeaders(headers, headerNamesOf(limit, brand));
  }

  const nowMs = Date.now();
  for (const verdict of verdicts) {
    if (verdict.kind === "bucket" && verdict.isExact && verdict.mode === "enforce") {
      const bucket = refill(verdict.bucket, verdict.bucket, nowMs);
      writeBucketHeaders(headers, bucket, needs.bucket?.cost ?? 1, caller.account.pk, nowMs);
    }
    if (verdict.kind !== "ledger" || verdict.mode === "observe") continue;
    const { standing, ledger } = verdict;
    writeLimitHeaders(headers, standing, brand, standing.scope === "user" ? partitionKey(ledger) : undefined);
  }
  return headers;
}

function headerNamesOf(limit: Limit, brand: string): Readonly<Record<string, string>> {
  if (isQuota(limit)) return BUCKET_HEADERS;
  const { used, limit: amount } = budgetHeaderNames(brand);
  return limit.name === HOURLY ? HOURLY_HEADERS : { used, amount };
}
