import { SECOND_MS } from "./time.ts";

export const WINDOW_KINDS = ["sliding", "fixed"] as const;

export type WindowKind = (typeof WINDOW_KINDS)[number];

export interface WindowStanding {
  readonly limit: number;
  readonly used: number;
  /** When the next slot frees. Over the limit, that is when a request would pass. */
  readonly resetAtMs: number;
}

const HOUR_SECONDS = 3600;

export function remainingSlots({ limit, used }: WindowStanding): number {
  return Math.max(0, limit - used);
}

/**
 * The last hour's requests, as running totals per second: at most 3,601 entries whatever the count, and any question
 * is one binary search. Both kinds of window read the same data, so a policy can switch between them.
 */
export class HourWindow {
  readonly #seconds: number[] = [];
  readonly #totals: number[] = [];
  #droppedTotal = 0;

  /** Counts requests, and returns the Unix second under which they were filed. */
  add(nowMs: number, count: number): number {
    const second = this.#secondAt(nowMs);
    const total = this.#totalBefore(this.#totals.length) + count;
    if (this.#seconds.at(-1) === second) {
      this.#totals[this.#totals.length - 1] = total;
    } else {
      this.#dropBefore(second - HOUR_SECONDS);
      this.#seconds.push(second);
      this.#totals.push(total);
    }
    return second;
  }

  standing(kind: WindowKind, limit: number, nowMs: number): WindowStanding {
    const second = this.#secondAt(nowMs);
    const firstSecond = kind === "fixed" ? second - (second % HOUR_SECONDS) : second - HOUR_SECONDS;
    const goneTotal = this.#totalBefore(firstAtLeast(this.#seconds, firstSecond));
    const used = this.#totalBefore(this.#totals.length) - goneTotal;
    if (kind === "fixed") return { limit, used, resetAtMs: (firstSecond + HOUR_SECONDS) * SECOND_MS };

    const mustLeave = Math.max(1, used - limit + 1);
    const madeAtSecond = this.#seconds[firstAtLeast(this.#totals, goneTotal + mustLeave)];
    // A request made late in its second must still stay a whole hour, hence the extra second.
    const resetAtSecond = madeAtSecond === undefined ? second : madeAtSecond + HOUR_SECONDS + 1;
    return { limit, used, resetAtMs: resetAtSecond * SECOND_MS };
  }

  /** Never before the latest entry, so that a clock that steps back keeps the entries sorted. */
  #secondAt(nowMs: number): number {
    return Math.max(Math.floor(nowMs / SECOND_MS), this.#seconds.at(-1) ?? 0);
  }

  #totalBefore(index: number): number {
    return this.#totals[index - 1] ?? this.#droppedTotal;
  }

  #dropBefore(second: number): void {
    const count = firstAtLeast(this.#seconds, second);
    this.#droppedTotal = this.#totalBefore(count);
    this.#seconds.splice(0, count);
    this.#totals.splice(0, count);
  }
}

function firstAtLeast(sorted: readonly number[], wanted: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as number) < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}
