import { type Charge, isModelLine, REFUNDS } from "../../core/charge.ts";
import { dayOf } from "../../core/cycle.ts";
import { withCharge } from "../../core/day-usage.ts";
import { asCounter, isMetered, type Limit, type Standing } from "../../core/limit.ts";
import { type NetUse, netUseOver, shortOf } from "../../core/net-use.ts";
import {
  type Bearer,
  type Bill,
  difference,
  isReplaced,
  type PaymentPlan,
  paymentPlanOf,
  type Receipt,
  type RefundRequest,
  refundFor,
  reversalOf,
} from "../../core/receipt.ts";
import { isoTime } from "../../core/time.ts";
import { type BillingEvent, chargeTotals, type Movement, statedReceipt } from "../../wire/receipt.ts";
import type { KeyParts } from "../key.ts";
import { momentOf } from "../ledger/books.ts";
import type { Hold } from "../ledger/holds.ts";
import type { Ending, Posting, Settlement, Transfer } from "../ledger/messages.ts";
import { type Once, once } from "../ledger/references.ts";
import { Mailbox } from "../mailbox.ts";
import { type AddressedPosting, deliverEvents, deliverPostings } from "./couriers.ts";

/** What one change to a key's accounts must tell others. */
export interface News {
  /** That of the receipt or the adjustment. */
  readonly id: string;
  readonly postings: AddressedPosting[];
  readonly events: BillingEvent[];
}

export interface AdjustmentOrder {
  readonly change: Charge;
  readonly org: string;
  readonly tier: string | undefined;
  /** The key's own, and its organization's. */
  readonly limits: readonly Limit[];
  readonly reference: string;
  /** What tells a repeat from another use of the reference. */
  readonly content: string;
  /** It may only be a repeat. */
  readonly isRefused: boolean;
}

/**
 * Every movement of a key's money. Each is written here first, along with what the other ledgers are owed of it, so the
 * books agree whatever fails afterwards.
 */
export class Accounts {
  readonly postings: Mailbox<AddressedPosting, Map<AddressedPosting, Standing[]>>;
  readonly events: Mailbox<BillingEvent>;
  readonly #key: KeyParts;
  /** The news of calls' first receipts. It has no rows: until it is sent, the row of the call's hold stands for it. */
  readonly #unsaved = new Map<string, News>();

  constructor(key: KeyParts) {
    this.#key = key;
    this.postings = new Mailbox(key.store, "posting", (postings) => deliverPostings(key.env, postings));
    this.events = new Mailbox(key.store, "event", (events) => deliverEvents(key.env, events));
  }

  /** Ends a call with its receipt. Any news that this does not return has been put in the mailboxes. */
  settle(ending: Ending, { bill, sequence, prompt }: Settlement, nowMs: number): News | undefined {
    const { ledger, receipts } = this.#key;
    const { id, org, unconfirmedAtMs } = ending;
    const isOpen = ledger.holds.open(nowMs).has(id);
    const before = receipts.get(id);
    const isRowKept = isOpen && !before && unconfirmedAtMs === undefined;
    if (isRowKept) ledger.holds.rows.keepRow(id);
    const lease = ledger.end(ending, nowMs);
    if (isOpen && before) this.#mail(this.#newsOf(undefined, before));

    const atMs = before?.atMs ?? (lease ? lease.state !== "ended" && lease.value.atMs : unconfirmedAtMs);
    if (!atMs || (before && !isReplaced(before, bill, sequence))) return undefined;
    if (prompt) ledger.books.notePrompt(...prompt);
    // A sliding window counts a charge from its end: from its admission, a long call would already have left it.
    const writtenAtMs = ledger.books.momentFor(bill.bearers[0]?.limits ?? [], nowMs).atMs;
    const news = this.#write(before, { ...bill, org, id, sequence, atMs, writtenAtMs, refunds: before?.refunds ?? [] });
    if (isRowKept) {
      this.#unsaved.set(id, news);
      return news;
    }
    // After a restart, the hold's row would be taken for the news of this receipt, and not of the first.
    const first = this.#unsaved.get(id);
    if (first) this.#mail(first);
    this.noteSent(id);
    return void this.#mail(news);
  }

  /** The news that `settle` returned has been delivered, or has rows of its own. */
  noteSent(id: string): void {
    this.#unsaved.delete(id);
    this.#key.ledger.holds.rows.dropRow(id);
  }

  /** Ends a call whose Worker is no longer heard. Returns its receipt, unless it had one and only the news was lost. */
  lapse(id: string, { atMs }: Hold, bill: Bill): Receipt | undefined {
    const before = this.#key.receipts.get(id);
    if (before) return void this.#mail(this.#newsOf(undefined, before));
    const estimated: Bill = { ...bill, isEstimated: true, reason: "lapsed" };
    const receipt = { ...estimated, id, sequence: 0, atMs, writtenAtMs: atMs, refunds: [] };
    this.#mail(this.#write(undefined, receipt));
    return receipt;
  }

  /** The limits get it back in the windows that bore it. Usage has it today, so an invoice that was sent stays true. */
  refund(before: Receipt, asked: RefundRequest, nowMs: number): Once {
    const { ledger, receipts, credentials } = this.#key;
    const { id, org = credentials.org, bearers } = before;
    const refund = refundFor(before, asked, nowMs);
    if (typeof refund === "string") return refund;
    const charge = reversalOf(before, refund, REFUNDS);
    if (shortOf(charge, org, this.netUse())) return "refused";

    const receipt = { ...before, refunds: [...before.refunds, refund] };
    const eventId = `${id}:refund:${receipt.refunds.length}`;
    const when = { day: dayOf(before.atMs), atMs: before.writtenAtMs };
    const transferTo = ({ limits }: Bearer): Transfer => ({ kind: "transfer", id: eventId, charge, limits, ...when });
    receipts.put(receipt);
    for (const own of bearers.slice(0, 1)) ledger.transfer(transferTo(own), nowMs, org);
    ledger.books.record(momentOf(nowMs, org), (usage) => withCharge(usage, { ...before, ...charge }, 1, 0));
    const events = this.#eventsOf("refund", receipt, eventId, charge, nowMs);
    this.#mail({ id, postings: postingsOf(receipt, transferTo), events });
    return "applied";
  }

  adjust({ change: charge, org, tier, limits, reference, content, isRefused }: AdjustmentOrder, nowMs: number): Once {
    return once(this.#key.store, `adjustment:${reference}`, content, nowMs, () => {
      if (isRefused || shortOf(charge, org, this.netUse())) return false;
      // A balance of units pays for no dollars.
      const plan = paymentPlanOf(tier, charge.lines.some(isModelLine) ? limits.filter(isMetered) : limits);
      const id = this.book(charge, plan, limits, org, nowMs);
      const event = { ...movement(id, charge, nowMs, plan), keyId: this.#key.id, org, reference };
      this.#mail({ id, postings: [], events: [{ type: "adjustment", ...event }] });
      return true;
    });
  }

  /** Books an amount that no call made, in the key's own limits and its organization's. Returns its id. */
  book(charge: Charge, plan: PaymentPlan, limits: readonly Limit[], org: string, nowMs: number): string {
    const { key: own = [], org: shared = [] } = Object.groupBy(limits, ({ scope }) => scope);
    this.#key.ledger.adjust(own, { ...charge, ...plan }, nowMs, org);
    const id = `adj_${crypto.randomUUID()}`;
    const posting: Transfer = { kind: "transfer", id, charge, limits: shared.map(asCounter), day: dayOf(nowMs) };
    if (shared.length > 0) this.postings.put([{ org, guest: undefined, posting }]);
    return id;
  }

  /** Over the days that are kept. */
  netUse(): NetUse[] {
    const { ledger, credentials } = this.#key;
    return netUseOver(
      ledger.books.days.from(0).map(([, usage]) => usage),
      credentials.org,
    );
  }

  /** Stores a receipt in place of the one `before`, and posts it to this ledger. */
  #write(before: Receipt | undefined, receipt: Receipt): News {
    const { ledger, receipts } = this.#key;
    const { org, atMs, bearers } = receipt;
    const post = (posted: Receipt, times: 1 | -1): void => {
      const moment = { atMs: posted.writtenAtMs, day: dayOf(atMs), org };
      ledger.books.charge(bearers[0]?.limits ?? [], posted, times, moment, (usage) => withCharge(usage, posted, times));
    };
    if (before) post(before, -1);
    post(receipt, 1);
    receipts.put(receipt);
    return this.#newsOf(before, receipt);
  }

  #newsOf(before: Receipt | undefined, receipt: Receipt): News {
    const { id, sequence, lines, isEstimated, atMs, writtenAtMs } = receipt;
    const [eventId, change] = [`${id}:${sequence}`, difference(before, receipt)];
    const day = dayOf(atMs);
    const postingTo = ({ limits, isUnconfirmed }: Bearer): Posting =>
      isUnconfirmed || (before && before.sequence > 0)
        ? { kind: "transfer", id: eventId, charge: change, limits, day, billedDay: day, atMs: writtenAtMs }
        : { kind: sequence > 0 ? "final" : "lapsed", id, charge: { lines, isEstimated }, atMs: writtenAtMs };
    // Anyone can make up a caller that the origin does not accept, and nobody is billed for a public route.
    const isTold = receipt.org !== undefined && (lines.length > 0 || this.#key.ledger.books.isLasting);
    const events = isTold ? this.#eventsOf("receipt", receipt, eventId, change, atMs) : [];
    return { id, postings: postingsOf(receipt, postingTo), events };
  }

  #eventsOf(type: "receipt" | "refund", receipt: Receipt, id: string, change: Charge, atMs: number): BillingEvent[] {
    if (!this.#key.env.HEADGATE_EVENTS) return [];
    return [{ type, ...movement(id, change, atMs, receipt), ...statedReceipt(this.#key.id, receipt) }];
  }

  #mail({ postings, events }: News): void {
    this.postings.put(postings);
    if (this.#key.env.HEADGATE_EVENTS) this.events.put(events);
  }
}

function postingsOf({ org, bearers }: Receipt, postingTo: (bearer: Bearer) => Posting): AddressedPosting[] {
  return bearers
    .slice(1)
    .map((bearer) => ({ org, guest: bearer.guest, posting: { ...postingTo(bearer), owner: bearer.owner } }));
}

function movement(eventId: string, change: Charge, atMs: number, { tier, isPrepaid }: PaymentPlan): Movement {
  return {
    eventId,
    change: { at: isoTime(atMs), ...chargeTotals(change) },
    tier: tier ?? null,
    isPrepaid: isPrepaid ?? false,
  };
}
