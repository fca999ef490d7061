/** What can refuse a request: the values of a problem's `limitedBy`. */
export type Control =
  "address" | "auth" | "family" | "hourly" | "budget" | "idempotency" | "streams" | "webhooks" | "gateway";

/** The controls that count something open per organization. */
export type Cap = "streams" | "webhooks";

export const MODES = ["enforce", "observe"] as const;

export type Mode = (typeof MODES)[number];

/** Refusals of one caller by one limit, real or only observed. */
export interface Tally {
  /** A control's name, `family:<name>` or `webhooks:eventTypes`. */
  readonly limit: string;
  readonly isObserved: boolean;
  readonly count: number;
  /** The least value of the limit that would have refused nothing; for a family, its `perMinute`. */
  readonly peak: number;
  /** For a family, the least `burst` that would have refused nothing at the present `perMinute`. */
  readonly peakBurst: number;
}
