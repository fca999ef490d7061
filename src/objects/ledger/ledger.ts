import QuickLRU from "quick-lru";
import type { Charge } from "../../core/charge.ts";
import type { TallyBatch } from "../../core/controls.ts";
import { dayOf } from "../../core/cycle.ts";
import { type DayUsage, withCharge, withRequests, withTally, withUnits } from "../../core/day-usage.ts";
import { isRefusal, judge } from "../../core/judge.ts";
import { LATE_ARRIVAL_MS, type Lease } from "../../core/leases.ts";
import {
  countedAtOnce,
  counterOf,
  isMetered,
  isPrepaid,
  isRouted,
  type Limit,
  type Standing,
} from "../../core/limit.ts";
import { type Bill, isBill, type PaymentPlan } from "../../core/receipt.ts";
import { HOUR_MS, MINUTE_MS } from "../../core/time.ts";
import { keepMsFor } from "../../core/windows.ts";
import type { Store } from "../store.ts";
import { NEVER } from "../stored-object.ts";
import { Books, type Moment, momentOf } from "./books.ts";
import { Credits } from "./credits.ts";
import { grantFor, resized } from "./grants.ts";
import { type Hold, Holds, limitsHeldBy, renewed } from "./holds.ts";
import type {
  Ending,
  LimitVerdict,
  Posting,
  RequestUsage,
  Reservation,
  ReservationAnswer,
  Resize,
  ResizeAnswer,
  Transfer,
  Waiver,
} from "./messages.ts";
import { type LedgerOutlook, outlookOf } from "./outlook.ts";
import { forgetArrivals, isFirstArrival, once } from "./references.ts";

/** A request is given back within a round trip or two. One that is forgotten stays counted until its window passes. */
const KEPT_ADMISSIONS = 1024;

/**
 * Whoever reads the ledger finds a lapsed hold at once, so the alarm for it can come this late. By then a key's alarm
 * for its usage has come anyway, and a call that settles in time costs no alarm of its own. An organization hears of
 * a lapse from the key.
 */
const LAPSE_SLACK_MS = { key: 3.5 * MINUTE_MS, guest: 3.5 * MINUTE_MS, org: HOUR_MS };

export type LedgerKind = keyof typeof LAPSE_SLACK_MS;

export interface LedgerListener {
  /** A charge or a credit has changed where these limits stand. */
  onCounted(limits: readonly Limit[]): void;
  /** A call that this ledger writes the receipt of was never settled. */
  onLapsed(id: string, hold: Hold, bill: Bill): void;
}

/** What one key, organization, end user or address has used and holds. It judges that scope's limits all or none. */
export class Ledger {
  readonly books: Books;
  readonly holds: Holds;
  readonly credits: Credits;
  readonly #store: Store;
  /** When each of the latest requests was counted. */
  readonly #admissions = new QuickLRU<string, Moment>({ maxSize: KEPT_ADMISSIONS });
  readonly #listener: LedgerListener;
  readonly #lapseSlackMs: number;

  constructor(store: Store, kind: LedgerKind, listener: LedgerListener) {
    this.#lapseSlackMs = LAPSE_SLACK_MS[kind];
    this.books = new Books(store, kind === "key");
    this.credits = new Credits(store);
    this.#store = store;
    this.#listener = listener;
    this.holds = new Holds(store, (hold, id) => {
      const { ifLapsed, atMs, org } = hold;
      if (isBill(ifLapsed)) return listener.onLapsed(id, hold, ifLapsed);
      this.#charge(hold, ifLapsed, 1, momentOf(atMs));
      // A key's hold from an earlier release gets no receipt to bring it into the usage.
      if (kind === "key" && ifLapsed.lines.length > 0)
        this.books.record(momentOf(atMs, org), (usage) => withCharge(usage, ifLapsed, 1));
    });
  }

  outlook(limit: Limit, nowMs: number, admittedAtMs: number = nowMs): LedgerOutlook {
    // A hold that has lapsed turns into a charge.
    this.holds.expire(nowMs);
    return outlookOf(limit, this, nowMs, admittedAtMs);
  }

  standings(limits: readonly Limit[], nowMs: number): Standing[] {
    return limits.map((limit) => this.#standing(limit, nowMs));
  }

  /** Judges a request by every limit. If none refuses, it is counted, and holds its share of each. */
  reserve(reservation: Reservation, nowMs: number, waitingCalls: number = 0): ReservationAnswer {
    const { id, limits, estimate, isTrial, org, owner } = reservation;
    const verdicts = this.#judge(reservation, nowMs, waitingCalls);
    if (isTrial) return untaken(verdicts);
    // A window may have begun since the Worker looked at its clock.
    const keepMs = owner ? keepMsFor(limits, nowMs) : reservation.keepMs;
    this.books.keep(keepMs === undefined ? undefined : nowMs + keepMs);
    if (verdicts.some(isRefusal)) return this.#refuse(reservation, verdicts, nowMs);

    const standings = verdicts.map(({ standing }) => standing);
    const { hold, capTokens, coveredTokens } = grantFor(reservation, standings, nowMs);
    // Its end may have come first.
    if (hold ? !this.holds.reserve(id, hold, nowMs) : this.holds.get(id, nowMs)) return untaken(verdicts);
    const countedAt = this.books.momentFor(limits, nowMs);
    const moment = { ...countedAt, org };
    this.#countRequest(limits, reservation, 1, moment);
    this.#admissions.set(id, moment);

    const counted = verdicts.map((verdict, index) =>
      isMetered(verdict.standing) ? verdict : { ...verdict, standing: this.#standing(limits[index] as Limit, nowMs) },
    );
    const lastPrompt = estimate && this.books.lastPromptTo(estimate.model, estimate.conversation);
    return { verdicts: counted, isTaken: true, countedAt, capTokens, coveredTokens, lastPrompt };
  }

  /** Renews a hold. `ifLapsed` is what its call has come to so far. */
  renew(id: string, ifLapsed: Charge | undefined, nowMs: number): void {
    const hold = this.holds.open(nowMs).get(id);
    if (hold) this.holds.reserve(id, renewed(hold, ifLapsed ?? hold.ifLapsed), nowMs);
  }

  /** Renews a hold, and resizes it as far as there is room. */
  resize(id: string, resize: Resize, nowMs: number): ResizeAnswer {
    const before = this.holds.open(nowMs).get(id);
    if (!before) return { coveredTokens: 0 };
    const { hold, answer } = resized(before, resize, (limit) => this.outlook(limit, nowMs, before.atMs).standing);
    this.holds.reserve(id, hold, nowMs);
    return answer;
  }

  /** Frees what a request holds, and says what that was. A charge comes with its receipt. */
  end(ending: Ending, nowMs: number): Lease<Hold> | undefined {
    const { id, limits, isRefused, unconfirmedAtMs, org, keepMs, waiver, alertCauses } = ending;
    if (alertCauses) return undefined;
    if (waiver) return void this.#waive(ending, waiver);
    const admission = this.#admissions.peek(id);
    this.#admissions.delete(id);
    if (admission && isRefused) this.#countRequest(limits, ending, -1, admission);

    const lease = this.holds.end(id, unconfirmedAtMs !== undefined, nowMs);
    if (unconfirmedAtMs !== undefined && org !== undefined && !isRefused && !admission && !lease) {
      // It was served while this key was down.
      this.books.keep(keepMs === undefined ? undefined : nowMs + keepMs);
      this.#countRequest([], ending, 1, momentOf(unconfirmedAtMs, org));
    }
    return lease;
  }

  /** Books a charge whose receipt lies elsewhere. Returns the limits of its hold, if it had one. */
  post(posting: Posting, nowMs: number): Limit[] {
    const { kind, id, charge, atMs } = posting;
    if (kind === "transfer") {
      // Its windows may be over, and its reference must still be remembered for a while and then swept.
      this.books.keep(nowMs + LATE_ARRIVAL_MS);
      once(this.#store, `transfer:${id}`, "", nowMs, () => {
        this.transfer(posting, nowMs);
        return true;
      });
      return [];
    }
    const lease = this.holds.get(id, nowMs);
    if (!lease || lease.state === "ended") return [];
    const hold = lease.value;
    const limits = limitsHeldBy(hold);
    const isLapsed = lease.state === "lapsed";
    if (isLapsed) this.#charge(hold, hold.ifLapsed, -1, momentOf(hold.atMs));
    if (kind === "final") {
      this.holds.end(id, false, nowMs);
      // It goes by its age, since these windows may be ahead of a clock that has stepped back.
      const endedAtMs = this.books.momentFor(limits, nowMs).atMs - Math.max(0, nowMs - (atMs ?? nowMs));
      this.#charge(hold, charge, 1, { atMs: endedAtMs, day: dayOf(hold.atMs) });
    } else {
      const amended = kind === "lapsed" ? { ...hold, ifLapsed: charge, hasReceipt: true } : renewed(hold, charge);
      if (isLapsed) this.#charge(hold, amended.ifLapsed, 1, momentOf(hold.atMs));
      this.holds.amend(id, amended, kind === "pending", nowMs);
    }
    return limits;
  }

  transfer({ limits, charge, day, billedDay, atMs }: Omit<Transfer, "kind" | "id">, nowMs: number, org?: string): void {
    // Another object's clock may be ahead.
    const countedAtMs = Math.min(atMs ?? NEVER, this.books.momentFor(limits, nowMs).atMs);
    this.books.charge(limits, charge, 1, { atMs: countedAtMs, day, org, billedDay: billedDay ?? dayOf(nowMs) });
    for (const limit of limits.filter(isPrepaid))
      this.credits.noteRefund(counterOf(limit), () => this.books.countAt(limit, nowMs) ?? 0);
  }

  /** Fails if it would take back more than the balance was ever given. */
  credit(limit: Limit, amount: number, nowMs: number): boolean {
    const { credits, used } = this.#standing(limit, nowMs);
    if (amount < 0 && (limit.amount ?? 0) + (credits?.total ?? 0) + amount < 0) return false;
    this.books.keep(undefined);
    this.credits.add(limit, amount, used);
    this.#listener.onCounted([limit]);
    return true;
  }

  /** Books an amount that no call made, up or down. */
  adjust(limits: readonly Limit[], change: Charge & PaymentPlan, nowMs: number, org: string): void {
    this.books.keep(undefined);
    this.transfer({ limits, charge: change, day: dayOf(nowMs) }, nowMs, org);
    this.books.record(momentOf(nowMs, org), (usage) => withCharge(usage, change, 1, 0));
    this.#listener.onCounted(limits);
  }

  /** Adds to a day's usage what an isolate has counted by itself. */
  tally({ day, org, requests, freeRequests, tallies }: TallyBatch): void {
    const add = (usage: DayUsage): DayUsage => tallies.reduce(withTally, withRequests(usage, requests, freeRequests));
    this.books.record({ atMs: 0, day, org }, add);
  }

  countHolds(nowMs: number): number {
    return [...this.holds.open(nowMs).values()].filter(({ shares }) => shares.some(({ amount }) => amount > 0)).length;
  }

  reset(parts: { readonly window: boolean; readonly holds: boolean }, nowMs: number): void {
    if (parts.holds) this.holds.empty(nowMs);
    if (!parts.window) return;
    this.books.recent.clear();
    // A request that is given back now leaves only the counts by the day, which stay.
    for (const [id, moment] of [...this.#admissions]) this.#admissions.set(id, { ...moment, atMs: 0 });
  }

  /** A time by which something here needs sweeping. It costs no read, and may be early. */
  sweepByMs(nowMs: number): number {
    const { days, recent, forgetAtMs } = this.books;
    const booksMs = Math.min(days.sweepByMs(nowMs), recent.sweepByMs(nowMs));
    return Math.min(
      this.holds.expire(nowMs) + this.#lapseSlackMs,
      booksMs,
      forgetAtMs && forgetAtMs > nowMs ? forgetAtMs : NEVER,
    );
  }

  /** Deletes what is too old, and returns when to do so again: infinity if nothing is left that needs keeping. */
  sweep(nowMs: number): number {
    const holdsMs = this.holds.expire(nowMs);
    const { days, recent, forgetAtMs } = this.books;
    if (forgetAtMs !== undefined && forgetAtMs <= nowMs) return holdsMs;
    recent.sweep(nowMs);
    forgetArrivals(this.#store, nowMs);
    return Math.min(days.sweep(nowMs), this.sweepByMs(nowMs));
  }

  #judge(reservation: Reservation, nowMs: number, waitingCalls: number = 0): LimitVerdict[] {
    return reservation.limits.map((limit) => {
      const { standing: booked, freesAtMs, departures } = this.outlook(limit, nowMs);
      const standing = waitingCalls > 0 ? { ...booked, waitingCalls } : booked;
      const { waitMs, isBehindCalls } = judge({ standing, freesAtMs }, reservation);
      const verdict = { waitMs, isBehindCalls, standing };
      return waitMs > 0 && (isMetered(limit) || isRouted(limit)) ? { ...verdict, departures: departures?.() } : verdict;
    });
  }

  /** A refusal takes nothing, except from a limit that counts its own refusals. */
  #refuse(reservation: Reservation, verdicts: readonly LimitVerdict[], nowMs: number): ReservationAnswer {
    const counting = verdicts.filter(isRefusal).flatMap(({ standing }) => (standing.countsRefused ? [standing] : []));
    if (counting.length === 0) return untaken(verdicts);
    this.books.count(counting, () => 1, this.books.momentFor(counting, nowMs));
    return untaken(this.#judge(reservation, nowMs));
  }

  #standing(limit: Limit, nowMs: number): Standing {
    return this.outlook(limit, nowMs).standing;
  }

  #countRequest(limits: readonly Limit[], { units, isFree }: RequestUsage, times: 1 | -1, moment: Moment): void {
    const change = (usage: DayUsage): DayUsage =>
      withRequests(withUnits(usage, units, times), times, isFree ? times : 0);
    this.books.count(limits, (limit) => times * countedAtOnce(limit), moment, change);
  }

  /** It stays among the day's requests, as one that is free. */
  #waive({ id, limits, units, org }: Ending, { countedAt, atMs }: Waiver): void {
    if (!isFirstArrival(this.#store, id, atMs)) return;
    this.books.keep(atMs + LATE_ARRIVAL_MS);
    const change = (usage: DayUsage): DayUsage => withRequests(withUnits(usage, units, -1), 0, 1);
    this.books.count(limits, (limit) => -countedAtOnce(limit), { ...countedAt, org }, change);
  }

  #charge(hold: Hold, charge: Charge, times: 1 | -1, moment: Moment): void {
    this.books.charge(limitsHeldBy(hold), charge, times, moment);
    this.#listener.onCounted(limitsHeldBy(hold));
  }
}

function untaken(verdicts: readonly LimitVerdict[]): ReservationAnswer {
  return { verdicts, isTaken: false, coveredTokens: 0 };
}
