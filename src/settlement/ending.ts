import type { CallEnd } from "../core/billed-usage.ts";

/** How a request's time at the origin ended. */
export interface CallEnding {
  /** Unless it is `unreached`, the call may have run. `lost` is the connection's doing, and the last two are Headgate's. */
  readonly outcome: "answered" | "unreached" | "lost" | "dropped" | "timed-out";
  /** Missing if the origin gave no answer. */
  readonly status?: number;
}

/** The origin says that it did not take the request on. */
const NOT_RUN_STATUSES = [429, 500, 503, 529];

/** Something between Headgate and the origin answered, and cannot know what the origin did. */
const UNKNOWN_STATUSES = [502, 504, 520, 524];

/** Cloudflare stopped waiting for an origin that was still at work. */
const TIMED_OUT_STATUS = 524;

/** `hasFailed` is for a reply that held an error, whatever its status. */
export function howItEnded({ outcome, status = 0 }: CallEnding, hasFailed: boolean): CallEnd["how"] {
  if (status === TIMED_OUT_STATUS) return "timed-out";
  if (status >= 300 || hasFailed || outcome === "unreached" || outcome === "lost") return "failed";
  if (outcome === "answered") return "complete";
  return outcome === "dropped" ? "stopped" : outcome;
}

/** Whether its client got no answer, an error of the origin's own, or a reply that broke off. It then costs no units. */
export function isVendorError({ outcome, status = 500 }: CallEnding): boolean {
  return status >= 500 || outcome === "lost" || outcome === "timed-out";
}

/** What is known of whether a call ran. One that used tokens did, whatever its status. */
export function whetherItRan({ outcome, status }: CallEnding, hasUsage: boolean): "ran" | "did-not" | "unknown" {
  if (status === undefined) return outcome === "unreached" ? "did-not" : "unknown";
  if (hasUsage) return "ran";
  if (NOT_RUN_STATUSES.includes(status)) return "did-not";
  return UNKNOWN_STATUSES.includes(status) ? "unknown" : "ran";
}
