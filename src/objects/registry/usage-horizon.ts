import { dayOf } from "../../core/cycle.ts";
import { type Database, sql } from "../database.ts";
import { ALL, monthOf } from "./usage-tables.ts";

/**
 * Bounds the database. When it is full, the daily rows of keys and organizations give way, the oldest day first. A
 * key's month has a bit for each day that it counts and that has no row, so a day that is sent again is not added twice.
 */

/** Of an object's 10 GB. The rest is for what arrives before room is made. */
const MOST_BYTES = 9_000_000_000;

/** A day that has lost its row can no longer be corrected, so the days that may still change stay whatever they take. */
const LEAST_KEPT_DAYS = 7;

/** An erased key's rows are the only copy of its days, and an erasure that is under way has yet to read its keys'. */
const IS_NEEDED = sql`(EXISTS (SELECT 1 FROM erased_keys WHERE id = own.key_id)
  OR own.key_id IN (SELECT key_id FROM erasure_keys))`;

/** The first day that has all its rows: 0 until the database has been full. It never moves back. */
export function horizonDayOf(db: Database): number {
  return db.value`SELECT day FROM usage_horizon` ?? 0;
}

/** Whether `makeRoom` has something to do, as far as that is cheap to tell. */
export function isCrowded(db: Database): boolean {
  return db.sizeBytes > MOST_BYTES && horizonDayOf(db) <= dayOf(Date.now()) - LEAST_KEPT_DAYS;
}

/** Drops up to `mostRows` if the database is too large. Returns whether it found any. */
export function makeRoom(db: Database, mostRows: number): boolean {
  let left = mostRows;
  db.transaction(() => {
    while (left > 0 && db.sizeBytes > MOST_BYTES) {
      const dropped = db.rows<{ org: string; keyId: string; day: number }>`DELETE FROM usage_days
        WHERE (org, key_id, day) IN (SELECT org, key_id, day FROM usage_days own
          WHERE scope IN ('key', 'org') AND day < ${horizonDayOf(db)} AND NOT ${IS_NEEDED} LIMIT ${left})
        RETURNING org, key_id AS keyId, day`;
      for (const { org, keyId, day } of dropped) if (keyId !== ALL) noteDropped(db, org, keyId, day);
      if (dropped.length === 0 && !advanceHorizon(db)) break;
      left -= dropped.length;
    }
  });
  return left < mostRows;
}

export function keepsRowsOf(db: Database, keyId: string): boolean {
  return db.has`(SELECT ${keyId} AS key_id) own WHERE ${IS_NEEDED}`;
}

export function noteDropped(db: Database, org: string, keyId: string, day: number): void {
  db.exec`INSERT INTO usage_months (org, key_id, month, scope, dropped_days)
    VALUES (${[org, keyId, monthOf(day), "key", bitOf(day)]})
    ON CONFLICT DO UPDATE SET dropped_days = dropped_days | ${bitOf(day)}`;
}

/** The organizations for which a key's day is counted, and has lost its row. */
export function orgsDropped(db: Database, keyId: string, day: number): string[] {
  return db.column`SELECT org FROM usage_months
    WHERE key_id = ${keyId} AND month = ${monthOf(day)} AND dropped_days & ${bitOf(day)}`;
}

export function hasDroppedDays(db: Database, keyId: string): boolean {
  return db.has`usage_months WHERE key_id = ${keyId} AND dropped_days`;
}

/** Past the oldest day that was used, unless that is too recent. */
function advanceHorizon(db: Database): number | undefined {
  return db.value`REPLACE INTO usage_horizon SELECT 1, day + 1 FROM usage_days WHERE scope = 'org'
    AND day BETWEEN ${horizonDayOf(db)} AND ${dayOf(Date.now()) - LEAST_KEPT_DAYS} ORDER BY day LIMIT 1 RETURNING day`;
}

function bitOf(day: number): number {
  return 2 ** (day - monthOf(day));
}
