import { NO_OVERRIDES } from "../core/amounts.ts";
import type { Shortfalls } from "../core/blocking.ts";
import { amountOf, bookedCharge } from "../core/charge.ts";
import type { TallyBatch } from "../core/controls.ts";
import { cycleAt, DEFAULT_RESET_DAY } from "../core/cycle.ts";
import type { Erasure } from "../core/erasure.ts";
import { type ImportOutcome, importKey, type Used, usedOf, type VendorKey } from "../core/key-import.ts";
import {
  changed,
  type Denial,
  erasedRecord,
  type KeyChange,
  type KeyRecord,
  leadsOf,
  liveTierOf,
  revoked,
  rotated,
  validUntilMs,
  withoutGrace,
} from "../core/key-record.ts";
import { BARE_BUDGET, isSold, type Limit, type Standing } from "../core/limit.ts";
import { ERASED_ORG, isGuestLedgerName } from "../core/names.ts";
import { chargedOn, type NetUse } from "../core/net-use.ts";
import { BLANK_ORG, type OrgRecord } from "../core/org-record.ts";
import type { Bill, Receipt, RefundRequest } from "../core/receipt.ts";
import { isSameValue } from "../core/same-value.ts";
import { type Rules, type Terms, termsAt } from "../core/terms.ts";
import { DAY_MS, SECOND_MS } from "../core/time.ts";
import { totalTokens } from "../core/usage.ts";
import { sharesOf } from "../core/usage-shares.ts";
import type { LedgerOwner } from "../wire/alert.ts";
import { within } from "../wire/deadline.ts";
import { isOwnHandle } from "../wire/ids.ts";
import { log } from "../wire/log.ts";
import { Database } from "./database.ts";
import { Accounts, type AdjustmentOrder, type News } from "./key/accounts.ts";
import type { AddressedPosting } from "./key/couriers.ts";
import { Credentials, type KeyProfile, type Membership, RECORD_ROW } from "./key/credentials.ts";
import { formerOrgName, isOwnedBy, isUsedBeyond, lastDayUsed, removeOrgName } from "./key/erasure.ts";
import { type ReceiptPage, type ReceiptQuery, Receipts } from "./key/receipts.ts";
import { addRefusals, type RefusedMinute, refusalsBetween, shortfallsIn, sweepRefusals } from "./key/refusals.ts";
import { TierFeed } from "./key/tier-feed.ts";
import { UsageFeed } from "./key/usage-feed.ts";
import { type Hold, limitsHeldBy } from "./ledger/holds.ts";
import type { Ending, Reservation, ReservationAnswer } from "./ledger/messages.ts";
import type { Once } from "./ledger/references.ts";
import { LedgerObject, type LedgerState } from "./ledger-object.ts";
import type { KeyFate } from "./registry/erasures.ts";
import type { SnapshotPart } from "./snapshot.ts";
import { NEVER } from "./stored-object.ts";

/** An organization that is down must not hold up the report, or a change to a key. */
const ORG_WAIT_MS = SECOND_MS;

/** The line of a day's usage that holds what a key had used before it was imported. */
const IMPORTED_USAGE = "(imported)";

export interface KeyCall {
  /** The credential's digest; missing for a caller that something else authenticated. */
  readonly digest?: string;
  /** Set when the key's copy is out of date. */
  readonly membership?: Membership;
  /** Missing for a look-up, which spends nothing. */
  readonly reservation?: Reservation;
  /** The revision that its limits were worked out from. If the record has another, nothing is reserved. */
  readonly revision?: number;
}

export interface KeyAnswer {
  readonly profile: KeyProfile | Denial;
  /** Beside a denial, which does not say so. */
  readonly isSuspended?: boolean;
  readonly reserved?: ReservationAnswer;
}

export interface KeyView {
  /** Missing for a caller with usage but no overrides. */
  readonly record: KeyRecord | undefined;
  readonly org: string | undefined;
  /** The organization's record under which the rest was worked out. */
  readonly orgRecord: OrgRecord;
  readonly terms: Terms;
  /** Of the key's own limits. */
  readonly standings: readonly Standing[];
  readonly openHolds: number;
  readonly shortfalls: Shortfalls;
  readonly atMs: number;
}

interface KeyChanged {
  readonly before: KeyView;
  readonly after: KeyView;
}

/** What a key's accounts, its feeds and its erasure work on. */
export interface KeyParts extends LedgerState {
  readonly credentials: Credentials;
  readonly receipts: Receipts;
}

interface State extends KeyParts {
  readonly accounts: Accounts;
  readonly feed: UsageFeed;
  readonly tierFeed: TierFeed;
}

/** One API key: its record and its ledger. An end user's or an address's ledger is one of these with no record. */
export class Key extends LedgerObject<State> {
  reserve(calls: readonly KeyCall[]): KeyAnswer[] {
    const answerAll = (nowMs: number): KeyAnswer[] => calls.map((call) => this.#answer(call, nowMs));
    // A look-up leaves nothing to save.
    if (!calls.some(({ reservation, membership }) => reservation ?? membership)) return answerAll(Date.now());
    const answers = this.transact(answerAll);
    // An `auth` function may have given another tier. Nobody waits for this.
    if (calls.some(({ membership }) => membership)) void this.tellTier();
    return answers;
  }

  /** `keepMs` is for a caller whom the origin has not accepted. */
  tally(sent: TallyBatch, keepMs: number | undefined): void {
    const batch = this.#withoutErasedOrg(sent);
    this.transact((nowMs) => {
      const { credentials } = this.state;
      this.#noteUseFor(batch.org);
      if (credentials.membership.org === undefined) credentials.remember({ ...credentials.membership, org: batch.org });
      this.state.ledger.books.keep(keepMs === undefined ? undefined : nowMs + keepMs);
      this.state.ledger.tally(batch);
      this.state.leads.save();
      this.wakeBy(addRefusals(this.state.store, batch, nowMs));
    });
  }

  /** The standings of a call with a receipt include those of its other ledgers that have posted it in time. */
  override async end(endings: readonly Ending[]): Promise<Standing[][]> {
    const ended = this.transact((nowMs) => endings.map((ending) => this.#end(this.#withoutErasedOrg(ending), nowMs)));
    const longestMs = Math.max(...endings.map(({ settlement }) => settlement?.longestMs ?? 0));
    const news = ended.flatMap(({ news }) => news ?? []);
    const posted = longestMs > 0 ? await within(longestMs, this.#tell(news)) : undefined;
    return ended.map(({ standings, news }) => [
      ...standings,
      ...(news?.postings.flatMap((posting) => posted?.get(posting) ?? []) ?? []),
    ]);
  }

  receipt(id: string): Receipt | undefined {
    this.expireHolds();
    return this.state.receipts.get(id);
  }

  receipts(query: ReceiptQuery): ReceiptPage {
    this.expireHolds();
    return this.state.receipts.list(query);
  }

  restoreReceipts(restored: readonly Receipt[]): void {
    for (const receipt of restored) this.state.receipts.restore(receipt);
    this.wakeBy(Date.now() + DAY_MS);
  }

  async refund(id: string, asked: RefundRequest): Promise<Once> {
    const receipt = this.receipt(id);
    const result = receipt ? this.transact((nowMs) => this.state.accounts.refund(receipt, asked, nowMs)) : "refused";
    await this.#sendPostings();
    return result;
  }

  async adjust(adjustment: AdjustmentOrder): Promise<Once> {
    const result = this.transact((nowMs) => this.state.accounts.adjust(adjustment, nowMs));
    await this.#sendPostings();
    return result;
  }

  netUse(): NetUse[] {
    this.expireHolds();
    return this.state.accounts.netUse();
  }

  refusals(fromMs: number, untilMs: number, onlyOrg?: string): RefusedMinute[] {
    return refusalsBetween(this.state.store, fromMs, untilMs, Date.now()).filter(({ org }) => (onlyOrg ?? org) === org);
  }

  async issue(change: KeyChange & { readonly org: string }, digest: string, orgRecord: OrgRecord): Promise<void> {
    this.#changeRecord((record, nowMs) => ({ ...changed(record, change, nowMs), secrets: [{ digest }] }));
    this.state.credentials.remember({ org: change.org, orgRecord });
    await this.tellTier();
  }

  /** This object may never have been told `orgRecord`, which says when the cycle began and what its plan is. */
  async import(key: VendorKey, rules: Rules, orgRecord: OrgRecord, isDryRun: boolean): Promise<ImportOutcome> {
    const budget = { ...BARE_BUDGET, resetDay: orgRecord.resetDay ?? DEFAULT_RESET_DAY };
    const imported = this.transact((nowMs) => {
      const { credentials, accounts } = this.state;
      const outcome = importKey(credentials.record, key, this.#usedInCycle(budget, nowMs), nowMs);
      const { after } = outcome;
      if (isDryRun || !after) return outcome;
      if (credentials.membership.org !== undefined && credentials.org !== after.org) {
        // It has passed through as an organization by itself.
        this.#closeDaysOfOrg();
        credentials.remember({ org: after.org, orgRecord: BLANK_ORG });
      }
      if (!isSameValue(after, credentials.record)) this.#changeRecord(() => after);
      const charge = bookedCharge(IMPORTED_USAGE, outcome.added);
      // Nobody knows which routes it was used on.
      const quotas = termsAt(rules, after, orgRecord, nowMs, liveTierOf(after, nowMs)).limits.filter(
        (limit) => isSold(limit) && limit.window === "month" && !limit.isPartial && amountOf(charge, limit) > 0,
      );
      if (charge.lines.length > 0) accounts.book(charge, {}, [budget, ...quotas], this.#org, nowMs);
      return outcome;
    });
    await Promise.all([this.tellTier(), within(ORG_WAIT_MS, this.#sendPostings())]);
    return imported;
  }

  /** Changes nothing, and returns `undefined`, if the record's revision is not `ifRevision`. */
  async amend(
    rules: Rules,
    change: KeyChange,
    orgRecord: OrgRecord,
    ifRevision?: number,
  ): Promise<KeyChanged | undefined> {
    const { credentials } = this.state;
    if (ifRevision !== undefined && ifRevision !== credentials.revision) return undefined;
    const before = this.inspect(rules, change.org === undefined ? orgRecord : undefined);
    if (change.org !== undefined && change.org !== credentials.org) this.#closeDaysOfOrg();
    this.#changeRecord((record, nowMs) => changed(record, change, nowMs));
    credentials.remember({ ...credentials.membership, org: change.org ?? credentials.membership.org, orgRecord });
    const after = this.inspect(rules, undefined);
    this.review(after.terms.limits.filter(({ scope }) => scope === "key"));
    await this.tellTier();
    return { before, after };
  }

  rotate(digest: string, graceMs: number): void {
    if (this.state.credentials.record) this.#changeRecord((record, nowMs) => rotated(record, digest, graceMs, nowMs));
  }

  endGrace(): void {
    if (this.state.credentials.record) this.#changeRecord(withoutGrace);
  }

  async revoke(isByItsOrg = false): Promise<void> {
    this.#changeRecord((record, nowMs) => revoked(record, isByItsOrg, nowMs));
    await this.tellTier();
  }

  reset(parts: { readonly window: boolean; readonly holds: boolean }): void {
    this.transact((nowMs) => this.state.ledger.reset(parts, nowMs));
  }

  /** Under the organization's record as it is now; without that, as this key last saw it. */
  inspect(rules: Rules, current: OrgRecord | undefined): KeyView {
    return this.transact((nowMs) => {
      const { record, membership } = this.state.credentials;
      const orgRecord = current ?? membership.orgRecord;
      const settings = { ...(record ?? NO_OVERRIDES), tier: record?.tier ?? membership.tier };
      const terms = termsAt(rules, settings, orgRecord, nowMs, record && liveTierOf(record, nowMs));
      const own = terms.limits.filter(({ scope }) => scope === "key");
      return {
        record,
        org: record?.org ?? membership.org,
        orgRecord,
        terms,
        standings: this.recount(own),
        openHolds: this.state.ledger.countHolds(nowMs),
        shortfalls: shortfallsIn(this.state.store),
        atMs: nowMs,
      };
    });
  }

  /** Sends the Registry and the organization what they lack now, and not in turn. Returns whether the Registry has it all. */
  async sendUsage(): Promise<boolean> {
    this.expireHolds();
    const { feed } = this.state;
    const telling = this.tellTier().then(() => this.sendLeads());
    // Whoever reads an invoice may well hold it against the organization's limits.
    const [isSent] = await Promise.all([this.sendNow(feed), within(ORG_WAIT_MS, this.#sendPostings()), telling]);
    await this.#actOnErasures(feed);
    return isSent;
  }

  /** Tells its organization now what the alarm would tell it. */
  async tellTier(): Promise<void> {
    const { tierFeed } = this.state;
    if (tierFeed.dueAtMs(Date.now()) <= Date.now()) await within(ORG_WAIT_MS, this.sendNow(tierFeed));
  }

  /** The Registry's usage is a copy of the keys' days, so a backup needs only those. */
  override async restore(part: SnapshotPart): Promise<void> {
    await super.restore(part);
    const { days } = this.state.ledger.books;
    if (part.part < part.parts) return;
    if (days.head.day) days.noteUnsent({ fromDay: 0 });
    await this.sendUsage();
  }

  /** Bars this key if it is the organization's. One that has moved on loses only the name and the stored replies. */
  async eraseOrg(erasure: Erasure): Promise<KeyFate> {
    // What it used for another organization stays in that one's report.
    const isSent = !isUsedBeyond(this.state, erasure.org) || (await this.sendUsage());
    if (!isSent) throw new Error("The Registry has yet to take this key's usage.");
    return this.#forgetOrg(erasure);
  }

  /** Bars the key, and deletes the bytes of its rows too. */
  async erase(): Promise<void> {
    const record = this.#bar();
    if (this.state.receipts.isEmpty) await this.wipe(() => this.openStore().put(RECORD_ROW, record));
  }

  override async alarm(): Promise<void> {
    const { feed } = this.state;
    await super.alarm();
    await this.#actOnErasures(feed);
  }

  protected override get owner(): LedgerOwner | undefined {
    const keyId = this.ctx.id.name;
    if (isGuestLedgerName(keyId ?? "")) return super.owner;
    const { record, membership } = this.state.credentials;
    return { keyId, name: record?.name, org: record?.org ?? membership.org };
  }

  protected override get isClosed(): boolean {
    return super.isClosed && this.state.receipts.isEmpty;
  }

  protected load(): State {
    const store = this.openStore();
    const credentials = new Credentials(store, this.ctx.id.name ?? "");
    const { record } = credentials;
    const opened = this.openLedger(store, "key", (id, hold, bill) => this.#lapse(id, hold, bill));
    const parts = { ...opened, credentials, receipts: new Receipts(store, new Database(this.ctx.storage)) };
    const state = {
      ...parts,
      accounts: new Accounts(parts),
      feed: new UsageFeed(parts),
      tierFeed: new TierFeed(parts),
    };
    state.sender.debts.push(state.feed, state.tierFeed, state.accounts.postings, state.accounts.events);
    if (record) state.ledger.books.keep(undefined);
    state.leads.noteRecord(record ? leadsOf(record) : []);
    // Opening may have moved rows of an earlier release.
    state.ledger.books.save(Date.now());
    return state;
  }

  protected sweep(nowMs: number): number | undefined {
    this.wakeBy(this.state.feed.spareTurnMs(nowMs));
    const { credentials, receipts, store, tierFeed } = this.state;
    const ledgerMs = this.sweepLedger() ?? (credentials.record && NEVER) ?? tierFeed.keptUntilMs(nowMs);
    return ledgerMs && Math.min(ledgerMs, receipts.sweep(nowMs), sweepRefusals(store, nowMs));
  }

  #usedInCycle(budget: Limit, nowMs: number): Used {
    const { ledger } = this.state;
    const { used } = ledger.outlook(budget, nowMs).standing;
    const days = ledger.books.days.from(cycleAt(nowMs, budget.resetDay).startDay);
    return usedOf((measure) =>
      measure === "tokens" ? used : days.reduce((sum, [, day]) => sum + chargedOn(day, measure), 0),
    );
  }

  #end(ending: Ending, nowMs: number): { standings: Standing[]; news?: News } {
    const { ledger, accounts } = this.state;
    const { limits, settlement } = ending;
    this.noteEnding(ending);
    const news = settlement ? accounts.settle(ending, settlement, nowMs) : void ledger.end(ending, nowMs);
    return { standings: this.standingsAfter(limits, nowMs), news };
  }

  /** Resolves once the other ledgers have answered. Nobody waits for the queue. */
  async #tell(news: readonly News[]): Promise<Map<AddressedPosting, Standing[]> | undefined> {
    const { accounts } = this.state;
    if (news.length === 0) return void (await this.#sendPostings());
    const posting = accounts.postings.offer(news.flatMap(({ postings }) => postings));
    void Promise.all([posting, accounts.events.offer(news.flatMap(({ events }) => events))]).then(() =>
      this.transact(() => {
        for (const { id } of news) accounts.noteSent(id);
      }),
    );
    return posting;
  }

  #sendPostings(): Promise<boolean> {
    return this.sendNow(this.state.accounts.postings);
  }

  #lapse(id: string, hold: Hold, bill: Bill): void {
    const receipt = this.state.accounts.lapse(id, hold, bill);
    this.noteCounted(limitsHeldBy(hold), bill.bearers[0]?.owner);
    if (!receipt?.lines.length) return;
    // Its hold has kept it out of the report for long enough.
    this.state.feed.hasten();
    const facts = { keyId: this.owner?.keyId, org: receipt.org, receipt: id, tokens: totalTokens(receipt.lines) };
    log("info", { event: "charge_estimated", control: "budget", ended: "lapsed", ...facts });
  }

  get #org(): string {
    return this.state.credentials.org;
  }

  /** A caller's organization can change with no word from an operator: as when an `auth` function names another. */
  #noteUseFor(org: string | undefined): void {
    const [, latest] = this.state.ledger.books.days.head.day ?? [];
    // Only the Registry can lead from the ids of such a caller's receipts and refusals to the caller.
    const isUnheardOf = !latest && !isOwnHandle(this.state.id);
    if (org === undefined || (org === this.#org && !isUnheardOf)) return;
    if (!latest || !sharesOf(latest).some((share) => share.org === org)) this.#closeDaysOfOrg();
  }

  /** Before the key's organization changes: names the present one in the days that name none, and tells the Registry. */
  #closeDaysOfOrg(): void {
    const { days } = this.state.ledger.books;
    const org = this.#org;
    for (const [day, usage] of days.from(0)) {
      if (usage.org === undefined) days.update(day, new Map(), (unnamed) => ({ ...unnamed, org }));
    }
    // Once the change itself is saved. Nobody waits for it.
    void Promise.resolve().then(() => this.sendUsage());
  }

  /** An erasure cannot find a caller that had yet to report its usage, so the Registry tells it then. */
  async #actOnErasures({ erasures }: UsageFeed): Promise<void> {
    for (const erasure of erasures.splice(0)) if ((await this.#forgetOrg(erasure)) === "ended") await this.erase();
  }

  /** Leaves only a record that refuses the key for good, and the receipts that other organizations paid. */
  #bar(): KeyRecord {
    const known = this.state.credentials.record;
    const record = known?.isErased ? known : erasedRecord(Date.now());
    this.deleteRows();
    this.openStore().put(RECORD_ROW, record);
    this.wakeBy(this.state.receipts.sweep(Date.now()));
    return record;
  }

  async #forgetOrg({ org, replyKeepMs }: Erasure): Promise<KeyFate> {
    const { id } = this.state;
    const replay = this.env.HEADGATE_REPLAY?.getByName(id);
    for (const payer of [org, ERASED_ORG]) this.state.receipts.eraseOrg(payer);
    if (isOwnedBy(this.state, org)) {
      // In passthrough, the key was an organization by itself too.
      this.state.receipts.eraseOrg(id);
      this.#bar();
      await replay?.erase();
      return "ended";
    }
    if (this.state.store.isEmpty) return "kept";
    const lastDay = lastDayUsed(this.state, (used) => used === org);
    if (lastDay !== undefined) await replay?.dropReplies((lastDay + 1) * DAY_MS + replyKeepMs);
    const { credentials, store } = this.state;
    if (credentials.membership.org === org) credentials.remember({ orgRecord: BLANK_ORG });
    removeOrgName(store, org, Date.now());
    this.reload();
    return "kept";
  }

  #withoutErasedOrg<Call extends { readonly org?: string }>(call: Call): Call {
    const { org } = call;
    return org === undefined || org === this.#org
      ? call
      : { ...call, org: formerOrgName(this.state.store, org, Date.now()) };
  }

  #answer({ digest, membership, reservation, revision }: KeyCall, nowMs: number): KeyAnswer {
    const { credentials, ledger, store } = this.state;
    const { record } = credentials;
    const untilMs = validUntilMs(record, digest, nowMs);
    if (typeof untilMs === "string") return { profile: untilMs, isSuspended: record?.isSuspended };

    const isCurrent = (revision ?? credentials.revision) === credentials.revision;
    if (isCurrent && reservation && !reservation.isTrial && !reservation.owner) this.#noteUseFor(reservation.org);
    const reserved = reservation && isCurrent && !record?.isSuspended ? this.reserveIn(reservation, nowMs) : undefined;
    // A refusal of a caller with nothing stored must store nothing.
    if (membership && isCurrent && (!store.isEmpty || !reservation || reserved?.isTaken))
      credentials.remember(membership);
    return { profile: credentials.profile(untilMs, ledger.books.isLasting), reserved };
  }

  #changeRecord(change: (record: KeyRecord, nowMs: number) => KeyRecord): void {
    const { credentials, ledger, leads } = this.state;
    this.transact((nowMs) => {
      leads.noteRecord(leadsOf(credentials.change((record) => change(record, nowMs), nowMs)));
      ledger.books.keep(undefined);
    });
  }
}
