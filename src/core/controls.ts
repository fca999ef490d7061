import type { Measure } from "./measures.ts";
import type { WindowName } from "./windows.ts";

/** What can refuse a request: the values of a problem's `limitedBy`. */
export type Control =
  | "address"
  | "auth"
  | "family"
  | "hourly"
  | "budget"
  | "quota"
  | "models"
  | "idempotency"
  | "streams"
  | "webhooks"
  | "gateway";

/** An organization has so many slots for open event streams, and so many for webhook endpoints. */
export type SlotKind = "streams" | "webhooks";

export const MODES = ["enforce", "observe"] as const;

export type Mode = (typeof MODES)[number];

/** Refusals of one caller by one limit, real or only observed. */
export interface Tally {
  /** A control's name, `family:<name>`, `quota:<name>` or `webhooks:eventTypes`. */
  readonly limit: string;
  readonly isObserved: boolean;
  readonly count: number;
  /** The least value of the limit that would have refused nothing; for a family, its `perMinute`. */
  readonly peak: number;
  /** For a family, the least `burst` that would have refused nothing at the present `perMinute`. */
  readonly peakBurst: number;
  /** The room under the limit that the largest of the refused requests needed. */
  readonly neededRoom?: number;
  /** For real refusals: since 1970. */
  readonly minute?: number;
  readonly allowance?: Allowance;
}

/** What a limit allowed when it refused. A bucket's `amount` is what it gains a minute. */
export interface Allowance {
  readonly amount: number;
  readonly measure?: Measure;
  readonly window?: WindowName;
  readonly burst?: number;
}

/** What one isolate has counted for a caller on one day. */
export interface TallyBatch {
  readonly day: number;
  readonly org: string;
  /** Admitted requests that met none of the key's own limits, which would have counted them. */
  readonly requests: number;
  /** Those of them that no customer pays for. */
  readonly freeRequests?: number;
  readonly tallies: readonly Tally[];
}
