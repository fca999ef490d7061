import { describeFault, type Fault } from "../policy/faults.ts";
import { asFailure } from "../rpc/failure.ts";
import { log } from "../wire/log.ts";
import type { Problem } from "../wire/problem.ts";
import type { Role } from "../wire/roles.ts";

/** Without a title, that is its code in words. */
type Usual = [status: number, suggestedAction: string, title?: string];

type RefusalMaker<Code> = (code: Code, detail: string, suggestedAction?: string) => Problem;

const SHOWN_FAULTS = 20;

export function refusalsFrom<Code extends string>(codes: Readonly<Record<Code, Usual>>): RefusalMaker<Code> {
  return (code, detail, suggestedAction) => {
    const [status, usualAction, title = code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ")] =
      codes[code];
    return { status, code, title, detail, suggestedAction: suggestedAction ?? usualAction, limitedBy: "gateway" };
  };
}

/** Every refusal that an operator can meet. Codes and statuses are fixed. */
export const adminRefusal = refusalsFrom({
  invalid_request: [400, "Correct it. Nothing was changed."],
  invalid_admin_token: [401, "Send your own admin token, or the value of the ADMIN_TOKEN secret, as a Bearer token."],
  admin_closed: [
    403,
    "Make a token with `openssl rand -hex 32`, keep it, and set it with `npx wrangler secret put ADMIN_TOKEN`.",
  ],
  forbidden: [403, "Ask an owner to do it, or for a token with that role.", "Not allowed"],
  suspended: [403, "Ask support to lift the suspension."],
  key_not_found: [404, "Use the id that starts with key_, not the key itself."],
  org_not_found: [
    404,
    "Check the name. One is known once it has a key or a setting, or 5 minutes after its first request.",
    "Organization not found",
  ],
  admin_not_found: [404, "Use an id from the list of admins. It starts with admin_."],
  receipt_not_found: [404, "Check the id, or look in the key's list of receipts."],
  refusal_not_found: [404, "Copy it from the refusal's body, or search the log for it."],
  conflict: [409, "Read it again. Nothing was changed."],
  already_issued: [409, "A secret is shown only once, so replace it if it was lost."],
  cannot_make_keys: [409, "Rotate a key that you have, or ask support for a new one."],
  too_many_keys: [409, "Revoke one that you no longer need."],
  credit_too_large: [422, "Check the amount against the credits in the audit log.", "Cannot be done"],
  refund_too_large: [422, "Check the amount, and the key's usage.", "Cannot be done"],
  too_many_attempts: [429, "Wait."],
  too_many_calls: [429, "Wait."],
  admin_unavailable: [503, "Make the same call again.", "Temporarily unavailable"],
});

export const invalidAdminToken = adminRefusal("invalid_admin_token", "The admin token is missing or wrong.");
export const keyNotFound = adminRefusal("key_not_found", "No key has this id.");
export const adminNotFound = adminRefusal("admin_not_found", "No admin has this id.");
export const changedMeanwhile = conflict("It has changed since it was read.");

export const closedToCustomers = adminRefusal(
  "forbidden",
  "This is not open to an organization's own people. Nothing was changed.",
  "Ask support to do it.",
);

export const orgSuspended = adminRefusal(
  "suspended",
  "Your organization is suspended, so it can look but not change. Nothing was changed.",
);

export const adminUnavailable: Problem = {
  ...adminRefusal("admin_unavailable", "An object did not answer. A change may or may not have been made."),
  retryAfterSeconds: 2,
};

export function invalidInput(faults: readonly Fault[]): Problem {
  const errors = faults.slice(0, SHOWN_FAULTS);
  const detail = `${errors.map((fault) => describeFault(fault, "The body")).join("; ")}.`;
  return { ...adminRefusal("invalid_request", detail), members: { errors } };
}

export function invalidField(field: string, message: string): Problem {
  return invalidInput([{ field, message }]);
}

export function conflict(detail: string, suggestedAction?: string): Problem {
  return adminRefusal("conflict", detail, suggestedAction);
}

export function forbidden(held: Role, needed: Role, reason?: string): Problem {
  const since = reason ? `, since ${reason}` : "";
  return adminRefusal("forbidden", `This needs the ${needed} role${since}, and yours is ${held}. Nothing was changed.`);
}

export function tooManyAttempts(retryAfterSeconds: number): Problem {
  const detail = `This address has sent too many wrong admin tokens. Retry in ${retryAfterSeconds} seconds.`;
  return { ...adminRefusal("too_many_attempts", detail), retryAfterSeconds };
}

export function tooManyCalls(retryAfterSeconds: number): Problem {
  const detail = `Your organization has asked for too much in the last minute. Retry in ${retryAfterSeconds} seconds.`;
  return { ...adminRefusal("too_many_calls", detail), retryAfterSeconds };
}

/** `near` are the names that it is most like. */
export function orgNotFound(near: readonly string[]): Problem {
  const action = near.length > 0 ? `Did you mean ${JSON.stringify(near[0])}?` : undefined;
  return { ...adminRefusal("org_not_found", "No organization has this name.", action), members: { near } };
}

/** Turns an object's failure into a problem for the operator, and logs it under `operation`. */
export async function unlessDown<Result>(operation: string, work: Promise<Result>): Promise<Result | Problem> {
  try {
    return await work;
  } catch (error) {
    log("error", { event: "admin_failed", operation, error: String(asFailure(error)) });
    return adminUnavailable;
  }
}
