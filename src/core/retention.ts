/** Thirteen months. */
export const USAGE_DAYS = 397;

export const OBSERVED_DAYS = 30;
