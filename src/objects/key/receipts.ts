import { type Basis, basisOf, type Receipt } from "../../core/receipt.ts";
import { DAY_MS, SECOND_MS } from "../../core/time.ts";
import { firstIdAt } from "../../wire/ids.ts";
import { type Database, type Sql, sql } from "../database.ts";
import type { Store } from "../store.ts";
import { NEVER } from "../stored-object.ts";
import { receiptIn, rowOf } from "./receipt-row.ts";

/** Ids sort by time, so the table needs no index, and a receipt costs one row. */
const SCHEMA = sql`CREATE TABLE IF NOT EXISTS receipts (id TEXT PRIMARY KEY, receipt TEXT NOT NULL) WITHOUT ROWID`;

/** Past this size of the key's database, its oldest receipts go early. */
const MOST_BYTES = 1e9;
const DROPPED_AT_ONCE = 100;

/** Asking the size costs more than a write. */
const WRITES_PER_SIZE_CHECK = 50;

/** A page gives up after this many receipts that do not match, and says where to go on. */
const EXAMINED_RECEIPTS = 2000;

/** An id has the Worker's time, and its receipt the key's, which can be a deadline later. */
const CLOCK_SLACK_MS = 15 * SECOND_MS;

export interface ReceiptQuery {
  readonly fromMs: number;
  readonly untilMs: number;
  readonly org?: string;
  readonly model?: string;
  readonly basis?: Basis;
  /** Only ids between these two. */
  readonly before?: string;
  readonly after?: string;
  readonly limit: number;
}

export interface ReceiptPage {
  /** Newest first. */
  readonly receipts: Receipt[];
  /** Set if there may be more: the last id that was looked at. */
  readonly last?: string;
}

/** A key's receipts. */
export class Receipts {
  readonly #store: Store;
  readonly #db: Database;
  #hasTable: boolean;
  /** No stored id sorts after this. Missing until it is first needed. */
  #lastId: string | undefined;
  #writes = 0;

  constructor(store: Store, db: Database) {
    this.#store = store;
    this.#db = db;
    this.#hasTable = !store.isEmpty && db.hasTable("receipts");
  }

  get(id: string): Receipt | undefined {
    this.#lastId ??= (this.#hasTable && this.#db.value<string>`SELECT max(id) FROM receipts`) || "";
    // Every call's end looks for an earlier receipt, and nearly every call is the newest.
    return id > this.#lastId ? undefined : this.#select(sql`WHERE id = ${id}`)[0];
  }

  get isEmpty(): boolean {
    return this.#select(sql`LIMIT 1`).length === 0;
  }

  put(receipt: Receipt): void {
    if (!this.#store.isSealed) this.#write(receipt);
  }

  /** From a backup, which may have those of an erased key. One that is here already may have been refunded since. */
  restore(receipt: Receipt): void {
    if (!this.get(receipt.id)) this.#write(receipt);
  }

  #write(receipt: Receipt): void {
    if (!this.#hasTable) this.#db.exec`${SCHEMA}`;
    this.#hasTable = true;
    if (this.#lastId !== undefined && receipt.id > this.#lastId) this.#lastId = receipt.id;
    this.#store.stamp();
    if (this.#writes++ % WRITES_PER_SIZE_CHECK === 0 && this.#db.sizeBytes > MOST_BYTES)
      this.#db.exec`DELETE FROM receipts WHERE id IN (SELECT id FROM receipts ORDER BY id LIMIT ${DROPPED_AT_ONCE})`;
    this.#db.exec`REPLACE INTO receipts VALUES (${receipt.id}, ${rowOf(receipt)})`;
  }

  list(query: ReceiptQuery): ReceiptPage {
    const { fromMs, untilMs, limit } = query;
    const after = [firstIdAt("rcpt", fromMs - CLOCK_SLACK_MS), query.after ?? ""].sort()[1];
    let last = [firstIdAt("rcpt", untilMs + CLOCK_SLACK_MS), query.before ?? "~"].sort()[0];
    const receipts: Receipt[] = [];
    for (let examined = 0, rows = limit + 1; examined < EXAMINED_RECEIPTS; examined += rows, rows *= 2) {
      const found = this.#select(sql`WHERE id > ${after} AND id < ${last} ORDER BY id DESC LIMIT ${rows}`);
      for (const receipt of found) {
        if (matches(receipt, query) && receipts.push(receipt) > limit) return { receipts: receipts.slice(0, -1), last };
        last = receipt.id;
      }
      if (found.length < rows) return { receipts };
    }
    return { receipts, last };
  }

  eraseOrg(org: string): void {
    if (this.#hasTable) this.#db.exec`DELETE FROM receipts WHERE receipt ->> '$.org' = ${org}`;
  }

  /** Deletes what the policy of the newest receipt no longer keeps, and returns when to do so again. */
  sweep(nowMs: number): number {
    const [newest] = this.#select(sql`ORDER BY id DESC LIMIT 1`);
    if (!newest) return NEVER;
    const keepMs = newest.keepDays * DAY_MS;
    this.#db.exec`DELETE FROM receipts WHERE id < ${firstIdAt("rcpt", nowMs - keepMs)}`;
    const [oldest] = this.#select(sql`ORDER BY id LIMIT 1`);
    // No reader is shown one that is too old, so deleting them can wait for a day's worth.
    return oldest ? Math.max(nowMs, oldest.atMs + keepMs) + DAY_MS : NEVER;
  }

  #select(clauses: Sql): Receipt[] {
    if (!this.#hasTable) return [];
    const rows = this.#db.rows<{ id: string; receipt: string }>`SELECT * FROM receipts ${clauses}`;
    return rows.map(({ id, receipt }) => receiptIn(id, receipt));
  }
}

function matches(receipt: Receipt, { fromMs, untilMs, org, model, basis }: ReceiptQuery): boolean {
  return (
    receipt.atMs >= fromMs &&
    receipt.atMs < untilMs &&
    (org === undefined || receipt.org === org) &&
    (basis === undefined || basisOf(receipt) === basis) &&
    (model === undefined || receipt.lines.some((line) => line.model === model))
  );
}
