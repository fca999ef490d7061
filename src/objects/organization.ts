import type { Shortfalls } from "../core/blocking.ts";
import type { SlotKind } from "../core/controls.ts";
import { CUSTOMER_CALLS_A_MINUTE, type CustomerCall } from "../core/customer-calls.ts";
import { type Cycle, dayOf } from "../core/cycle.ts";
import type { DatedUsage } from "../core/day-usage.ts";
import { CLOSED_MS } from "../core/erasure.ts";
import { LATE_ARRIVAL_MS } from "../core/leases.ts";
import {
  BLANK_ORG,
  changedOrg,
  editedRevisionOf,
  nextRevision,
  type OrgChange,
  type OrgRecord,
} from "../core/org-record.ts";
import {
  backdated,
  billingCycle,
  comingCycles,
  type DatedTier,
  historyOf,
  type PlanHistory,
  settled,
  tiersDuring,
  withPlan,
} from "../core/plan-history.ts";
import { isSameValue } from "../core/same-value.ts";
import { lastingLead } from "../core/states.ts";
import { addStrike, blockedForMs, type Strikes } from "../core/strikes.ts";
import type { Rules } from "../core/terms.ts";
import type { LedgerOwner } from "../wire/alert.ts";
import { Database } from "./database.ts";
import { GivenIds, type IdsOfReply, type Recalled } from "./given-ids.ts";
import { type KeyTier, KeyTiers } from "./key-tiers.ts";
import type { Reservation, ReservationAnswer } from "./ledger/messages.ts";
import { LedgerObject, type LedgerState } from "./ledger-object.ts";
import { type NewEndpoint, type SlotCount, Slots } from "./slots.ts";
import type { SnapshotPart } from "./snapshot.ts";
import { NEVER } from "./stored-object.ts";
import { replaceVisit, sweepVisits, type Visit, visitsIn } from "./visits.ts";

const RECORD_ROW = "settings";

/** Until when an erased organization stores nothing. It is then its only row. */
const CLOSED_ROW = "closed";

/** What requests hear of one that is closed. */
const CLOSED_ORG: OrgRecord = { ...BLANK_ORG, isSuspended: true };

export interface OrgCall {
  /** Missing for a look-up, which spends nothing. */
  readonly reservation?: Reservation;
  /** The revision that its limits were worked out from. If the record has another, nothing is reserved. */
  readonly revision?: number;
}

export interface OrgAnswer {
  readonly record: OrgRecord;
  readonly reserved?: ReservationAnswer;
}

export interface SlotRequest {
  readonly kind: SlotKind;
  readonly leaseId: string;
  /** Holds unless the organization has a number of its own. */
  readonly limit: number;
  readonly take: "if-free" | "always" | "never";
}

/** The count is without this request's own slot. */
export interface SlotAnswer extends SlotCount {
  readonly limit: number;
}

export interface OrgView {
  readonly record: OrgRecord;
  readonly openStreams: number;
  readonly webhookIds: readonly string[];
  readonly shortfalls: Shortfalls;
}

/** What an invoice needs that no key knows. */
export interface Statement {
  readonly tiers: readonly DatedTier[];
  readonly days: readonly DatedUsage[];
}

interface State extends LedgerState {
  readonly slots: Slots;
  readonly givenIds: GivenIds;
  readonly keyTiers: KeyTiers;
  readonly closedUntilMs: number | undefined;
  record: OrgRecord;
  /** Saved in the record's row, but no part of the copies that keys keep. */
  plans: PlanHistory;
}

/** What an organization's keys share: its record, its ledger, its slots, and the ids that replies gave it. */
export class Organization extends LedgerObject<State> {
  readonly #customerCalls: Partial<Record<CustomerCall, Strikes>> = {};

  reserve(calls: readonly OrgCall[]): OrgAnswer[] {
    const record = this.#staysClosed() ? CLOSED_ORG : this.state.record;
    // A look-up leaves nothing to save.
    if (!calls.some(({ reservation }) => reservation)) return calls.map(() => ({ record }));
    return this.transact((nowMs) =>
      calls.map(({ reservation, revision = record.revision }) => {
        const isCurrent = revision === record.revision && !record.isSuspended;
        return { record, reserved: reservation && isCurrent ? this.reserveIn(reservation, nowMs) : undefined };
      }),
    );
  }

  record(): OrgRecord {
    return this.state.record;
  }

  /** Counts a call of its own people to the admin API or their page. Here, a flood of them slows nobody else. */
  countCustomerCall(kind: CustomerCall): { waitMs: number; isSuspended: boolean } {
    const waitMs = blockedForMs(this.#customerCalls[kind], CUSTOMER_CALLS_A_MINUTE[kind], Date.now());
    this.#customerCalls[kind] = addStrike(this.#customerCalls[kind], Date.now());
    return { waitMs, isSuspended: this.#staysClosed() || this.state.record.isSuspended === true };
  }

  /** Returns the record that follows from it. An erased organization has none. */
  noteKeyTier(keyId: string, told: KeyTier): OrgRecord | undefined {
    if (this.#staysClosed()) {
      // A new key under this name is about to reopen it, and must try again. What callers in flight say is dropped.
      if (told.tier && told.day === undefined) throw new Error("The organization is erased, and has yet to reopen.");
      return undefined;
    }
    const { store, keyTiers, record } = this.state;
    store.stamp();
    keyTiers.note(keyId, told);
    const other = record.keptKey?.id === keyId ? undefined : record.keptKey;
    const keptKey = keyTiers.names() ? undefined : told.keptTier ? { id: keyId, tier: told.keptTier } : other;
    const isSame = isSameValue([tiersOf(keyTiers, keptKey), keptKey], [record.keyTiers, record.keptKey]);
    if (!isSame) this.#renewAfter(record.revision, { ...record, keptKey });
    // With no record, there may be nothing to keep.
    if (!this.state.record.revision) this.wakeBy(Date.now() + LATE_ARRIVAL_MS);
    return this.state.record;
  }

  /** Whether it has anything that outlasts its usage. */
  hasSettings(): boolean {
    const { record, ledger, slots } = this.state;
    return record.revision > 0 || ledger.credits.hasAny || slots.endpointIds.length > 0;
  }

  takeSlot({ kind, leaseId, limit: usualLimit, take }: SlotRequest): SlotAnswer {
    const limit = this.state.record[kind] ?? usualLimit;
    const taken = this.state.slots.count(kind, Date.now());
    if (take === "always" || (take === "if-free" && taken.count < limit)) this.renewSlot(kind, leaseId);
    return { ...taken, limit };
  }

  /** Also counts, whatever the limit, a call that got in while this object was down. */
  renewSlot(kind: SlotKind, leaseId: string): void {
    this.#changeSlots((slots, nowMs) => slots.take(kind, leaseId, nowMs));
  }

  releaseSlot(kind: SlotKind, leaseId: string, isInDoubt: boolean, endpoint?: NewEndpoint): void {
    this.#changeSlots((slots, nowMs) => slots.release(kind, leaseId, isInDoubt, endpoint, nowMs));
  }

  removeEndpoint(id: string, removedAtMs: number): void {
    this.#changeSlots((slots) => slots.removeEndpoint(id, removedAtMs));
  }

  /** Changes nothing, and returns `undefined`, if the endpoints are not the `expected` ones. */
  replaceEndpoints(ids: readonly string[], expected?: readonly string[]): OrgView | undefined {
    if (!this.reopen()) return undefined;
    const { slots } = this.state;
    if (expected && new Set(expected).symmetricDifference(new Set(slots.endpointIds)).size > 0) return undefined;
    slots.replaceEndpoints(ids);
    // An empty list may leave nothing to keep.
    this.wakeBy(Date.now() + LATE_ARRIVAL_MS);
    return this.inspect();
  }

  rememberIds(given: IdsOfReply): void {
    if (!this.state.closedUntilMs) this.wakeBy(this.state.givenIds.remember(given, Date.now()));
  }

  recallIds(ids: readonly string[]): Recalled[] {
    return this.state.givenIds.recall(ids, Date.now());
  }

  /** Returns false if it is erased. */
  invite(visit: Visit): boolean {
    if (this.#staysClosed()) return false;
    replaceVisit(this.state.store, visit.digest, visit, Date.now());
    this.wakeBy(visit.untilMs);
    return true;
  }

  visit(digest: string): Visit | undefined {
    return visitsIn(this.state.store, Date.now()).find((visit) => visit.digest === digest);
  }

  /** Uses a link up. Returns false if there is none to use. */
  beginVisit(digest: string, untilMs: number): boolean {
    const visit = this.visit(digest);
    return visit?.hasBegun === false && this.invite({ ...visit, hasBegun: true, untilMs });
  }

  endVisit(digest: string): void {
    replaceVisit(this.state.store, digest, undefined, Date.now());
  }

  /** Changes nothing, and returns `undefined`, if the record's revision is not `ifRevision`. One that `isUnused` has no past to keep. */
  amend(
    change: OrgChange,
    ifRevision?: number,
    isUnused = false,
  ): (OrgView & { readonly before: OrgRecord }) | undefined {
    if (!this.reopen()) return undefined;
    const before = this.state.record;
    if (ifRevision !== undefined && ifRevision !== editedRevisionOf(before)) return undefined;
    const [record, today] = [changedOrg(before, change, Date.now()), dayOf(Date.now())];
    const dated = withPlan(this.state.plans, record, today);
    const plans = isUnused ? backdated(dated, today) : dated;
    this.#save(
      change.fields.resetDay === undefined ? record : { ...record, cycles: comingCycles(plans, today) },
      plans,
    );
    return { ...this.inspect(), before };
  }

  billingCycle(monthDay: number | undefined): Cycle {
    return billingCycle(this.state.plans, monthDay, dayOf(Date.now()));
  }

  statement(rules: Rules, cycle: Cycle): Statement {
    const { record, plans: before } = this.state;
    const plans = cycle.endDay > dayOf(Date.now()) ? before : settled(before, rules, cycle.endDay);
    if (plans !== before) this.#save(record, plans);
    const days = this.usage(cycle.startDay);
    return { tiers: tiersDuring(plans, rules, cycle), days: days.filter(([day]) => day < cycle.endDay) };
  }

  inspect(): OrgView {
    const { record, slots, leads } = this.state;
    const openStreams = slots.count("streams", Date.now()).count;
    return { record, openStreams, webhookIds: slots.endpointIds, shortfalls: leads.shortfalls };
  }

  /** Its keys may have been restored first, and keep copies of a record that was newer than the backup's. */
  override async restore(part: SnapshotPart): Promise<void> {
    const known = this.state.record.revision;
    await super.restore(part);
    if (known > this.state.record.revision) this.#renewAfter(known);
  }

  /** Refuses every request, and drops what calls in flight still send, for however long its keys take to erase. */
  close(): void {
    if (this.#staysClosed()) return;
    this.deleteRows();
    this.openStore().put(CLOSED_ROW, NEVER);
  }

  /** Deletes everything, and stays closed for a while. */
  erase(): Promise<void> {
    return this.wipe(() => this.openStore().put(CLOSED_ROW, Date.now() + CLOSED_MS));
  }

  /** For an organization of the same name, which starts from nothing. Returns false while the old one is being erased. */
  reopen(): boolean {
    if (this.state.closedUntilMs === NEVER) return false;
    if (this.state.closedUntilMs) {
      this.ctx.storage.kv.delete(CLOSED_ROW);
      this.reload();
    }
    return true;
  }

  protected override get owner(): LedgerOwner {
    return { org: this.ctx.id.name };
  }

  protected load(): State {
    const store = this.openStore();
    const stored = store.get<Partial<OrgRecord & Pick<State, "plans">>>(RECORD_ROW);
    const closedUntilMs = stored ? undefined : store.get<number>(CLOSED_ROW);
    if (closedUntilMs) store.seal();
    const ledgerState = this.openLedger(store, "org");
    if (stored) ledgerState.ledger.books.keep(undefined);
    const db = new Database(this.ctx.storage);
    const keyTiers = new KeyTiers(db);
    const { plans, ...settings } = stored ?? {};
    const record = stored
      ? { ...BLANK_ORG, revision: 1, ...settings, keyTiers: tiersOf(keyTiers, stored.keptKey) }
      : BLANK_ORG;
    noteLeads(ledgerState.leads, record);
    return {
      ...ledgerState,
      closedUntilMs,
      slots: new Slots(store),
      givenIds: new GivenIds(store, db),
      keyTiers,
      record,
      plans: plans ?? historyOf(record),
    };
  }

  protected sweep(nowMs: number): number | undefined {
    const { slots, givenIds, store, ledger, closedUntilMs } = this.state;
    if (closedUntilMs) return NEVER;
    // Books that were to go with the whole object must now expire by themselves.
    if (this.hasSettings()) ledger.books.keep(undefined);
    const dueTimesMs = [this.sweepLedger(), slots.sweep(nowMs), givenIds.sweep(nowMs), sweepVisits(store, nowMs)];
    const dueAtMs = Math.min(...dueTimesMs.map((timeMs) => timeMs ?? NEVER));
    return dueAtMs === NEVER && !this.hasSettings() ? undefined : dueAtMs;
  }

  #staysClosed(): boolean {
    if ((this.state.closedUntilMs ?? NEVER) <= Date.now()) this.reopen();
    return this.state.closedUntilMs !== undefined;
  }

  #changeSlots(change: (slots: Slots, nowMs: number) => void): void {
    const nowMs = Date.now();
    change(this.state.slots, nowMs);
    this.wakeBy(this.state.slots.sweepByMs(nowMs));
  }

  /** Brings the record's tiers up to date, and makes every copy of it an old one. */
  #renewAfter(known: number, record = this.state.record): void {
    const keyTiers = tiersOf(this.state.keyTiers, record.keptKey);
    const revision = nextRevision(known, Date.now());
    this.#save({ ...record, keyTiers, revision, editedRevision: editedRevisionOf(record) });
  }

  #save(record: OrgRecord, plans = withPlan(this.state.plans, record, dayOf(Date.now()))): void {
    const { keyTiers: _keyTiers, ...settings } = record;
    this.state.store.put(RECORD_ROW, { ...settings, plans });
    this.state.plans = plans;
    this.state.record = record;
    this.state.ledger.books.keep(undefined);
    this.transact(() => noteLeads(this.state.leads, record));
  }
}

function tiersOf(keyTiers: KeyTiers, keptKey: OrgRecord["keptKey"]): string[] | undefined {
  return keyTiers.names() ?? (keptKey && [keptKey.tier]);
}

function noteLeads(leads: LedgerState["leads"], { isSuspended, tier, keyTiers = [] }: OrgRecord): void {
  leads.noteRecord(isSuspended ? [lastingLead("suspended")] : []);
  leads.noteTiers(tier ? [lastingLead(`tier:${tier}`)] : keyTiers.map((name) => lastingLead(`keys:${name}`)));
}
