import type { Call } from "../admission/call.ts";
import type { LedgerPart } from "../admission/ledger-part.ts";
import { type Charge, NO_CHARGE } from "../core/charge.ts";
import { bearsBill, named } from "../core/limit.ts";
import type { Bill } from "../core/receipt.ts";
import type { Settlement } from "../objects/ledger/messages.ts";

/** The ledgers of a call with a receipt. One writes its receipt, and no other keeps a charge that is not on that. */
export class CallLedgers {
  /** Those in which it holds units, tokens or dollars. */
  readonly bearers: readonly LedgerPart[];
  /** The name of the origin that has the call. */
  origin: string | undefined;
  readonly call: Call;
  readonly #all: readonly LedgerPart[];
  readonly #opened: Bill;
  readonly #deadlineMs: number;

  constructor(call: Call, ledgers: readonly LedgerPart[], deadlineMs: number) {
    this.call = call;
    this.#deadlineMs = deadlineMs;
    this.#all = ledgers;
    this.bearers = ledgers.filter(({ need }) => call.ledgers.includes(need));
    const bearers = call.bill.bearers.map((bearer, index) =>
      this.bearers[index]?.granted ? bearer : { ...bearer, isUnconfirmed: true as const },
    );
    this.#opened = { ...call.bill, bearers };
  }

  billOf(costs: Charge & Partial<Bill>): Bill {
    return { ...this.#opened, ...costs, origin: this.origin, durationMs: Math.max(0, Date.now() - this.call.atMs) };
  }

  /** What a ledger is to count if it hears no more. Only a writer that knows of the call would ever correct that. */
  ifLapsed(ledger: LedgerPart, bill: Bill): Charge {
    const [writer] = this.bearers;
    if (ledger === writer) return bill;
    return writer?.granted && this.#awaitsReceipt(ledger)
      ? { lines: bill.lines, isEstimated: bill.isEstimated }
      : NO_CHARGE;
  }

  async settle(settlement: Omit<Settlement, "longestMs">): Promise<void> {
    const [writer] = this.bearers;
    const others = settlement.sequence > 1 ? [] : this.#all.filter((ledger) => ledger !== writer);
    const releases = others.filter((ledger) => !this.#awaitsReceipt(ledger)).map((ledger) => ledger.release());
    // The writer must answer within its own deadline, even if another ledger is down.
    const standings = await writer?.settle({ ...settlement, longestMs: this.#deadlineMs / 2 });
    // A call's headers show its own charge, and otherwise stay as they were when it was admitted.
    for (const ledger of this.bearers) ledger.show(standings, (limit) => bearsBill(limit, true));

    const leavings = others
      .filter((ledger) => this.#awaitsReceipt(ledger))
      .map((ledger) => {
        const hasPosted = ledger.need.limits.some(({ name }) => named(standings ?? [], name));
        return ledger.leave(hasPosted ? undefined : this.ifLapsed(ledger, settlement.bill));
      });
    // If the writer answered, a ledger that it could not reach is likely down, and not worth a second wait.
    await Promise.all(standings ? releases : [...releases, ...leavings]);
  }

  #awaitsReceipt(ledger: LedgerPart): boolean {
    return ledger.granted !== undefined && this.bearers.includes(ledger);
  }
}
