import type { Outlook } from "../../core/judge.ts";
import { counterOf, isPrepaid, type Limit } from "../../core/limit.ts";
import { owedCounterOf } from "../../core/overage.ts";
import type { Departure } from "../../core/recent-count.ts";
import { DAY_MS } from "../../core/time.ts";
import { cycleOf, windowNamed } from "../../core/windows.ts";
import type { Books } from "./books.ts";
import type { Credits } from "./credits.ts";
import type { Holds } from "./holds.ts";

/** Enough for each second of a minute. */
const MOST_DEPARTURES = 64;

export interface LedgerOutlook extends Outlook {
  /** Set for a window that counts by the second. */
  departures?(): Departure[];
}

interface LedgerParts {
  readonly books: Books;
  readonly holds: Holds;
  readonly credits: Credits;
}

/**
 * Reads where one limit stands. A window of whole days is read in the cycle of `admittedAtMs`, to which a call's charge
 * goes however long it runs.
 */
export function outlookOf(
  limit: Limit,
  { books, holds, credits }: LedgerParts,
  nowMs: number,
  admittedAtMs: number,
): LedgerOutlook {
  const { amount } = limit;
  const counter = counterOf(limit);
  const window = windowNamed(limit.window);
  const cycle = cycleOf(limit, admittedAtMs);
  const held = holds.held.of(counter, cycle);
  const unused = { ...limit, ...held, atMs: nowMs, used: 0, startedAtMs: undefined, resetAtMs: undefined };

  if (cycle) {
    const resetAtMs = isPrepaid(limit) ? undefined : cycle.endDay * DAY_MS;
    const used = books.days.total(counter, cycle);
    const owed = limit.overage && books.days.total(owedCounterOf(limit), cycle);
    const standing = { ...unused, used, owed, startedAtMs: cycle.startDay * DAY_MS, resetAtMs };
    const paid = isPrepaid(limit) ? credits.of(counter, used) : undefined;
    const credited = paid && { credits: paid, amount: amount === null ? null : Math.max(0, amount + paid.total) };
    return { standing: credited ? { ...standing, ...credited } : standing, freesAtMs: () => resetAtMs };
  }
  // Calls at once are only ever held.
  if (window?.kind !== "recent") return { standing: unused, freesAtMs: () => undefined };

  const count = books.recent.countOf(counter);
  const used = count.used(window, nowMs);
  const freesAtMs = (leaving: number): number | undefined => count.freesAtMs(window, leaving, nowMs);
  // There is more room once anything leaves; at or over the limit, once all of the excess has too.
  const excess = amount === null ? 0 : used - amount;
  const resetAtMs =
    freesAtMs(Math.max(1, Math.min(excess + 1, used))) ?? (window.slides ? nowMs : window.leavesAtMs(nowMs));
  const departures = (): Departure[] => count.departures(window, MOST_DEPARTURES, nowMs);
  return { standing: { ...unused, used, resetAtMs }, freesAtMs, departures };
}
