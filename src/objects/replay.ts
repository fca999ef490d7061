import { LEASE_MS, type Lease, Leases } from "../core/leases.ts";
import { MINUTE_MS } from "../core/time.ts";
import { Database, sql } from "./database.ts";
import { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";
import { NEVER, StoredObject } from "./stored-object.ts";

const FORMAT = 1;

/** Calls expire by their timestamps, so deleting them can wait until there are many. */
const SWEEP_SLACK_MS = 10 * MINUTE_MS;

/** Set from the erasure of the key until the next sweep, by when no isolate takes the key any more. */
const CLOSED_ROW = "closed";

const SCHEMA = `
  CREATE TABLE calls (
    key TEXT PRIMARY KEY, claim_id TEXT NOT NULL, fingerprint TEXT NOT NULL, expires_at_ms INTEGER NOT NULL,
    status INTEGER, headers TEXT, body BLOB, claimed_until_ms INTEGER
  );`;

export interface Claim {
  /** The digest of the `Idempotency-Key`. */
  readonly key: string;
  readonly claimId: string;
}

export interface StoredReply {
  readonly status: number;
  readonly headers: [name: string, value: string][];
  readonly body: Uint8Array;
}

export type ClaimOutcome =
  | { readonly found: "nothing" }
  | { readonly found: "in-flight" | "other-request" | "no-result" }
  | { readonly found: "reply"; readonly reply: StoredReply };

type CallRow = {
  claimed_until_ms: number | null;
  fingerprint: string;
  status: number | null;
  headers: string;
  body: ArrayBuffer;
};

interface State {
  readonly db: Database;
  readonly isClosed: boolean;
  /** Only the claims that were released before they arrived. One in flight is a column of its call. */
  readonly claims: Leases<true>;
}

/**
 * The idempotent calls of one API key. A call with no reply is in flight while its claim is open; after that its
 * outcome is unknown, and it never runs again.
 */
export class Replay extends StoredObject<State> {
  /** Claims the key if it finds nothing under it. */
  claim({ key, claimId }: Claim, fingerprint: string, keepMs: number): ClaimOutcome {
    const nowMs = Date.now();
    const { db, claims, isClosed } = this.state;
    if (isClosed) return { found: "no-result" };
    const [call] = db.rows<CallRow>`SELECT * FROM calls WHERE key = ${key} AND expires_at_ms > ${nowMs}`;
    if (!call) {
      if (claims.isEnded(claimId, nowMs)) return { found: "no-result" };
      db.exec`REPLACE INTO calls (key, claim_id, fingerprint, expires_at_ms, claimed_until_ms)
        VALUES (${[key, claimId, fingerprint, nowMs + keepMs, nowMs + LEASE_MS]})`;
      this.wakeBy(nowMs + keepMs + SWEEP_SLACK_MS);
      return { found: "nothing" };
    }
    if (call.fingerprint !== fingerprint) return { found: "other-request" };
    if (call.status === null) return { found: (call.claimed_until_ms ?? 0) > nowMs ? "in-flight" : "no-result" };
    const reply = { status: call.status, headers: JSON.parse(call.headers), body: new Uint8Array(call.body) };
    return { found: "reply", reply };
  }

  renew({ key, claimId }: Claim): void {
    this.state.db.exec`UPDATE calls SET claimed_until_ms = ${Date.now() + LEASE_MS}
      WHERE key = ${key} AND claim_id = ${claimId} AND claimed_until_ms > ${Date.now()}`;
  }

  /** The call ran, or may have. Its reply is kept if there is one and it fits in `maxBytes` with the others. */
  finish({ key, claimId }: Claim, kept?: { readonly reply: StoredReply; readonly maxBytes: number }): void {
    const { db } = this.state;
    const reply = kept && db.sizeBytes + kept.reply.body.byteLength <= kept.maxBytes ? kept.reply : undefined;
    const outcome = reply ? [reply.status, JSON.stringify(reply.headers), reply.body] : sql`status, headers, body`;
    db.exec`UPDATE calls SET claimed_until_ms = NULL, (status, headers, body) = (${outcome})
      WHERE key = ${key} AND claim_id = ${claimId}`;
  }

  /** The call did not run, so a repeat may. */
  release({ key, claimId }: Claim, isInDoubt: boolean): void {
    const nowMs = Date.now();
    this.state.claims.end(claimId, isInDoubt, nowMs);
    this.state.db.exec`DELETE FROM calls WHERE key = ${key} AND claim_id = ${claimId}`;
    this.wakeBy(this.state.claims.expire(nowMs));
  }

  /** A call in flight finds no row to keep its reply in. */
  erase(): Promise<void> {
    return this.wipe(() => this.#openStore().put(CLOSED_ROW, true));
  }

  /** Their calls stay known, so none runs twice. */
  dropReplies(expiringByMs: number): void {
    this.state.db.exec`UPDATE calls SET status = NULL, headers = NULL, body = NULL
      WHERE expires_at_ms <= ${expiringByMs}`;
  }

  protected load(): State {
    const store = this.#openStore();
    const db = new Database(this.ctx.storage);
    // Release 0.1 kept each claim in a row of its own, and an index by expiry. Together they cost three writes a call.
    if (!db.hasColumn("calls", "claimed_until_ms"))
      db.exec`ALTER TABLE calls ADD COLUMN claimed_until_ms INTEGER; DROP INDEX IF EXISTS calls_by_expiry`;
    const claims = new StoredMap<Lease<true>>(store, "claim:");
    for (const [claimId, { state, expiresAtMs }] of claims) {
      if (state !== "open") continue;
      db.exec`UPDATE calls SET claimed_until_ms = ${expiresAtMs} WHERE claim_id = ${claimId}`;
      claims.delete(claimId);
    }
    return { db, claims: new Leases(claims), isClosed: store.get(CLOSED_ROW) === true };
  }

  protected sweep(nowMs: number): number | undefined {
    const { db, claims } = this.state;
    const dueAtMs = Math.min(claims.expire(nowMs), db.expireInOrder(sql`calls`, nowMs) ?? NEVER);
    return dueAtMs === NEVER ? undefined : dueAtMs + SWEEP_SLACK_MS;
  }

  #openStore(): Store {
    const store = new Store(this.ctx.storage, FORMAT);
    if (store.isEmpty) {
      this.ctx.storage.sql.exec(SCHEMA);
      store.stamp();
      this.wakeBy(Date.now() + SWEEP_SLACK_MS);
    }
    return store;
  }
}
