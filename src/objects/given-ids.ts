import type { OriginTrace } from "../core/names.ts";
import { DAY_MS } from "../core/time.ts";
import { anyOf, type Database, sql } from "./database.ts";
import type { Store } from "./store.ts";

/** As long as providers keep a response. */
const KEEP_MS = 30 * DAY_MS;

/** Past this many, the oldest are forgotten early. */
const MOST_IDS = 1_000_000;

const SCHEMA = sql`
  CREATE TABLE IF NOT EXISTS given_ids (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tokens INTEGER, expires_at_ms INTEGER NOT NULL, origin TEXT
  )`;

/** What one reply gave that a later request may refer to. */
export interface IdsOfReply {
  readonly ids: readonly string[];
  /** The entry of `origins` that gave them. */
  readonly origin?: OriginTrace;
  /** The response's own id and its reported total, which a call that continues it takes as input. */
  readonly response?: { readonly id: string; readonly tokens: number };
}

/** What is known of an id that a reply gave. */
export interface Recalled {
  readonly id: string;
  /** A response's total. */
  readonly tokens: number | null;
  readonly origin: OriginTrace | null;
}

/** The ids that replies gave to one organization. Rows expire in the order that they were made, so no index is needed. */
export class GivenIds {
  readonly #store: Store;
  readonly #db: Database;
  #hasTable: boolean;

  constructor(store: Store, db: Database) {
    this.#store = store;
    this.#db = db;
    this.#hasTable = db.hasTable("given_ids");
    if (this.#hasTable) db.addColumns("given_ids", { origin: "TEXT" });
  }

  /** Returns when the table next needs sweeping. */
  remember({ ids, origin, response }: IdsOfReply, nowMs: number): number {
    if (!this.#hasTable) this.#db.exec`${SCHEMA}`;
    this.#hasTable = true;
    this.#store.stamp();
    for (const id of ids) {
      const tokens = id === response?.id ? response.tokens : null;
      this.#db.exec`REPLACE INTO given_ids (id, tokens, expires_at_ms, origin)
        VALUES (${[id, tokens, nowMs + KEEP_MS, JSON.stringify(origin)]})`;
    }
    this.#db.exec`DELETE FROM given_ids WHERE seq <= (SELECT max(seq) FROM given_ids) - ${MOST_IDS}`;
    return nowMs + KEEP_MS;
  }

  /** Those of `ids` that are known. */
  recall(ids: readonly string[], nowMs: number): Recalled[] {
    if (!this.#hasTable) return [];
    const rows = this.#db.rows<{ id: string; tokens: number | null; origin: string | null }>`
      SELECT id, tokens, origin FROM given_ids WHERE id IN ${anyOf(ids)} AND expires_at_ms > ${nowMs}`;
    return rows.map((row) => ({ ...row, origin: JSON.parse(row.origin ?? "null") }));
  }

  /** Returns when to sweep again, or `undefined` if nothing is left. */
  sweep(nowMs: number): number | undefined {
    const nextMs = this.#hasTable ? this.#db.expireInOrder(sql`given_ids`, nowMs) : undefined;
    // Ids expire by their timestamps, so deleting them can wait for a day's worth.
    return nextMs && nextMs + DAY_MS;
  }
}
