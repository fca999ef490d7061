import { MAX_NAME_CHARS } from "../core/names.ts";
import { capMode, eventTypesPerWebhook } from "../policy/allowances.ts";
import { decodePath } from "../policy/target.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { tooManyEventTypes, unreadableBody, webhookLimitReached } from "../wire/problems.ts";
import type { Call, Caller, Handler } from "./call.ts";
import type { Departure } from "./departure.ts";
import type { Gate } from "./gate.ts";
import { KeptLease, LONGEST_GRACE_MS } from "./kept-lease.ts";
import { takePlace } from "./place.ts";
import { collectReply, isEncoded, uncompressed, withBody } from "./reply-body.ts";
import { readBody } from "./request-body.ts";
import { countEventTypes, endpointIdIn } from "./webhook-bodies.ts";

/** A reply past this is sent on unread, and its `Location` names the endpoint. */
const READ_REPLY_BYTES = 2 ** 20;

/** Keeps count of the webhook endpoints that the origin makes and deletes for an organization. */
export function webhookCap({ policy }: Gate, next: Handler): Handler {
  if (!policy.settings.webhooks) return next;
  const routes = policy.routes.webhooks;

  return (call, caller) => {
    const { target } = call;
    // An odd spelling may delete nothing and still get a 2xx, so it frees nothing.
    if (routes.delete.matchAsSpelled(target)) return remove(call, caller, next);
    const isCreate = routes.create.match(target) !== undefined;
    if (!isCreate && !routes.update.match(target)) return next(call, caller);
    return checkEventTypes(call, caller).then((refusal) => {
      if (refusal) return call.refuse(refusal);
      return isCreate ? create(call, caller, next) : next(call, caller);
    });
  };
}

async function checkEventTypes(call: Call, { terms }: Caller): Promise<Problem | undefined> {
  const { policy, reporter } = call.gate;
  const { headers } = call.request;
  const isEnforced = capMode(policy, "webhooks", terms) === "enforce";
  if (isEncoded(headers)) {
    return isEnforced ? unreadableBody("The event types in a compressed body cannot be counted.") : undefined;
  }
  const body = await readBody(call);
  if (isProblem(body)) return body;

  const count = countEventTypes(body, headers.get("content-type"));
  const limit = eventTypesPerWebhook(policy, terms);
  if (count <= limit) return undefined;
  if (isEnforced) return tooManyEventTypes(count, limit);
  reporter.observed(call, "webhooks", { limit: "webhooks:eventTypes", peak: count });
  return undefined;
}

async function create(call: Call, caller: Caller, next: Handler): Promise<Response> {
  const place = await takePlace(call, caller, "webhooks", LONGEST_GRACE_MS);
  if (!("release" in place))
    return call.refuse(webhookLimitReached(place.limit, place.count - place.leased < place.limit));

  const response = await next(call, caller);
  if (!response.ok) {
    await place.release();
    return response;
  }
  const createdAtMs = Date.now();
  const { id, toClient } = await readEndpointId(call, uncompressed(response), place.departure);
  // An endpoint with no id still counts. The operator can replace the list.
  await place.release({ id: id ?? `unnamed_${crypto.randomUUID()}`, createdAtMs });
  return toClient;
}

async function readEndpointId(
  call: Call,
  response: Response,
  departure: Departure,
): Promise<{ id: string | undefined; toClient: Response }> {
  const located = lastSegment(response.headers.get("location")?.replace(/[?#].*/, "") ?? "");
  if (!response.body) return { id: located, toClient: response };
  const collected = await collectReply(call, response.body, READ_REPLY_BYTES, departure);
  if (collected.failure) return { id: located, toClient: withBody(response, collected.body) };
  return { id: endpointIdIn(collected.bytes) ?? located, toClient: withBody(response, collected.bytes) };
}

async function remove(call: Call, caller: Caller, next: Handler): Promise<Response> {
  // Nothing is reserved, but the origin's answer must be heard even if the client leaves.
  const lease = new KeptLease(call, "webhooks", LONGEST_GRACE_MS);
  const response = await next(call, caller);
  const id = response.ok ? lastSegment(call.target.path) : undefined;
  const { organization } = call.gate.links;
  await lease.finish(id === undefined ? undefined : organization.errand(caller.org, "removeEndpoint", id, Date.now()));
  return response;
}

function lastSegment(path: string): string | undefined {
  const id = decodePath(path.split("/").findLast(Boolean) ?? "");
  return id !== "" && id.length <= MAX_NAME_CHARS ? id : undefined;
}
