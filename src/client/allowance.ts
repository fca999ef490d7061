import QuickLRU from "quick-lru";
import { UNITS_PER_REQUEST } from "../core/bucket.ts";
import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import type { LimitReading } from "../wire/read-limit-headers.ts";
import { ARRIVAL_MS, BucketEstimate, type Charge, impliedCost } from "./bucket-estimate.ts";
import { HourlyEstimate } from "./hourly-estimate.ts";
import type { Route } from "./identify.ts";
import { type Probe, Probes } from "./probes.ts";
import { type BucketReport, RouteEstimate } from "./route-estimate.ts";

const MAX_ROUTES = 256;
const MAX_BUCKETS = 16;
/** No call waits longer than this for another's reply. Even the slowest bucket has gained a request by then. */
const PATIENCE_MS = MINUTE_MS;

export interface Reply extends LimitReading {
  readonly status: number;
}

/** A call that was let go. */
export interface Ticket extends Probe {
  readonly isProbe: boolean;
  readonly hourlyMark: number;
  readonly charges: Map<BucketEstimate, Charge>;
}

/** The buckets that a call may draw on, and what it would take from each. */
type Draws = ReadonlyMap<BucketEstimate, RouteEstimate>;

/** All that is known of one caller's limits. It is given the time, and does no waiting itself. */
export class Allowance {
  readonly #buckets = new QuickLRU<number, BucketEstimate>({ maxSize: MAX_BUCKETS });
  /** `null` is a route that answered without a bucket. */
  readonly #routes = new QuickLRU<string, RouteEstimate | null>({ maxSize: MAX_ROUTES });
  /** By shape and rate: what the first calls to all such routes showed, taken as if they were one route. */
  readonly #shapes = new QuickLRU<string, RouteEstimate>({ maxSize: MAX_ROUTES });
  readonly #hourly = new HourlyEstimate();
  readonly #probes = new Probes();
  readonly #unanswered = new Set<Ticket>();
  #server: "unheard" | "names-no-limit" | "limited" = "unheard";

  msUntilHourlyReset(nowMs: number): number {
    return this.#hourly.msUntilReset(nowMs);
  }

  /** How long a call must wait, at most, for what other calls' replies will tell. */
  msUntilInformed(route: Route, queuedAtMs: number, nowMs: number): number {
    for (const ticket of this.#unanswered) {
      if (ticket.sentAtMs + PATIENCE_MS > nowMs) break;
      this.#end(ticket);
    }
    const [oldest] = this.#unanswered;
    if (!oldest || this.#server === "names-no-limit") return 0;
    const patienceMs = oldest.sentAtMs + PATIENCE_MS - nowMs;
    if (this.#hourly.awaitsReply) return patienceMs;
    return this.#routes.has(route.name) ? 0 : Math.min(patienceMs, this.#probes.msUntilClear(route, queuedAtMs, nowMs));
  }

  /** Whether a reply has shown which bucket the route, or one like it, draws on. */
  isPlaced(route: Route, queuedAtMs: number): boolean {
    return this.#routes.has(route.name) || this.#probes.isSpokenFor(route, queuedAtMs);
  }

  draws(route: Route, queuedAtMs: number): Draws {
    const known = this.#routes.get(route.name);
    const draws = new Map<BucketEstimate, RouteEstimate>();
    if (known !== undefined) {
      const bucket = known && this.#buckets.get(known.perMinute);
      return bucket ? draws.set(bucket, known) : draws;
    }
    const mayBeAnywhere = !this.isPlaced(route, queuedAtMs);
    for (const [perMinute, bucket] of this.#buckets) {
      const likeness = this.#shapes.get(shapeKey(route, perMinute));
      if (likeness || mayBeAnywhere) draws.set(bucket, likeness ?? bucket.latestRoute);
    }
    return draws;
  }

  begin(route: Route, draws: Draws, nowMs: number): Ticket {
    const ticket: Ticket = {
      route,
      sentAtMs: nowMs,
      isProbe: !this.#routes.has(route.name),
      hourlyMark: this.#hourly.begin(),
      charges: new Map(),
    };
    for (const [bucket, estimate] of draws) ticket.charges.set(bucket, bucket.charge(estimate, ticket));
    if (ticket.isProbe) this.#probes.begin(ticket);
    this.#unanswered.add(ticket);
    return ticket;
  }

  /** `reply` is undefined for a call that failed or was aborted, and may or may not have been counted. */
  settle(ticket: Ticket, reply: Reply | undefined, nowMs: number): void {
    // The extra millisecond covers both clocks' rounding.
    const countedByMs = Math.min(nowMs + 1, ticket.sentAtMs + ARRIVAL_MS);
    this.#end(ticket);
    for (const [bucket, charge] of ticket.charges) {
      if (reply?.bucket) bucket.release(charge);
      else bucket.debit(charge, countedByMs);
    }

    const namesLimit = Boolean(reply?.bucket ?? reply?.hourly);
    // A bare 5xx or 429 may come from something in front of the limiter, so it does not show that there is none.
    if (!reply || (!namesLimit && (reply.status >= 500 || reply.status === 429))) {
      if (ticket.isProbe) this.#probes.recordFailure();
      return;
    }
    if (namesLimit) this.#server = "limited";
    else if (this.#server === "unheard") this.#server = "names-no-limit";
    if (ticket.isProbe) this.#probes.recordAnswer(ticket.route, nowMs);

    const refused = reply.status === 429;
    if (reply.hourly) this.#hourly.record(reply.hourly, ticket.hourlyMark, nowMs);
    if (reply.bucket) {
      const retryAfterMs = reply.hourly?.remaining === 0 ? undefined : reply.retryAfterMs;
      this.#record(ticket, { ...reply.bucket, sentAtMs: ticket.sentAtMs, countedByMs, refused, retryAfterMs });
    } else if (!this.#routes.has(ticket.route.name)) {
      this.#routes.set(ticket.route.name, null);
    }
  }

  #end(ticket: Ticket): void {
    if (!this.#unanswered.delete(ticket)) return;
    this.#hourly.end();
    this.#probes.end(ticket);
  }

  #record(ticket: Ticket, report: BucketReport): void {
    const { perMinute } = report;
    const bucket = this.#buckets.get(perMinute);
    const charge = bucket && ticket.charges.get(bucket);
    const key = shapeKey(ticket.route, perMinute);
    const shape =
      this.#shapes.get(key) ??
      new RouteEstimate(perMinute, { cost: bucket ? (charge?.cost ?? 1) : openingCost(report), provenBurst: 1 });
    const known = this.#routes.get(ticket.route.name);
    const route = known?.perMinute === perMinute ? known : new RouteEstimate(perMinute, shape);
    this.#shapes.set(key, shape);
    this.#routes.set(ticket.route.name, route);

    for (const estimate of route === known && !ticket.isProbe ? [route] : [route, shape]) {
      const wasCharged = charge?.route === estimate;
      estimate.learn(report, wasCharged && estimate === route ? charge.earlierReport : undefined);
      if (charge) estimate.explainShortfall(impliedCost(charge, report), charge.levelAtSending);
    }
    if (bucket) bucket.record(route, report);
    else this.#addBucket(shape, report);
  }

  #addBucket(shape: RouteEstimate, report: BucketReport): void {
    const bucket = new BucketEstimate(shape, report);
    this.#buckets.set(report.perMinute, bucket);
    for (const ticket of this.#unanswered) {
      if (ticket.isProbe) ticket.charges.set(bucket, bucket.charge(shape, ticket));
    }
  }
}

function shapeKey(route: Route, perMinute: number): string {
  return `${route.shape} ${perMinute}`;
}

/** A bucket met for the first time, and still mostly full, probably lacks only what this call took. */
function openingCost({ remaining, fullInMs, perMinute }: BucketReport): number {
  const lacking = Math.floor((fullInMs * perMinute) / UNITS_PER_REQUEST);
  return fullInMs > SECOND_MS && lacking <= remaining ? Math.max(1, lacking) : 1;
}
