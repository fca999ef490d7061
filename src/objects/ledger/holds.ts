import { type Charge, NO_CHARGE, UNNAMED_MODEL } from "../../core/charge.ts";
import { type Cycle, dayOf } from "../../core/cycle.ts";
import { type Lease, Leases } from "../../core/leases.ts";
import { BARE_BUDGET, counterOf, type Held, type Limit, NOTHING_HELD, sumOfHeld } from "../../core/limit.ts";
import type { Share } from "../../core/shares.ts";
import { DAY_MS } from "../../core/time.ts";
import { NO_TOKENS } from "../../core/usage.ts";
import type { Store } from "../store.ts";
import { StoredMap } from "../stored-map.ts";

/** What a running call has set aside. */
export interface Hold {
  /** When the call was admitted. Its charge belongs to that day. */
  readonly atMs: number;
  readonly shares: readonly (Share & { readonly limit: Limit })[];
  /** What it is charged if it is never settled. In the ledger that writes the receipt, it is the call's whole bill. */
  readonly ifLapsed: Charge;
  /** That is on a receipt already, so only another receipt changes it. */
  readonly hasReceipt?: boolean;
  readonly org?: string;
}

/** Release 0.1 held only the budget. */
type FirstHold = { readonly tokens: number; readonly day: number };

/** What calls hold, as running sums, so that a call's cost does not grow with the number of calls in flight. */
export class HeldSums {
  /** By counter, then by the day of admission. */
  readonly #sums = new Map<string, Map<number, Held>>();

  add({ shares, atMs }: Pick<Hold, "shares" | "atMs">, times: 1 | -1): void {
    const day = dayOf(atMs);
    for (const { limit, amount, isShort } of shares) {
      const counter = counterOf(limit);
      const days = this.#sums.get(counter) ?? new Map<number, Held>();
      const held = { held: amount, runningCalls: 1, shortHolds: Number(isShort) };
      const after = sumOfHeld(days.get(day) ?? NOTHING_HELD, held, times);
      if (after.runningCalls > 0) days.set(day, after);
      else days.delete(day);
      this.#sums.set(counter, days);
    }
  }

  /** With `cycle`, only of the calls that were admitted in it. */
  of(counter: string, cycle?: Cycle): Held {
    let sum = NOTHING_HELD;
    for (const [day, held] of this.#sums.get(counter) ?? []) {
      if (!cycle || (day >= cycle.startDay && day < cycle.endDay)) sum = sumOfHeld(sum, held);
    }
    return sum;
  }
}

export class Holds extends Leases<Hold> {
  readonly rows: StoredMap<Lease<Hold>>;
  readonly held: HeldSums;

  constructor(store: Store, onLapse: (hold: Hold, id: string) => void) {
    const rows = new StoredMap<Lease<Hold>>(store, "hold:");
    const held = new HeldSums();
    for (const [id, stored] of rows) {
      const lease = adopted(stored);
      if (lease !== stored) rows.set(id, lease);
    }
    super(rows, { keepMs: DAY_MS, onHeld: (hold, times) => held.add(hold, times), onLapse });
    this.rows = rows;
    this.held = held;
  }

  /** The leases stay, holding nothing, so that a call that is still running is charged when it ends. */
  empty(nowMs: number): void {
    for (const [id, hold] of [...this.open(nowMs)]) {
      const shares = hold.shares.map(({ limit }) => ({ limit, amount: 0, isShort: false }));
      this.reserve(id, renewed({ ...hold, shares }, { ...hold.ifLapsed, ...NO_CHARGE }), nowMs);
    }
  }
}

export function limitsHeldBy({ shares }: Hold): Limit[] {
  return shares.map(({ limit }) => limit);
}

/** A hold whose call has come to `ifLapsed` so far. */
export function renewed(hold: Hold, ifLapsed: Charge): Hold {
  return hold.hasReceipt ? hold : { ...hold, ifLapsed };
}

function adopted(lease: Lease<Hold | FirstHold>): Lease<Hold> {
  if (lease.state === "ended" || "shares" in lease.value) return lease as Lease<Hold>;
  const { tokens, day } = lease.value;
  const shares = [{ limit: BARE_BUDGET, amount: tokens, isShort: false }];
  const lines = [{ ...NO_TOKENS, model: UNNAMED_MODEL, outputTokens: tokens, microUsd: 0 }];
  return { ...lease, value: { atMs: day * DAY_MS, shares, ifLapsed: { lines, isEstimated: true } } };
}
