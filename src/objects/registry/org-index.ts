import { dayOf } from "../../core/cycle.ts";
import { OTHER_ORGS } from "../../core/names.ts";
import { nearNames } from "../../core/near-names.ts";
import { IDLE_DAYS, USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { inTime } from "../sender.ts";
import { NEVER } from "../stored-object.ts";
import { FOR_GOOD } from "./bounds.ts";
import { callersWhere } from "./usage-tables.ts";

const NEAR_NAMES = 5;

/** Well within the calls that one invocation may make. */
const ORGS_AT_ONCE = 100;

export interface InvoiceQuery {
  /** The last name of the page before. */
  readonly after: string;
  /** An idle organization that was last used before this day has nothing to invoice. */
  readonly usedFromDay: number;
  readonly limit: number;
  /** The object calls that an invoice takes, and the `most` that a page may. */
  readonly calls: { readonly each: number; readonly perKey: number; readonly most: number };
}

/**
 * Every organization that has a key, a record, a credit or reported usage. Its settings are in its own object. Anyone can
 * make one that has only usage, so that becomes idle, which lists leave out, and is forgotten once its usage is.
 */
export const orgCalls = {
  /** The few names that a mistyped one is most like, or `undefined` if an organization has this very name. */
  orgsMeantBy({ db }: RegistryContext, name: string): string[] | undefined {
    if (isIndexedOrg(db, name)) return undefined;
    return nearNames(name, db.column`SELECT org FROM orgs WHERE is_idle = 0`).slice(0, NEAR_NAMES);
  },

  /** By name. One with too many keys for a page has one to itself. */
  orgsToInvoice({ db }: RegistryContext, page: InvoiceQuery): { orgs: string[]; hasMore: boolean } {
    const { after, usedFromDay, limit, calls } = page;
    // The pluses keep SQLite to the index of names, where a page costs the same however many there are.
    const found = db.column<string>`SELECT org FROM orgs
      WHERE org > ${after} AND (+is_idle = 0 OR +used_day >= ${usedFromDay}) ORDER BY org LIMIT ${limit + 1}`;
    let left = calls.most;
    const end = found.findIndex((org, index) => {
      left -= calls.each + calls.perKey * db.count`(${callersWhere(sql`org = ${org}`)})`;
      return index === limit || (index > 0 && left < 0);
    });
    return { orgs: end < 0 ? found : found.slice(0, end), hasMore: end >= 0 };
  },
};

/** One that is used `FOR_GOOD` never becomes idle. `search` is the name in lower case, since SQLite's `lower` knows only ASCII. */
export function indexOrg(db: Database, org: string | null | undefined, usedDay?: number): void {
  if (!org || org === OTHER_ORGS) return;
  db.exec`INSERT INTO orgs (search, org, used_day, is_new)
    VALUES (${[org.toLowerCase(), org, usedDay ?? dayOf(Date.now())]}, 1)
    ON CONFLICT DO UPDATE SET used_day = ${usedDay}, is_idle = 0 WHERE used_day < ${usedDay}`;
}

export function isIndexedOrg(db: Database, org: string): boolean {
  return db.has`orgs WHERE org = ${org}`;
}

/** Asks some of those that have long been unused whether they have anything but usage. */
export async function reviewIdleOrgs({ db, env }: RegistryContext): Promise<void> {
  const idleDay = dayOf(Date.now()) - IDLE_DAYS;
  const unused = db.column<string>`SELECT org FROM orgs
    WHERE is_idle = 0 AND used_day <= ${idleDay} LIMIT ${ORGS_AT_ONCE}`;
  const asking = unused.map(async (org) => {
    const hasKeys = db.has`keys WHERE org = ${org}`;
    try {
      const isKept = hasKeys || (await inTime(env.HEADGATE_ORGANIZATION?.getByName(org).hasSettings()));
      // It may have been erased meanwhile, so this must add no row.
      if (isKept) db.exec`UPDATE orgs SET used_day = ${FOR_GOOD}, is_idle = 0 WHERE org = ${org}`;
      else db.exec`UPDATE orgs SET is_idle = 1 WHERE org = ${org} AND used_day <= ${idleDay}`;
    } catch {
      // It is asked again tomorrow.
      db.exec`UPDATE orgs SET used_day = max(used_day, ${idleDay + 1}) WHERE org = ${org}`;
    }
  });
  await Promise.all(asking);
}

/** Deletes those whose usage is gone. Returns when to do so again. */
export function expireOrgs(db: Database): number {
  const isGone = sql`is_idle = 1 AND used_day <= ${dayOf(Date.now()) - IDLE_DAYS - USAGE_DAYS}`;
  db.exec`DELETE FROM leads WHERE scope IN ('key', 'org') AND id IN (SELECT org FROM orgs WHERE ${isGone})
    AND ${isLeadOf(isGone)}`;
  db.exec`DELETE FROM orgs WHERE ${isGone}`;
  return orgsDueAtMs(db);
}

/** When there is next one to review or to delete. */
export function orgsDueAtMs(db: Database): number {
  const oldestDay = (isIdle: 0 | 1): number =>
    db.value`SELECT min(used_day) FROM orgs WHERE is_idle = ${isIdle} AND used_day < ${FOR_GOOD}` ?? NEVER;
  return Math.max(Date.now(), (Math.min(oldestDay(0), oldestDay(1) + USAGE_DAYS) + IDLE_DAYS) * DAY_MS);
}

/** Whether a row of `leads` is about one of these `orgs`, or about a caller that is nothing but that. */
export function isLeadOf(orgs: Sql): Sql {
  return sql`EXISTS (SELECT 1 FROM orgs WHERE org = leads.id AND ${orgs}) AND (leads.scope = 'org' OR (
    leads.id NOT IN (SELECT id FROM keys) AND NOT EXISTS (SELECT 1 FROM usage_months WHERE key_id = leads.id AND org != key_id)))`;
}
