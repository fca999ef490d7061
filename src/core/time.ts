export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** A wait as `Retry-After` states it: rounded up, so that it is never too short, and never 0. */
export function retryAfterSeconds(waitMs: number): number {
  return Math.max(1, Math.ceil(waitMs / SECOND_MS));
}

/** False also when the clock has stepped back past `sinceMs`, so that nothing stays fresh for the length of the step. */
export function isWithin(sinceMs: number, spanMs: number, nowMs: number): boolean {
  return nowMs >= sinceMs && nowMs - sinceMs < spanMs;
}

export function isoTime(timeMs: number): string {
  return new Date(timeMs).toISOString();
}
