import { HOUR_MS, MINUTE_MS, SECOND_MS } from "./time.ts";

export const LEASE_MS = 60 * SECOND_MS;

/** A lease outlives one lost renewal. */
export const RENEW_EVERY_MS = 20 * SECOND_MS;

/** How long a call to an object may still arrive, retries included, after its caller first made it. */
export const LATE_ARRIVAL_MS = HOUR_MS;

/** `lapsed` ran out unrenewed, and waits for a late end. `ended` only remains to turn away a late reserve. */
export type Lease<Value> =
  | { readonly state: "open" | "lapsed"; readonly value: Value; readonly expiresAtMs: number }
  | { readonly state: "ended"; readonly expiresAtMs: number };

interface Keeper<Value> {
  /** How long a lapsed lease is remembered. */
  readonly keepMs: number;
  /** A value has joined the open ones, or with -1 has left them. */
  onHeld?(value: Value, times: 1 | -1): void;
  onLapse(value: Value, id: string): void;
}

/**
 * Things held for a call that may die at any moment: stream slots, webhook places, budget holds.
 * Each is reserved under an id that the caller made, renewed while in use, ended once, and expired when read.
 */
export class Leases<Value> {
  readonly #table: Map<string, Lease<Value>>;
  readonly #keeper: Keeper<Value> | undefined;
  readonly #open = new Map<string, Value>();
  /** Nothing expires before this, so most reads scan nothing. */
  #nextExpiryMs = 0;

  /** The `table` may also write to storage. Without a `keeper`, a lease that runs out is simply gone. */
  constructor(table: Map<string, Lease<Value>>, keeper?: Keeper<Value>) {
    this.#table = table;
    this.#keeper = keeper;
    for (const [id, lease] of table) this.#noteOpen(id, lease);
  }

  open(nowMs: number): ReadonlyMap<string, Value> {
    this.expire(nowMs);
    return this.#open;
  }

  /** Opens a lease, or renews it with a new value. Fails if it is over, as when its end arrived first. */
  reserve(id: string, value: Value, nowMs: number): boolean {
    if (this.isEnded(id, nowMs)) return false;
    this.#put(id, { state: "open", value, expiresAtMs: nowMs + LEASE_MS });
    return true;
  }

  get(id: string, nowMs: number): Lease<Value> | undefined {
    this.expire(nowMs);
    return this.#table.get(id);
  }

  /** Changes a lease that is open or lapsed, without renewing it. With `isOver`, an open one lapses now. */
  amend(id: string, value: Value, isOver: boolean, nowMs: number): void {
    const lease = this.get(id, nowMs);
    if (!lease || lease.state === "ended") return;
    this.#put(id, { ...lease, value, expiresAtMs: lease.state === "open" && isOver ? nowMs : lease.expiresAtMs });
    this.expire(nowMs);
  }

  /** Whether a reserve would come too late. */
  isEnded(id: string, nowMs: number): boolean {
    return this.get(id, nowMs) !== undefined && !this.#open.has(id);
  }

  /**
   * Ends a lease and returns what it was. With `isInDoubt` the caller never heard back from a reserve, which may yet
   * arrive, so the end is remembered.
   */
  end(id: string, isInDoubt: boolean, nowMs: number): Lease<Value> | undefined {
    const lease = this.get(id, nowMs);
    if (lease?.state === "ended") return lease;
    if (isInDoubt) this.#put(id, { state: "ended", expiresAtMs: toWholeMinute(nowMs + LATE_ARRIVAL_MS) });
    else if (lease) this.#put(id, undefined);
    return lease;
  }

  /** Expires what is due, and returns when to look again: infinity if nothing is left. */
  expire(nowMs: number): number {
    // With none left, that time is of a lease which has ended, and would cost an alarm.
    if (nowMs < this.#nextExpiryMs && this.#table.size > 0) return this.#nextExpiryMs;
    this.#nextExpiryMs = Number.POSITIVE_INFINITY;
    for (const [id, lease] of this.#table) {
      if (lease.expiresAtMs > nowMs) {
        this.#nextExpiryMs = Math.min(this.#nextExpiryMs, lease.expiresAtMs);
      } else if (lease.state === "open" && this.#keeper) {
        this.#put(id, { ...lease, state: "lapsed", expiresAtMs: toWholeMinute(nowMs + this.#keeper.keepMs) });
        this.#keeper.onLapse(lease.value, id);
      } else {
        this.#put(id, undefined);
      }
    }
    return this.#nextExpiryMs;
  }

  #put(id: string, lease: Lease<Value> | undefined): void {
    this.#noteOpen(id, lease);
    if (!lease) return void this.#table.delete(id);
    this.#table.set(id, lease);
    this.#nextExpiryMs = Math.min(this.#nextExpiryMs, lease.expiresAtMs);
  }

  #noteOpen(id: string, lease: Lease<Value> | undefined): void {
    const before = this.#open.get(id);
    if (before !== undefined) this.#keeper?.onHeld?.(before, -1);
    if (lease?.state !== "open") return void this.#open.delete(id);
    this.#open.set(id, lease.value);
    this.#keeper?.onHeld?.(lease.value, 1);
  }
}

/** Leftovers expire together, so that many of them cause one scan and not one each. */
function toWholeMinute(timeMs: number): number {
  return Math.ceil(timeMs / MINUTE_MS) * MINUTE_MS;
}
