import { dayOf } from "../../core/cycle.ts";
import { OTHER_ORGS } from "../../core/names.ts";
import { nearNames } from "../../core/near-names.ts";
import { IDLE_DAYS, USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import type { Bindings } from "../bindings.ts";
import { NEVER } from "../stored-object.ts";
import { Table } from "./table.ts";
import { callersWhere } from "./usage-backlog.ts";

const NEAR_NAMES = 5;

/** Well within the calls that one invocation may make. */
const ORGS_AT_ONCE = 100;

/** The last day of use of an organization that never becomes idle. */
export const FOR_GOOD = Number.MAX_SAFE_INTEGER;

export interface InvoiceQuery {
  /** The last name of the page before. */
  readonly after: string;
  /** An idle organization that was last used before this day has nothing to invoice. */
  readonly usedFromDay: number;
  readonly limit: number;
  /** The object calls that an invoice takes, and the `most` that a page may. */
  readonly calls: { readonly each: number; readonly perKey: number; readonly most: number };
}

export interface InvoicedOrgs {
  readonly orgs: readonly string[];
  readonly hasMore: boolean;
}

/** SQL for whether a row of `leads` is about one of these `orgs`, or about a caller that is nothing but that. */
export function isLeadOf(orgs: string): string {
  return `EXISTS (SELECT 1 FROM orgs WHERE org = leads.id AND ${orgs}) AND (leads.scope = 'org' OR (
    leads.id NOT IN (SELECT id FROM keys) AND NOT EXISTS (SELECT 1 FROM usage_months WHERE key_id = leads.id AND org != key_id)))`;
}

/**
 * Every organization that has a key, a record, a credit or reported usage. Its settings are in its own object. Anyone can
 * make one that has only usage, so that becomes idle, which lists leave out, and is forgotten once its usage is.
 */
export class OrgIndex extends Table {
  /** `search` is the name in lower case. SQLite's own `lower` knows only ASCII. */
  put(org: string | undefined, usedDay?: number): void {
    if (!org || org === OTHER_ORGS) return;
    this.db.exec(
      `INSERT INTO orgs (search, org, used_day, is_new) VALUES (?1, ?2, coalesce(?3, ?4), 1)
       ON CONFLICT DO UPDATE SET used_day = ?3, is_idle = 0 WHERE used_day < ?3`,
      ...[org.toLowerCase(), org, usedDay ?? null, dayOf(Date.now())],
    );
  }

  /** An export leaves out an organization that is new since it began, unless one of its keys names that. */
  includeInExport(orgs?: readonly string[]): void {
    const among = orgs ? "org IN (SELECT value FROM json_each(?))" : "? IS NULL";
    this.db.exec(`UPDATE orgs SET is_new = 0 WHERE is_new AND ${among}`, JSON.stringify(orgs) ?? null);
  }

  /** Asks some of those that have long been unused whether they have anything but usage. */
  async reviewSome(objects: Bindings["HEADGATE_ORGANIZATION"], nowMs: number): Promise<void> {
    const idleDay = dayOf(nowMs) - IDLE_DAYS;
    const query = "SELECT org FROM orgs WHERE is_idle = 0 AND used_day <= ? LIMIT ?";
    const asking = this.db.column<string>(query, idleDay, ORGS_AT_ONCE).map(async (org) => {
      const hasKeys = this.db.has("SELECT 1 FROM keys WHERE org = ? LIMIT 1", org);
      try {
        if (hasKeys || (await objects?.getByName(org).hasSettings())) this.put(org, FOR_GOOD);
        this.db.exec("UPDATE orgs SET is_idle = 1 WHERE org = ? AND used_day <= ?", org, idleDay);
      } catch {
        // It is asked again tomorrow.
        this.db.exec("UPDATE orgs SET used_day = max(used_day, ?) WHERE org = ?", idleDay + 1, org);
      }
    });
    await Promise.all(asking);
  }

  /** Deletes those whose usage is gone. Returns when to do so again. */
  expire(nowMs: number): number {
    const isGone = `is_idle = 1 AND used_day <= ${dayOf(nowMs) - IDLE_DAYS - USAGE_DAYS}`;
    this.db.exec(`DELETE FROM leads WHERE scope IN ('key', 'org') AND id IN (SELECT org FROM orgs WHERE ${isGone})
      AND ${isLeadOf(isGone)}; DELETE FROM orgs WHERE ${isGone}`);
    return this.dueAtMs(nowMs);
  }

  /** When there is next one to review or to delete. */
  dueAtMs(nowMs: number): number {
    const query = `SELECT min(used_day) FROM orgs WHERE is_idle = ? AND used_day < ${FOR_GOOD}`;
    const oldestDay = (isIdle: 0 | 1): number => this.db.column<number | null>(query, isIdle)[0] ?? NEVER;
    return Math.max(nowMs, (Math.min(oldestDay(0), oldestDay(1) + USAGE_DAYS) + IDLE_DAYS) * DAY_MS);
  }

  /** By name. One with too many keys for a page has one to itself. */
  toInvoice({ after, usedFromDay, limit, calls }: InvoiceQuery): InvoicedOrgs {
    // The pluses keep SQLite to the index of names, where a page costs the same however many there are.
    const query = "SELECT org FROM orgs WHERE org > ? AND (+is_idle = 0 OR +used_day >= ?) ORDER BY org LIMIT ?";
    const found = this.db.column<string>(query, after, usedFromDay, limit + 1);
    let left = calls.most;
    const end = found.findIndex((org, index) => {
      const [keys = 0] = this.db.column<number>(`SELECT count(*) FROM (${callersWhere("org = ?1")})`, org);
      left -= calls.each + calls.perKey * keys;
      return index === limit || (index > 0 && left < 0);
    });
    return { orgs: end < 0 ? found : found.slice(0, end), hasMore: end >= 0 };
  }

  has(org: string): boolean {
    return this.db.has("SELECT 1 FROM orgs WHERE org = ?", org);
  }

  /** The few that a mistyped name is most like. */
  near(typed: string): string[] {
    return nearNames(typed, this.db.column("SELECT org FROM orgs WHERE is_idle = 0")).slice(0, NEAR_NAMES);
  }
}
