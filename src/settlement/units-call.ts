import type { LedgerPart } from "../admission/ledger-part.ts";
import type { Charge, ChargeLine } from "../core/charge.ts";
import type { Bill } from "../core/receipt.ts";
import type { CallLedgers } from "./call-ledgers.ts";
import type { CallEnding } from "./ending.ts";
import type { UnitsBill } from "./units-bill.ts";

/** An admitted call whose receipt has only units. It is settled once. */
export class UnitsCall {
  readonly #ledgers: CallLedgers;
  readonly #units: UnitsBill;
  #settling: Promise<void> | undefined;

  constructor(ledgers: CallLedgers, units: UnitsBill) {
    this.#ledgers = ledgers;
    this.#units = units;
  }

  /** What a ledger is to charge if this Worker dies now. */
  ifLapsed(ledger: LedgerPart): Charge {
    return this.#ledgers.ifLapsed(ledger, this.#billOf(this.#units.soFar()));
  }

  settle(ending: CallEnding): Promise<void> {
    this.#settling ??= this.#ledgers.settle({ bill: this.#billOf(this.#units.atEnd(ending), ending), sequence: 1 });
    return this.#settling;
  }

  #billOf(lines: readonly ChargeLine[], ending?: CallEnding): Bill {
    return this.#ledgers.billOf({ lines, isEstimated: false, isStated: true, status: ending?.status });
  }
}
