import type { Address } from "../history.ts";
import { isMetered } from "../settings.ts";
import { adjustmentsOf, type Booking, bookingsOf } from "./bookings.ts";
import { DAY_MS } from "./clock.ts";
import { isMeteredCall, type Judged, type Model } from "./model.ts";
import { unitsOf } from "./sold.ts";
import { type Limit, limitsOf, type Terms } from "./terms.ts";
import { ALL_TIME, SLIDING_SLACK_MS, type Stretch, slidingMs, stretchAt } from "./windows.ts";

/** What a limit had surely counted at every moment of some span, and what it may have at any. */
export interface Standing {
  leastUsed: number;
  mostUsed: number;
  leastHeld: number;
  mostHeld: number;
  mostRunningCalls: number;
}

/** All that went onto one limit of one key, organization, end user or address. */
export class Books {
  /** For its name, scope and measure. Its amount is each request's own matter. */
  readonly limit: Limit;
  readonly ledger: Address;
  readonly requests: Judged[];
  /** In the order in which they may have been made. */
  readonly bookings: Booking[];
  readonly #model: Model;

  constructor(model: Model, limit: Limit, ledger: Address, requests: Judged[]) {
    this.limit = limit;
    this.ledger = ledger;
    this.requests = requests;
    this.bookings = requests
      .flatMap((request) => bookingsOf(model, request, limit, ledger))
      .concat(adjustmentsOf(model, limit, ledger))
      .sort((a, b) => a.maybe.from - b.maybe.from);
    this.#model = model;
  }

  under(terms: Terms[]): Limit[] {
    return terms.map(({ limits }) => limits[this.limit.name]);
  }

  /** The least and the most that credits can have added to a request's limit, from `from` to `to`. */
  credited({ key }: Judged, from: number, to: number): [least: number, most: number] {
    const sums: [number, number] = [0, 0];
    for (const credit of (this.limit.scope === "key" ? key : key.org).credits) {
      if (credit.quota !== this.limit.name) continue;
      if (credit.from > to) continue;
      const isSure = credit.to < from;
      sums[0] += isSure ? credit.amount : Math.min(0, credit.amount);
      sums[1] += isSure ? credit.amount : Math.max(0, credit.amount);
    }
    return sums;
  }

  /** As a request may have found it from `from` to `to`, without what it booked itself. */
  standing(request: Judged, from: number, to: number): Standing {
    const { surely, maybe } = this.windowOf(request, from, to);
    const standing = { leastUsed: 0, mostUsed: 0, leastHeld: 0, mostHeld: 0, mostRunningCalls: 0 };
    for (const booking of this.bookings) {
      if (booking.maybe.from > to) break;
      const { earliestWallMs, latestWallMs, amount } = booking;
      if (latestWallMs < maybe.fromMs || earliestWallMs > maybe.toMs) continue;
      if (booking.maybe.to < from || booking.request === request) continue;
      const isSure = booking.surely.from < from && booking.surely.to > to && isWithin(booking, surely);
      if (booking.isHeld) {
        standing.mostHeld += amount;
        standing.mostRunningCalls++;
        if (isSure) standing.leastHeld += amount;
      } else {
        standing.mostUsed += isSure ? amount : Math.max(0, amount);
        standing.leastUsed += isSure ? amount : Math.min(0, amount);
      }
    }
    return { ...standing, mostUsed: Math.max(0, standing.mostUsed) };
  }

  /** The times that a request's window counts under all of its terms and clocks, and under any. */
  windowOf(request: Judged, from: number, to: number): { surely: Stretch; maybe: Stretch } {
    const { clock } = this.#model;
    const [start, end] = [Math.floor(from), Math.floor(to)];
    const wallsMs = [clock.lowest(start, end), clock.highest(end)];
    const surely = { ...ALL_TIME };
    const maybe = { fromMs: ALL_TIME.toMs, toMs: 0 };
    const setDays = request.key.org.changes.flatMap(({ patch, from }) => (from <= to && patch.resetDay) || []);
    // With overage it goes by the invoices, whose cycle starts on one reset day and may end on another, a month later.
    const forms = this.under(request.terms).flatMap((limit) =>
      limit.overage && setDays.some((day) => day !== 1)
        ? [1, ...setDays].map((resetDay) => ({ ...limit, resetDay, slackMs: 31 * DAY_MS }))
        : { ...limit, slackMs: 0 },
    );
    for (const { window, resetDay, slackMs } of forms) {
      for (const wallMs of wallsMs) {
        const { fromMs, toMs } = stretchAt(window, resetDay, wallMs);
        surely.fromMs = Math.max(surely.fromMs, fromMs);
        surely.toMs = Math.min(surely.toMs, toMs);
        maybe.fromMs = Math.min(maybe.fromMs, fromMs - (slidingMs(window) ? SLIDING_SLACK_MS : slackMs));
        maybe.toMs = Math.max(maybe.toMs, toMs === ALL_TIME.toMs ? toMs : toMs - 1 + slackMs);
      }
    }
    // An idle end user is forgotten when a month is over, and a later reset day does not bring that month back.
    for (const { patch } of this.limit.scope === "user" && this.limit.window === "month"
      ? request.key.org.changes
      : []) {
      surely.fromMs = Math.max(surely.fromMs, stretchAt("month", patch.resetDay ?? 1, wallsMs[1]).fromMs);
    }
    return { surely, maybe };
  }
}

export function isWithin({ earliestWallMs, latestWallMs }: Booking, { fromMs, toMs }: Stretch): boolean {
  return earliestWallMs >= fromMs && (latestWallMs < toMs || toMs === ALL_TIME.toMs);
}

/** The books of every limit in every ledger. */
export function allBooks(model: Model): Books[] {
  return limitsOf(model.requests[0].isolate.rules).flatMap((limit) => {
    const counted = model.requests.filter((request) => appliesTo(limit, request));
    const byLedger = Map.groupBy(counted, ({ objects }) => objects[limit.scope] as Address);
    return [...byLedger].map(([ledger, requests]) => new Books(model, limit, ledger, requests));
  });
}

/** The books of the limits that apply to a request. */
export function booksOf(allBooks: Books[], request: Judged): Books[] {
  return allBooks.filter(({ ledger, limit }) => request.objects[limit.scope] === ledger && appliesTo(limit, request));
}

/** A spent budget refuses every route of its key. A quota has only the routes that it names and can count. */
export function appliesTo(limit: Limit, request: Judged): boolean {
  if (limit.name === "budget") return true;
  if (!request.objects[limit.scope] || (isMetered(limit) && !isMeteredCall(request))) return false;
  if (limit.measure === "units" && !unitsOf(request)) return false;
  return limit.routes?.includes(`${request.method} ${request.path}`) ?? true;
}
