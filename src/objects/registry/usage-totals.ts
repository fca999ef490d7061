import { cycleAt } from "../../core/cycle.ts";
import { type DatedUsage, type DayUsage, UNUSED_DAY } from "../../core/day-usage.ts";
import { FIGURE_NAMES, type Figure } from "../../core/figures.ts";
import { USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { sharesOf } from "../../core/usage-shares.ts";
import { figuresOf, sumOfDays } from "../../core/usage-sums.ts";
import { anyOf, type Database, type Sql, sql } from "../database.ts";
import { NEVER } from "../stored-object.ts";
import { horizonDayOf, keepsRowsOf, noteDropped, orgsDropped } from "./usage-horizon.ts";
import { ALL, COLUMNS, FIGURE_COLUMNS, firstKeptDay, MARK_SPLIT, monthOf, packDay, unpackDay } from "./usage-tables.ts";

/** Usage by day and by month, for each key, each organization and the deployment. */

/** All that a key has used on one day for one organization. */
export interface UsageShare {
  readonly org: string;
  readonly day: number;
  readonly usage: DayUsage;
}

/** `sentAtMs` tells the newer of two totals, whichever arrives first. */
type SentShare = UsageShare & { readonly keyId: string; readonly sentAtMs: number };

/** One row of `usage_days`, as it was and as it will be. */
interface Change {
  readonly org: string;
  readonly keyId: string;
  readonly day: number;
  readonly isStored: boolean;
  readonly before: DayUsage;
  readonly sentAtMs: number;
  after: DayUsage;
}

type DayRow = { day: number; usage: string };

/** The sums that one batch changes, so that each is read and written once. */
type Sums = Map<string, Change>;

/** Puts keys' totals in place of their earlier ones, and moves each sum by the difference. */
export function replaceTotals(db: Database, shares: readonly SentShare[]): void {
  const sums: Sums = new Map();
  const horizonDay = horizonDayOf(db);
  for (const { org, keyId, day, sentAtMs, usage } of shares) {
    const own = { ...readDay(db, org, keyId, day), after: usage };
    const isRowless = day < horizonDay && !own.isStored;
    if (day < firstKeptDay() || sentAtMs < own.sentAtMs) continue;
    if (isRowless && orgsDropped(db, keyId, day).includes(org)) continue;
    for (const sum of [sumIn(db, sums, org, day), sumIn(db, sums, ALL, day)])
      sum.after = sumOfDays(sumOfDays(sum.after, own.before, -1), usage);
    writeMonth(db, own);
    if (isRowless && !keepsRowsOf(db, keyId)) noteDropped(db, org, keyId, day);
    else writeDay(db, { ...own, sentAtMs });
    db.exec`${MARK_SPLIT} AND key_id = ${keyId} AND month = ${monthOf(day)}`;
  }
  for (const sum of sums.values()) {
    if (sum.org !== ALL) writeMonth(db, sum);
    if (sum.org === ALL || sum.day >= horizonDay) writeDay(db, sum);
  }
}

/** Of a key, or with `ALL` of a sum, oldest first. */
export function storedDays(db: Database, org: string, keyId: string, from: number, to: number): DatedUsage[] {
  const rows = db.rows<DayRow>`SELECT day, usage FROM usage_days
    WHERE org = ${org} AND key_id = ${keyId} AND day BETWEEN ${from} AND ${to} ORDER BY day`;
  return rows.map(({ day, usage }) => [day, unpackDay(usage)]);
}

/** Gives a key's dropped days their rows again, for its erasure to take out of the sums or to keep in its stead. */
export function reinstateDays(db: Database, keyId: string, days: readonly DatedUsage[]): void {
  for (const [day, whole] of days) {
    const orgs = orgsDropped(db, keyId, day);
    for (const { org = orgs[0], ...usage } of sharesOf(whole)) {
      const own = org !== undefined && orgs.includes(org) ? readDay(db, org, keyId, day) : undefined;
      if (own && !own.isStored) writeDay(db, { ...own, after: usage });
    }
  }
}

/** Deletes what these keys used for an organization, or else all its usage, and takes that out of the deployment's. */
export function eraseTotals(db: Database, org: string, keyIds?: readonly string[]): void {
  const isErased = sql`org = ${org} AND ${!keyIds || sql`key_id IN ${anyOf(keyIds)}`}`;
  const sums: Sums = new Map();
  const rows = db.exec<DayRow>`SELECT day, usage FROM usage_days
    WHERE ${isErased} AND key_id != '' AND day >= ${firstKeptDay()}`;
  for (const { day, usage } of rows) {
    const sum = sumIn(db, sums, ALL, day);
    sum.after = sumOfDays(sum.after, unpackDay(usage), -1);
  }
  db.transaction(() => {
    for (const sum of sums.values()) writeDay(db, sum);
    for (const table of [sql`usage_days`, sql`usage_months`]) db.exec`DELETE FROM ${table} WHERE ${isErased}`;
  });
}

/** Deletes up to `mostRows` of the months that are too old and of their days, and returns when to do so again. */
export function expireTotals(db: Database, mostRows: number): number {
  const deleteSome = (table: Sql, period: Sql): number =>
    db.rows`DELETE FROM ${table} WHERE (org, key_id, ${period}) IN (SELECT org, key_id, ${period} FROM ${table}
      WHERE scope IN ('key', 'org', 'all') AND ${period} < ${firstKeptDay()} LIMIT ${mostRows}) RETURNING 1`.length;
  const deleted = [deleteSome(sql`usage_days`, sql`day`), deleteSome(sql`usage_months`, sql`month`)];
  if (deleted.includes(mostRows)) return Date.now();
  const oldestDay = db.value<number>`SELECT min(day) FROM usage_days WHERE scope = 'all'`;
  return oldestDay === undefined ? NEVER : (cycleAt(oldestDay * DAY_MS, 1).endDay + USAGE_DAYS) * DAY_MS;
}

function sumIn(db: Database, sums: Sums, org: string, day: number): Change {
  const sum = sums.get(`${day} ${org}`) ?? readDay(db, org, ALL, day);
  sums.set(`${day} ${org}`, sum);
  return sum;
}

function readDay(db: Database, org: string, keyId: string, day: number): Change {
  const [row] = db.rows<{ sentAtMs: number; usage: string }>`SELECT sent_at_ms AS sentAtMs, usage FROM usage_days
    WHERE org = ${org} AND key_id = ${keyId} AND day = ${day}`;
  const before = row ? unpackDay(row.usage) : UNUSED_DAY;
  return { org, keyId, day, isStored: row !== undefined, before, after: before, sentAtMs: row?.sentAtMs ?? 0 };
}

function writeDay(db: Database, change: Change): void {
  const { org, keyId, day, sentAtMs, before, after } = change;
  const [usage, figures] = [packDay(after), figuresOf(after)];
  if (usage === packDay(before)) return;
  const columns = sql`sent_at_ms, usage, ${FIGURE_COLUMNS}`;
  const values = [sentAtMs, usage, FIGURE_NAMES.map((figure) => figures[figure])];
  db.exec`INSERT INTO usage_days (org, key_id, day, scope, ${columns})
    VALUES (${[org, keyId, day, scopeOf(change), values]})
    ON CONFLICT DO UPDATE SET (${columns}) = (${values})`;
}

function writeMonth(db: Database, change: Change): void {
  const [was, is] = [figuresOf(change.before), figuresOf(change.after)];
  const movedBy = (figure: Figure): number => is[figure] - was[figure];
  // Each index over a column that is set costs a row, so only the figures that changed are.
  const moved = FIGURE_NAMES.filter(movedBy);
  if (moved.length === 0) return;
  const columns = moved.map((figure) => COLUMNS[figure]);
  db.exec`INSERT INTO usage_months (org, key_id, month, scope, ${columns})
    VALUES (${[change.org, change.keyId, monthOf(change.day), scopeOf(change), moved.map(movedBy)]})
    ON CONFLICT DO UPDATE SET ${columns.map((column) => sql`${column} = ${column} + excluded.${column}`)}`;
}

function scopeOf({ org, keyId }: Change): "key" | "org" | "all" {
  return keyId !== ALL ? "key" : org !== ALL ? "org" : "all";
}
