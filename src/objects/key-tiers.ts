import { DAY_MS } from "../core/time.ts";
import { type Database, sql } from "./database.ts";

const SCHEMA = sql`
  CREATE TABLE key_tiers (key_id TEXT PRIMARY KEY, tier TEXT, day INTEGER, sequence INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX key_tiers_by_tier ON key_tiers (tier) WHERE tier IS NOT NULL;
  CREATE INDEX key_tiers_by_day ON key_tiers (day) WHERE day IS NOT NULL;
  CREATE INDEX key_tiers_gone ON key_tiers (sequence) WHERE tier IS NULL AND day IS NULL`;

/** It reads one row for each tier, however many keys have it. An `auth` function may give any number of names. */
const DISTINCT_TIERS = sql`
  WITH RECURSIVE found (name) AS (
    SELECT '' UNION ALL SELECT (SELECT min(tier) FROM key_tiers WHERE tier > name) FROM found WHERE name IS NOT NULL
  ) SELECT name FROM found WHERE name > '' LIMIT 100`;

/** What a key tells its organization. */
export interface KeyTier {
  /** Missing if it has none, no longer works, or has left. */
  readonly tier?: string;
  /** The tier that it had, if its organization revoked it. */
  readonly keptTier?: string;
  /** For a tier that only an `auth` function gives: when the caller last called. */
  readonly day?: number;
  /** The time of sending, so that a late message does not undo a newer one. */
  readonly sequence: number;
}

/** The tiers of one organization's keys. No backup has them, since each key that is restored tells its own again. */
export class KeyTiers {
  readonly #db: Database;
  #hasTable: boolean;

  constructor(db: Database) {
    this.#db = db;
    this.#hasTable = db.hasTable("key_tiers");
  }

  /** Missing if no key has one. */
  names(): string[] | undefined {
    const names = this.#hasTable ? this.#db.column<string>`${DISTINCT_TIERS}` : [];
    return names.length > 0 ? names : undefined;
  }

  note(keyId: string, { tier, day, sequence }: KeyTier): void {
    if (!this.#hasTable) this.#db.exec`${SCHEMA}`;
    this.#hasTable = true;
    this.#db.exec`INSERT INTO key_tiers VALUES (${[keyId, tier, day, sequence]})
      ON CONFLICT DO UPDATE SET tier = ${tier}, day = ${day}, sequence = ${sequence} WHERE sequence < ${sequence}`;
    // A caller that has gone quiet would never tell of a downgrade. An organization that is all quiet keeps its tier.
    this.#db.exec`DELETE FROM key_tiers WHERE day < (SELECT max(day) FROM key_tiers WHERE day IS NOT NULL) - 1`;
    // The row of a key that has gone only keeps out late messages.
    this.#db.exec`DELETE FROM key_tiers WHERE tier IS NULL AND day IS NULL AND sequence < ${Date.now() - DAY_MS}`;
  }
}
