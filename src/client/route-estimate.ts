import { UNITS_PER_REQUEST } from "../core/bucket.ts";
import { SECOND_MS } from "../core/time.ts";
import type { BucketReading } from "../wire/read-limit-headers.ts";

const SPARE_MS = 250;

/** A reading, and the span in which the server must have taken it. */
export interface BucketReport extends BucketReading {
  readonly sentAtMs: number;
  readonly countedByMs: number;
  readonly refused: boolean;
  /** The wait that a refusal names, unless it is the hourly limit's. */
  readonly retryAfterMs: number | undefined;
}

/** The two numbers that the headers leave out, as worked out from a route's replies: its cost and its bucket's burst. */
export class RouteEstimate {
  readonly perMinute: number;
  cost: number;
  /** Calls sent that may not have reached the bucket yet. */
  underway = 0;
  /** Replies come too late to correct the cost, so holding back for them would gain nothing. */
  isSlow = false;
  lastReport: BucketReport | undefined;
  #replies = 0;
  #leastBurst: number;
  #mostBurst = 0;
  #mostRemaining = 0;
  #mostCost = Number.POSITIVE_INFINITY;

  constructor(perMinute: number, start: { readonly cost: number; readonly provenBurst: number }) {
    this.perMinute = perMinute;
    this.cost = start.cost;
    this.#leastBurst = start.provenBurst;
  }

  /** What the replies show whatever the cost, and so all that another route may take over. */
  get provenBurst(): number {
    return this.#leastBurst;
  }

  get burst(): number {
    return Math.max(this.#leastBurst, this.#mostRemaining + this.cost);
  }

  /** What to set aside for a call: the most it can cost at first, then less as its bucket's replies bear `cost` out. */
  cautiousCost(callsCounted: number): number {
    if (this.isSlow) return this.cost;
    return Math.max(this.cost, Math.min(this.#mostCost, Math.floor(this.burst / Math.max(1, callsCounted))));
  }

  /** What the bucket should hold before the first of `waiting` calls goes. */
  neededToSend(waiting: number, callsCounted: number): number {
    // Rounding can hide part of a cost, so there is some to spare.
    const withSpare = Math.min(this.#mostCost, this.cost + 1 + Math.floor(this.#refillIn(SPARE_MS)));
    // Caution is free up to what the calls behind have to wait for anyway.
    const cautious = Math.min(this.cautiousCost(this.#replies), waiting * this.cost);
    return Math.max(this.cost, withSpare, cautious, this.underway > 0 ? this.cautiousCost(callsCounted) : 0);
  }

  /** `earlier` is a report of this route that was in hand when the call was sent. */
  learn(report: BucketReport, earlier?: BucketReport): void {
    this.#learnBurst(report);
    if (report.refused) {
      this.#learnFromRefusal(report);
      return;
    }
    // A call cannot have taken more than the bucket now lacks, nor more than it lost since an earlier report.
    const lacking = Math.floor(this.#refillIn(report.fullInMs));
    const lost = earlier
      ? Math.ceil(earlier.remaining + this.#refillIn(report.countedByMs - earlier.sentAtMs) - report.remaining)
      : lacking;
    this.#mostCost = Math.max(1, Math.min(this.#mostCost, lacking, lost));
    if (this.cost > this.#mostCost) this.cost = report.fullInMs > SECOND_MS ? this.#mostCost : 1;
    this.lastReport = report;
    this.#replies++;
  }

  /** Takes up a shortfall as a higher cost, unless only another client or another family can explain it. */
  explainShortfall(cost: number, expectedLevel: number): void {
    if (expectedLevel <= this.#mostBurst) this.cost = Math.max(this.cost, Math.min(cost, this.#mostCost));
  }

  /** A low bucket's replies say little of its burst, so a route that could share it may know better. */
  borrowBurst({ provenBurst }: RouteEstimate): void {
    if (provenBurst <= this.#mostBurst) this.#leastBurst = Math.max(this.#leastBurst, provenBurst);
  }

  #learnFromRefusal({ remaining, fullInMs, retryAfterMs }: BucketReport): void {
    if (retryAfterMs === undefined || retryAfterMs > fullInMs) return;
    const cost = this.#leastHeldAfter(remaining, retryAfterMs);
    // Other controls refuse too, so the bucket is blamed only if it is low, or the cost fits what is known.
    const fits = Number.isFinite(this.#mostCost) && cost <= this.#mostCost;
    if (!fits && remaining > this.#refillIn(fullInMs)) return;
    this.cost = Math.max(this.cost, cost);
    this.#mostCost = Math.max(this.#mostCost, this.cost);
  }

  /** The fewest whole requests for which a wait, rounded up to a second, can be `waitMs`. */
  #leastHeldAfter(remaining: number, waitMs: number): number {
    return remaining + Math.floor(this.#refillIn(Math.max(0, waitMs - SECOND_MS))) + 1;
  }

  #learnBurst({ remaining, fullInMs, refused }: BucketReport): void {
    const least = this.#leastHeldAfter(remaining, fullInMs);
    const most = remaining + Math.ceil(this.#refillIn(fullInMs));
    const startsOver = refused || most < this.#leastBurst;
    this.#leastBurst = startsOver ? least : Math.max(this.#leastBurst, least);
    this.#mostBurst = refused ? least : most;
    this.#mostRemaining = startsOver ? 0 : Math.max(this.#mostRemaining, remaining);
  }

  #refillIn(durationMs: number): number {
    return (durationMs * this.perMinute) / UNITS_PER_REQUEST;
  }
}
