import { MINUTE_MS } from "../../core/time.ts";
import { type Database, sql } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { closureOf } from "./erasures.ts";
import { hasLead } from "./leads.ts";

/** The revision of a key that has its place, and has yet to be issued. */
const RESERVED = -1;

/** Outlasts any call, so a place that is still reserved then was never filled. */
const RESERVED_MS = 10 * MINUTE_MS;

/** Of an organization's keys: those that are not revoked, and all that it has made itself. */
export type KeyCounts = { live: number; selfMade: number };

export interface IndexedKey {
  readonly id: string;
  readonly org: string | undefined;
  readonly name: string;
  readonly pk: string;
  /** Of the record that this was read from. A key that is new has none. */
  readonly revision?: number;
  /** Set if its organization made it. Only the first entry needs to say so. */
  readonly selfMadeAtMs?: number;
}

/** Every key, for the lists. Whether a key works is for its own object to say. */
export const keyCalls = {
  keyCounts({ db }: RegistryContext, org: string): KeyCounts {
    const isFilled = sql`revision != ${RESERVED} OR self_made_at_ms > ${Date.now() - RESERVED_MS}`;
    const isRevoked = hasLead("key", sql`keys.id`, "revoked");
    return db.exec<KeyCounts>`SELECT count(*) FILTER (WHERE (${isFilled}) AND NOT ${isRevoked}) AS live,
      count(self_made_at_ms) AS selfMade FROM keys WHERE org = ${org}`.one();
  },

  /** Lists a key that its organization is about to make, if it has fewer than the `most`. Returns what it had, unless it is erased. */
  reserveKey(context: RegistryContext, org: string, key: IndexedKey, most: KeyCounts): KeyCounts | undefined {
    if (closureOf(context.db, org)) return undefined;
    const had = keyCalls.keyCounts(context, org);
    if (had.live < most.live && had.selfMade < most.selfMade)
      indexKey(context.db, { ...key, revision: RESERVED, selfMadeAtMs: Date.now() });
    return had;
  },

  /** The keys that operators made for an organization: the newest first, and the revoked last. */
  givenKeys({ db }: RegistryContext, org: string, limit: number): string[] {
    return db.column`SELECT id FROM keys WHERE org = ${org} AND self_made_at_ms IS NULL
      ORDER BY ${hasLead("key", sql`keys.id`, "revoked")}, seq DESC LIMIT ${limit}`;
  },
};

/** Two changes to one key can arrive in either order, and the later record wins. */
export function indexKey(db: Database, { id, org, name, pk, revision = 0, selfMadeAtMs }: IndexedKey): void {
  const entry = [org, name, [name, id, pk, org].join("\n").toLowerCase(), revision];
  db.exec`INSERT INTO keys (id, self_made_at_ms, org, name, search, revision) VALUES (${[id, selfMadeAtMs, entry]})
    ON CONFLICT (id) DO UPDATE SET (org, name, search, revision) = (${entry})
    WHERE revision <= ${revision} AND (org, name, revision) IS NOT (${[org, name, revision]})`;
}
