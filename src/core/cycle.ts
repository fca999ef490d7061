import { DAY_MS, isoTime } from "./time.ts";

export const DEFAULT_RESET_DAY = 1;

export const MONTH_PATTERN = /^\d{4}-(?:0[1-9]|1[0-2])$/;

/** A budget cycle in UTC days since 1970. `endDay` is the first day of the next cycle. */
export interface Cycle {
  readonly startDay: number;
  readonly endDay: number;
}

export function dayOf(timeMs: number): number {
  return Math.floor(timeMs / DAY_MS);
}

/** A day as `YYYY-MM-DD`. */
export function dateOf(day: number): string {
  return isoTime(day * DAY_MS).slice(0, 10);
}

export function cycleAt(nowMs: number, resetDay: number): Cycle {
  const now = new Date(nowMs);
  const [year, month] = [now.getUTCFullYear(), now.getUTCMonth()];
  // Day 0 of a month is the last of the one before.
  const resetIn = (monthsAhead: number): number =>
    dayOf(Math.min(Date.UTC(year, month + monthsAhead, resetDay), Date.UTC(year, month + monthsAhead + 1, 0)));
  const thisMonth = resetIn(0);
  return dayOf(nowMs) >= thisMonth
    ? { startDay: thisMonth, endDay: resetIn(1) }
    : { startDay: resetIn(-1), endDay: thisMonth };
}
