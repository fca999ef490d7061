import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { RETRY_HEADERS } from "../wire/limit-headers.ts";

/** `setTimeout` fires at once when given more. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface RetryChance {
  readonly retryAfterMs: number | undefined;
  readonly retriesMade: number;
  readonly msLeft: number;
}

/** How long to wait before sending a call again, or `undefined` if its response is final. */
export function retryDelayMs(response: Response, chance: RetryChance): number | undefined {
  const { retryAfterMs, retriesMade } = chance;
  const msLeft = Math.min(chance.msLeft, MAX_TIMER_MS);
  // A spent budget is the 429 that names no wait.
  if (response.status !== 429 || retryAfterMs === undefined || retryAfterMs > msLeft) return undefined;
  // Beside a wait of a minute or more, "false" only says that the wait is long, and `maxWaitMs` is the judge of that.
  if (response.headers.get(RETRY_HEADERS.shouldRetry) === "false" && retryAfterMs < MINUTE_MS) return undefined;
  const jitterMs = Math.min(SECOND_MS * 2 ** retriesMade, MINUTE_MS, (msLeft - retryAfterMs) / 2);
  return retryAfterMs + Math.ceil(Math.random() * jitterMs);
}

export function sleep(durationMs: number, signal: AbortSignal | null): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", onAbort);
      resolve();
    }, durationMs);
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}
