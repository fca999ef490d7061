import { SECOND_MS } from "./clock.ts";
import type { Judged } from "./model.ts";

const USAGE_GRACE_MS = 2 * SECOND_MS;
/** An idempotent call goes on for most of the 30 s that the platform allows. */
const IDEMPOTENT_GRACE_MS = 27 * SECOND_MS;
/** No estimate is below this, or above a token for each byte. */
const MOST_BYTES_PER_TOKEN = 8;

export type Range = readonly [least: number, most: number];

export function isIn(tokens: number, [least, most]: Range): boolean {
  return tokens >= least && tokens <= most;
}

/** The prompt plus the output cap. */
export function estimateOf({ capTokens = 0, body = "" }: Judged): Range {
  return [capTokens + Math.ceil(body.length / MOST_BYTES_PER_TOKEN), capTokens + body.length];
}

/** Whether the origin's reply was through in time to be read, whatever its client did. */
export function wasHeard({ noticedAt, idempotencyKey, wasKilled }: Judged, sentAt: number | undefined): boolean {
  const graceMs = idempotencyKey ? IDEMPOTENT_GRACE_MS : USAGE_GRACE_MS;
  return sentAt !== undefined && !wasKilled && (noticedAt === undefined || sentAt < noticedAt + graceMs);
}

/** What a call may be charged, by how it ended at the origin. */
export function allowedCharges(request: Judged): Range[] {
  const { origin, script, body = "", noticedAt } = request;
  const nothing: Range = [0, 0];
  if (!origin) return [nothing];

  const usage: Range[] = origin.usageAt === undefined ? [] : [[script.usageTokens ?? 0, script.usageTokens ?? 0]];
  if (wasHeard(request, origin.usageAt)) return usage;
  const sawAllText = noticedAt === undefined && script.stream !== undefined;
  const leastSeenBytes = body.length + (sawAllText ? origin.textBytes : 0);
  const cut: Range = [Math.floor(leastSeenBytes / MOST_BYTES_PER_TOKEN), body.length + origin.textBytes];

  let ranges: Range[] = [cut];
  if (script.behaviour === "hangs-up" || script.status >= 400) ranges = [nothing];
  else if (origin.completedAt !== undefined && usage.length === 0) ranges = [estimateOf(request)];
  // Without its client, a call may have been dropped before its end.
  return noticedAt === undefined ? [...usage, ...ranges] : [...usage, ...ranges, cut];
}
