import { NO_WAIT_HELPS } from "../../../core/judge.ts";
import { BUDGET, HOURLY, isMetered, isPrepaid, type Limit } from "../../../core/limit.ts";
import { MEASURES } from "../../../core/measures.ts";
import { MINUTE_MS, retryAfterSeconds } from "../../../core/time.ts";
import { allowedModels, bucketLimit } from "../../../policy/allowances.ts";
import { isThirdParty } from "../../../policy/schema.ts";
import { userHeaderName } from "../../../wire/limit-headers.ts";
import { bucketEmpty, limitReached } from "../../../wire/limit-problems.ts";
import { customerJson, type Problem, problemJson } from "../../../wire/problem.ts";
import { problemFor } from "../../../wire/problem-codes.ts";
import * as problems from "../../../wire/problems.ts";
import { accountProblem } from "../../../wire/provider-problems.ts";
import { CliError } from "../../cli-error.ts";
import type { Text } from "../../output/text.ts";
import { type Audience, exampleStanding, refusesReaders, refusingLimits } from "./audience.ts";
import { code, markdownTable } from "./markdown.ts";

const EXAMPLE_REQUEST_ID = "req_1a4f3c2b9d05e7c1a9b3f60_key_0123456789abcdef01234567";

/** `when` says in general when it is met, where its `detail` is about one request. */
type Listed = (Problem & { readonly when?: string }) | false | undefined;

export function errorSection(audience: Audience): Text[] {
  const listed = [...limitErrors(audience), ...requestErrors(audience), ...modelErrors(audience)];
  const rows = listed
    .flatMap((problem) => problem || [])
    .toSorted((a, b) => a.status - b.status)
    .map(({ status, code: name, detail, when = detail, suggestedAction }) => [
      `${status}`,
      code(name),
      when,
      suggestedAction,
    ]);
  const { settings } = audience.policy;
  const standard = problemJson(listed.find(Boolean) || problems.invalidPath, settings, EXAMPLE_REQUEST_ID);
  const example = customerJson(standard, settings.onRefusal, (error) => {
    throw new CliError(`The policy's onRefusal failed: ${error}`);
  });
  return [
    "## Errors",
    example === standard
      ? "A refusal is `application/problem+json` (RFC 9457). Act on its `code`; `limitedBy` names the limit."
      : "A refusal has a JSON body like this one.",
    ["```json", ...JSON.stringify(JSON.parse(example), null, 2).split("\n"), "```"],
    markdownTable(["Status", "Code", "When", "What to do"], rows),
  ];
}

/** The gateway's own refusals, of which the first is the example. */
function* limitErrors(audience: Audience): Generator<Listed> {
  const { families, settings } = audience.policy;
  const [family] = families.values();
  if (family && refusesReaders(audience, "families")) {
    const { perMinute } = bucketLimit(family, audience.terms);
    const problem = bucketEmpty(family.name, perMinute, retryAfterSeconds(MINUTE_MS / perMinute));
    yield { ...problem, when: "A family's allowance is used up." };
  }
  // Quotas that share a code share a row.
  for (const [when, [limit]] of Map.groupBy(refusingLimits(audience), whenReached)) {
    if (!limit) continue;
    const verdict = { waitMs: isPrepaid(limit) ? NO_WAIT_HELPS : MINUTE_MS, isBehindCalls: false };
    yield { ...limitReached(exampleStanding(limit, limit.amount ?? 0, 0), verdict, undefined), when };
  }
  if (refusesReaders(audience, "streams"))
    yield problemFor("too_many_streams", "All your organization's streams are open.");
  if (refusesReaders(audience, "webhooks")) {
    yield problemFor("webhook_limit_reached", "Your organization has all the endpoints that it may.");
    yield problemFor("too_many_event_types", "An endpoint names too many event types.");
  }
  if ((settings.address.mode ?? settings.mode) === "enforce") {
    const problem = problems.addressThrottled("requests", settings.address.periodSeconds);
    yield { ...problem, when: "Your address has sent a flood of requests, or of unknown keys." };
  }
}

function whenReached(limit: Limit): string {
  if (limit.name === HOURLY) return "The hourly limit is reached.";
  if (limit.name === BUDGET) return "The token budget is spent, or this call's estimate does not fit in it.";
  const reached = isPrepaid(limit) ? "A prepaid balance is spent" : "A quota is reached";
  return `${reached}, or has no room for this request. \`quota\` names it.`;
}

function requestErrors(audience: Audience): Listed[] {
  const { settings, routes } = audience.policy;
  const { auth, idempotency, budget, hourly, health, webhooks, units } = settings;
  const readsBodies = idempotency || budget || webhooks;
  const hasQuotas = Object.keys(settings.quotas).length > 0;
  const readsUsage = units || ((hourly || hasQuotas) && Boolean(health));
  const costs = [
    ...routes.families.entries.map(({ value }) => value.cost),
    ...Object.values(units ?? {}).map(({ each, most }) => each ?? most),
  ];
  const countsUsers = refusingLimits(audience).some(({ scope }) => scope === "user");
  const badKey = problems.invalidApiKey("oversized");
  return [
    auth === "passthrough" ? badKey : { ...badKey, detail: "The credential is missing, unknown, expired or revoked." },
    typeof auth !== "function" && problems.ambiguousCredentials,
    problems.suspended,
    settings.scopes && problems.scopeNotAllowed([]),
    problemFor("address_not_allowed", "The key is restricted to other addresses."),
    problems.invalidPath,
    costs.some((cost) => typeof cost === "function") && problems.invalidCost,
    countsUsers && problems.invalidUser(userHeaderName(settings.brand)),
    settings.origins && problems.routeNotFound,
    idempotency && problems.idempotencyKeyInFlight,
    idempotency && problems.idempotencyKeyReused,
    idempotency && problems.idempotencyResultUnavailable,
    readsBodies && problems.requestTooLarge(settings.maxRequestBytes),
    readsBodies && problems.unreadableBody("The body is incomplete, or cannot be read."),
    // Any route can be closed without a deploy.
    problems.routeClosed,
    problems.originUnreachable,
    readsBodies && problems.badOriginReply("that could not be read"),
    (readsBodies || hasQuotas) && problems.originTimeout(settings.originTimeoutSeconds),
    (auth !== "passthrough" || settings.scopes) && problems.authUnavailable,
    budget
      ? problems.budgetCheckFailed
      : readsUsage && problemFor("budget_check_failed", "Your usage could not be read."),
    idempotency && problems.idempotencyCheckFailed,
    readsBodies && problems.busy,
  ];
}

function modelErrors(audience: Audience): Listed[] {
  const { policy, readers } = audience;
  const { budget, origins = [] } = policy.settings;
  const notServed =
    origins.some(({ models }) => models) &&
    problemFor("model_not_served", "The route does not serve the model that the request names.");
  if (!budget) return [notServed];
  const metered = refusingLimits(audience).filter(isMetered);
  const checksIds = origins.some((origin) => isThirdParty(origin) && !origin.sharedIds);
  return [
    notServed,
    readers.some((reader) => allowedModels(policy, reader)) &&
      problemFor("model_not_allowed", "The request names a model that you may not use."),
    metered.some(({ measure }) => MEASURES[measure].needs === "prices") &&
      problemFor("model_not_priced", "The request names no model, or a model, tier, region or tool that has no price."),
    metered.length > 0 && problems.unmeterableRequest("A background call or a batch cannot be metered."),
    metered.length > 0 && problems.unmeterableSocket,
    ...[429, 401].map((status) => origins.some(isThirdParty) && accountProblem({ status, text: "" })),
    checksIds && problemFor("unknown_reference", "The request refers to an id that no reply gave your organization."),
    checksIds && problems.referenceCheckFailed,
  ];
}
