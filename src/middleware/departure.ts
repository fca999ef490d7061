/** A client's leaving, and the moment a little later at which its request is given up on. */
export class Departure {
  readonly #abandoning = new AbortController();
  #graceMs = 0;
  #hasLeft: boolean;

  constructor(clientSignal: AbortSignal) {
    this.#hasLeft = clientSignal.aborted;
    if (this.#hasLeft) this.#abandoning.abort();
    else clientSignal.addEventListener("abort", () => this.leave());
  }

  get hasLeft(): boolean {
    return this.#hasLeft;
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
    if (this.#hasLeft) return;
    this.#hasLeft = true;
    if (this.#graceMs === 0) this.#abandoning.abort();
    else setTimeout(() => this.#abandoning.abort(), this.#graceMs);
  }

  onAbandoned(listener: () => void): void {
    if (this.abandoned.aborted) listener();
    else this.abandoned.addEventListener("abort", listener);
  }
}
