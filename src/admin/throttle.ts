import QuickLRU from "quick-lru";
import { addStrike, blockedForMs, type Strikes } from "../core/strikes.ts";
import { retryAfterSeconds } from "../core/time.ts";
import type { Problem } from "../wire/problem.ts";

export const WRONG_GUESSES_A_MINUTE = 10;
const REMEMBERED_SENDERS = 5000;

/** Allows each sender so many strikes a minute, in one isolate. */
export class Throttle {
  readonly #strikes = new QuickLRU<string, Strikes>({ maxSize: REMEMBERED_SENDERS });
  readonly #perMinute: number;
  readonly #problem: (retryAfterSeconds: number) => Problem;

  constructor(perMinute: number, problem: (retryAfterSeconds: number) => Problem) {
    this.#perMinute = perMinute;
    this.#problem = problem;
  }

  refusalOf(sender: string): Problem | undefined {
    const waitMs = blockedForMs(this.#strikes.get(sender), this.#perMinute, Date.now());
    return waitMs > 0 ? this.#problem(retryAfterSeconds(waitMs)) : undefined;
  }

  /** Returns the refusal if it is one too many. */
  strike(sender: string): Problem | undefined {
    const refusal = this.refusalOf(sender);
    this.#strikes.set(sender, addStrike(this.#strikes.get(sender), Date.now()));
    return refusal;
  }
}
