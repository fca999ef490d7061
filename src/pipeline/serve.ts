import type { Admitted } from "../admission/admit.ts";
import { enforcedModels, type Findings } from "../admission/objections.ts";
import type { Services } from "../admission/services.ts";
import { askForSlot } from "../admission/slot-part.ts";
import { noteObserved, problemOf, refuses } from "../admission/verdict.ts";
import { ClientWatch } from "../bodies/client-watch.ts";
import { isEventStream } from "../bodies/reply-body.ts";
import { discard } from "../bodies/source.ts";
import { eventTypesPerWebhook } from "../policy/allowances.ts";
import { listsModels } from "../policy/model-route.ts";
import type { Incoming } from "../request/incoming.ts";
import { Holdings } from "../settlement/holdings.ts";
import { IDEMPOTENCY_HEADERS } from "../wire/limit-headers.ts";
import type { Problem } from "../wire/problem.ts";
import { busy } from "../wire/problems.ts";
import { bodyEditor } from "./body-editor.ts";
import { deliver, untilDenied } from "./deliver.ts";
import { askInTurn, type Turns } from "./fallback.ts";
import { gatherModels } from "./model-list.ts";
import { awaitOrigin, type Forward, type Outgoing, type Reply } from "./origin.ts";

/** Takes an admitted request to the origin, and its reply back. It frees all that the request holds, and does not throw then. */
export async function serve(
  services: Services,
  forward: Forward,
  outgoing: Outgoing,
  admitted: Admitted,
  findings: Findings,
): Promise<Reply> {
  const { incoming, body } = outgoing;
  const { policy, request, target } = incoming;
  const holdings = new Holdings(services, incoming, admitted, findings);
  const { metered } = holdings;
  const modelPatterns =
    policy.settings.budget && listsModels(target) ? enforcedModels(incoming, admitted.caller) : undefined;
  noteEventTypes(incoming, admitted, findings);

  const isWatched = holdings.spansReply || holdings.awaitsAnswer || modelPatterns !== undefined;
  const watch = isWatched ? holdings.watchClient() : undefined;
  const editBody = bodyEditor(outgoing, findings, metered);
  const ask: Turns["ask"] = (origin, later) => {
    holdings.noteOrigin(origin);
    editBody(origin, later);
    const sent = { ...outgoing, origin, isOneOfSeveral: later !== undefined };
    return watch ? awaitOrigin(forward, { ...sent, stated: holdings.stated }, watch) : forward(sent);
  };
  const turns = { health: services.originHealth, outgoing, runsOnce: () => runsOnce(incoming, findings), ask };
  const { origins, allOrigins } = findings.route;
  const isListInParts = allOrigins.some(({ models }) => models) && listsModels(target);
  const attempt = body.isLost ? undefined : await (isListInParts ? gatherModels(turns) : askInTurn(turns, origins));
  holdings.noteOrigin(attempt?.origin);
  const sent = attempt?.reply;
  const reply = sent && !body.isLost ? sent : afterEviction(sent);
  if (reply.outcome !== "answered") {
    if (reply.withheld) metered?.bill.noteAnswer(reply.withheld);
    await holdings.end({ outcome: reply.outcome });
    return reply;
  }

  const { response } = reply;
  const refusal =
    isUnlistedStream(incoming, admitted, response) && (await takeLateSlot(services, incoming, admitted, holdings));
  if (refusal) {
    discard(response.body);
    await holdings.end({ outcome: "dropped" });
    return { outcome: "dropped", problem: refusal };
  }
  const { caller } = admitted;
  if (!watch && !holdings.hasStreamSlot) {
    if (caller.isPublic || !(response.webSocket || isEventStream(response))) return reply;
    if (!response.webSocket) return { ...reply, response: untilDenied(services, incoming, caller, response) };
  }

  const client = watch ?? new ClientWatch(request.signal, 0);
  const delivered = await deliver(
    { services, incoming, admitted, findings, holdings, client, modelPatterns },
    response,
  );
  return delivered.outcome === "answered" ? { ...delivered, thrown: reply.thrown } : delivered;
}

/** A second run of a read or of a call to a model does the customer no harm, unless it has asked for one run only. */
function runsOnce({ request, target }: Incoming, { route }: Findings): boolean {
  const isHarmless = route.readsBody || target.readings.every(({ method }) => method === "GET");
  return !isHarmless || request.headers.has(IDEMPOTENCY_HEADERS.key);
}

/** A body can lose its memory to a lighter owner while it waits, or is being sent. The origin never had all of it then. */
function afterEviction(reply: Reply | undefined): Reply {
  const answer = reply?.outcome === "answered" ? reply.response : undefined;
  if (reply && answer?.ok) return reply;
  discard(answer?.body ?? null);
  return { outcome: "unreached", problem: busy };
}

/** A listed route takes its slot first. Any other request shows that it is a stream only by its answer. */
function isUnlistedStream(
  { policy, request, target }: Incoming,
  { caller, slot }: Admitted,
  response: Response,
): boolean {
  if (!policy.settings.streams || slot || caller.isPublic || request.method === "HEAD") return false;
  return response.ok && isEventStream(response) && target.readings.some(({ method }) => method === "GET");
}

async function takeLateSlot(
  services: Services,
  incoming: Incoming,
  { caller }: Admitted,
  holdings: Holdings,
): Promise<Problem | undefined> {
  const slot = await askForSlot(services, incoming, caller, "streams", false);
  const [verdict] = slot.verdicts;
  holdings.addSlot(slot);
  if (verdict && refuses(verdict)) return problemOf(verdict, undefined, Date.now());
  if (verdict?.waitMs) noteObserved(incoming, verdict);
  return undefined;
}

/** A request with too many has got this far only in observe mode. */
function noteEventTypes({ policy, journal }: Incoming, { caller }: Admitted, { eventTypes = 0 }: Findings): void {
  if (eventTypes > 0 && eventTypes > eventTypesPerWebhook(policy, caller.terms)) {
    journal.observed("webhooks", { limit: "webhooks:eventTypes", peak: eventTypes });
  }
}
