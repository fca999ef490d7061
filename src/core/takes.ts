import { type BucketLimit, type BucketState, refill, take, UNITS_PER_REQUEST } from "./bucket.ts";

/** A take is given back within a round trip or two, so only the latest need be known. */
const KEPT_TAKES = 1024;

/** The revisions of the key, the organization and the live settings from which a caller's numbers were worked out. */
export type Revisions = readonly [key: number, org: number, settings: number];

/** A bucket's numbers, and how new they are. */
export interface BucketTerms extends BucketLimit {
  readonly revisions: Revisions;
}

/** Positive if `a` is newer. The key's counts first, since a key that moves gets another organization's. */
export function compareRevisions(a: Revisions, b: Revisions): number {
  // A bucket that release 0.2 stored has only the first two.
  return a[0] - b[0] || a[1] - b[1] || a[2] - (b[2] ?? 0);
}

/** An operator's raise of the burst adds the difference at once. */
export function raised(bucket: BucketState, limit: BucketLimit, nowMs: number): BucketState {
  const addedUnits = Math.max(0, limit.burst - bucket.burst) * UNITS_PER_REQUEST;
  const { levelUnits, ...rest } = refill(bucket, limit, nowMs);
  return { ...rest, levelUnits: levelUnits + addedUnits };
}

/**
 * A bucket under the numbers of a draw, whose `age` is from `compareRevisions`. Older numbers than the bucket's are
 * ignored. Newer ones are an operator's; equally new ones are a deploy's.
 */
export function under(bucket: BucketState | undefined, limit: BucketLimit, age: number, nowMs: number): BucketState {
  if (!bucket || age === 0) return refill(bucket, limit, nowMs);
  return age < 0 ? refill(bucket, bucket, nowMs) : raised(bucket, limit, nowMs);
}

interface Take {
  readonly ticket: number;
  cost: number;
  /** The bucket just before it. */
  before: BucketState;
}

/**
 * A bucket's latest takes. Giving one back replays those after it, which leaves the bucket exactly as if it had never
 * been made: adding its cost would grant the refill that a full bucket had no room for meanwhile.
 */
export class Takes {
  #takes: Take[] = [];
  #nextTicket: number;

  /** Tickets start at a random number, so that one from before a restart means nothing. */
  constructor(firstTicket: number) {
    this.#nextTicket = firstTicket;
  }

  /** Notes a take that left the bucket at `after`, and returns its ticket. */
  add(after: BucketState, cost: number): number {
    if (this.#takes.length >= 2 * KEPT_TAKES) this.#takes = this.#takes.slice(-KEPT_TAKES);
    const before = { ...after, levelUnits: after.levelUnits + cost * UNITS_PER_REQUEST };
    this.#takes.push({ ticket: this.#nextTicket, cost, before });
    return this.#nextTicket++;
  }

  /** Notes new numbers, so that earlier takes can still be given back. What a raise added is a take of less than nothing. */
  renumber(before: BucketState, after: BucketState): void {
    this.add(after, (refill(before, after, after.atMs).levelUnits - after.levelUnits) / UNITS_PER_REQUEST);
  }

  /** For when the bucket is reset. */
  clear(): void {
    this.#takes = [];
  }

  /** The bucket as of its last take, without the one of `ticket`; `undefined` if that is forgotten or already undone. */
  undo(ticket: number): BucketState | undefined {
    const index = ticket - (this.#takes[0]?.ticket ?? 0);
    const undone = this.#takes[index];
    if (!undone?.cost) return undefined;
    undone.cost = 0;
    let bucket = undone.before;
    for (const later of this.#takes.slice(index + 1)) {
      later.before = refill(bucket, later.before, later.before.atMs);
      bucket = take(later.before, later.before, later.cost, later.before.atMs).bucket;
    }
    return bucket;
  }
}
