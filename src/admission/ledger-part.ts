import type { Charge } from "../core/charge.ts";
import {
  BUDGET,
  bearsBill,
  canRefuse,
  countedAtOnce,
  countsRunning,
  isMetered,
  isRouted,
  isSold,
  type Limit,
  named,
  type Standing,
  tallyNameOf,
} from "../core/limit.ts";
import { UNACCEPTED_KEEP_MS } from "../core/retention.ts";
import { keepMsFor } from "../core/windows.ts";
import type { Caller } from "../identity/caller.ts";
import { momentOf } from "../objects/ledger/books.ts";
import type {
  Ending,
  RequestUsage,
  Reservation,
  ReservationAnswer,
  Resize,
  ResizeAnswer,
  Settlement,
} from "../objects/ledger/messages.ts";
import type { Incoming } from "../request/incoming.ts";
import { asFailure, ObjectFailure } from "../rpc/failure.ts";
import type { KeptLease } from "../rpc/kept-lease.ts";
import { type LedgerLink, ledgerLink } from "../rpc/links.ts";
import type { ObjectNotice } from "../rpc/outbox.ts";
import { unitsCheckFailed } from "../wire/limit-problems.ts";
import type { Problem } from "../wire/problem.ts";
import { budgetCheckFailed } from "../wire/problems.ts";
import type { Call } from "./call.ts";
import type { LedgerNeed } from "./needs.ts";
import { newLease, type Services } from "./services.ts";
import { controlOf, type LedgerVerdict, type Part } from "./verdict.ts";

export interface LedgerQuestion
  extends RequestUsage,
    Pick<Reservation, "estimate" | "isRepeat" | "isTrial" | "waitId"> {
  /** Take it under these limits even if the caller's records have changed again. */
  readonly isLastAttempt: boolean;
  readonly call: Call | undefined;
}

/** Where an ending's answer is left, since the outbox may deliver it long after its request is gone. */
interface Outcome {
  standings?: readonly Standing[];
}

/** A request's reservation in one ledger, from when it is asked for until it is given back or settled. */
export class LedgerPart implements Part {
  readonly need: LedgerNeed;
  readonly #services: Services;
  readonly #incoming: Incoming;
  readonly #caller: Caller;
  readonly #question: LedgerQuestion;
  /** Only a call that holds something has one. A plain request is counted, and that is all. */
  readonly #lease: KeptLease | undefined;
  readonly #id: string;
  readonly #askedAtMs = Date.now();
  #answer: ReservationAnswer | ObjectFailure | undefined;
  #verdicts: readonly LedgerVerdict[] = [];
  #isCountedLater = false;

  constructor(services: Services, incoming: Incoming, caller: Caller, need: LedgerNeed, question: LedgerQuestion) {
    const { estimate, isTrial, isRepeat } = question;
    const held = need.limits.find((limit) => bearsBill(limit, estimate !== undefined) || countsRunning(limit));
    this.need = need;
    this.#services = services;
    this.#incoming = incoming;
    this.#caller = caller;
    this.#question = question;
    const holds = (held || this.#writesReceipt) && !isTrial && !isRepeat;
    this.#lease = holds ? newLease(services, incoming, held ? controlOf(held) : "quota") : undefined;
    this.#id = question.call?.id ?? crypto.randomUUID();
  }

  get verdicts(): readonly LedgerVerdict[] {
    return this.#verdicts;
  }

  /** It was asked under terms that have changed since, and so took nothing. */
  get isOutdated(): boolean {
    return this.#answer === undefined;
  }

  /** Request limits fail open, but units, tokens and dollars that cannot be checked must not be spent. */
  get outage(): Problem | undefined {
    if (!(this.#answer instanceof ObjectFailure && this.#failsClosed())) return undefined;
    return this.#question.units && !this.#question.estimate ? unitsCheckFailed : budgetCheckFailed;
  }

  /** Whether it holds anything until the call ends. */
  get isHeld(): boolean {
    return this.#lease !== undefined;
  }

  /** Whether what it holds can keep another call waiting. */
  get isInOthersWay(): boolean {
    return this.need.limits.some((limit) => canRefuse(limit) && countedAtOnce(limit) === 0);
  }

  /** Missing if the ledger could not be asked. */
  get granted(): ReservationAnswer | undefined {
    return this.#answer instanceof ObjectFailure ? undefined : this.#answer;
  }

  /** To be called once, before all else. An outage is logged, and does not throw. */
  async reserve(): Promise<this> {
    const answer = await this.#send().catch(asFailure);
    this.#answer = answer;
    if (answer instanceof ObjectFailure) {
      const limit = this.#closingLimit() ?? this.need.limits[0];
      const result = this.#failsClosed() ? "closed" : "open";
      this.#incoming.journal.failed(limit ? controlOf(limit) : "quota", result, answer);
    }
    const heardAtMs = Date.now();
    this.#verdicts = (this.granted?.verdicts ?? []).map((verdict) => ({
      ...verdict,
      kind: "ledger",
      name: tallyNameOf(verdict.standing),
      mode: verdict.standing.mode,
      ledger: this.need.name,
      estimate: this.#question.estimate,
      askedAtMs: this.#askedAtMs,
      heardAtMs,
    }));
    return this;
  }

  async giveBack(): Promise<readonly LedgerVerdict[]> {
    // A reservation that was never answered may still land. Its request need not wait to take that back.
    if (this.#answer instanceof ObjectFailure && !this.#question.isTrial)
      void this.#end(this.#lease, { isRefused: true });
    else if (this.granted?.isTaken) this.show(await this.#end(this.#lease, { isRefused: true }), () => true);
    else void this.#lease?.finish();
    return this.#verdicts;
  }

  /** Has the ledger raise the alerts that it asked to, if the request ended as it answered. Nobody waits for this. */
  confirm(outcome: "admitted" | "refused"): void {
    const { alertCauses, isTaken } = this.granted ?? {};
    if (alertCauses && isTaken === (outcome === "admitted")) void this.#end(undefined, { limits: [], alertCauses });
  }

  /** Each renewal tells the ledger what the call would be charged if its Worker died now. */
  keepRenewing(chargeSoFar?: () => Charge): void {
    this.#lease?.keepRenewing((runtime) =>
      this.#link.call(runtime, this.need.name, (ledger) => ledger.renew(this.#id, chargeSoFar?.())),
    );
  }

  /** @throws {ObjectFailure} */
  resize(resize: Omit<Resize, "limits">): Promise<ResizeAnswer> {
    const { name, limits } = this.need;
    return this.#link.call(this.#incoming, name, (ledger) => ledger.extend(this.#id, { ...resize, limits }));
  }

  /** Resolves once another call needs the room that this one holds. @throws {ObjectFailure} */
  untilWanted(): Promise<void> {
    return this.#link.listen(this.#incoming, this.need.name, (ledger) => ledger.awaitDemand(this.#id));
  }

  /** Ends a hold that bears no charge. */
  async release(): Promise<void> {
    if (this.#lease) await this.#end(this.#lease, {});
  }

  /** Has this ledger write the call's receipt. Returns the standings of all that have posted it, if it answered. */
  settle(settlement: Settlement): Promise<readonly Standing[] | undefined> {
    const lease = settlement.sequence > 1 ? newLease(this.#services, this.#incoming, "budget") : this.#lease;
    return this.#end(lease, { settlement });
  }

  /** Stops renewing a hold that the receipt replaces. Until that has arrived, the ledger counts a `pending` charge. */
  async leave(pending: Charge | undefined): Promise<void> {
    const posting = pending && ({ kind: "pending", id: this.#id, charge: pending, owner: this.need.guest } as const);
    await this.#lease?.finish(posting && this.#link.notice(this.need.name, "post", [posting]));
  }

  /** Brings up to date the verdicts that are `isShown`. */
  show(standings: readonly Standing[] | undefined, isShown: (limit: Limit) => boolean): void {
    this.#verdicts = this.#verdicts.map((verdict) => {
      const standing = standings && isShown(verdict.standing) && named(standings, verdict.standing.name);
      return standing ? { ...verdict, standing } : verdict;
    });
  }

  /** For a key that was down when a quota counted its request. One with a hold hears of it at its end. */
  countLater(): void {
    this.#isCountedLater = true;
    if (!this.#lease) void this.#end(undefined, {});
  }

  /** Gives back what a request counted of all that is sold, and has its key's usage show it as free. */
  async waive(): Promise<void> {
    const { granted, need } = this;
    const limits = granted ? need.limits.filter((limit) => isSold(limit) && countedAtOnce(limit) > 0) : [];
    const countedAt = this.#isCountedLater ? momentOf(this.#askedAtMs) : granted?.countedAt;
    if (!countedAt || (limits.length === 0 && need.scope !== "key")) return;
    const waiving = this.#end(undefined, { limits, waiver: { countedAt, atMs: Date.now() } });
    // A ledger that is down is not worth a second wait.
    if (granted) this.show(await waiving, () => true);
  }

  /** Tells the ledger that its caller's usage is worth keeping after all. */
  accept(): void {
    if (this.need.guest) return;
    this.#incoming.waitUntil(
      this.#services.outbox.deliver(this.#incoming, this.#link.notice(this.need.name, "accept")),
    );
  }

  get #link(): LedgerLink {
    return ledgerLink(this.#services.links, this.need.scope);
  }

  /** Only a key's usage is filed by organization. An end user's ledger cannot be found to erase the name from it. */
  get #org(): string | undefined {
    return this.need.scope === "key" ? this.#caller.org : undefined;
  }

  get #writesReceipt(): boolean {
    return this.#question.call?.ledgers[0] === this.need;
  }

  #send(): Promise<ReservationAnswer | undefined> {
    const { directory } = this.#services;
    const { scope, name, limits, guest } = this.need;
    const { account, revisions, newMembership: membership } = this.#caller;
    const { isLastAttempt, call, ...ask } = this.#question;
    const bill = this.#writesReceipt ? call?.bill : undefined;
    const reservation: Reservation = {
      ...ask,
      id: this.#id,
      limits,
      org: this.#org,
      keepMs: this.#keepMs(),
      owner: guest,
      bill,
    };
    const [keyRevision, orgRevision] = isLastAttempt ? [] : revisions;
    if (scope === "key")
      return directory.askKey(this.#incoming, account, { reservation, revision: keyRevision, membership });
    if (scope === "org") return directory.askOrg(this.#incoming, name, { reservation, revision: orgRevision });
    return directory.askGuest(this.#incoming, name, { reservation });
  }

  /** Anyone can make up an end user, an address or, in passthrough, a credential. Those leave nothing once idle. */
  #keepMs(): number | undefined {
    if (!this.need.guest) return this.#caller.account.isUsageKept ? undefined : UNACCEPTED_KEEP_MS;
    return keepMsFor(this.need.limits, Date.now());
  }

  /** No limit could be charged for a call whose receipt cannot be written. */
  #failsClosed(): boolean {
    return this.#closingLimit() !== undefined || (this.#writesReceipt && this.#question.call?.isLimited === true);
  }

  #closingLimit(): Limit | undefined {
    const refusesAll = this.#incoming.policy.settings.budget?.onOutage === "refuse-all";
    return this.need.limits.find(
      (limit) =>
        canRefuse(limit) &&
        (isMetered(limit)
          ? this.#question.estimate || (refusesAll && limit.name === BUDGET)
          : isRouted(limit) && limit.each),
    );
  }

  async #end(
    lease: KeptLease | undefined,
    how: Partial<Pick<Ending, "isRefused" | "settlement" | "waiver" | "alertCauses" | "limits">>,
  ): Promise<readonly Standing[] | undefined> {
    // Remembering the end costs a row, which a plain request that was refused is not worth.
    const isUnconfirmed = this.#answer instanceof ObjectFailure && (lease !== undefined || !how.isRefused);
    const unconfirmedAtMs = isUnconfirmed ? this.#askedAtMs : undefined;
    const ending = {
      id: this.#id,
      limits: this.need.limits,
      ...how,
      units: this.#question.units,
      isFree: this.#question.isFree,
      org: this.#org,
      keepMs: this.#keepMs(),
      owner: this.need.guest,
      unconfirmedAtMs,
    };
    const outcome: Outcome = {};
    const notice = endingNotice(this.#services, this.need, ending, outcome);
    const ended = lease ? lease.finish(notice) : this.#services.outbox.deliver(this.#incoming, notice);
    if (!lease) this.#incoming.waitUntil(ended);
    await ended;
    if (lease) this.#services.refusals.noteFreed(this.#caller.org);
    return outcome.standings;
  }
}

/** Made outside the class, so that one which waits out an outage does not hold on to its request. */
function endingNotice(
  { keyEndings, orgEndings }: Services,
  { scope, name }: LedgerNeed,
  ending: Ending,
  outcome: Outcome,
): ObjectNotice {
  return async (runtime) => {
    outcome.standings = await (scope === "org" ? orgEndings : keyEndings).submit(runtime, name, ending);
  };
}
