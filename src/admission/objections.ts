import { canRefuse, isMetered, type Limit } from "../core/limit.ts";
import { allowsModel } from "../core/models.ts";
import { MAX_NAME_CHARS } from "../core/names.ts";
import type { Caller } from "../identity/caller.ts";
import { apiNamed, purposeAt } from "../metering/apis/list.ts";
import type { CallPlan } from "../metering/call-plan.ts";
import { allowedModels, eventTypesPerWebhook, limitsOn, slotMode } from "../policy/allowances.ts";
import type { ModelRoute } from "../policy/model-route.ts";
import { modelAskedAbout } from "../policy/origin-table.ts";
import type { Incoming } from "../request/incoming.ts";
import { userHeaderName } from "../wire/limit-headers.ts";
import { modelNotAllowed } from "../wire/model-problems.ts";
import type { Problem } from "../wire/problem.ts";
import {
  invalidUser,
  tooManyEventTypes,
  unmeterableRequest,
  unmeterableSocket,
  unreadableBody,
} from "../wire/problems.ts";
import { refuseUnpriced } from "./call-price.ts";
import type { Recollection } from "./given-ids.ts";
import type { ModelCall } from "./model-call.ts";

/** What was found in a request. Whether any of it stands in the way depends on the caller's terms. */
export interface Findings {
  readonly route: ModelRoute;
  /** It is refused whoever the caller is. */
  readonly problem?: Problem;
  /** Why its body could not be decoded. It is then sent on as it came, unless a limit needs to see inside. */
  readonly undecoded?: Problem;
  readonly plan?: CallPlan;
  readonly call?: ModelCall;
  /** What is known of the ids that it names. */
  readonly recalled?: Recollection;
  /** How many event types it names, if it makes or changes a webhook endpoint. */
  readonly eventTypes?: number;
}

const ANY_UNITS = { amount: 1, hasReceipt: false };

/** Why a caller may not make a request, whatever it has left. */
export function objectionTo(incoming: Incoming, caller: Caller, findings: Findings | undefined): Problem | undefined {
  if (!findings || findings.problem) return findings?.problem;
  return (
    userObjection(incoming, caller) ??
    webhookObjection(incoming, caller, findings) ??
    modelObjection(incoming, caller, findings) ??
    meteringObjection(incoming, caller, findings)
  );
}

/** The patterns of the models that a caller is held to. */
export function enforcedModels({ policy }: Incoming, { terms }: Caller): readonly string[] | undefined {
  const mode = terms.mode ?? policy.settings.budget?.mode ?? policy.settings.mode;
  return mode === "enforce" ? allowedModels(policy, terms) : undefined;
}

function counts({ scope }: Limit, { isPublic, user }: Caller): boolean {
  return scope === "address" || (!isPublic && (scope !== "user" || user !== undefined));
}

/** The limits that can refuse a call of any kind to this route. */
function enforcedLimits({ policy, target }: Incoming, caller: Caller): Limit[] {
  const limits = limitsOn(policy, caller.terms, target, { isMetered: true, units: ANY_UNITS });
  return limits.filter((limit) => canRefuse(limit) && counts(limit, caller));
}

function userObjection(incoming: Incoming, caller: Caller): Problem | undefined {
  if ((caller.user?.length ?? 0) <= MAX_NAME_CHARS) return undefined;
  const isCounted = enforcedLimits(incoming, caller).some(({ scope }) => scope === "user");
  return isCounted ? invalidUser(userHeaderName(incoming.policy.settings.brand)) : undefined;
}

function webhookObjection(
  { policy }: Incoming,
  { terms }: Caller,
  { eventTypes, undecoded }: Findings,
): Problem | undefined {
  if (eventTypes === undefined || slotMode(policy, "webhooks", terms) === "observe") return undefined;
  const limit = eventTypesPerWebhook(policy, terms);
  return undecoded ?? (eventTypes > limit ? tooManyEventTypes(eventTypes, limit) : undefined);
}

function modelObjection(incoming: Incoming, caller: Caller, findings: Findings): Problem | undefined {
  const { route, plan } = findings;
  const patterns = enforcedModels(incoming, caller);
  const unread = patterns || route.checksIds ? unreadable(findings) : undefined;
  if (unread || !patterns) return unread;
  const named = plan?.models ?? modelAskedAbout(incoming.target) ?? [];
  const refused = named.find((model) => model.length > MAX_NAME_CHARS || !allowsModel(patterns, model));
  return refused === undefined ? undefined : modelNotAllowed(refused, patterns);
}

function meteringObjection(incoming: Incoming, caller: Caller, findings: Findings): Problem | undefined {
  const { policy, request, target } = incoming;
  // These make calls to the routes of any limit, whichever route they come by.
  const isLimited = caller.terms.limits.some((limit) => isMetered(limit) && canRefuse(limit) && counts(limit, caller));
  if (
    isLimited &&
    target.readings.some(({ method, path }) => method === "POST" && purposeAt(path) === "creates-batch")
  ) {
    return unmeterableRequest("A batch runs where its usage cannot be read.");
  }
  if (policy.routes.metered.hasPath(target) && /websocket/i.test(request.headers.get("upgrade") ?? "")) {
    // On a 404, as on a 400, a client gives up where it could have fallen back.
    if (isLimited || (policy.settings.origins && findings.route.origins.length === 0)) return unmeterableSocket;
  }

  const { call } = findings;
  if (!call) return undefined;
  const enforced = enforcedLimits(incoming, caller).filter(isMetered);
  if (enforced.length === 0) return undefined;
  const { plan, route, estimate } = call;
  if (plan.isBackground) return unmeterableRequest("A call with `background` runs where its usage cannot be read.");
  // A body of no known API may be anything, and is held as text.
  const unread = plan.api || route.enforceCap || route.capField ? unreadable(findings) : findings.undecoded;
  if (unread || estimate.rates || !enforced.some(({ measure }) => measure === "usd")) return unread;
  return refuseUnpriced(incoming, call.quotes[0]);
}

/** Workers AI also takes bare audio and images, and names its model in the path. */
function unreadable({ plan, undecoded }: Findings): Problem | undefined {
  if (undecoded || !plan || plan.isReadable || apiNamed(plan.api).takesBareMedia) return undecoded;
  return unreadableBody("The body must be a JSON object or a multipart form, so that the call can be checked.");
}
