import { lastingLead } from "../../core/states.ts";
import { type Database, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { FOR_GOOD, nextPlace } from "./bounds.ts";
import { addKeyToErase, closureOf, isBeingErased, isErasedKey, reopenOrg } from "./erasures.ts";
import { type IndexedKey, indexKey } from "./key-index.ts";
import { replaceLeads } from "./leads.ts";
import { indexOrg } from "./org-index.ts";

const KEPT_ENTRIES = 100_000;
const KEPT_OF_A_CUSTOMER = 500;

export interface StoredAuditEntry {
  readonly actor: string;
  /** The organization to which the actor is confined. */
  readonly customer?: string | null;
  readonly action: string;
  /** A key's id, an organization's name or an admin's id. */
  readonly subject: string;
  /** What was asked for, as JSON. */
  readonly details: string;
  /** What each field went from and to, as JSON. */
  readonly changes?: string;
}

type AuditRow = { seq: number; atMs: number } & Required<StoredAuditEntry>;

/** Who changed what. The oldest entries give way. */
export const auditCalls = {
  /** Logs a change and its parts, and indexes the keys that it made or renamed. */
  async record(
    context: RegistryContext,
    entry: StoredAuditEntry,
    changed: readonly IndexedKey[],
    parts: readonly StoredAuditEntry[] = [],
  ): Promise<void> {
    const { db } = context;
    // A change that crossed an erasure must not bring a name back.
    if (entry.customer && closureOf(db, entry.customer)) return;
    const keys = changed.filter(({ id }) => !isErasedKey(db, id));
    const entries = [...parts, entry].filter(({ subject }) => !isErasedKey(db, subject));
    const named = new Set(keys.flatMap(({ org }) => org ?? []));
    if (entry.action.startsWith("org.")) named.add(entry.subject);
    for (const org of named) if (closureOf(db, org) && !isBeingErased(db, org)) await reopenOrg(context, org);
    db.transaction(() => {
      for (const key of keys) indexKey(db, key);
      for (const { id, org } of keys) if (org && isBeingErased(db, org)) addKeyToErase(db, org, id);
      for (const org of named) indexOrg(db, org, FOR_GOOD);
      for (const logged of entries) appendAudit(db, logged);
      // The key says so too, but only after its place under the cap may be wanted.
      if (entry.action === "key.revoke" && keys.length > 0)
        replaceLeads(db, "key", entry.subject, [lastingLead("revoked")]);
    });
  },

  /** Newest first. `withKeys` adds the keys that an organization has now, and those that have left it, up to their move. */
  audit(
    { db }: RegistryContext,
    subject: string | undefined,
    beforeSeq: number,
    limit: number,
    withKeys = false,
  ): AuditRow[] {
    const isOfItsKeys = sql`action GLOB 'key.*'
      AND (subject IN (SELECT id FROM keys WHERE org = ${subject})
        OR seq <= (SELECT seq FROM moves WHERE id = subject))`;
    return db.rows`WITH moves AS MATERIALIZED (
        SELECT subject AS id, max(seq) AS seq FROM audit
        WHERE action = 'key.update' AND changes ->> '$.org.from' = ${subject} GROUP BY subject)
      SELECT seq, at_ms AS atMs, actor, customer, action, subject, details, changes FROM audit
      WHERE seq < ${beforeSeq} AND (subject = coalesce(${subject}, subject) OR ${withKeys && isOfItsKeys})
      ORDER BY seq DESC LIMIT ${limit}`;
  },

  isAudited({ db }: RegistryContext, action: string, subject: string, reference: string): boolean {
    return db.has`audit WHERE (action, subject, details ->> '$.reference') = (${[action, subject, reference]})
      ORDER BY seq DESC`;
  },
};

export function appendAudit(db: Database, entry: StoredAuditEntry, atMs: number = Date.now()): void {
  const { actor, customer = null, action, subject, details, changes = "{}" } = entry;
  const place = nextPlace(db, sql`audit`, customer, customer === null ? KEPT_ENTRIES : KEPT_OF_A_CUSTOMER);
  db.exec`INSERT INTO audit (at_ms, actor, customer, place, action, subject, details, changes)
    VALUES (${[atMs, actor, customer, place, action, subject, details, changes]})`;
}
