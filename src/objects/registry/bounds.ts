import { OBSERVED_DAYS, REFUSAL_DAYS, USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { type Database, type Sql, sql } from "../database.ts";
import { NEVER } from "../stored-object.ts";

/** As a day or a time in a column: it never comes. */
export const FOR_GOOD = Number.MAX_SAFE_INTEGER;

/** A caller's row of `handles` is written again only this seldom, and so is kept this much longer. */
export const HANDLE_RENEW_DAYS = 30;

/** The tables whose rows go by one column: its unit, and for how many of those a row is kept past it. */
const EXPIRING = [
  { table: sql`observed`, column: sql`day`, unitMs: DAY_MS, kept: OBSERVED_DAYS },
  { table: sql`unpriced`, column: sql`day`, unitMs: DAY_MS, kept: REFUSAL_DAYS },
  { table: sql`handles`, column: sql`day`, unitMs: DAY_MS, kept: USAGE_DAYS + HANDLE_RENEW_DAYS },
  { table: sql`sessions`, column: sql`expires_at_ms`, unitMs: 1, kept: 0 },
  { table: sql`leads`, column: sql`until_ms`, unitMs: 1, kept: 0 },
  { table: sql`closed_orgs`, column: sql`until_ms`, unitMs: 1, kept: 0 },
];

/** Deletes what is too old, and returns when to do so again. */
export function expireRows(db: Database): number {
  const dueTimesMs = EXPIRING.map(({ table, column, unitMs, kept }) => {
    db.exec`DELETE FROM ${table} WHERE ${column} <= ${Math.floor(Date.now() / unitMs) - kept}`;
    const oldest = db.value<number>`SELECT min(${column}) FROM ${table} WHERE ${column} < ${FOR_GOOD}`;
    return ((oldest ?? NEVER) + kept) * unitMs;
  });
  return Math.min(...dueTimesMs);
}

/**
 * For a log in which the operators and each `customer` keep their own latest rows, so that none can push out another's.
 * Makes room for one more, and returns its `place` among them. A row of an earlier release has its `seq` for that.
 */
export function nextPlace(db: Database, table: Sql, customer: string | null, keptRows: number): number {
  const own = sql`FROM ${table} WHERE customer IS ${customer}`;
  const place = 1 + (db.value<number>`SELECT coalesce(place, seq) ${own} ORDER BY seq DESC LIMIT 1` ?? 0);
  db.exec`DELETE FROM ${table} WHERE seq = (SELECT min(seq) ${own}) AND coalesce(place, seq) <= ${place - keptRows}`;
  return place;
}
