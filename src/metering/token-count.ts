/** Far above any real call, and low enough that sums of counts stay exact. */
export const MAX_CALL_TOKENS = 1_000_000_000;

/** Whether a figure from a client or an origin may be used as a number of tokens. */
export function isTokenCount(value: unknown): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= MAX_CALL_TOKENS;
}
