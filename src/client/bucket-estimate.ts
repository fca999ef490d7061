import { type BucketState, msUntilHolds, refill, UNITS_PER_REQUEST, wholeRequests } from "../core/bucket.ts";
import { SECOND_MS } from "../core/time.ts";
import type { BucketReport, RouteEstimate } from "./route-estimate.ts";

/** A call is taken to reach its bucket within this time, however long its answer then takes. */
export const ARRIVAL_MS = SECOND_MS;

interface CallCount {
  readonly calls: number;
  readonly cost: number;
}

/** One call's claim on a bucket, from its sending until its reply. */
export interface Charge {
  readonly route: RouteEstimate;
  readonly sentAtMs: number;
  readonly cost: number;
  readonly reserved: number;
  readonly earlierReport: BucketReport | undefined;
  /** What the bucket held when the call was sent, and the calls that this figure had already paid for. */
  readonly levelAtSending: number;
  readonly countedAtSending: CallCount;
  /** All calls sent by the time that this one had surely arrived. */
  sentByArrival: CallCount;
}

/**
 * A floor under the level of every bucket that refills at one rate. The rate is all that the headers say of a family.
 *
 * Whichever call a bucket counted last, its reply told the level. So the lowest of all replies, each refilled to the
 * present, is never above the truth, in whatever order they arrive and however many families and other clients
 * there are. A reply is not subtracted as well, so what rounding hides is found again once it adds up to a request.
 */
export class BucketEstimate {
  /** Stands in for a route that may belong here. */
  latestRoute: RouteEstimate;
  #floor: BucketState;
  readonly #underway = new Set<Charge>();
  #reserved = 0;
  #probesSeen = 1;
  #sent: CallCount = { calls: 0, cost: 0 };
  #counted: CallCount = { calls: 0, cost: 0 };

  constructor(route: RouteEstimate, report: BucketReport) {
    this.latestRoute = route;
    this.#floor = reportedState(route, report);
  }

  /** The wait until a call can go, or until that is worth asking again. */
  msUntilRoom(route: RouteEstimate, waiting: number, nowMs: number): number {
    this.#countArrivals(nowMs);
    route.borrowBurst(this.latestRoute);
    // Caution stops at a full bucket, where waiting longer would waste refill.
    const cautious = Math.min(this.#reserved + route.neededToSend(waiting, this.#counted.calls), route.burst);
    const needed = Math.max(cautious, this.#reserved + route.cost);
    const [oldest] = this.#underway;
    const refillMs = msUntilHolds(this.#floor, needed, nowMs);
    if (!oldest) return refillMs;
    const arrivalMs = oldest.sentAtMs + ARRIVAL_MS - nowMs;
    return needed > route.burst ? arrivalMs : Math.min(refillMs, arrivalMs);
  }

  /** The least time in which the bucket can admit `calls` more. */
  msUntilAdmits(route: RouteEstimate, calls: number, nowMs: number): number {
    return msUntilHolds(this.#floorAt(route, nowMs), calls - 1 + route.cost, nowMs);
  }

  /** For a probe, `route` is only a likeness. The first few probes set aside a good part of the bucket besides. */
  charge(route: RouteEstimate, { sentAtMs, isProbe }: { sentAtMs: number; isProbe: boolean }): Charge {
    const unknownCost = isProbe ? Math.floor(route.burst / ++this.#probesSeen) : 0;
    const charge: Charge = {
      route,
      sentAtMs,
      cost: route.cost,
      reserved: Math.max(route.cautiousCost(this.#counted.calls), unknownCost),
      earlierReport: route.lastReport,
      levelAtSending: wholeRequests(this.#floorAt(route, sentAtMs)),
      countedAtSending: this.#counted,
      sentByArrival: this.#sent,
    };
    this.#underway.add(charge);
    this.#reserved += charge.reserved;
    this.#sent = plus(this.#sent, charge);
    route.underway++;
    return charge;
  }

  /** Ends a charge whose reply tells the level, of this bucket or of another. */
  release(charge: Charge): void {
    if (!this.#underway.delete(charge)) return;
    this.#reserved -= charge.reserved;
    this.#counted = plus(this.#counted, charge);
    charge.sentByArrival = this.#sent;
    charge.route.underway--;
  }

  /** Ends a charge with no word of the level, by taking its cost. */
  debit(charge: Charge, atMs: number): void {
    if (!this.#underway.has(charge)) return;
    this.release(charge);
    const floor = this.#floorAt(charge.route, atMs);
    const debitedUnits = floor.levelUnits - charge.route.cost * UNITS_PER_REQUEST;
    // A quicker call's reply may have counted this one already, so the floor goes no lower than all of them explain.
    const explainedUnits = charge.cost < charge.route.cost ? debitedUnits : leastLeft(charge) * UNITS_PER_REQUEST;
    this.#floor = { ...floor, levelUnits: Math.max(debitedUnits, Math.min(floor.levelUnits, explainedUnits)) };
  }

  record(route: RouteEstimate, report: BucketReport): void {
    const reported = reportedState(route, report);
    const refilledUnits = this.#floor.levelUnits + (reported.atMs - this.#floor.atMs) * reported.perMinute;
    if (reported.levelUnits < refilledUnits) this.#floor = reported;
    route.borrowBurst(this.latestRoute);
    this.latestRoute = route;
  }

  #countArrivals(nowMs: number): void {
    for (const charge of this.#underway) {
      if (charge.sentAtMs + ARRIVAL_MS > nowMs) return;
      charge.route.isSlow = true;
      this.debit(charge, charge.sentAtMs + ARRIVAL_MS);
    }
  }

  #floorAt(route: RouteEstimate, nowMs: number): BucketState {
    return refill({ ...this.#floor, burst: route.burst }, route, nowMs);
  }
}

/** The cost that would explain a reply with less left than all the calls around it should have left. */
export function impliedCost(charge: Charge, report: BucketReport): number {
  const shortfall = leastLeft(charge) - report.remaining;
  if (report.refused || shortfall <= 0) return 1;
  return charge.cost + Math.ceil(shortfall / (charge.sentByArrival.calls - charge.countedAtSending.calls));
}

/** What a released charge left, if every call around it was counted first. */
function leastLeft({ levelAtSending, countedAtSending, sentByArrival }: Charge): number {
  return levelAtSending - (sentByArrival.cost - countedAtSending.cost);
}

function reportedState({ burst, perMinute }: RouteEstimate, report: BucketReport): BucketState {
  return { burst, perMinute, levelUnits: report.remaining * UNITS_PER_REQUEST, atMs: report.countedByMs };
}

function plus(tally: CallCount, charge: Charge): CallCount {
  return { calls: tally.calls + 1, cost: tally.cost + charge.cost };
}
