import type { Call } from "../admission/call.ts";
import type { ChargeLine } from "../core/charge.ts";
import { chargeable, type Units, unitLines } from "../core/units.ts";
import type { Incoming } from "../request/incoming.ts";
import { budgetHeaderNames } from "../wire/limit-headers.ts";
import { type CallEnding, isVendorError } from "./ending.ts";
import type { Stated } from "./stated.ts";

/** What a call that holds its units has cost of them. */
export class UnitsBill {
  readonly #incoming: Incoming;
  readonly #call: Call;
  readonly #units: Units;
  readonly #stated: Stated;
  #status: number | undefined;
  #isLogged = false;

  constructor(incoming: Incoming, call: Call, units: Units, stated: Stated) {
    this.#incoming = incoming;
    this.#call = call;
    this.#units = units;
    this.#stated = stated;
  }

  /** Until it is, a handler that streams may yet state it. */
  get isKnown(): boolean {
    return !this.#units.isStated || this.#stated.units !== undefined || this.#stated.isFinal;
  }

  /** Reads a reply, whose headers can be changed. */
  watch({ headers, status }: Pick<Response, "headers" | "status">): void {
    this.#status = status;
    this.#stated.takeFrom(headers);
    if (!this.#call.isShown) return;
    const names = budgetHeaderNames(this.#incoming.policy.settings.brand);
    headers.set(names.receipt, this.#call.id);
    if (this.isKnown) headers.set(names.units, String(this.#charged));
  }

  /** What it costs if this Worker dies now. */
  soFar(): ChargeLine[] {
    return isVendorError({ outcome: "answered", status: this.#status }) ? [] : this.#lines;
  }

  /** The first time, it tells the operator of a cost that was missing or could not be charged as it was stated. */
  atEnd(ending: CallEnding): ChargeLine[] {
    if (isVendorError(ending)) return [];
    const [{ name, amount: most, isStated }, stated] = [this.#units, this.#stated.units];
    if (isStated && stated !== this.#charged && !this.#isLogged) {
      this.#isLogged = true;
      const event = stated === undefined ? "units_unstated" : "units_invalid";
      const facts = { units: name, stated, most, charged: this.#charged, receipt: this.#call.id };
      // An origin has little reason to state the cost of a request that it turns down.
      const level = stated === undefined && (ending.status ?? 0) >= 300 ? "info" : "error";
      this.#incoming.journal.note(level, { event, control: "quota", ...facts });
    }
    return this.#lines;
  }

  get #charged(): number {
    const { amount, isStated } = this.#units;
    return isStated ? chargeable(this.#stated.units ?? 0, amount) : amount;
  }

  get #lines(): ChargeLine[] {
    return unitLines(this.#units.name, this.#charged);
  }
}
