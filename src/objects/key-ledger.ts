import { addTokens } from "../core/budget.ts";
import type { Tally } from "../core/controls.ts";
import { type Cycle, dayOf } from "../core/cycle.ts";
import { type Lease, Leases } from "../core/leases.ts";
import { USAGE_DAYS } from "../core/retention.ts";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { HourWindow, type WindowKind, type WindowStanding } from "../core/window.ts";
import { Series, type SeriesEntry } from "./series.ts";
import type { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";

/** The window reaches into the 61st minute back. */
const WINDOW_MINUTES = 61;

export interface DayUsage {
  readonly requests: number;
  readonly tokens: number;
  /** By the `limit` of a `Tally`. */
  readonly refusals: Readonly<Record<string, number>>;
  readonly observed: Readonly<Record<string, number>>;
}

interface Hold {
  readonly tokens: number;
  /** The day on which the call was admitted, to which its charge belongs. */
  readonly day: number;
}

export interface Settlement {
  readonly holdId: string;
  /** Negative only in a correction, which comes under an id of its own. */
  readonly tokens: number;
  /** For a call whose admission was never answered, so that its hold may be missing or yet to arrive: when it was made. */
  readonly unconfirmedAtMs?: number;
}

/** The requests in each second of a minute. */
type MinuteCounts = readonly number[];

export interface LedgerHeads {
  readonly minute: SeriesEntry<MinuteCounts> | undefined;
  readonly day: SeriesEntry<DayUsage> | undefined;
}

const UNUSED_DAY: DayUsage = { requests: 0, tokens: 0, refusals: {}, observed: {} };
const UNUSED_MINUTE: MinuteCounts = Array.from({ length: 60 }, () => 0);

/** What one key has spent and holds: its hourly window, its daily totals and its budget holds. */
export class Ledger {
  readonly #minutes: Series<MinuteCounts>;
  readonly #days: Series<DayUsage>;
  readonly #holds: Leases<Hold>;
  #window = new HourWindow();
  #cycleTotal: (Cycle & { tokens: number }) | undefined;
  #hasUnsavedHeads = false;

  constructor(store: Store, heads: LedgerHeads | undefined, nowMs: number) {
    this.#minutes = new Series(store, "minute:", heads?.minute);
    this.#days = new Series(store, "day:", heads?.day);
    this.#holds = new Leases(new StoredMap<Lease<Hold>>(store, "hold:"), {
      keepMs: DAY_MS,
      onLapse: (hold) => this.charge(hold.day, hold.tokens),
    });
    for (const [minute, counts] of this.#minutes.from(minuteOf(nowMs) - WINDOW_MINUTES)) {
      for (const [second, count] of counts.entries()) {
        if (count > 0) this.#window.add(minute * MINUTE_MS + second * SECOND_MS, count);
      }
    }
  }

  get hasUnsavedHeads(): boolean {
    return this.#hasUnsavedHeads;
  }

  /** The heads, for the owner to save. */
  takeHeads(): LedgerHeads {
    this.#hasUnsavedHeads = false;
    return { minute: this.#minutes.head, day: this.#days.head };
  }

  hourly(kind: WindowKind, limit: number, nowMs: number): WindowStanding {
    return this.#window.standing(kind, limit, nowMs);
  }

  takeSlot(nowMs: number): void {
    const second = this.#window.add(nowMs, 1);
    this.#minutes.update(Math.floor(second / 60), (counts = UNUSED_MINUTE) =>
      counts.with(second % 60, (counts[second % 60] ?? 0) + 1),
    );
    this.#hasUnsavedHeads = true;
  }

  clearWindow(): void {
    this.#window = new HourWindow();
    this.#minutes.dropBefore((this.#minutes.head?.[0] ?? 0) + 1);
    this.#hasUnsavedHeads = true;
  }

  countRequest(nowMs: number): void {
    this.#updateDay(dayOf(nowMs), (usage) => ({ ...usage, requests: usage.requests + 1 }));
  }

  countRefusals({ limit, isObserved, count }: Tally, nowMs: number): void {
    const kind = isObserved ? "observed" : "refusals";
    this.#updateDay(dayOf(nowMs), (usage) => ({
      ...usage,
      [kind]: { ...usage[kind], [limit]: (usage[kind][limit] ?? 0) + count },
    }));
  }

  usageFrom(day: number, nowMs: number): SeriesEntry<DayUsage>[] {
    this.#holds.expire(nowMs);
    return this.#days.from(day);
  }

  /** Holds are read first, because one that has lapsed turns into a charge. */
  tokensIn(cycle: Cycle, nowMs: number): { usedTokens: number; heldTokens: number } {
    let heldTokens = 0;
    for (const hold of this.#holds.open(nowMs).values()) {
      if (isIn(cycle, hold.day)) heldTokens = addTokens(heldTokens, hold.tokens);
    }
    if (this.#cycleTotal?.startDay !== cycle.startDay || this.#cycleTotal.endDay !== cycle.endDay) {
      const days = this.#days.from(cycle.startDay).filter(([day]) => isIn(cycle, day));
      this.#cycleTotal = { ...cycle, tokens: days.reduce((sum, [, usage]) => addTokens(sum, usage.tokens), 0) };
    }
    return { usedTokens: this.#cycleTotal.tokens, heldTokens };
  }

  charge(day: number, tokens: number): void {
    if (tokens === 0) return;
    this.#updateDay(day, (usage) => ({ ...usage, tokens: addTokens(usage.tokens, tokens) }));
    const total = this.#cycleTotal;
    if (total && isIn(total, day)) total.tokens = addTokens(total.tokens, tokens);
  }

  countHolds(nowMs: number): number {
    return [...this.#holds.open(nowMs).values()].filter((hold) => hold.tokens > 0).length;
  }

  hold(holdId: string, tokens: number, nowMs: number): void {
    this.#holds.reserve(holdId, { tokens, day: dayOf(nowMs) }, nowMs);
  }

  renewHold(holdId: string, nowMs: number): void {
    this.#holds.renew(holdId, nowMs);
  }

  /** The leases stay, at 0 tokens, so that a call that is still running is charged when it ends. */
  dropHolds(nowMs: number): void {
    for (const [id, hold] of [...this.#holds.open(nowMs)]) this.#holds.reserve(id, { ...hold, tokens: 0 }, nowMs);
  }

  /** Charges a call once, however often it is told to. */
  settle({ holdId, tokens, unconfirmedAtMs }: Settlement, nowMs: number): void {
    const lease = this.#holds.end(holdId, unconfirmedAtMs !== undefined, nowMs);
    if (lease?.state === "open") this.charge(lease.value.day, tokens);
    else if (lease?.state === "lapsed") this.charge(lease.value.day, tokens - lease.value.tokens);
    else if (!lease && unconfirmedAtMs !== undefined) this.charge(dayOf(unconfirmedAtMs), tokens);
  }

  /** A time by which something here needs sweeping. It costs no read, and may be early. */
  sweepByMs(nowMs: number): number {
    const minutesMs = this.#minutes.head ? nowMs + (WINDOW_MINUTES + 1) * MINUTE_MS : Number.POSITIVE_INFINITY;
    const daysMs = this.#days.head ? nowMs + USAGE_DAYS * DAY_MS : Number.POSITIVE_INFINITY;
    return Math.min(this.#holds.expire(nowMs), minutesMs, daysMs);
  }

  /** Deletes what is too old, and returns when to do so again: infinity if nothing is left. */
  sweep(nowMs: number): number {
    this.#holds.expire(nowMs);
    const [minute, day] = [this.#minutes.head, this.#days.head];
    this.#minutes.dropBefore(minuteOf(nowMs) - WINDOW_MINUTES);
    const oldestDay = this.#days.dropBefore(dayOf(nowMs) - USAGE_DAYS + 1) ?? Number.POSITIVE_INFINITY;
    this.#hasUnsavedHeads ||= minute !== this.#minutes.head || day !== this.#days.head;
    return Math.min(this.sweepByMs(nowMs), (oldestDay + USAGE_DAYS) * DAY_MS);
  }

  #updateDay(day: number, change: (usage: DayUsage) => DayUsage): void {
    this.#days.update(day, (usage = UNUSED_DAY) => change(usage));
    this.#hasUnsavedHeads = true;
  }
}

function minuteOf(timeMs: number): number {
  return Math.floor(timeMs / MINUTE_MS);
}

function isIn(cycle: Cycle, day: number): boolean {
  return day >= cycle.startDay && day < cycle.endDay;
}
