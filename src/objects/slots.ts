import type { SlotKind } from "../core/controls.ts";
import { LATE_ARRIVAL_MS, type Lease, Leases } from "../core/leases.ts";
import type { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";
import { NEVER } from "./stored-object.ts";

export interface SlotCount {
  /** How many are taken, and how many of those by calls that are still under way. */
  readonly count: number;
  readonly leased: number;
}

export interface NewEndpoint {
  readonly id: string;
  readonly createdAtMs: number;
}

/** An organization's open streams and webhook endpoints. */
export class Slots {
  readonly #leases: Readonly<Record<SlotKind, Leases<true>>>;
  readonly #endpoints: StoredMap<true>;
  /** When each recently deleted endpoint went, in case the news of its creation is still on its way. */
  readonly #removedAtMs: StoredMap<number>;

  constructor(store: Store) {
    const leasesUnder = (prefix: string): Leases<true> => new Leases(new StoredMap<Lease<true>>(store, prefix));
    this.#leases = { streams: leasesUnder("stream:"), webhooks: leasesUnder("place:") };
    this.#endpoints = new StoredMap(store, "endpoint:");
    this.#removedAtMs = new StoredMap(store, "removed:");
  }

  get endpointIds(): string[] {
    return [...this.#endpoints].map(([id]) => id);
  }

  count(kind: SlotKind, nowMs: number): SlotCount {
    const leased = this.#leases[kind].open(nowMs).size;
    return { count: leased + (kind === "webhooks" ? this.#endpoints.size : 0), leased };
  }

  /** Takes a slot or renews it, whether or not there is room. */
  take(kind: SlotKind, leaseId: string, nowMs: number): void {
    this.#leases[kind].reserve(leaseId, true, nowMs);
  }

  /** With `endpoint`, the slot stays taken under that id. */
  release(kind: SlotKind, leaseId: string, isInDoubt: boolean, endpoint: NewEndpoint | undefined, nowMs: number): void {
    const lease = this.#leases[kind].end(leaseId, isInDoubt, nowMs);
    if (!endpoint || lease?.state === "ended") return;
    const isRemovedSince = (this.#removedAtMs.get(endpoint.id) ?? 0) > endpoint.createdAtMs;
    if (!isRemovedSince) this.#endpoints.set(endpoint.id, true);
  }

  removeEndpoint(id: string, removedAtMs: number): void {
    this.#endpoints.delete(id);
    this.#removedAtMs.set(id, removedAtMs);
  }

  replaceEndpoints(ids: readonly string[]): void {
    const wanted = new Set(ids);
    for (const [id] of this.#endpoints) if (!wanted.delete(id)) this.#endpoints.delete(id);
    for (const id of wanted) this.#endpoints.set(id, true);
  }

  /** A time by which something here needs sweeping. */
  sweepByMs(nowMs: number): number {
    const removalsDueMs = this.#removedAtMs.size > 0 ? nowMs + LATE_ARRIVAL_MS : NEVER;
    return Math.min(this.#leases.streams.expire(nowMs), this.#leases.webhooks.expire(nowMs), removalsDueMs);
  }

  /** Returns when to sweep again. */
  sweep(nowMs: number): number {
    for (const [id, atMs] of this.#removedAtMs) if (atMs + LATE_ARRIVAL_MS <= nowMs) this.#removedAtMs.delete(id);
    return this.sweepByMs(nowMs);
  }
}
