import { type Cycle, dayOf } from "../../core/cycle.ts";
import { type DayUsage, UNUSED_DAY } from "../../core/day-usage.ts";
import { BARE_BUDGET, counterOf } from "../../core/limit.ts";
import { USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { Series, type SeriesEntry } from "../series.ts";
import type { Store } from "../store.ts";

/** What each counter had on the days that have been deleted, which a prepaid balance still counts. */
const EXPIRED_ROW = "expired";

const BUDGET_COUNTER = counterOf(BARE_BUDGET);

/** A counter's sum over one cycle, kept so that waking up does not read the cycle's days again. */
type CycleTotals = Record<string, Cycle & { amount: number }>;

/** The days that have changed since they were sent to the Registry. */
export interface Unsent {
  readonly fromDay: number;
  readonly dueAtMs?: number;
}

export interface DayHead {
  readonly day: SeriesEntry<DayUsage> | undefined;
  readonly totals?: CycleTotals;
  /** Missing in a row of release 0.1, which sent nothing. */
  readonly unsent?: Unsent | null;
  readonly sentAtMs?: number;
}

/** A ledger's days: the usage of each, and what the limits of a day or longer counted on it. */
export class DayBook {
  readonly #store: Store;
  readonly #days: Series<DayUsage>;
  readonly #totals: CycleTotals;
  readonly #onChange: () => void;
  #unsent: Unsent | null;
  #sentAtMs: number | undefined;

  constructor(store: Store, head: DayHead | undefined, onChange: () => void) {
    this.#store = store;
    this.#days = new Series(store, "day:", head?.day);
    this.#totals = head?.totals ?? {};
    this.#onChange = onChange;
    this.#unsent = head?.day && head.unsent === undefined ? { fromDay: 0 } : (head?.unsent ?? null);
    this.#sentAtMs = head?.sentAtMs;
  }

  /** The part that the ledger saves in its one row. */
  get head(): DayHead {
    return { day: this.#days.head, totals: this.#totals, unsent: this.#unsent, sentAtMs: this.#sentAtMs };
  }

  get unsent(): Unsent | null {
    return this.#unsent;
  }

  noteUnsent(unsent: Unsent | null): void {
    this.#unsent = unsent;
    this.#onChange();
  }

  /** Dates a sending. The Registry keeps the latest, so the date must rise even if the clock has stepped back. */
  noteSending(nowMs: number): number {
    this.#sentAtMs = Math.max(nowMs, (this.#sentAtMs ?? 0) + 1);
    this.#onChange();
    return this.#sentAtMs;
  }

  from(day: number): SeriesEntry<DayUsage>[] {
    return this.#days.from(day);
  }

  total(counter: string, cycle: Cycle): number {
    return Math.max(0, this.net(counter, cycle));
  }

  /** Below 0 if more was given back than used. */
  net(counter: string, cycle: Cycle): number {
    let total = this.#totals[counter];
    if (total?.startDay !== cycle.startDay || total.endDay !== cycle.endDay) {
      const days = this.#days.from(cycle.startDay).filter(([day]) => day < cycle.endDay);
      const expired = cycle.startDay === 0 ? (this.#expired()[counter] ?? 0) : 0;
      total = { ...cycle, amount: days.reduce((sum, [, usage]) => sum + countOn(usage, counter), expired) };
      this.#totals[counter] = total;
    }
    return total.amount;
  }

  /** Changes a day's usage, and adds `added` to its counters. */
  update(day: number, added: ReadonlyMap<string, number>, change?: (usage: DayUsage) => DayUsage): void {
    this.#days.update(day, (before = UNUSED_DAY) => {
      const after = change?.(before) ?? before;
      const counts: Record<string, number> = { ...before.counts, [BUDGET_COUNTER]: countOn(before, BUDGET_COUNTER) };
      for (const [counter, amount] of added) counts[counter] = (counts[counter] ?? 0) + amount;
      if (counts[BUDGET_COUNTER] === after.tokens) delete counts[BUDGET_COUNTER];
      return { ...after, counts };
    });
    for (const [counter, amount] of added) {
      const total = this.#totals[counter];
      if (total && day >= total.startDay && day < total.endDay) total.amount += amount;
    }
    if (change && day < (this.#unsent?.fromDay ?? day + 1)) this.#unsent = { ...this.#unsent, fromDay: day };
    this.#onChange();
  }

  /** A time by which a day needs deleting. It costs no read, and may be late. */
  sweepByMs(nowMs: number): number {
    return this.#days.head ? nowMs + USAGE_DAYS * DAY_MS : Number.POSITIVE_INFINITY;
  }

  /** Deletes the days that are too old, and returns when to do so again. */
  sweep(nowMs: number): number {
    const dropped = this.#days.dropBefore(dayOf(nowMs) - USAGE_DAYS + 1);
    const counts = dropped.flatMap(([, usage]) => Object.entries(usage.counts ?? {}));
    if (counts.length > 0) {
      const expired = this.#expired();
      for (const [counter, amount] of counts) expired[counter] = (expired[counter] ?? 0) + amount;
      this.#store.put(EXPIRED_ROW, expired);
    }
    if (dropped.length > 0) this.#onChange();
    return ((this.#days.oldest ?? Number.POSITIVE_INFINITY) + USAGE_DAYS) * DAY_MS;
  }

  #expired(): Record<string, number> {
    return this.#store.get(EXPIRED_ROW) ?? {};
  }
}

/** The budget's count is the day's tokens, and is stored apart only where a correction made the two differ. */
function countOn({ counts, tokens }: DayUsage, counter: string): number {
  return counts?.[counter] ?? (counter === BUDGET_COUNTER ? tokens : 0);
}
