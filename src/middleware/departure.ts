/** A client's leaving, and the moment a little later at which its request is given up on. */
export class Departure {
  readonly #leaving = new AbortController();
  readonly #abandoning = new AbortController();
  #graceMs = 0;

  constructor(clientSignal: AbortSignal) {
    whenAborted(clientSignal, () => this.leave());
  }

  get hasLeft(): boolean {
    return this.#leaving.signal.aborted;
  }

  /** Fires when the origin should be dropped. */
  get abandoned(): AbortSignal {
    return this.#abandoning.signal;
  }

  allow(graceMs: number): void {
    this.#graceMs = Math.max(this.#graceMs, graceMs);
  }

  /** The runtime tells of a disconnect by a signal, by cancelling the body, or both, so either may call this. */
  leave(): void {
    if (this.hasLeft) return;
    this.#leaving.abort();
    if (this.#graceMs === 0) this.#abandoning.abort();
    else setTimeout(() => this.#abandoning.abort(), this.#graceMs);
  }

  onLeft(listener: () => void): void {
    whenAborted(this.#leaving.signal, listener);
  }

  onAbandoned(listener: () => void): void {
    whenAborted(this.abandoned, listener);
  }
}

function whenAborted(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener();
  else signal.addEventListener("abort", listener);
}
