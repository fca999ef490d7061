import { LEASE_MS, RENEW_EVERY_MS } from "../core/leases.ts";
import type { Runtime } from "../objects/bindings.ts";

const MIB = 2 ** 20;

/** Growing a buffer copies it for a moment, so this leaves room for twice as much in 128 MB. */
const ISOLATE_BYTES = 34 * MIB;

/** A body up to this size is ordinary. An owner of no more than this is served from a reserve when the rest is full. */
export const SMALL_BODY_BYTES = 256 * 2 ** 10;
const RESERVE_BYTES = 6 * MIB;

/** A plain body up to this size is not counted: it weighs less than its request, and is scanned in under a millisecond. */
export const TRIFLING_BYTES = 8 * 2 ** 10;

const shares = new Set<MemoryShare>();

/**
 * One body's part of the memory that an isolate may spend on bodies. It grows by the bytes that really arrive. When
 * memory is full, the owner that holds the most gives way.
 */
export class MemoryShare {
  /** False for a reply whose call is being settled. That takes a moment, and the call has been paid for. */
  isEvictable = true;
  /** True for a body that has been sent, and is kept only in case it must be sent again. It gives way to anyone. */
  isSpare = false;
  readonly #owner: string;
  readonly #runtime: Runtime;
  readonly #evicted = Promise.withResolvers<void>();
  #released: PromiseWithResolvers<void> | undefined;
  #bytes = 0;
  #isOver = false;
  #renewedAtMs = 0;

  constructor(owner: string, runtime: Runtime) {
    this.#owner = owner;
    this.#runtime = runtime;
  }

  /** Resolves if the share is taken away for a lighter owner. Its body must then be dropped. */
  get evicted(): Promise<void> {
    return this.#evicted.promise;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Takes more memory, unless there is none and no heavier owner to take it from. Less is always granted. */
  grow(moreBytes: number): boolean {
    const bytes = this.#bytes + moreBytes;
    const needsRoom = moreBytes > 0 && bytes > TRIFLING_BYTES;
    if (this.#isOver || (needsRoom && !this.#makeRoom(bytes))) return false;
    this.#bytes = bytes;
    if (needsRoom) this.keepRequestAlive();
    this.#renew();
    return true;
  }

  /** The request lives until it has given its share back, so that a disconnect cannot leak it. */
  keepRequestAlive(): void {
    if (this.#released) return;
    this.#released = Promise.withResolvers();
    const renewals = setInterval(() => this.#renew(), RENEW_EVERY_MS);
    // Another request may be the one to release it, and a timer can be cleared only by its own.
    this.#runtime.waitUntil(this.#released.promise.then(() => clearInterval(renewals)));
  }

  release(): void {
    this.#isOver = true;
    shares.delete(this);
    this.#released?.resolve();
  }

  #makeRoom(ownBytes: number): boolean {
    const owned = new Map([[this.#owner, ownBytes]]);
    let totalBytes = ownBytes;
    const nowMs = Date.now();
    for (const share of shares) {
      // A request that the runtime killed gives nothing back, but its timers have died with it.
      if (share === this || (nowMs - share.#renewedAtMs > LEASE_MS && shares.delete(share))) continue;
      owned.set(share.#owner, (owned.get(share.#owner) ?? 0) + share.#bytes);
      totalBytes += share.#bytes;
    }
    const weightOf = (share: MemoryShare): number => owned.get(share.#owner) ?? 0;
    const mostBytes = ISOLATE_BYTES + (weightOf(this) <= SMALL_BODY_BYTES ? RESERVE_BYTES : 0);
    while (totalBytes > mostBytes) {
      const [heaviest] = [...shares]
        .filter((share) => share.isSpare || (share.isEvictable && weightOf(share) > weightOf(this)))
        .sort((a, b) => Number(b.isSpare) - Number(a.isSpare) || weightOf(b) - weightOf(a) || b.#bytes - a.#bytes);
      if (!heaviest) return false;
      totalBytes -= heaviest.#bytes;
      owned.set(heaviest.#owner, weightOf(heaviest) - heaviest.#bytes);
      heaviest.#evicted.resolve();
      heaviest.release();
    }
    return true;
  }

  #renew(): void {
    this.#renewedAtMs = Date.now();
    if (this.#bytes > TRIFLING_BYTES && !this.#isOver) shares.add(this);
    else shares.delete(this);
  }
}
