import type { DatedUsage } from "../../core/day-usage.ts";
import { sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { inTime } from "../sender.ts";
import { hasBacklog, workOffBacklog } from "./backlog.ts";
import { horizonDayOf } from "./usage-horizon.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { ALL, monthOf } from "./usage-tables.ts";
import { storedDays } from "./usage-totals.ts";

export interface UsageDays {
  readonly days: DatedUsage[];
  /** Every key from before the report has been asked for its usage. */
  readonly isComplete: boolean;
  /** An organization's days before this one are not among them. */
  readonly horizonDay: number;
}

export interface Senders {
  readonly ids: readonly string[];
  /** How many come after these. */
  readonly left: number;
  readonly horizonDay: number;
}

/** Where an organization's days from before the horizon are. */
export interface Sources {
  readonly keyIds: readonly string[];
  /** Those of the keys that can no longer be asked. */
  readonly erasedDays: readonly DatedUsage[];
}

/** The deployment's usage, as its keys have sent it. */
export const usageCalls = {
  /** The days of an organization from the horizon on, or without one all those of the deployment. */
  async usageDays(
    context: RegistryContext,
    org: string | undefined,
    fromDay: number,
    toDay: number,
  ): Promise<UsageDays> {
    const { db } = context;
    await workOffBacklog(context);
    addUpUsage(db);
    const horizonDay = horizonDayOf(db);
    const days = storedDays(db, org ?? ALL, ALL, org === undefined ? fromDay : Math.max(fromDay, horizonDay), toDay);
    return { days, isComplete: !hasBacklog(db), horizonDay };
  },

  /** Missing if more than `mostKeys` were used for the organization in the months of these days. */
  usageSources(
    { db }: RegistryContext,
    org: string,
    fromDay: number,
    toDay: number,
    mostKeys: number,
  ): Sources | undefined {
    const keys = db.rows<{ id: string; isErased: number }>`
      SELECT DISTINCT key_id AS id, key_id IN (SELECT id FROM erased_keys) AS isErased FROM usage_months
      WHERE org = ${org} AND key_id != '' AND month BETWEEN ${monthOf(fromDay)} AND ${toDay} LIMIT ${mostKeys + 1}`;
    if (keys.length > mostKeys) return undefined;
    return {
      keyIds: keys.flatMap(({ id, isErased }) => (isErased ? [] : id)),
      erasedDays: keys.flatMap(({ id, isErased }) => (isErased ? storedDays(db, org, id, fromDay, toDay) : [])),
    };
  },

  /** The keys that may have usage to send, in order: those of the index, and those that have sent any. */
  usageSenders({ db }: RegistryContext, org: string | undefined, afterId: string, limit: number): Senders {
    addUpUsage(db);
    const isOfOrg = org === undefined || sql`org = ${org}`;
    const rows = db.rows<{ id: string; total: number }>`SELECT id, count(*) OVER () AS total FROM (
      SELECT id FROM keys WHERE id > ${afterId} AND ${isOfOrg}
      UNION SELECT key_id FROM usage_months WHERE key_id > ${afterId} AND ${isOfOrg}) ORDER BY id LIMIT ${limit}`;
    return { ids: rows.map(({ id }) => id), left: (rows[0]?.total ?? 0) - rows.length, horizonDay: horizonDayOf(db) };
  },

  /** For more keys than one request may call. Returns whether each has sent all that it has. */
  askForUsage({ env }: RegistryContext, ids: readonly string[]): Promise<boolean[]> {
    return Promise.all(ids.map((id) => inTime(env.HEADGATE_KEY?.getByName(id).sendUsage()).then(Boolean, () => false)));
  },
};
