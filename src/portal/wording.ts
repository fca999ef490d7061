import { LINK_MINUTES } from "../admin/accounts/portal-links.ts";
import { refusalsFrom } from "../admin/problems.ts";
import { limitName } from "../console/format.ts";
import type { Problem } from "../wire/problem.ts";

const NEW_LINK = "For a new link, open this page again from your account.";

/** What customers are told. They know the vendor's API, and nothing of what runs it. */
const refusal = refusalsFrom({
  link_altered: [400, NEW_LINK, "This link is not valid"],
  signed_out: [401, "To sign in, open this page again from your account.", "You are signed out"],
  not_allowed: [403, "Ask whoever manages your account."],
  not_found: [404, "Check it."],
  link_expired: [410, NEW_LINK, "This link has expired"],
  link_used: [410, NEW_LINK, "This link has been used"],
  too_many_attempts: [429, NEW_LINK],
  temporarily_unavailable: [503, "Try again in a moment."],
});

export const linkAltered = refusal("link_altered", "It was cut short or altered.");
export const linkExpired = refusal("link_expired", `It lasted ${LINK_MINUTES} minutes.`);
export const linkUsed = refusal("link_used", "A link works only once.");
export const signedOut = refusal("signed_out", "A session lasts an hour, or until you sign out.");
export const notFound = refusal("not_found", "Nothing of yours has this address or id.");
export const notAllowed = refusal("not_allowed", "You can look at this account, but not change it.");
export const unavailable = refusal(
  "temporarily_unavailable",
  "This could not be done just now. If you were changing a key, look at it before you try again.",
);

export function tooManyLinks(retryAfterSeconds: number): Problem {
  const detail = "Too many links that are not valid have come from your network. Wait a minute.";
  return { ...refusal("too_many_attempts", detail), retryAfterSeconds };
}

export function forCustomer(problem: Problem): Problem {
  if (problem.status >= 500) return { ...unavailable, status: problem.status };
  return problem.status === 404 ? notFound : problem;
}

/** `limit` is that of a `Tally`, as in the next. */
export function refuserName(limit: string): string {
  return limit.startsWith("family:") ? `${limit.replace("family:", "")} rate limit` : limitName(limit);
}

export function adviceOn(limit: string): string {
  if (limit.startsWith("family:"))
    return "Requests came too fast. Space them out, and wait for as long as Retry-After says.";
  if (limit === "models") return "The request named a model that is not offered, or not to this key.";
  if (limit === "streams") return "Too many streams were open at once. Close one before you open another.";
  if (limit.startsWith("webhooks")) return "There were too many webhook endpoints, or event types on one.";
  return "Too little of it was left for the request.";
}
