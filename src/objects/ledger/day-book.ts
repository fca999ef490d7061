import { type Cycle, dayOf } from "../../core/cycle.ts";
import { type DatedUsage, type DayUsage, UNUSED_DAY } from "../../core/day-usage.ts";
import { BARE_BUDGET, counterOf } from "../../core/limit.ts";
import { USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { numberedRow, type Store } from "../store.ts";

/** What each counter had on the days that have been deleted, which a prepaid balance still counts. */
const EXPIRED_ROW = "expired";

const DAY_ROWS = "day:";

const BUDGET_COUNTER = counterOf(BARE_BUDGET);

/** The days that have changed since they were sent to the Registry. */
interface Unsent {
  readonly fromDay: number;
  readonly dueAtMs?: number;
}

/** The part that the ledger saves in its one row. */
export interface DayHead {
  /** Nearly every request changes the newest day, so that has no row of its own. */
  day: DatedUsage | undefined;
  /** Each counter's sum over one cycle, kept so that waking up does not read the cycle's days again. */
  readonly totals: Record<string, Cycle & { amount: number }>;
  unsent: Unsent | null;
  sentAtMs: number | undefined;
}

/** A ledger's days: the usage of each, and what the limits of a day or longer counted on it. */
export class DayBook {
  readonly head: DayHead;
  readonly #store: Store;
  readonly #onChange: () => void;

  constructor(store: Store, { day, totals = {}, unsent, sentAtMs }: Partial<DayHead>, onChange: () => void) {
    // Release 0.1 sent nothing.
    this.head = { day, totals, unsent: day && unsent === undefined ? { fromDay: 0 } : (unsent ?? null), sentAtMs };
    this.#store = store;
    this.#onChange = onChange;
  }

  noteUnsent(unsent: Unsent | null): void {
    this.head.unsent = unsent;
    this.#onChange();
  }

  /** Dates a sending. The Registry keeps the latest, so the date must rise even if the clock has stepped back. */
  noteSending(nowMs: number): number {
    this.head.sentAtMs = Math.max(nowMs, (this.head.sentAtMs ?? 0) + 1);
    this.#onChange();
    return this.head.sentAtMs;
  }

  /** Oldest first. */
  from(firstDay: number): DatedUsage[] {
    const rows = this.#store.list<DayUsage>(DAY_ROWS, { start: numberedRow(DAY_ROWS, firstDay) });
    const days = rows.map(([day, usage]): DatedUsage => [Number(day), usage]);
    return this.head.day && this.head.day[0] >= firstDay ? [...days, this.head.day] : days;
  }

  total(counter: string, cycle: Cycle): number {
    return Math.max(0, this.net(counter, cycle));
  }

  /** Below 0 if more was given back than used. */
  net(counter: string, cycle: Cycle): number {
    let total = this.head.totals[counter];
    if (total?.startDay !== cycle.startDay || total.endDay !== cycle.endDay) {
      const days = this.from(cycle.startDay).filter(([day]) => day < cycle.endDay);
      const expired = cycle.startDay === 0 ? (this.#expired()[counter] ?? 0) : 0;
      total = { ...cycle, amount: days.reduce((sum, [, usage]) => sum + countOn(usage, counter), expired) };
      this.head.totals[counter] = total;
    }
    return total.amount;
  }

  /** Changes a day's usage, and adds `added` to its counters. */
  update(day: number, added: ReadonlyMap<string, number>, change?: (usage: DayUsage) => DayUsage): void {
    this.#changeDay(day, (before = UNUSED_DAY) => {
      const after = change?.(before) ?? before;
      const counts: Record<string, number> = { ...before.counts };
      for (const [counter, amount] of added)
        if (counter !== BUDGET_COUNTER) counts[counter] = countOn(before, counter) + amount;
      const budgetTokens = countOn(before, BUDGET_COUNTER) + (added.get(BUDGET_COUNTER) ?? 0);
      if (budgetTokens === after.tokens) delete counts[BUDGET_COUNTER];
      else counts[BUDGET_COUNTER] = budgetTokens;
      return { ...after, counts };
    });
    for (const [counter, amount] of added) {
      const total = this.head.totals[counter];
      if (total && day >= total.startDay && day < total.endDay) total.amount += amount;
    }
    const { unsent } = this.head;
    if (change && day < (unsent?.fromDay ?? day + 1)) this.head.unsent = { ...unsent, fromDay: day };
    this.#onChange();
  }

  /** A time by which a day needs deleting. It costs no read, and may be late. */
  sweepByMs(nowMs: number): number {
    return this.head.day ? nowMs + USAGE_DAYS * DAY_MS : Number.POSITIVE_INFINITY;
  }

  /** Deletes the days that are too old, and returns when to do so again. */
  sweep(nowMs: number): number {
    const firstDay = dayOf(nowMs) - USAGE_DAYS + 1;
    const dropped: (readonly [unknown, DayUsage])[] = this.#store.take(DAY_ROWS, {
      end: numberedRow(DAY_ROWS, firstDay),
    });
    if (this.head.day && this.head.day[0] < firstDay) {
      dropped.push(this.head.day);
      this.head.day = undefined;
    }
    const counts = dropped.flatMap(([, usage]) => Object.entries(usage.counts ?? {}));
    if (counts.length > 0) {
      const expired = this.#expired();
      for (const [counter, amount] of counts) expired[counter] = (expired[counter] ?? 0) + amount;
      this.#store.put(EXPIRED_ROW, expired);
    }
    if (dropped.length > 0) this.#onChange();
    const [oldestDay = Number.POSITIVE_INFINITY] = this.#store.list(DAY_ROWS, { limit: 1 })[0] ?? this.head.day ?? [];
    return (Number(oldestDay) + USAGE_DAYS) * DAY_MS;
  }

  #changeDay(day: number, change: (usage: DayUsage | undefined) => DayUsage): void {
    const [newestDay = day, newest] = this.head.day ?? [];
    if (day > newestDay) this.#store.put(numberedRow(DAY_ROWS, newestDay), newest);
    if (day >= newestDay) this.head.day = [day, change(day === newestDay ? newest : undefined)];
    else this.#store.put(numberedRow(DAY_ROWS, day), change(this.#store.get(numberedRow(DAY_ROWS, day))));
  }

  #expired(): Record<string, number> {
    return this.#store.get(EXPIRED_ROW) ?? {};
  }
}

/** The budget's count is the day's tokens, and is stored apart only where a correction made the two differ. */
function countOn({ counts, tokens }: DayUsage, counter: string): number {
  return counts?.[counter] ?? (counter === BUDGET_COUNTER ? tokens : 0);
}
