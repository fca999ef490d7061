import { cycleAt, dayOf } from "../../core/cycle.ts";
import type { Figure, Figures } from "../../core/figures.ts";
import { DAY_MS } from "../../core/time.ts";
import { type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { horizonDayOf } from "./usage-horizon.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { COLUMNS, FIGURE_COLUMNS, figuresAs, firstKeptDay } from "./usage-tables.ts";

export interface RankingQuery {
  readonly scope: "key" | "org";
  /** Only what was used for this one. */
  readonly org?: string;
  readonly fromDay: number;
  readonly toDay: number;
  /** The most first; or by organization and key, which is an order that new usage does not disturb. */
  readonly sort: Figure | "name";
  /** The last row of the page before. */
  readonly after?: readonly [figure: number, org: string, keyId: string];
  readonly limit: number;
}

/** A key that has moved has a row for each organization. */
type RankedRow = Figures & { org: string; keyId: string; name: string | null; presentOrg: string | null };

/** A period that needs single days from before the horizon has no ranking. */
type Ranking = RankedRow[] | { readonly horizonDay: number };

/** One calendar month is read from an index, a page at a time. Any other period adds up its months and odd days. */
export function rankedUsage({ db }: RegistryContext, query: RankingQuery): Ranking {
  addUpUsage(db);
  const { scope, org, sort, after, limit } = query;
  const { months, days } = piecesOf(query);
  const horizonDay = horizonDayOf(db);
  if (days.some((day) => day < horizonDay)) return { horizonDay };
  // The plus has SQLite find one organization's rows by its name, and not among all of the period.
  const whose = org === undefined ? sql`scope = ${scope}` : sql`+scope = ${scope} AND org = ${org}`;
  const rowsIn = (table: Sql, isInPeriod: Sql): Sql =>
    sql`SELECT org, key_id, ${FIGURE_COLUMNS} FROM ${table} WHERE ${whose} AND ${isInPeriod}`;
  const ofMonths = rowsIn(sql`usage_months`, sql`month IN (${months})`);
  const added = sql`SELECT org, key_id, ${FIGURE_COLUMNS.map((column) => sql`sum(${column}) AS ${column}`)}
    FROM (${ofMonths} UNION ALL ${rowsIn(sql`usage_days`, sql`day IN (${days})`)}) GROUP BY org, key_id`;

  const order = sort === "name" ? [sql`org`, sql`key_id`] : [COLUMNS[sort], sql`org`, sql`key_id`];
  const [direction, follows] = sort === "name" ? [sql`ASC`, sql`>`] : [sql`DESC`, sql`<`];
  return db.rows<RankedRow>`SELECT org, key_id AS keyId, ${figuresAs((figure) => COLUMNS[figure])},
      (SELECT name FROM keys WHERE id = key_id) AS name, (SELECT org FROM keys WHERE id = key_id) AS presentOrg
    FROM (${months.length === 1 && days.length === 0 ? ofMonths : added})
    WHERE ${!after || sql`(${order}) ${follows} (${after.slice(-order.length)})`}
    ORDER BY ${order.map((column) => sql`${column} ${direction}`)} LIMIT ${limit}`;
}

/** The months that a period covers, and its other days. A month is covered even without the days that are yet to come. */
function piecesOf({ fromDay, toDay }: RankingQuery): { months: number[]; days: number[] } {
  const [months, days]: [number[], number[]] = [[], []];
  const today = dayOf(Date.now());
  for (let day = Math.max(fromDay, firstKeptDay()); day <= Math.min(toDay, today); ) {
    const { startDay, endDay } = cycleAt(day * DAY_MS, 1);
    const isCovered = day === startDay && toDay >= Math.min(endDay - 1, today);
    (isCovered ? months : days).push(day);
    day = isCovered ? endDay : day + 1;
  }
  return { months, days };
}
