import type { LeaseTrail, ObjectClass, Span } from "../history.ts";
import { SECOND_MS } from "./clock.ts";
import { type Judged, LEASE_MS, type Model } from "./model.ts";

const NAMES = { Key: "hold", Organization: "slot", Replay: "claim" } as const;

/** A stream's slot is freed within this of a disconnect, or within the longer time if nothing was being sent. */
const FREED_MS = 2 * SECOND_MS;
const FREED_IN_SILENCE_MS = 20 * SECOND_MS;

/** After an outage, the time for a live stream to be counted again. */
const RECOUNT_MS = 4 * SECOND_MS;
/** A step of the clock may expire a lease early. A stream's next renewal brings it back. */
const RENEWAL_MS = 22 * SECOND_MS;

/** Every hold, slot, place and claim ends once: by its request's own word, or by expiry if that could not come. */
export function checkLeases(model: Model): void {
  for (const request of model.requests) {
    for (const objectClass of ["Key", "Organization", "Replay"] as const) {
      const trail = request.leases[objectClass];
      if (trail?.rows.some(({ state }) => state === "open")) checkTrail(model, request, objectClass, trail);
    }
    if (request.kind === "events" || request.kind === "feed") checkStream(model, request);
    if (request.kind === "chat" && request.origin && request.isolate.rules.budget) {
      const isSettled = request.leases.Key?.ends.length || model.mayLoseNews(request, "Key");
      model.expect("hold: a call that ran is settled, unless its Worker died first", isSettled, request);
    }
  }
}

function checkTrail(model: Model, request: Judged, objectClass: keyof typeof NAMES, { rows, ends }: LeaseTrail): void {
  const name = NAMES[objectClass];
  const [end] = ends;
  const isOpenAfterEnd =
    end &&
    (rows.findLast(({ order }) => order < end.order)?.state === "open" ||
      rows.some(({ state, order }) => state === "open" && order > end.order));
  model.expect(`${name}: once ended, it stays ended`, !isOpenAfterEnd && rows.at(-1)?.state === "deleted", request);
  model.expect(
    `${name}: its request ends it, unless its Worker died first`,
    end || model.mayLoseNews(request, objectClass),
    request,
  );
  if (model.wasDisturbed(request, objectClass)) return;

  model.expect(
    `${name}: undisturbed, it is ended exactly once`,
    ends.length === 1 && end.at <= request.endedAt,
    request,
  );
  if (model.clock.hasStepped(request.startedAt, request.endedAt)) return;
  const closing = rows.find(({ state }) => state !== "open");
  model.expect(
    `${name}: it does not expire while in use`,
    closing?.at === end?.at && closing?.state !== "lapsed",
    request,
  );
}

function checkStream(model: Model, request: Judged): void {
  const { origin, leftAt, noticedAt, leaving } = request;
  if (!origin || request.wasKilled) return;
  const end = request.leases.Organization?.ends[0];
  if (leftAt !== undefined && end && !model.wasDisturbed(request, "Organization")) {
    const isSilent = leaving?.by === "silently" && noticedAt !== leftAt;
    const dueAt = Math.max(leftAt, request.answeredAt) + (isSilent ? FREED_IN_SILENCE_MS : FREED_MS);
    const closedAt = origin.closedAt ?? origin.completedAt ?? request.endedAt;
    model.expect(
      "slot: freed, and the origin dropped, soon after its client leaves",
      Math.max(end.at, closedAt) <= dueAt,
      request,
    );
  }

  const live = liveSpan(request);
  if (!live) return;
  const spans = openSpans(model, request, "Organization");
  let isCounted = true;
  for (let at = live.from; at < live.to; at += SECOND_MS) {
    isCounted &&=
      spans.some(({ from, to }) => from <= at && at <= to) ||
      model.faults(request, "Organization", at - RECOUNT_MS, at).length > 0 ||
      model.clock.hasStepped(at - LEASE_MS - RENEWAL_MS, at);
  }
  model.expect("slot: a live stream is counted, also soon after an outage", isCounted, request);
}

/** When a client was surely being served a stream. */
export function liveSpan({ response, origin, script, leftAt, endedAt }: Judged): Span | undefined {
  if (response?.status !== 200 || !origin || !script.stream) return undefined;
  return {
    from: response.at,
    to: Math.min(leftAt ?? endedAt, origin.closedAt ?? endedAt, origin.completedAt ?? endedAt),
  };
}

/** When a lease may count: from each reserve or renewal until its end, and for 60 s at most. */
export function openSpans({ clock }: Model, request: Judged, objectClass: ObjectClass): Span[] {
  const rows = request.leases[objectClass]?.rows ?? [];
  return rows.flatMap(({ state, at }, index) => {
    if (state !== "open") return [];
    const changedAt = rows[index + 1]?.at ?? Number.POSITIVE_INFINITY;
    let expiresAt = at + LEASE_MS;
    while (expiresAt < changedAt && clock.hasStepped(at, expiresAt) && clock.leastElapsed(at, expiresAt) < LEASE_MS)
      expiresAt += SECOND_MS;
    return [{ from: at, to: Math.min(changedAt, expiresAt) }];
  });
}

export function mayBeOpen(spans: Span[], { startedAt, answeredAt }: Judged): boolean {
  return spans.some(({ from, to }) => from <= answeredAt && to >= startedAt);
}
