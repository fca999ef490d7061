import { type Lease, Leases } from "../core/leases.ts";
import { MINUTE_MS } from "../core/time.ts";
import { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";
import { NEVER, StoredObject } from "./stored-object.ts";

const FORMAT = 1;

/** Calls expire by their timestamps, so deleting them can wait until there are many. */
const SWEEP_SLACK_MS = 10 * MINUTE_MS;

const SCHEMA = `
  CREATE TABLE calls (
    key TEXT PRIMARY KEY, claim_id TEXT NOT NULL, fingerprint TEXT NOT NULL, expires_at_ms INTEGER NOT NULL,
    status INTEGER, headers TEXT, body BLOB
  );
  CREATE INDEX calls_by_expiry ON calls (expires_at_ms);`;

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
  claim_id: string;
  fingerprint: string;
  status: number | null;
  headers: string;
  body: ArrayBuffer;
};

interface State {
  readonly sql: SqlStorage;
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
    const { sql, claims } = this.state;
    const query = "SELECT claim_id, fingerprint, status, headers, body FROM calls WHERE key = ? AND expires_at_ms > ?";
    const [call] = sql.exec<CallRow>(query, key, nowMs);
    if (!call) {
      if (!claims.reserve(claimId, true, nowMs)) return { found: "no-result" };
      const insert = "INSERT OR REPLACE INTO calls (key, claim_id, fingerprint, expires_at_ms) VALUES (?, ?, ?, ?)";
      sql.exec(insert, key, claimId, fingerprint, nowMs + keepMs);
      this.wakeBy(nowMs + keepMs + SWEEP_SLACK_MS);
      return { found: "nothing" };
    }
    if (call.fingerprint !== fingerprint) return { found: "other-request" };
    if (call.status === null) return { found: claims.open(nowMs).has(call.claim_id) ? "in-flight" : "no-result" };
    const reply = { status: call.status, headers: JSON.parse(call.headers), body: new Uint8Array(call.body) };
    return { found: "reply", reply };
  }

  renew(claimId: string): void {
    this.state.claims.renew(claimId, Date.now());
  }

  /** The call ran, or may have. Its reply is kept if there is one and it fits in `maxBytes` with the others. */
  finish({ key, claimId }: Claim, kept?: { readonly reply: StoredReply; readonly maxBytes: number }): void {
    this.state.claims.end(claimId, false, Date.now());
    if (!kept || this.state.sql.databaseSize + kept.reply.body.byteLength > kept.maxBytes) return;
    const { status, headers, body } = kept.reply;
    const update = "UPDATE calls SET status = ?, headers = ?, body = ? WHERE key = ? AND claim_id = ?";
    this.state.sql.exec(update, status, JSON.stringify(headers), body, key, claimId);
  }

  /** The call did not run, so a repeat may. */
  release({ key, claimId }: Claim, isInDoubt: boolean): void {
    const nowMs = Date.now();
    this.state.claims.end(claimId, isInDoubt, nowMs);
    this.state.sql.exec("DELETE FROM calls WHERE key = ? AND claim_id = ?", key, claimId);
    this.wakeBy(this.state.claims.expire(nowMs));
  }

  protected load(): State {
    const store = new Store(this.ctx.storage, FORMAT);
    if (store.isEmpty) {
      this.ctx.storage.sql.exec(SCHEMA);
      store.stamp();
      this.wakeBy(Date.now() + SWEEP_SLACK_MS);
    }
    return { sql: this.ctx.storage.sql, claims: new Leases(new StoredMap<Lease<true>>(store, "claim:")) };
  }

  protected sweep(nowMs: number): number | undefined {
    const claimsDueMs = this.state.claims.expire(nowMs);
    this.state.sql.exec("DELETE FROM calls WHERE expires_at_ms <= ?", nowMs);
    const { first } = this.state.sql
      .exec<{ first: number | null }>("SELECT MIN(expires_at_ms) AS first FROM calls")
      .one();
    const dueAtMs = Math.min(claimsDueMs, first ?? NEVER);
    return dueAtMs === NEVER ? undefined : dueAtMs + SWEEP_SLACK_MS;
  }
}
