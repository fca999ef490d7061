import { dayOf } from "../../core/cycle.ts";
import { byFigure, type Figure, type Figures } from "../../core/figures.ts";
import type { Lead, State } from "../../core/states.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { hasLead, idsLedTo, type LeadScope } from "./leads.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { COLUMNS, figuresAs, monthOf } from "./usage-tables.ts";

/** Up to this many rows that pass a filter are gathered and sorted. More are common enough to meet by reading in order. */
const FEW_ROWS = 1000;

/** A page gives up after this many rows, and says where to go on. */
const EXAMINED_ROWS = 1000;

/** Where a row stands: among those that were used, or else in the index's own order. */
export type ListPosition = readonly [figure: number, org: string, keyId: string] | readonly [place: string | number];

export interface ListingQuery {
  readonly scope: LeadScope;
  /** Only this organization's keys. */
  readonly org?: string;
  /** That organization asks, with no `sort`. Only what was used for it counts, and no other's row is read. */
  readonly isConfined?: boolean;
  /** Part of a name, in any case; for a key, also of its id, pk or organization. */
  readonly text?: string;
  /** Those that may be in this state. */
  readonly state?: State;
  /** The most this month first, and the unused last. Without it, keys go newest first and organizations by name. */
  readonly sort?: Figure;
  readonly after?: ListPosition;
  readonly limit: number;
}

export interface ListedRow {
  readonly id: string;
  readonly name: string;
  readonly org: string | null;
  /** This month's. A key's has what it used for other organizations too. */
  readonly figures: Figures;
  readonly position: ListPosition;
}

export interface Listing {
  readonly rows: readonly ListedRow[];
  /** Missing at the end of the list. */
  readonly next?: ListPosition;
}

const KEY_MONTH = sql`FROM usage_months WHERE key_id = u.key_id AND month = u.month`;

/** One that a passthrough caller was by itself is left out once that key belongs to another. */
export const IS_LISTED_ORG = sql`t.is_idle = 0
  AND NOT (t.org GLOB 'key_*' AND EXISTS (SELECT 1 FROM keys WHERE keys.id = t.org AND keys.org != t.org))`;

/** SQL for each index, as `t`, and its row of `usage_months`, as `u`. */
const INDEXES = {
  key: {
    table: sql`keys t`,
    id: sql`t.id`,
    name: sql`t.name`,
    place: sql`t.seq`,
    order: sql`t.seq DESC`,
    follows: (place: string | number): Sql => sql`t.seq < ${place}`,
    // A key that moved this month has a row under each organization, and the first stands for all.
    usage: sql`u.key_id = t.id AND (NOT u.is_split OR u.org = (SELECT min(org) ${KEY_MONTH}))`,
    // In rows from release 0.1, `search` lacks the organization. SQLite's own `lower` knows only ASCII.
    hasText: (text: string): Sql => sql`(instr(t.search, ${text}) OR instr(lower(t.org), ${text}))`,
    isListed: true,
  },
  org: {
    table: sql`orgs t`,
    id: sql`t.org`,
    name: sql`t.org`,
    place: sql`t.org`,
    order: sql`t.search, t.org`,
    follows: (place: string | number): Sql => sql`(t.search, t.org) > (${String(place).toLowerCase()}, ${place})`,
    usage: sql`u.org = t.org AND u.key_id = ''`,
    hasText: (text: string): Sql => sql`instr(t.search, ${text})`,
    isListed: IS_LISTED_ORG,
  },
};

type Row = Figures & Omit<ListedRow, "figures" | "position"> & Judged;
type Judged = { isMatch: number; place: string | number; usageOrg: string; usageKeyId: string };

/** A page of the keys or the organizations. Only a search for text reads all of an index. */
export function list({ db }: RegistryContext, query: ListingQuery): Listing {
  addUpUsage(db);
  const rows: ListedRow[] = [];
  let [examined, last]: [number, ListPosition | undefined] = [0, undefined];
  for (const [position, row] of inOrder(db, query)) {
    const { id, name, org, isMatch } = row;
    if (++examined > EXAMINED_ROWS || (isMatch && rows.length === query.limit)) return { rows, next: last };
    if (isMatch) rows.push({ id, name, org, figures: byFigure((figure) => row[figure]), position });
    last = position;
  }
  return { rows };
}

function* inOrder(db: Database, query: ListingQuery): Generator<[ListPosition, Row]> {
  const { scope, org, isConfined, text, state, sort, after } = query;
  const index = INDEXES[scope];
  const isOfOrg = org === undefined || sql`t.org = ${org}`;
  const filter = sql`${index.isListed} AND ${!text || index.hasText(text.toLowerCase())} AND ${isOfOrg}`;
  const isRare = state !== undefined && state !== "active" && !isConfined;
  const candidates = isRare ? idsInState(scope, state) : sql`SELECT ${index.id} FROM ${index.table} WHERE ${filter}`;
  const few = isRare || (sort && (text || org)) ? fewOf(db, candidates) : undefined;
  const firstRows = few ? EXAMINED_ROWS + 1 : (query.limit + 1) * (state ? 2 : 1);

  const listed = few ? sql`json_each(${few}) c CROSS JOIN ${index.table} ON ${index.id} = c.value` : index.table;
  // A plus before this keeps SQLite from reading the whole month to find a few rows of it.
  const ofMonth = sql`u.scope = ${scope} AND u.month = ${monthOf(dayOf(Date.now()))}`;
  const isItsOwn = isConfined ? sql`u.org = ${org} AND u.key_id = t.id` : index.usage;
  const itsUsage = sql`usage_months u ON ${isItsOwn} AND +${ofMonth}`;
  const select = (sorted: Sql | 0, isMatch: Sql | true, source: Sql): Sql =>
    sql`SELECT ${index.id} AS id, ${index.name} AS name, t.org, ${index.place} AS place, ${sorted} AS sorted,
      u.org AS usageOrg, u.key_id AS usageKeyId, ${figuresAs(isConfined ? ownPartOf : totalOf)},
      ${isMatch} AND ${!!few || !state || mayBeIn(scope, state)} AS isMatch FROM ${source} WHERE ${filter}`;

  if (sort && after?.length !== 1) {
    const used = (figure: Sql, source: Sql): Sql =>
      sql`${select(figure, true, source)} AND ${figure} > 0
        AND ${!after || sql`(${figure}, u.org, u.key_id) < (${after})`}`;
    const joined = sql`usage_months u CROSS JOIN ${index.table} ON ${index.usage}`;
    // Of many, nearly all come in order from an index, and those that must be added up are merged in.
    const all = few
      ? used(totalOf(sort), sql`${listed} CROSS JOIN ${itsUsage}`)
      : sql`${used(sql`u.${COLUMNS[sort]}`, sql`${joined} AND ${ofMonth} AND NOT u.is_split`)}
          UNION ALL ${used(totalOf(sort), sql`${joined} AND +${ofMonth} AND u.is_split`)}`;
    for (const row of inTwoSteps(db, sql`${all} ORDER BY sorted DESC, usageOrg DESC, usageKeyId DESC`, firstRows))
      yield [[row[sort], row.usageOrg, row.usageKeyId], row];
  }
  const others = sql`${select(0, !sort || sql`${totalOf(sort)} <= 0`, sql`${listed} LEFT JOIN ${itsUsage}`)}
    AND ${after?.length !== 1 || index.follows(after[0])} ORDER BY ${index.order}`;
  for (const row of inTwoSteps(db, others, firstRows)) yield [[row.place], row];
}

function totalOf(figure: Figure): Sql {
  return sql`iif(u.is_split, (SELECT sum(${COLUMNS[figure]}) ${KEY_MONTH}), ${ownPartOf(figure)})`;
}

function ownPartOf(figure: Figure): Sql {
  return sql`coalesce(u.${COLUMNS[figure]}, 0)`;
}

/** Reads beyond the `first` rows only if they are asked for. A cursor that is left half read would lock its tables. */
function* inTwoSteps(db: Database, query: Sql, first: number): Generator<Row> {
  const rows = db.rows<Row>`${query} LIMIT ${first}`;
  yield* rows;
  if (rows.length === first) yield* db.rows<Row>`${query} LIMIT ${EXAMINED_ROWS + 1 - first} OFFSET ${first}`;
}

/** The ids as JSON, or `undefined` if they are many. */
function fewOf(db: Database, query: Sql): string | undefined {
  const ids = db.column`${query} LIMIT ${FEW_ROWS + 1}`;
  return ids.length > FEW_ROWS ? undefined : JSON.stringify([...new Set(ids)]);
}

/** A key shares the states of its organization. */
function idsInState(scope: LeadScope, state: Lead["state"]): Sql {
  if (scope === "org") return idsLedTo("org", state);
  return sql`${idsLedTo("key", state)} UNION ALL
    SELECT keys.id FROM (${idsLedTo("org", state)}) led CROSS JOIN keys ON keys.org = led.id OR keys.id = led.id`;
}

function mayBeIn(scope: LeadScope, state: State): Sql {
  const isIn = (...states: Lead["state"][]): Sql =>
    scope === "org"
      ? hasLead("org", sql`t.org`, ...states)
      : sql`(${hasLead("key", sql`t.id`, ...states)} OR ${hasLead("org", sql`t.org, t.id`, ...states)})`;
  // A limit can ease at any time, so a lead to one rules nobody out.
  return state === "active" ? sql`NOT ${isIn("suspended", "expired", "revoked")}` : isIn(state);
}
