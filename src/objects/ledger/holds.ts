import { type Charge, NO_CHARGE, UNNAMED_MODEL } from "../../core/charge.ts";
import { type Cycle, dayOf } from "../../core/cycle.ts";
import { type Lease, Leases } from "../../core/leases.ts";
import { BARE_BUDGET, counterOf, type Held, type Limit, NOTHING_HELD, sumOfHeld } from "../../core/limit.ts";
import { heldBy, type Share } from "../../core/shares.ts";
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

/** A ledger's holds, with running sums, so that a call's cost does not grow with the number of calls in flight. */
export class Holds extends Leases<Hold> {
  readonly rows: StoredMap<Lease<Hold>>;
  /** By counter, then by the day of admission. */
  readonly #held = new Map<string, Map<number, Held>>();

  constructor(store: Store, onLapse: (hold: Hold, id: string) => void) {
    const rows = new StoredMap<Lease<Hold>>(store, "hold:");
    for (const [id, stored] of rows) {
      const lease = adopted(stored);
      if (lease !== stored) rows.set(id, lease);
    }
    super(rows, {
      keepMs: DAY_MS,
      onLapse: (hold, id) => {
        this.#count(hold, -1);
        onLapse(hold, id);
      },
    });
    this.rows = rows;
    for (const lease of rows.values()) if (lease.state === "open") this.#count(lease.value, 1);
  }

  override expire(nowMs: number): number {
    const nextMs = super.expire(nowMs);
    // That time can be of a hold which has ended, and would cost an alarm.
    return this.rows.size > 0 ? nextMs : Number.POSITIVE_INFINITY;
  }

  /** With `cycle`, only of the calls that were admitted in it. */
  heldOf(counter: string, cycle: Cycle | undefined): Held {
    let sum = NOTHING_HELD;
    for (const [day, held] of this.#held.get(counter) ?? []) {
      if (!cycle || (day >= cycle.startDay && day < cycle.endDay)) sum = sumOfHeld(sum, held);
    }
    return sum;
  }

  /** Only this may change a hold's shares, and `amend` must not. */
  override reserve(id: string, hold: Hold, nowMs: number): boolean {
    const before = this.open(nowMs).get(id);
    if (!super.reserve(id, hold, nowMs)) return false;
    if (before) this.#count(before, -1);
    this.#count(hold, 1);
    return true;
  }

  override end(id: string, isInDoubt: boolean, nowMs: number): Lease<Hold> | undefined {
    const lease = super.end(id, isInDoubt, nowMs);
    if (lease?.state === "open") this.#count(lease.value, -1);
    return lease;
  }

  /** The leases stay, holding nothing, so that a call that is still running is charged when it ends. */
  empty(nowMs: number): void {
    for (const [id, hold] of [...this.open(nowMs)]) {
      const shares = hold.shares.map(({ limit }) => ({ limit, amount: 0, isShort: false }));
      this.reserve(id, renewed({ ...hold, shares }, { ...hold.ifLapsed, ...NO_CHARGE }), nowMs);
    }
  }

  #count({ shares, atMs }: Hold, times: 1 | -1): void {
    const day = dayOf(atMs);
    for (const share of shares) {
      const days = this.#held.get(counterOf(share.limit)) ?? new Map<number, Held>();
      const after = sumOfHeld(days.get(day) ?? NOTHING_HELD, heldBy(share), times);
      if (after.runningCalls > 0) days.set(day, after);
      else days.delete(day);
      this.#held.set(counterOf(share.limit), days);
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
