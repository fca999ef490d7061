import type { Erasure } from "../../core/erasure.ts";
import { ERASED_ORG } from "../../core/names.ts";
import { KEY_ID } from "../../wire/api-key.ts";
import { sha256Hex } from "../../wire/digest.ts";
import { type Database, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { inTime } from "../sender.ts";
import { FOR_GOOD } from "./bounds.ts";

/** The erasures that are under way, and what is remembered of finished ones so that nothing comes back. */

/** Where an entry of the audit log about a key can name an organization. */
const AUDITED_ORGS = [
  [sql`details`, "$.org"],
  [sql`changes`, "$.org.from"],
  [sql`changes`, "$.org.to"],
] as const;

/** A key's `state` is `waiting` until it has answered, and then `ended`, or `kept` if it belongs to another now. */
export type KeyFate = "ended" | "kept";

export type OpenErasure = Erasure & { actor: string };

export function isBeingErased(db: Database, org: string): boolean {
  return db.has`erasures WHERE org = ${org}`;
}

/** Set while nothing may be stored for this organization. */
export function closureOf(db: Database, org: string): Erasure | undefined {
  const replyKeepMs = db.value<number>`SELECT reply_keep_ms FROM closed_orgs WHERE digest = ${sha256Hex(org)}`;
  return replyKeepMs === undefined ? undefined : { org, replyKeepMs };
}

export function isErasedKey(db: Database, id: string): boolean {
  return db.has`erased_keys WHERE id = ${id}`;
}

export function erasuresBegun(db: Database): number {
  return db.value`SELECT begun FROM erasure_count` ?? 0;
}

/** Closes the organization, and lists every key that is its own or ever was. */
export function openErasure(db: Database, { org, actor, replyKeepMs }: OpenErasure): void {
  db.exec`INSERT INTO erasures VALUES (${[org, actor, replyKeepMs]})`;
  db.exec`DELETE FROM admins WHERE org = ${org} AND org != ''`;
  db.exec`REPLACE INTO erasure_count VALUES (1, ${erasuresBegun(db) + 1})`;
  db.exec`INSERT INTO closed_orgs VALUES (${[sha256Hex(org), replyKeepMs, FOR_GOOD, null]})
    ON CONFLICT DO UPDATE SET until_ms = ${FOR_GOOD}`;
  db.exec`INSERT OR IGNORE INTO erasure_keys (org, key_id) SELECT ${org}, id FROM (
    SELECT id FROM keys WHERE org = ${org} UNION SELECT key_id FROM usage_months WHERE org = ${org} AND scope = 'key'
    UNION SELECT key_id FROM observed WHERE org = ${org} UNION SELECT subject FROM audit
      WHERE action GLOB 'key.*' AND ${org} IN (${AUDITED_ORGS.map(([column, path]) => sql`${column} ->> ${path}`)}))`;
}

export function addKeyToErase(db: Database, org: string, id: string): void {
  db.exec`REPLACE INTO erasure_keys (org, key_id) VALUES (${org}, ${id})`;
}

/** Only an id that Headgate made is kept. One from an `auth` function may be a name. */
export function noteErasedKey(db: Database, id: string): void {
  if (KEY_ID.test(id)) db.exec`INSERT OR IGNORE INTO erased_keys VALUES (${id})`;
}

/** The last step. A table that can hold the name of an organization or of a key needs a line here. */
export function removeNamesOf(db: Database, org: string): void {
  const ended = sql`(SELECT key_id FROM erasure_keys WHERE org = ${org} AND state = 'ended')`;
  db.exec`DELETE FROM admins WHERE org = ${org} AND org != ''`;
  db.exec`DELETE FROM issues WHERE customer = ${org}`;
  db.exec`DELETE FROM audit WHERE customer = ${org}
    OR (action GLOB 'admin.*' AND ${org} IN (changes ->> '$.org.from', changes ->> '$.org.to'))
    OR (action GLOB 'org.*' AND subject = ${org}) OR (action GLOB 'key.*' AND subject IN ${ended})`;
  db.exec`UPDATE audit SET details = json_remove(details, '$.note') WHERE details ->> '$.org' = ${org}`;
  for (const [column, path] of AUDITED_ORGS)
    db.exec`UPDATE audit SET ${column} = json_set(${[column, path, ERASED_ORG]}) WHERE ${column} ->> ${path} = ${org}`;
  db.exec`DELETE FROM observed WHERE org = ${org} OR key_id IN ${ended}`;
  db.exec`DELETE FROM leads WHERE scope = 'org' AND id = ${org}`;
  db.exec`DELETE FROM leads WHERE scope = 'key' AND id IN ${ended}`;
  for (const table of [sql`handles`, sql`keys`]) db.exec`DELETE FROM ${table} WHERE id IN ${ended}`;
  db.exec`UPDATE keys SET org = NULL, search = lower(name || char(10) || id) WHERE org = ${org}`;
  for (const table of [sql`unpriced`, sql`orgs`, sql`org_backlog`, sql`erasure_keys`, sql`erasures`])
    db.exec`DELETE FROM ${table} WHERE org = ${org}`;
}

/** An admin has used the name of an erased organization again. */
export async function reopenOrg({ db, env }: RegistryContext, org: string): Promise<void> {
  await inTime(env.HEADGATE_ORGANIZATION?.getByName(org).reopen());
  db.exec`DELETE FROM closed_orgs WHERE digest = ${sha256Hex(org)}`;
}
