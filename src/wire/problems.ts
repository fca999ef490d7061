import type { Denial } from "../core/key-record.ts";
import { MAX_NAME_CHARS } from "../core/names.ts";
import { counted, thousands } from "../core/text.ts";
import { retryAfterSeconds } from "../core/time.ts";
import { MAX_CREDENTIAL_CHARS } from "./credentials.ts";
import type { Problem } from "./problem.ts";
import { type ProblemCode, problemFor } from "./problem-codes.ts";

/** The refusals of a request, of its credential and in an outage. */

const SHORT_WAIT_SECONDS = 2;

const INVALID_KEY_DETAILS = {
  missing: "The request carries no API key.",
  oversized: `The credential is longer than ${thousands(MAX_CREDENTIAL_CHARS)} characters.`,
  unknown: "The API key is not known.",
  expired: "The API key has expired.",
  revoked: "The API key has been revoked.",
} as const;

export const invalidPath = problemFor(
  "invalid_path",
  "The path contains a dot segment or a NUL, plainly or in escapes.",
);
export const routeNotFound = problemFor("not_found", "This API has no such route.");
export const invalidCost = problemFor("invalid_cost", "What this request costs could not be worked out from it.");
export const ambiguousCredentials = problemFor(
  "ambiguous_credentials",
  "The request carries more than one credential.",
);
export const suspended = problemFor("suspended", "This API key or its organization is suspended.");

export function addressThrottled(cause: "requests" | "unknown API keys", retryAfterSeconds: number): Problem {
  const title = "Too many requests from this address";
  const detail = `This address has sent too many ${cause}. Retry in ${retryAfterSeconds} seconds.`;
  return problemFor("ip_rate_limit_exceeded", detail, { title, retryAfterSeconds });
}

export function invalidApiKey(cause: Denial | "missing" | "oversized"): Problem {
  return problemFor("invalid_api_key", INVALID_KEY_DETAILS[cause], { title: "Invalid API key" });
}

export function scopeNotAllowed(allowedBy: readonly string[]): Problem {
  const needed = allowedBy.length > 0 ? ` It needs the scope ${allowedBy.join(" or ")}.` : "";
  const detail = `This API key's scopes do not allow this request.${needed}`;
  return problemFor("scope_not_allowed", detail, { members: { allowed_by: allowedBy } });
}

export function addressNotAllowed(address: string | undefined): Problem {
  return problemFor("address_not_allowed", `This API key may not be used from ${address ?? "an unknown address"}.`);
}

export function invalidUser(header: string): Problem {
  return problemFor("invalid_user", `The ${header} header may be up to ${MAX_NAME_CHARS} characters.`);
}

export function unmeterableRequest(detail: string): Problem {
  return problemFor("unmeterable_request", detail, { title: "Request cannot be metered" });
}

/** Clients fall back to HTTP on this status, and on no other. */
export const unmeterableSocket = { ...unmeterableRequest("Calls over a WebSocket cannot be metered."), status: 426 };

export function tooManyEventTypes(count: number, limit: number): Problem {
  const detail = `An endpoint may name ${thousands(limit)} event types, and this one names ${thousands(count)}.`;
  return problemFor("too_many_event_types", detail);
}

export const idempotencyKeyInFlight = problemFor(
  "idempotency_key_in_flight",
  "The first request with this Idempotency-Key is still running.",
  { title: "Request in flight", retryAfterSeconds: 1 },
);

export const idempotencyKeyReused = problemFor(
  "idempotency_key_reused",
  "This Idempotency-Key was used with another method, path or body.",
);

export const idempotencyResultUnavailable = problemFor(
  "idempotency_result_unavailable",
  "The first request with this Idempotency-Key may have run, but its result was not kept. Use a new key to run it again.",
  { title: "Result unavailable" },
);

export function requestTooLarge(limitBytes: number): Problem {
  return problemFor("request_too_large", `The body of this request may be up to ${thousands(limitBytes)} bytes.`);
}

export function tooManyValues(limit: number): Problem {
  const detail = `The body of this request may hold up to ${thousands(limit)} JSON names and values.`;
  return problemFor("request_too_large", detail);
}

export function unreadableBody(detail: string): Problem {
  return problemFor("unreadable_body", detail);
}

export const originUnreachable = problemFor(
  "origin_unreachable",
  "The server behind this gateway could not be reached.",
  { isTransient: true },
);

export function badOriginReply(cause: string): Problem {
  const detail = `The server behind this gateway sent a reply ${cause}.`;
  return problemFor("bad_origin_reply", detail, { title: "Bad reply from the origin", isTransient: true });
}

export function originTimeout(seconds: number): Problem {
  const detail = `The server behind this gateway was silent for ${counted(seconds, "second")}.`;
  return problemFor("origin_timeout", detail, { isTransient: true });
}

export function misconfigured(detail: string): Problem {
  return problemFor("misconfigured", detail, { title: "Gateway misconfigured" });
}

export const internalError = problemFor("internal_error", "The gateway failed while handling this request.", {
  isTransient: true,
});

/** Nobody knows when it opens, and the official clients would only retry at once. */
export const routeClosed = problemFor("route_closed", "The operator of this API has closed this route for now.", {
  retryAfterSeconds: 60,
});

export const busy = unavailable("busy", "The gateway is holding too many large requests.");
export const authUnavailable = unavailable("auth_unavailable", "The credential could not be checked.");
export const budgetCheckFailed = unavailable("budget_check_failed", "The token budget could not be checked.");
export const referenceCheckFailed = unavailable(
  "reference_check_failed",
  "The ids that the request refers to could not be checked.",
);
export const idempotencyCheckFailed = unavailable(
  "idempotency_check_failed",
  "The Idempotency-Key could not be checked, so the request did not run.",
);

export function overworked(waitMs: number): Problem {
  const detail = "This organization's bodies have taken their share of the gateway's time.";
  return unavailable("busy", detail, retryAfterSeconds(waitMs));
}

/** It closes a WebSocket, whose reason may have 123 bytes. */
export function receiverTooSlow(limitBytes: number): Problem {
  return unavailable("receiver_too_slow", `More than ${thousands(limitBytes)} bytes were waiting to be read.`);
}

function unavailable(code: ProblemCode, detail: string, waitSeconds = SHORT_WAIT_SECONDS): Problem {
  return problemFor(code, detail, { title: "Temporarily unavailable", retryAfterSeconds: waitSeconds });
}
