import type { HourlyReading } from "../wire/read-limit-headers.ts";

/**
 * A floor under what is left of the hourly limit. The headers do not say whether the window slides or is fixed, so at
 * the reset one call goes, and its reply tells how many slots came free.
 */
export class HourlyEstimate {
  #left = Number.POSITIVE_INFINITY;
  #spentUntilMs = Number.NEGATIVE_INFINITY;
  #sent = 0;
  #ended = 0;

  msUntilReset(nowMs: number): number {
    return Math.max(0, this.#spentUntilMs - nowMs);
  }

  /** The calls under way may have taken the last slot, and their replies will tell. */
  get awaitsReply(): boolean {
    return this.#left <= 0 && this.#sent > this.#ended;
  }

  /** Returns the mark to hand to `record`. */
  begin(): number {
    this.#sent++;
    this.#left--;
    return this.#ended;
  }

  end(): void {
    this.#ended++;
  }

  record(reading: HourlyReading, endedAtSending: number, nowMs: number): void {
    // Any call that overlapped this one may have been counted after it.
    const surelyLeft = reading.remaining - (this.#sent - endedAtSending - 1);
    this.#left = reading.remaining < this.#left ? surelyLeft : Math.max(this.#left, surelyLeft);
    if (reading.remaining === 0) this.#spentUntilMs = Math.max(this.#spentUntilMs, nowMs + reading.resetInMs);
  }
}
