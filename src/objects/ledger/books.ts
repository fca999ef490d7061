import { amountOf, type Charge } from "../../core/charge.ts";
import { type Cycle, dayOf } from "../../core/cycle.ts";
import { type DayUsage, sumOfCounts } from "../../core/day-usage.ts";
import { type Counter, counterOf } from "../../core/limit.ts";
import { overageAdded, overageKeyOf, owedCounterOf } from "../../core/overage.ts";
import { metNoCache, type PastPrompt } from "../../core/past-prompt.ts";
import { DAY_MS } from "../../core/time.ts";
import { changedFor } from "../../core/usage-shares.ts";
import { cycleOf, keepMsFor, windowNamed } from "../../core/windows.ts";
import type { Store } from "../store.ts";
import { DayBook, type DayHead } from "./day-book.ts";
import { type CountedMinute, type Entry, RecentBook } from "./recent-book.ts";

const HEAD_ROW = "latest";

/** A key seldom has more models and conversations at a time. */
const REMEMBERED_PROMPTS = 16;

/** The latest comes first. */
type PastPrompts = readonly (readonly [model: string, prompt: PastPrompt])[];

interface HeadRow extends Partial<Omit<DayHead, "day">> {
  readonly heads: { readonly day: DayHead["day"]; readonly minute?: CountedMinute };
  readonly recent?: readonly Entry[];
  readonly forgetAtMs?: number;
  readonly prompts?: PastPrompts;
}

type UsageChange = (usage: DayUsage) => DayUsage;

/** When something is counted: the moment for windows that go by the second, and the day for the others. */
export interface Moment {
  readonly atMs: number;
  readonly day: number;
  /** The organization that a key's usage belongs to. */
  readonly org?: string;
  /** For a correction: the day whose invoice it changes, since that of `day` may have been sent. */
  readonly billedDay?: number;
}

export function momentOf(atMs: number, org?: string): Moment {
  return { atMs, day: dayOf(atMs), org };
}

/** Everything that a ledger has counted. All that one call changes is saved in one row, however many limits it met. */
export class Books {
  readonly days: DayBook;
  readonly recent: RecentBook;
  readonly #store: Store;
  readonly #keepsUsage: boolean;
  #forgetAtMs: number | undefined;
  #prompts: PastPrompts | undefined;
  #isUnsaved = false;

  /** Only a key's books keep usage beside their counts. */
  constructor(store: Store, keepsUsage: boolean) {
    this.#keepsUsage = keepsUsage;
    const row = store.get<HeadRow>(HEAD_ROW);
    const onChange = (): void => {
      this.#isUnsaved = true;
    };
    this.#store = store;
    this.#forgetAtMs = row ? row.forgetAtMs : 0;
    this.#prompts = row?.prompts;
    this.days = new DayBook(store, { ...row, day: row?.heads.day }, onChange);
    this.recent = new RecentBook(store, row?.recent, onChange);
    if (row?.heads.minute) this.recent.adoptMinutes(store, row.heads.minute);
  }

  /** When all of it may be deleted; `undefined` if it is kept as long as usage is. */
  get forgetAtMs(): number | undefined {
    return this.#forgetAtMs;
  }

  /** They are not those of a caller that anyone could have made up. */
  get isLasting(): boolean {
    return this.#forgetAtMs === undefined;
  }

  /** Keeps the books until at least `untilMs`, or without that for as long as usage is kept. */
  keep(untilMs: number | undefined): void {
    if (this.#forgetAtMs === undefined) return;
    // Books that hold nothing have no row to correct.
    this.#isUnsaved ||= untilMs === undefined && this.#forgetAtMs > 0;
    this.#forgetAtMs = untilMs === undefined ? undefined : Math.max(this.#forgetAtMs, untilMs);
  }

  /** Adds an amount to each of `limits`, and changes the day's usage if they are a key's. */
  count<Counted extends Counter>(
    limits: readonly Counted[],
    amountFor: (limit: Counted) => number,
    moment: Moment,
    changeUsage?: UsageChange,
  ): void {
    const { atMs, day, org } = moment;
    const daily = new Map<string, number>();
    for (const limit of limits) {
      const [window, amount] = [windowNamed(limit.window), amountFor(limit)];
      if (!window || amount === 0) continue;
      if (window.kind === "daily") {
        const cycle = limit.overage && cycleOf(limit, day * DAY_MS);
        if (cycle) this.#countOverage(limit, amount, cycle, moment);
        daily.set(counterOf(limit), amount);
      } else {
        this.recent.add(counterOf(limit), window, atMs, amount);
        // A charge comes later than its call's admission, and so counts for longer than that foresaw.
        this.keep(window.leavesAtMs(atMs));
      }
    }
    const change = this.#keepsUsage ? changeUsage : undefined;
    if (daily.size > 0 || change) this.days.update(day, daily, change && ((usage) => changedFor(org, usage, change)));
  }

  /** Adds a charge to limits. `times` is -1 to take it back. */
  charge(limits: readonly Counter[], charge: Charge, times: 1 | -1, moment: Moment, changeUsage?: UsageChange): void {
    if (charge.lines.length === 0) return;
    // Its day may be ahead of this clock.
    const fromMs = Math.max(moment.atMs, moment.day * DAY_MS);
    if (!this.isLasting) this.keep(fromMs + keepMsFor(limits, fromMs));
    this.count(limits, (limit) => times * amountOf(charge, limit), moment, changeUsage);
  }

  /** Now, or the latest moment that one of their windows has counted if the clock has stepped back. */
  momentFor(limits: readonly Counter[], nowMs: number): Moment {
    const atMs = limits.reduce((latestMs, limit) => this.recent.countOf(counterOf(limit)).timeAt(latestMs), nowMs);
    return { atMs, day: dayOf(nowMs) };
  }

  /** Missing unless the limit goes by whole days. */
  countAt(limit: Counter, atMs: number): number | undefined {
    const cycle = cycleOf(limit, atMs);
    return cycle && this.days.total(counterOf(limit), cycle);
  }

  /** Changes a day's usage alone. */
  record(moment: Moment, change: UsageChange): void {
    this.count([], () => 0, moment, change);
  }

  /** The last of the same conversation. Another conversation lends its shares, but not its place in the cache. */
  lastPromptTo(model: string, conversation: string | undefined): PastPrompt | undefined {
    const prompts = this.#prompts?.filter(([name]) => name === model).map(([, prompt]) => prompt) ?? [];
    const own = prompts.find((prompt) => prompt.conversation === conversation);
    return own ?? (prompts[0] && { ...prompts[0], cachedTokens: undefined });
  }

  /** It is saved with the call's charge. A prompt that met no cache needs no entry. */
  notePrompt(model: string, prompt: PastPrompt): void {
    const others =
      this.#prompts?.filter(([name, past]) => name !== model || past.conversation !== prompt.conversation) ?? [];
    const all = metNoCache(prompt) ? others : [[model, prompt] as const, ...others];
    this.#prompts = all.length > 0 ? all.slice(0, REMEMBERED_PROMPTS) : undefined;
  }

  save(nowMs: number): void {
    if (!this.#isUnsaved) return;
    this.#isUnsaved = false;
    const { day, totals, unsent, sentAtMs } = this.days.head;
    const [recent, forgetAtMs, prompts] = [this.recent.takeHead(nowMs), this.#forgetAtMs, this.#prompts];
    const row: HeadRow = { heads: { day }, totals, unsent, sentAtMs, recent, forgetAtMs, prompts };
    this.#store.put(HEAD_ROW, row);
  }

  /** Prices a change in use by the terms that come with it, before it is counted. */
  #countOverage(limit: Counter, amount: number, cycle: Cycle, { day, org, billedDay = day }: Moment): void {
    const { overage } = limit;
    const added = overage ? overageAdded(overage, this.days.net(counterOf(limit), cycle), amount) : 0;
    if (!overage || added === 0) return;
    const key = overageKeyOf({ ...limit, ...overage });
    // Use that an earlier plan included was never owed, so giving it back takes nothing off the bill.
    const owed = Math.max(added, -this.days.total(key, cycle));
    const bill = (usage: DayUsage): DayUsage => ({ ...usage, overage: sumOfCounts(usage.overage, { [key]: owed }, 1) });
    this.days.update(day, new Map([key, owedCounterOf(limit)].map((counter) => [counter, owed])));
    this.days.update(billedDay, new Map(), (usage) => changedFor(org, usage, bill));
  }
}
