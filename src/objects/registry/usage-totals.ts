import { cycleAt } from "../../core/cycle.ts";
import { type DayUsage, UNUSED_DAY } from "../../core/day-usage.ts";
import { FIGURE_NAMES, type Figure } from "../../core/figures.ts";
import { USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { sharesOf } from "../../core/usage-shares.ts";
import { figuresOf, sumOfDays } from "../../core/usage-sums.ts";
import type { SeriesEntry } from "../series.ts";
import { NEVER } from "../stored-object.ts";
import { Table } from "./table.ts";
import { UsageHorizon } from "./usage-horizon.ts";
import type { SentShare } from "./usage-inbox.ts";
import { ALL, COLUMNS, firstKeptDay, MARK_SPLIT, monthOf, packDay, unpackDay } from "./usage-tables.ts";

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

/** The sums that one batch changes, so that each is read and written once. */
type Sums = Map<string, Change>;

/** Usage by day and by month, for each key, each organization and the deployment. */
export class UsageTotals extends Table {
  readonly #horizon = new UsageHorizon(this.db);

  /** Puts keys' totals in place of their earlier ones, and moves each sum by the difference. */
  replace(shares: readonly SentShare[], nowMs: number): void {
    const sums: Sums = new Map();
    const horizonDay = this.#horizon.day;
    for (const { org, keyId, day, sentAtMs, usage } of shares) {
      const own = { ...this.#read(org, keyId, day), after: usage };
      const isRowless = day < horizonDay && !own.isStored;
      if (day < firstKeptDay(nowMs) || sentAtMs < own.sentAtMs) continue;
      if (isRowless && this.#horizon.orgsDropped(keyId, day).includes(org)) continue;
      for (const sum of [this.#sumIn(sums, org, day), this.#sumIn(sums, ALL, day)]) {
        sum.after = sumOfDays(sumOfDays(sum.after, own.before, -1), usage);
      }
      this.#writeMonth(own);
      if (isRowless && !this.#horizon.keepsRowsOf(keyId)) this.#horizon.noteDropped(org, keyId, day);
      else this.#writeDay({ ...own, sentAtMs });
      this.db.exec(`${MARK_SPLIT} AND key_id = ? AND month = ?`, keyId, monthOf(day));
    }
    for (const sum of sums.values()) {
      if (sum.org !== ALL) this.#writeMonth(sum);
      if (sum.org === ALL || sum.day >= horizonDay) this.#writeDay(sum);
    }
  }

  /** The stored days of a key, or with `ALL` of a sum, oldest first. */
  days(org: string, keyId: string, fromDay: number, toDay: number): SeriesEntry<DayUsage>[] {
    return this.db
      .rows<{ day: number; usage: string }>(
        "SELECT day, usage FROM usage_days WHERE org = ? AND key_id = ? AND day BETWEEN ? AND ? ORDER BY day",
        ...[org, keyId, fromDay, toDay],
      )
      .map(({ day, usage }) => [day, unpackDay(usage)]);
  }

  /** Gives a key's dropped days their rows again, for its erasure to take out of the sums or to keep in its stead. */
  reinstate(keyId: string, days: readonly SeriesEntry<DayUsage>[]): void {
    for (const [day, whole] of days) {
      const orgs = this.#horizon.orgsDropped(keyId, day);
      for (const { org = orgs[0], ...usage } of sharesOf(whole)) {
        const own = org !== undefined && orgs.includes(org) ? this.#read(org, keyId, day) : undefined;
        if (own && !own.isStored) this.#writeDay({ ...own, after: usage });
      }
    }
  }

  /** Deletes what these keys used for an organization, or else all its usage, and takes that out of the deployment's. */
  erase(org: string, nowMs: number, keyIds?: readonly string[]): void {
    const rows = `WHERE org = ? ${keyIds ? "AND key_id IN (SELECT value FROM json_each(?))" : ""}`;
    const values = keyIds ? [org, JSON.stringify(keyIds)] : [org];
    const sums: Sums = new Map();
    const query = `SELECT day, usage FROM usage_days ${rows} AND key_id != '' AND day >= ${firstKeptDay(nowMs)}`;
    for (const { day, usage } of this.db.exec<{ day: number; usage: string }>(query, ...values)) {
      const sum = this.#sumIn(sums, ALL, day);
      sum.after = sumOfDays(sum.after, unpackDay(usage), -1);
    }
    for (const sum of sums.values()) this.#writeDay(sum);
    for (const table of ["usage_days", "usage_months"]) this.db.exec(`DELETE FROM ${table} ${rows}`, ...values);
  }

  /** Deletes up to `mostRows` of the months that are too old and of their days, and returns when to do so again. */
  expire(mostRows: number, nowMs: number): number {
    const deleteSome = (table: string, period: string): number =>
      this.db.rows(
        `DELETE FROM ${table} WHERE (org, key_id, ${period}) IN (
           SELECT org, key_id, ${period} FROM ${table} WHERE scope IN ('key', 'org', 'all') AND ${period} < ? LIMIT ?
         ) RETURNING 1`,
        ...[firstKeptDay(nowMs), mostRows],
      ).length;
    if (Math.max(deleteSome("usage_days", "day"), deleteSome("usage_months", "month")) === mostRows) return nowMs;
    const [oldestDay] = this.db.column<number>("SELECT day FROM usage_days WHERE scope = 'all' ORDER BY day LIMIT 1");
    return oldestDay === undefined ? NEVER : (cycleAt(oldestDay * DAY_MS, 1).endDay + USAGE_DAYS) * DAY_MS;
  }

  #sumIn(sums: Sums, org: string, day: number): Change {
    const sum = sums.get(`${day} ${org}`) ?? this.#read(org, ALL, day);
    sums.set(`${day} ${org}`, sum);
    return sum;
  }

  #read(org: string, keyId: string, day: number): Change {
    const [row] = this.db.rows<{ sentAtMs: number; usage: string }>(
      "SELECT sent_at_ms AS sentAtMs, usage FROM usage_days WHERE org = ? AND key_id = ? AND day = ?",
      ...[org, keyId, day],
    );
    const before = row ? unpackDay(row.usage) : UNUSED_DAY;
    return { org, keyId, day, isStored: row !== undefined, before, after: before, sentAtMs: row?.sentAtMs ?? 0 };
  }

  #writeDay(change: Change): void {
    const { org, keyId, day, sentAtMs, before, after } = change;
    const [usage, figures] = [packDay(after), figuresOf(after)];
    if (usage === packDay(before)) return;
    const columns = ["sent_at_ms", "usage", ...FIGURE_NAMES.map((figure) => COLUMNS[figure])];
    this.db.exec(
      `INSERT INTO usage_days (org, key_id, day, scope, ${columns}) VALUES (?, ?, ?, ?, ${columns.map(() => "?")})
       ON CONFLICT DO UPDATE SET ${columns.map((column) => `${column} = excluded.${column}`)}`,
      ...[org, keyId, day, scopeOf(change), sentAtMs, usage, ...FIGURE_NAMES.map((figure) => figures[figure])],
    );
  }

  #writeMonth(change: Change): void {
    const [was, is] = [figuresOf(change.before), figuresOf(change.after)];
    const movedBy = (figure: Figure): number => is[figure] - was[figure];
    // Each index over a column that is set costs a row, so only the figures that changed are.
    const moved = FIGURE_NAMES.filter(movedBy);
    if (moved.length === 0) return;
    const columns = moved.map((figure) => COLUMNS[figure]);
    this.db.exec(
      `INSERT INTO usage_months (org, key_id, month, scope, ${columns}) VALUES (?, ?, ?, ?, ${columns.map(() => "?")})
       ON CONFLICT DO UPDATE SET ${columns.map((column) => `${column} = ${column} + excluded.${column}`)}`,
      ...[change.org, change.keyId, monthOf(change.day), scopeOf(change), ...moved.map(movedBy)],
    );
  }
}

function scopeOf({ org, keyId }: Change): "key" | "org" | "all" {
  return keyId !== ALL ? "key" : org !== ALL ? "org" : "all";
}
