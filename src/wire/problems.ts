import { type Balance, type Estimate, fittingCapTokens, isSpent, tokensOf } from "../core/budget.ts";
import type { Denial } from "../core/key-record.ts";
import { thousands } from "../core/text.ts";
import { MINUTE_MS } from "../core/time.ts";
import { MAX_CREDENTIAL_CHARS } from "./credentials.ts";
import type { Problem } from "./problem.ts";

/** Every refusal that an API's customer can meet. Codes, statuses and the formats of messages with figures are fixed. */

const SHORT_WAIT_SECONDS = 2;
const WAIT = "Wait for the time in the Retry-After header, then try again.";

export const invalidPath: Problem = {
  status: 400,
  code: "invalid_path",
  title: "Invalid path",
  detail: "The path contains a dot segment or a NUL, plainly or in escapes.",
  suggestedAction: "Send the resolved path.",
  limitedBy: "gateway",
};

export function addressThrottled(cause: "requests" | "unknown API keys", retryAfterSeconds: number): Problem {
  return {
    status: 429,
    code: "ip_rate_limit_exceeded",
    title: "Too many requests from this address",
    detail: `This address has sent too many ${cause}. Retry in ${retryAfterSeconds} seconds.`,
    suggestedAction: WAIT,
    limitedBy: "address",
    retryAfterSeconds,
  };
}

export const ambiguousCredentials: Problem = {
  status: 400,
  code: "ambiguous_credentials",
  title: "Ambiguous credentials",
  detail: "The request carries more than one credential.",
  suggestedAction: "Send one API key, in one header.",
  limitedBy: "auth",
};

const INVALID_KEY_DETAILS = {
  missing: "The request carries no API key.",
  oversized: `The credential is longer than ${thousands(MAX_CREDENTIAL_CHARS)} characters.`,
  unknown: "The API key is not known.",
  expired: "The API key has expired.",
  revoked: "The API key has been revoked.",
} as const;

export function invalidApiKey(cause: Denial | "missing" | "oversized"): Problem {
  return {
    status: 401,
    code: "invalid_api_key",
    title: "Invalid API key",
    detail: INVALID_KEY_DETAILS[cause],
    suggestedAction: "Send a valid API key, as the documentation describes.",
    limitedBy: "auth",
  };
}

export function bucketEmpty(family: string, perMinute: number, retryAfterSeconds: number): Problem {
  return {
    status: 429,
    code: "rate_limit_exceeded",
    title: "Rate limit exceeded",
    detail: `Rate limit exceeded for ${family} operations: ${perMinute} requests per minute. Retry in ${retryAfterSeconds} seconds.`,
    suggestedAction: WAIT,
    limitedBy: "family",
    retryAfterSeconds,
  };
}

export function hourlyLimitReached(used: number, limit: number, retryAfterSeconds: number): Problem {
  return {
    status: 429,
    code: "rate_limit_exceeded",
    title: `API key rate limit exceeded (${used}/${limit} per hour). Retry after ${retryAfterSeconds}s.`,
    detail: `This key may make ${thousands(limit)} requests an hour.`,
    suggestedAction: WAIT,
    limitedBy: "hourly",
    retryAfterSeconds,
    members: { retry_after: retryAfterSeconds, used, limit },
  };
}

export function budgetExhausted(
  balance: Balance,
  estimate: Estimate | undefined,
  cycle: { readonly resetDay: number; readonly endsInMs: number },
): Problem {
  const { usedTokens: used, heldTokens } = balance;
  const limit = balance.limitTokens ?? 0;
  const inFlight = heldTokens + (estimate ? tokensOf(estimate, estimate.capTokens) : 0);
  const fitsWithoutHolds = estimate && fittingCapTokens({ ...balance, heldTokens: 0 }, estimate) !== undefined;
  return {
    status: 429,
    code: "budget_exhausted",
    title: `Monthly token budget exhausted (${thousands(used + inFlight)} / ${thousands(limit)}, includes ${thousands(inFlight)} in-flight). The cycle resets on day ${cycle.resetDay} of each month.`,
    detail: whatStillFits(balance, estimate),
    suggestedAction: fitsWithoutHolds
      ? "Wait for your other calls to end, or lower this call's output cap."
      : "Make a smaller call if one fits, wait for the next cycle, or ask for a larger budget.",
    limitedBy: "budget",
    isTransient: fitsWithoutHolds || cycle.endsInMs < MINUTE_MS,
    members: { used, in_flight: inFlight, limit },
  };
}

function whatStillFits(balance: Balance, estimate: Estimate | undefined): string {
  if (!estimate || isSpent(balance)) return "The budget is spent, so no request fits until the cycle resets.";
  const roomTokens = Math.max(0, (balance.limitTokens ?? 0) - balance.usedTokens - balance.heldTokens);
  const capTokens = fittingCapTokens(balance, { ...estimate, smallestCapTokens: 1 });
  const advice = capTokens ? `; an output cap of ${thousands(capTokens)} would fit` : "";
  return `A call of up to ${thousands(roomTokens)} tokens still fits. This one is estimated at ${thousands(tokensOf(estimate, estimate.capTokens))}, of which ${thousands(estimate.promptTokens)} are its prompt${advice}.`;
}

export function tooManyStreams(limit: number): Problem {
  return {
    status: 429,
    code: "too_many_streams",
    title: "Too many streams",
    detail: `An organization may have ${thousands(limit)} event streams open at once.`,
    suggestedAction: "Close a stream that you no longer need, then try again.",
    limitedBy: "streams",
    retryAfterSeconds: 5,
  };
}

export function webhookLimitReached(limit: number, isOnlyHeld: boolean): Problem {
  return {
    status: 409,
    code: "webhook_limit_reached",
    title: "Webhook limit reached",
    detail: `An organization may have ${thousands(limit)} webhook endpoints.`,
    suggestedAction: "Delete an endpoint, or add event types to one that you have.",
    limitedBy: "webhooks",
    isTransient: isOnlyHeld,
  };
}

export function tooManyEventTypes(count: number, limit: number): Problem {
  return {
    status: 422,
    code: "too_many_event_types",
    title: "Too many event types",
    detail: `An endpoint may name ${thousands(limit)} event types, and this one names ${thousands(count)}.`,
    suggestedAction: 'Name fewer event types, or "*" for all of them.',
    limitedBy: "webhooks",
  };
}

export const idempotencyKeyInFlight: Problem = {
  status: 409,
  code: "idempotency_key_in_flight",
  title: "Request in flight",
  detail: "The first request with this Idempotency-Key is still running.",
  suggestedAction: "Send the same request again shortly, to get its result.",
  limitedBy: "idempotency",
  retryAfterSeconds: 1,
};

export const idempotencyKeyReused: Problem = {
  status: 422,
  code: "idempotency_key_reused",
  title: "Idempotency key reused",
  detail: "This Idempotency-Key was used with another method, path or body.",
  suggestedAction: "Use a new key for each new request.",
  limitedBy: "idempotency",
};

export const idempotencyResultUnavailable: Problem = {
  status: 409,
  code: "idempotency_result_unavailable",
  title: "Result unavailable",
  detail:
    "The first request with this Idempotency-Key may have run, but its result was not kept. Use a new key to run it again.",
  suggestedAction: "Check whether the first request took effect. If it did not, send it with a new key.",
  limitedBy: "idempotency",
};

export function requestTooLarge(limitBytes: number): Problem {
  return {
    status: 413,
    code: "request_too_large",
    title: "Request too large",
    detail: `The body of this request may be up to ${thousands(limitBytes)} bytes.`,
    suggestedAction: "Send a smaller body.",
    limitedBy: "gateway",
  };
}

export function unreadableBody(detail: string): Problem {
  return {
    status: 400,
    code: "unreadable_body",
    title: "Unreadable body",
    detail,
    suggestedAction: "Send the whole body promptly, as uncompressed JSON.",
    limitedBy: "gateway",
  };
}

export const routeNotFound: Problem = {
  status: 404,
  code: "not_found",
  title: "Not found",
  detail: "This API has no such route.",
  suggestedAction: "Check the method and the path.",
  limitedBy: "gateway",
};

export const originUnreachable: Problem = {
  status: 502,
  code: "origin_unreachable",
  title: "Origin unreachable",
  detail: "The server behind this gateway could not be reached.",
  suggestedAction: "Try again shortly.",
  limitedBy: "gateway",
  isTransient: true,
};

export function misconfigured(detail: string): Problem {
  return {
    status: 500,
    code: "misconfigured",
    title: "Gateway misconfigured",
    detail,
    suggestedAction: "Tell the operator of this API.",
    limitedBy: "gateway",
  };
}

export const internalError: Problem = {
  status: 500,
  code: "internal_error",
  title: "Internal error",
  detail: "The gateway failed while handling this request.",
  suggestedAction: "Try again. If it goes on, give the requestId to the operator of this API.",
  limitedBy: "gateway",
  isTransient: true,
};

function unavailable(code: string, limitedBy: Problem["limitedBy"], detail: string): Problem {
  const title = "Temporarily unavailable";
  return { status: 503, code, title, detail, suggestedAction: WAIT, limitedBy, retryAfterSeconds: SHORT_WAIT_SECONDS };
}

export const authUnavailable = unavailable("auth_unavailable", "auth", "The credential could not be checked.");
export const budgetCheckFailed = unavailable("budget_check_failed", "budget", "The token budget could not be checked.");
export const busy = unavailable("busy", "gateway", "The gateway is holding too many large requests.");
export const idempotencyCheckFailed = unavailable(
  "idempotency_check_failed",
  "idempotency",
  "The Idempotency-Key could not be checked, so the request did not run.",
);
