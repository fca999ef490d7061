import type { Charge } from "../core/charge.ts";
import type { DatedUsage } from "../core/day-usage.ts";
import { isRefusal } from "../core/judge.ts";
import { type Counter, counterOf, type Limit, type Standing } from "../core/limit.ts";
import type { LiveSettings } from "../core/live-settings.ts";
import { isGuestLedgerName } from "../core/names.ts";
import type { LedgerOwner } from "../wire/alert.ts";
import { log } from "../wire/log.ts";
import { Alerts } from "./alerts.ts";
import type { Bindings } from "./bindings.ts";
import { LeadFeed } from "./lead-feed.ts";
import { Ledger, type LedgerListener } from "./ledger/ledger.ts";
import type {
  AlertCause,
  Ending,
  Posting,
  Reservation,
  ReservationAnswer,
  Resize,
  ResizeAnswer,
  Wait,
} from "./ledger/messages.ts";
import { type Once, once } from "./ledger/references.ts";
import { WaitingLine } from "./ledger/waiting-line.ts";
import { type Debt, Sender } from "./sender.ts";
import { readCopy, writeCopy } from "./settings-copies.ts";
import { restorePart, type SnapshotPart, snapshotOf } from "./snapshot.ts";
import { Store } from "./store.ts";
import { NEVER, StoredObject } from "./stored-object.ts";

const FORMAT = 2;

export interface LedgerState {
  /** The object's name. */
  readonly id: string;
  readonly env: Bindings;
  /** Missing for a ledger of which the Registry hears nothing. */
  readonly registries: Bindings["HEADGATE_REGISTRY"];
  readonly store: Store;
  readonly ledger: Ledger;
  readonly alerts: Alerts;
  readonly leads: LeadFeed;
  readonly sender: Sender;
}

/** An object that has a ledger, and sends its alerts and its leads. */
export abstract class LedgerObject<State extends LedgerState> extends StoredObject<State> {
  /** By counter, the limits that have alerts, as last heard. A call that ends brings amounts that may be older. */
  readonly #alertingLimits = new Map<string, Limit>();
  /** The counters whose alerts have yet to be reviewed. */
  readonly #counted = new Set<string>();
  readonly #line = new WaitingLine();
  #namedOwner: LedgerOwner | undefined;

  /** Returns, for each ending, where its limits stand afterwards. */
  end(endings: readonly Ending[]): Standing[][] | Promise<Standing[][]> {
    return this.transact((nowMs) =>
      endings.map((ending) => {
        this.noteEnding(ending);
        this.state.ledger.end(ending, nowMs);
        return this.standingsAfter(ending.limits, nowMs);
      }),
    );
  }

  /** Returns, for each posting, where the limits of its hold stand afterwards. */
  post(postings: readonly Posting[]): Standing[][] {
    return this.transact((nowMs) =>
      postings.map((posting) => {
        // A transfer brings no amounts, so its alerts go by those last heard.
        if (posting.kind === "transfer") for (const limit of posting.limits) this.#counted.add(counterOf(limit));
        this.#namedOwner ??= posting.owner;
        return this.standingsAfter(this.state.ledger.post(posting, nowMs), nowMs);
      }),
    );
  }

  /** For an object that is a copy of the live settings, and has nothing in its ledger. */
  settingsAfter(revision: number): LiveSettings | undefined {
    return readCopy(this.ctx.storage, revision);
  }

  keepSettings(settings: LiveSettings): void {
    writeCopy(this.ctx.storage, settings);
  }

  renew(id: string, ifLapsed: Charge | undefined): void {
    this.transact((nowMs) => this.state.ledger.renew(id, ifLapsed, nowMs));
  }

  extend(id: string, resize: Resize): ResizeAnswer {
    return this.transact((nowMs) => this.state.ledger.resize(id, resize, nowMs));
  }

  /** Answers once the call is worth judging again, or with false if too many are waiting. */
  awaitRoom(wait: Wait): Promise<boolean> {
    return this.transact((nowMs) => this.#line.join(wait, nowMs));
  }

  stopWaiting(id: string): void {
    this.transact(() => this.#line.leave(id));
  }

  /** Answers once another call needs the room that a hold takes, or the hold has ended. */
  awaitDemand(holdId: string): Promise<void> {
    return this.transact(() => this.#line.untilWanted(holdId));
  }

  standings(limits: readonly Limit[]): Standing[] {
    return this.transact((nowMs) => this.state.ledger.standings(limits, nowMs));
  }

  usage(fromDay: number): DatedUsage[] {
    this.expireHolds();
    return this.state.ledger.books.days.from(fromDay);
  }

  /** What each limit of a day or longer counts in a call's window. None is known while that call still holds here. */
  countsFor(limits: readonly Counter[], { id, atMs }: { id: string; atMs: number }): (number | undefined)[] {
    const { holds, books } = this.state.ledger;
    return this.transact((nowMs) =>
      holds.open(nowMs).has(id) ? [] : limits.map((limit) => books.countAt(limit, atMs)),
    );
  }

  /** As `standings`, for all its limits, which brings its leads up to date. */
  recount(limits: readonly Limit[]): Standing[] {
    this.#noteAmounts(limits);
    return this.transact((nowMs) => {
      const standings = this.state.ledger.standings(limits, nowMs);
      this.#leadsIfKept?.recount(standings);
      return standings;
    });
  }

  /** As `recount`, for amounts that an operator has just changed, which may raise an alert or arm one. */
  review(limits: readonly Limit[]): Standing[] {
    this.noteCounted(limits);
    return this.recount(limits);
  }

  credit(limit: Limit, amount: number, reference: string): Once {
    const { store, ledger } = this.state;
    return this.transact((nowMs) =>
      once(store, `credit:${reference}`, `${counterOf(limit)} ${amount}`, nowMs, () =>
        ledger.credit(limit, amount, nowMs),
      ),
    );
  }

  /** The origin has accepted this caller, so its usage is kept as any other's is. */
  accept(): void {
    this.transact(() => this.state.ledger.books.keep(undefined));
  }

  snapshot(mostChars: number): SnapshotPart[] | undefined {
    this.expireHolds();
    return snapshotOf(this.state.store, mostChars);
  }

  async restore(part: SnapshotPart): Promise<void> {
    if (restorePart(this.state.store, part)) this.reload();
    if (part.part >= part.parts) await this.sendLeads();
  }

  sendLeads(): Promise<boolean> {
    return this.sendNow(this.state.leads);
  }

  override async alarm(): Promise<void> {
    // A hold that has lapsed adds to what is owed. The sweep sets the next alarm.
    this.state.ledger.holds.expire(Date.now());
    this.state.ledger.books.save(Date.now());
    await this.state.sender.sendDue();
    await super.alarm();
  }

  /** Sends a debt before the alarm would. Returns whether it got through. */
  protected async sendNow(debt: Debt): Promise<boolean> {
    const isSent = await this.state.sender.send(debt);
    // This saves what the sending changed, and sets the alarm for what is still owed.
    this.transact(() => undefined);
    return isSent;
  }

  /** A hold that has lapsed turns into a charge. */
  protected expireHolds(): void {
    this.transact((nowMs) => this.state.ledger.holds.expire(nowMs));
  }

  /** Missing until a request names it, for a ledger whose own name does not. */
  protected get owner(): LedgerOwner | undefined {
    return this.#namedOwner;
  }

  protected standingsAfter(limits: readonly Limit[], nowMs: number): Standing[] {
    const standings = this.state.ledger.standings(limits, nowMs);
    this.#leadsIfKept?.noteStandings(standings);
    return standings;
  }

  protected noteCounted(limits: readonly Limit[], owner?: LedgerOwner): void {
    this.#namedOwner ??= owner;
    for (const limit of this.#withAlerts(limits)) {
      const counter = counterOf(limit);
      if (!this.#alertingLimits.has(counter)) this.#alertingLimits.set(counter, limit);
      this.#counted.add(counter);
    }
  }

  protected noteEnding({ limits, owner: named, isRefused, alertCauses = [] }: Ending): void {
    this.noteCounted(isRefused ? [] : limits, named);
    const { owner } = this;
    if (owner) for (const cause of alertCauses) this.state.alerts.review(cause, owner);
  }

  /** An alert that is being delivered still has the old state, and must not write from it. */
  protected override reload(): void {
    this.loaded?.store.seal();
    super.reload();
  }

  /** It is erased, and has nothing to sweep. The runtime would keep its name beside an alarm. */
  protected get isClosed(): boolean {
    return this.loaded?.store.isSealed ?? false;
  }

  protected override wakeBy(timeMs: number): void {
    if (!this.isClosed) super.wakeBy(timeMs);
  }

  protected openStore(): Store {
    return new Store(this.ctx.storage, FORMAT);
  }

  /** Only a `Key` is sent bills, whose lapse it must hear of. */
  protected openLedger(
    store: Store,
    scope: "key" | "org",
    onLapsed: LedgerListener["onLapsed"] = () => {},
  ): LedgerState {
    const [id, env] = [this.ctx.id.name ?? "", this.env];
    const kind = scope === "key" && isGuestLedgerName(id) ? "guest" : scope;
    const registries = id === "" || isGuestLedgerName(id) ? undefined : env.HEADGATE_REGISTRY;
    const ledger = new Ledger(store, kind, { onCounted: (limits) => this.noteCounted(limits), onLapsed });
    const logFailure = (event: string, error: unknown): void =>
      log("error", { event, keyId: this.owner?.keyId, org: this.owner?.org, error: String(error) });
    const alerts = new Alerts(store, env, (error) => logFailure("alert_abandoned", error));
    const leads = new LeadFeed({ id, store, registries }, scope);
    const sender = new Sender(store, [alerts, leads], logFailure);
    return { id, env, registries, store, ledger, alerts, leads, sender };
  }

  protected reserveIn(reservation: Reservation, nowMs: number): ReservationAnswer {
    this.#namedOwner = reservation.owner ?? this.#namedOwner;
    this.#noteAmounts(reservation.limits);
    if (reservation.waitId !== undefined) this.#line.leave(reservation.waitId);
    const answer = this.state.ledger.reserve(reservation, nowMs, this.#line.size);
    this.#leadsIfKept?.noteAnswer(reservation, answer);
    const alertCauses: AlertCause[] = [];
    for (const { standing, isBehindCalls } of answer.isTaken ? answer.verdicts : answer.verdicts.filter(isRefusal)) {
      const cause = { standing, isRefused: !answer.isTaken };
      if (cause.isRefused && isBehindCalls) this.#line.noteWanted();
      else if (this.#isNews(cause)) alertCauses.push(cause);
    }
    return alertCauses.length > 0 ? { ...answer, alertCauses } : answer;
  }

  /** Deletes what is too old. Returns when to do so again, or `undefined` if nothing of the ledger needs keeping. */
  protected sweepLedger(): number | undefined {
    const { ledger, alerts, sender } = this.state;
    const dueAtMs = this.transact((nowMs) => Math.min(ledger.sweep(nowMs), alerts.sweep(nowMs), sender.dueAtMs(nowMs)));
    return dueAtMs === NEVER && !ledger.credits.hasAny ? undefined : dueAtMs;
  }

  /** Runs `work`, then saves in one row all that it changed. Even a read can, by finding a hold that has lapsed. */
  protected transact<Result>(work: (nowMs: number) => Result): Result {
    const nowMs = Date.now();
    const result = work(nowMs);
    const { ledger, sender } = this.state;
    this.#line.review(ledger, nowMs);
    const sweepByMs = ledger.sweepByMs(nowMs);
    if (this.#counted.size > 0) this.#reviewAlerts(nowMs);
    this.wakeBy(Math.min(sweepByMs, sender.dueAtMs(nowMs)));
    ledger.books.save(nowMs);
    return result;
  }

  /** Anyone can make up a caller that the origin has not accepted, so the Registry hears of none. */
  get #leadsIfKept(): LeadFeed | undefined {
    return this.state.ledger.books.isLasting ? this.state.leads : undefined;
  }

  /** An alert must say whom it is about, so it waits until that is known. */
  #reviewAlerts(nowMs: number): void {
    const { owner } = this;
    if (!owner) return;
    const counted = [...this.#counted].flatMap((counter) => this.#alertingLimits.get(counter) ?? []);
    this.#counted.clear();
    for (const standing of this.state.ledger.standings(counted, nowMs)) this.state.alerts.review({ standing }, owner);
  }

  /** A made-up caller that has used nothing must not leave an alert behind. */
  #isNews(cause: AlertCause): boolean {
    if (!this.env.ALERT_URL || !this.owner) return false;
    const isKnown = cause.standing.used > 0 || this.#leadsIfKept !== undefined;
    return isKnown && this.state.alerts.hasNews(cause);
  }

  #noteAmounts(limits: readonly Limit[]): void {
    for (const limit of this.#withAlerts(limits)) this.#alertingLimits.set(counterOf(limit), limit);
  }

  #withAlerts(limits: readonly Limit[]): Limit[] {
    return this.env.ALERT_URL ? limits.filter(({ alertPercents }) => alertPercents.length > 0) : [];
  }
}
