import type { Exchange, Org, Span } from "../history.ts";
import { liveSpan, mayBeOpen, openSpans, spansOf } from "./leases.ts";
import { FOREVER, type Judged, leasesOf, type Model } from "./model.ts";
import { termsDuring } from "./terms.ts";

/** A stream or an endpoint: when it surely counted against its cap, and when it may have. */
interface Holder {
  request: Judged;
  surely: Span | undefined;
  maybe: Span[];
}

export function checkCaps(model: Model): void {
  for (const requests of model.groups(({ key }) => key.org)) {
    const streams = requests.filter(({ kind }) => kind === "events" || kind === "feed");
    checkCap(
      model,
      "streams",
      streams.map((request) => streamHolder(model, request)),
    );

    const creations = requests.filter(({ kind }) => kind === "create-webhook");
    checkCap(
      model,
      "webhooks",
      creations.map((request) => endpointHolder(model, request, requests)),
    );
    checkEndpointList(model, requests[0].key.org, requests);
  }
}

function checkCap(model: Model, cap: "streams" | "webhooks", holders: Holder[]): void {
  for (const { request, surely } of holders) {
    const { startedAt } = request;
    const limits = limitsOn(request, cap);
    if (request.refusedBy === cap) {
      const most = holders.reduce((sum, holder) => sum + mostHeldBy(model, holder, request), 0);
      model.expect(
        `${cap}: refuses only at the cap`,
        most >= Math.min(...limits),
        request,
        () => `${most} of ${limits}`,
      );
    } else if (surely) {
      // Of those that hold together, whichever was let in last had all the others before it.
      const together = holders.filter(
        (other) => other.surely && other.surely.from <= surely.from && other.surely.to > surely.from,
      );
      const rivals = together.filter((other) => (other.surely as Span).from >= startedAt);
      const limit = Math.max(...limits, ...rivals.flatMap((other) => limitsOn(other.request, cap)));
      model.expect(
        `${cap}: admits only below the cap`,
        together.length <= limit,
        request,
        () => `${together.length} of ${limit}`,
      );
    }
  }
}

/** One that was judged again has two slots, until the first one's give-back gets through. */
function mostHeldBy(model: Model, { request, maybe }: Holder, refused: Judged): number {
  if (!mayBeOpen(maybe, refused)) return 0;
  return Math.max(1, leasesOf(request, "slot").filter((lease) => mayBeOpen(spansOf(model, lease), refused)).length);
}

/** A stream that shows itself only by its answer is judged then. An organization's own number holds at once. */
function limitsOn({ key, isolate, period, answeredAt }: Judged, cap: "streams" | "webhooks"): number[] {
  const all = termsDuring(key, isolate.rules, { ...period, until: answeredAt });
  return all.map((terms) => (terms.isObserved ? FOREVER : terms[cap]));
}

function wasSmooth(model: Model, request: Judged): boolean {
  return (
    !model.wasDisturbed(request, request.objects.org) && !model.clock.hasStepped(request.startedAt, request.endedAt)
  );
}

function streamHolder(model: Model, request: Judged): Holder {
  const surely = wasSmooth(model, request) ? liveSpan(request) : undefined;
  return { request, surely, maybe: openSpans(model, request, "slot") };
}

function endpointHolder(model: Model, request: Judged, requests: Judged[]): Holder {
  const maybe = openSpans(model, request, "slot");
  const endpoint = request.key.org.endpoints.find(({ createdBy }) => createdBy.id === request.id);
  if (!endpoint) return { request, surely: undefined, maybe };

  const deletions = requests.filter(({ id }) => endpoint.deletedBy.some((deletion) => deletion.id === id));
  const surely = { from: request.decidedAt, to: deletions[0]?.startedAt ?? FOREVER };
  return {
    request,
    surely: wasSmooth(model, request) ? surely : undefined,
    maybe: [...maybe, { from: request.decidedAt, to: surelyGoneAt(model, request, deletions) }],
  };
}

/** Late news of a creation is ordered against a deletion by the Workers' clocks, so a step back can undo the deletion. */
function surelyGoneAt(model: Model, creation: Judged, deletions: Judged[]): number {
  const mayBeUndone = ({ startedAt, endedAt }: Judged) =>
    model.wasDisturbed(creation, creation.objects.org) &&
    model.clock.lowest(startedAt, endedAt) <= model.clock.highest(creation.endedAt) &&
    model.clock.hasStepped(creation.startedAt, endedAt);
  return deletions.some(mayBeUndone)
    ? FOREVER
    : Math.min(...deletions.map((deletion) => surelyToldAt(model, deletion)));
}

/** By when the organization's object has surely heard what became of a request. */
function surelyToldAt(model: Model, request: Judged): number {
  if (!model.wasDisturbed(request, request.objects.org)) return request.endedAt;
  if (model.mayLoseNews(request, request.objects.org)) return FOREVER;
  return model.calmAfter(request.startedAt);
}

function checkEndpointList(model: Model, { endpoints, finalWebhookIds = [] }: Org, requests: Judged[]): void {
  const judged = ({ id }: Exchange) => requests.find((request) => request.id === id) as Judged;
  for (const { id, createdBy, deletedBy } of endpoints) {
    const isListed = finalWebhookIds.includes(id);
    if (surelyGoneAt(model, judged(createdBy), deletedBy.map(judged)) < FOREVER) {
      model.expect("webhooks: a deleted endpoint is not counted", !isListed, createdBy);
    } else if (deletedBy.length === 0 && surelyToldAt(model, judged(createdBy)) < FOREVER) {
      model.expect("webhooks: a live endpoint is counted", isListed, createdBy);
    }
  }
  const strangers = finalWebhookIds.filter((id) => !endpoints.some((endpoint) => endpoint.id === id));
  model.expect("webhooks: nothing else is counted", strangers.length === 0, undefined, () => String(strangers));
}
