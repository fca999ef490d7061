import type { Position, Section } from "../../core/backup.ts";
import { anyOf, type Sql, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { erasuresBegun } from "./erasures.ts";
import { addUpUsage } from "./usage-inbox.ts";
import { unpackDay } from "./usage-tables.ts";

interface Source {
  /** The members of each row, as a backup names them. */
  readonly columns: Sql;
  readonly from: Sql;
  /** Unique, and served by an index, so that each page costs only its own rows. */
  readonly order: readonly Sql[];
  /** For a row that a backup has in another form than the table. */
  readonly unpack?: (members: Members) => Members;
}

const ADMIN = sql`id, name, role, digest, created_at_ms AS createdAtMs`;

const SOURCES: Readonly<Record<Section, Source>> = {
  settings: {
    columns: sql`revision, changes`,
    from: sql`settings WHERE TRUE`,
    order: [sql`id`],
    unpack: (members) => ({ ...members, changes: JSON.parse(String(members.changes)) }),
  },
  org: { columns: sql`org`, from: sql`orgs WHERE NOT is_new`, order: [sql`search`, sql`org`] },
  caller: {
    columns: sql`DISTINCT key_id AS id`,
    from: sql`usage_months INDEXED BY usage_months_by_key
      WHERE key_id != '' AND key_id NOT IN (SELECT id FROM keys) AND key_id NOT IN (SELECT id FROM erased_keys)`,
    order: [sql`key_id`],
  },
  key: { columns: sql`id, name, org`, from: sql`keys WHERE TRUE`, order: [sql`seq`] },
  "erased-key": { columns: sql`id`, from: sql`erased_keys WHERE TRUE`, order: [sql`id`] },
  // Any other key has its own usage, and sends it again after a restore.
  usage: {
    columns: sql`DISTINCT id, days.org, day, usage`,
    from: sql`erased_keys CROSS JOIN usage_months AS months ON months.key_id = id
      CROSS JOIN usage_days AS days ON days.org = months.org AND days.key_id = id AND day BETWEEN month AND month + 30
      WHERE TRUE`,
    order: [sql`id`, sql`days.org`, sql`day`],
    unpack: (members) => ({ ...members, usage: JSON.stringify(unpackDay(String(members.usage))) }),
  },
  observed: {
    columns: sql`day, key_id AS id, limit_name AS "limit", org, count, peak,
      peak_burst AS peakBurst, last_at_ms AS lastAtMs`,
    from: sql`observed WHERE TRUE`,
    order: [sql`day`, sql`key_id`, sql`limit_name`],
  },
  admin: { columns: ADMIN, from: sql`admins WHERE org = ''`, order: [sql`rowid`] },
  // Apart, since release 0.2 would drop the `org` from an admin's line. It refuses a line of this type.
  "org-admin": { columns: sql`${ADMIN}, org`, from: sql`admins WHERE org != ''`, order: [sql`rowid`] },
  audit: {
    columns: sql`at_ms AS atMs, actor, customer, action, subject, details, changes`,
    from: sql`audit WHERE TRUE`,
    order: [sql`seq`],
  },
};

type Members = Record<string, string | number | null>;

export interface BackupRow {
  readonly members: Members;
  readonly position: Position;
}

export const exportCalls = {
  /** How many objects the backup has, and how many erasures there have been. Missing while one is under way. */
  beginExport({ db }: RegistryContext): { orgs: number; keys: number; erasures: number } | undefined {
    if (db.has`erasures`) return undefined;
    addUpUsage(db);
    db.exec`UPDATE orgs SET is_new = 0 WHERE is_new`;
    const count = ({ columns, from }: Source): number => db.count`(SELECT ${columns} FROM ${from})`;
    return { orgs: count(SOURCES.org), keys: count(SOURCES.key) + count(SOURCES.caller), erasures: erasuresBegun(db) };
  },

  /** Takes in the new organizations that a page's keys name. Returns false if an erasure has begun since the export did. */
  continueExport({ db }: RegistryContext, erasuresBefore: number, named: readonly string[]): boolean {
    db.exec`UPDATE orgs SET is_new = 0 WHERE is_new AND org IN ${anyOf(named)}`;
    return erasuresBegun(db) === erasuresBefore;
  },

  /** The rows of one section that come after a position. */
  backupPage({ db }: RegistryContext, section: Section, after: Position, limit: number): BackupRow[] {
    addUpUsage(db);
    const { columns, from, order, unpack = (members: Members): Members => members } = SOURCES[section];
    const isFirst = after.length !== order.length;
    const rows = db.rows<Members>`SELECT ${columns}, json_array(${order}) AS position FROM ${from}
      AND ${isFirst || sql`(${order}) > (${after})`} ORDER BY ${order} LIMIT ${limit}`;
    return rows.map(({ position, ...members }) => ({ members: unpack(members), position: JSON.parse(`${position}`) }));
  },
};
