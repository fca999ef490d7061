import QuickLRU from "quick-lru";
import { type BucketState, msUntilHolds, refill, UNITS_PER_REQUEST } from "../core/bucket.ts";
import type { Problem } from "../wire/problem.ts";
import { overworked } from "../wire/problems.ts";

const MIB = 2 ** 20;

/** How many MiB one owner may have an isolate read, unpack and scan. At this pace that is about a tenth of its CPU. */
const EFFORT_LIMIT = { burst: 256, perMinute: 1024 };
const OWNERS = 1000;

/** Any request costs about as much as this, and the limits on requests bound that. */
const FREE_BYTES = 32 * 2 ** 10;

/** A name or a value of JSON takes as long to scan as this much text. */
export const BYTES_PER_VALUE = 64;

/** A scan keeps every other request waiting. A prompt of a million tokens has fewer values than this. */
export const MOST_VALUES = 1_000_000;

const efforts = new QuickLRU<string, BucketState>({ maxSize: OWNERS });

/** Counts work that was done on a body, whatever becomes of its request: one that is refused has taken as long. */
export function noteEffort(owner: string | undefined, bytes: number): void {
  if (owner === undefined || bytes <= FREE_BYTES) return;
  const bucket = refill(efforts.get(owner), EFFORT_LIMIT, Date.now());
  const units = Math.ceil(((bytes - FREE_BYTES) / MIB) * UNITS_PER_REQUEST);
  efforts.set(owner, { ...bucket, levelUnits: bucket.levelUnits - units });
}

/** The refusal of an owner that has had more than its share, until it may have another body read. */
export function whyOverworked(owner: string | undefined): Problem | undefined {
  const bucket = owner === undefined ? undefined : efforts.get(owner);
  const waitMs = bucket ? msUntilHolds(bucket, 0, Date.now()) : 0;
  return waitMs > 0 ? overworked(waitMs) : undefined;
}
