import { SECOND_MS } from "../core/time.ts";

/** How long a call whose result matters goes on without its client. The platform allows 30 s, bookkeeping included. */
export const LONGEST_GRACE_MS = 28 * SECOND_MS;

/** Notices a client's leaving, and gives its request up `graceMs` later. */
export class ClientWatch {
  readonly #left = Promise.withResolvers<void>();
  readonly #abandoned = Promise.withResolvers<void>();
  readonly #abandoning = new AbortController();
  readonly #graceMs: number;
  #hasLeft = false;

  constructor(clientSignal: AbortSignal, graceMs: number) {
    this.#graceMs = graceMs;
    if (clientSignal.aborted) this.leave();
    else clientSignal.addEventListener("abort", () => this.leave());
  }

  get hasLeft(): boolean {
    return this.#hasLeft;
  }

  /** Fires when the origin should be dropped. */
  get abandoned(): AbortSignal {
    return this.#abandoning.signal;
  }

  /** The runtime tells of a disconnect by a signal, by cancelling the body, or both, so either may call this. */
  leave(): void {
    if (this.#hasLeft) return;
    this.#hasLeft = true;
    this.#left.resolve();
    if (this.#graceMs === 0) this.abandon();
    else setTimeout(() => this.abandon(), this.#graceMs);
  }

  abandon(): void {
    this.#abandoned.resolve();
    this.#abandoning.abort();
  }

  onLeft(listener: () => void): void {
    void this.#left.promise.then(listener);
  }

  /** Cheaper than a listener on the signal, which is a call into the runtime. */
  onAbandoned(listener: () => void): void {
    void this.#abandoned.promise.then(listener);
  }
}
