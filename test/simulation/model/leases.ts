import type { Address, Lease, LeaseRow, Span } from "../history.ts";
import { SECOND_MS } from "./clock.ts";
import { FOREVER, hasReceipt, isFrozen, isMeteredCall, type Judged, LEASE_MS, leasesOf, type Model } from "./model.ts";

/** A stream's slot is freed within this of a disconnect, or within the longer time if nothing was being sent. */
const FREED_MS = 2 * SECOND_MS;
const FREED_IN_SILENCE_MS = 20 * SECOND_MS;

/** After an outage, the time for a live stream to be counted again. */
const RECOUNT_MS = 4 * SECOND_MS;
/** A step of the clock may expire a lease early. A stream's next renewal brings it back. */
const RENEWAL_MS = 22 * SECOND_MS;

/** A key waits this long for another ledger or the queue to take a receipt. */
const TELLING_MS = 10 * SECOND_MS;

/** Every hold, slot and claim ends once: by its request's own word, or by expiry if that could not come. */
export function checkLeases(model: Model): void {
  for (const request of model.requests) {
    for (const lease of request.leases)
      if (lease.rows.some(({ state }) => state === "open")) checkLease(model, request, lease);
    if (request.kind === "events" || request.kind === "feed") checkStream(model, request);
    if (request.origin && hasReceipt(request)) checkSettlement(model, request);
  }
}

function checkLease(model: Model, request: Judged, lease: Lease): void {
  const { kind, object, rows, ends, keptRows } = lease;
  const [end] = ends;
  if (keptRows) checkKeptRow(model, request, lease, keptRows);
  const isOpenAfterEnd =
    end &&
    (rows.findLast(({ at }) => at < end.at)?.state === "open" ||
      rows.some(({ state, at }) => state === "open" && at > end.at));
  model.expect(`${kind}: once ended, it stays ended`, !isOpenAfterEnd && rows.at(-1)?.state === "deleted", request);
  model.expect(
    `${kind}: its request ends it, unless its Worker died first`,
    end || model.mayLoseNews(request, object) || isFrozen(request, lease),
    request,
  );
  if (model.wasDisturbed(request, object) || isFrozen(request, lease)) return;

  model.expect(
    `${kind}: undisturbed, it is ended exactly once`,
    (ends.length === 1 || (end && mayBeToldAgain(model, request, object))) && end.at < request.endedAt + 1,
    request,
  );
  if (!end) return;
  if (request.outcome === "refused") {
    model.expect(`${kind}: it is given back before the refusal is sent`, end.at < request.answeredAt + 1, request);
  }
  // A call whose receipt has only units is settled as soon as they are known, unless it has a place among calls at once.
  const isPlace = (name: string) => request.terms[0].limits[name].measure === "concurrent";
  const lasts = kind === "slot" || isMeteredCall(request) || Object.keys(rows[0].shares ?? {}).some(isPlace);
  const live = kind !== "claim" && lasts ? liveSpan(request) : undefined;
  if (live && end.at >= request.decidedAt)
    model.expect(`${kind}: it lasts until the reply ends`, end.at >= live.to, request);
  if (model.clock.hasStepped(request.startedAt, request.endedAt)) return;
  const closing = rows.find(({ state }) => state !== "open");
  model.expect(
    `${kind}: it does not expire while in use`,
    closing?.state !== "lapsed" && end.at - (closing?.at ?? 0) < 1,
    request,
  );
}

/** Only a restart keeps it for longer than the telling takes. */
function checkKeptRow(model: Model, request: Judged, { object, ends: [end] }: Lease, rows: LeaseRow[]): void {
  const dueAt = end.at + TELLING_MS + 1;
  const isInTime = rows[0]?.at <= dueAt || model.restartsOf(object, Math.floor(end.at), dueAt).length > 0;
  model.expect("hold: its row goes once its receipt is told", isInTime && rows.at(-1)?.state === "deleted", request);
}

/** A key that restarts before it has told everyone of a receipt tells them all again. */
function mayBeToldAgain(model: Model, { objects, startedAt, endedAt }: Judged, ledger: Address): boolean {
  return ledger !== objects.key && model.restartsOf(objects.key, startedAt, endedAt + TELLING_MS).length > 0;
}

function checkSettlement(model: Model, request: Judged): void {
  const { objects, finishedAt } = request;
  const end = leasesOf(request, "hold", objects.key).find(({ ends }) => ends[0]?.charge)?.ends[0];
  model.expect(
    "hold: a call that ran is settled, unless its Worker died first",
    end || model.mayLoseNews(request, objects.key),
    request,
  );
  if (finishedAt !== undefined && !model.wasDisturbed(request, objects.key)) {
    model.expect("hold: the charge is in before the reply ends", end && end.at < finishedAt + 1, request);
  }
}

function checkStream(model: Model, request: Judged): void {
  const { origin, leftAt, noticedAt, leaving, objects } = request;
  if (!origin || request.wasKilled) return;
  const end = leasesOf(request, "slot").at(-1)?.ends[0];
  if (leftAt !== undefined && end && !model.wasDisturbed(request, objects.org)) {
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
  const spans = openSpans(model, request, "slot");
  let isCounted = true;
  for (let at = live.from; at < live.to; at += SECOND_MS) {
    isCounted &&=
      spans.some(({ from, to }) => from <= at && at <= to) ||
      model.metFault(request, objects.org, at - RECOUNT_MS, at) ||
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

/** When a request's leases may count: from each reserve or renewal until its end, and for 60 s at most. */
export function openSpans(model: Model, request: Judged, kind: Lease["kind"]): Span[] {
  return leasesOf(request, kind).flatMap((lease) => spansOf(model, lease));
}

export function spansOf(model: Model, { rows }: Lease): Span[] {
  return rows.flatMap(({ state, at }, index) =>
    state === "open" ? [{ from: Math.floor(at), to: latestExpiryOf(model, at, rows[index + 1]?.at ?? FOREVER) }] : [],
  );
}

/** When a lease that was opened or renewed `at` is over, if its row is not changed before. */
export function expiryOf({ clock }: Model, at: number, changedAt: number, notBefore = 0): number {
  const from = Math.floor(at);
  let expiresAt = Math.max(from + LEASE_MS, notBefore);
  while (expiresAt < changedAt && clock.hasStepped(from, expiresAt) && clock.leastElapsed(from, expiresAt) < LEASE_MS)
    expiresAt += SECOND_MS;
  return Math.min(changedAt, expiresAt);
}

/** The latest that it can be over. A step back of the clock revives a lease that nobody has yet found expired. */
export function latestExpiryOf(model: Model, at: number, changedAt: number): number {
  let expiresAt = expiryOf(model, at, changedAt);
  const { clock } = model;
  const isRevived = () =>
    clock.hasStepped(expiresAt, changedAt) && clock.leastElapsed(Math.floor(at), expiresAt, changedAt) < LEASE_MS;
  while (expiresAt < changedAt && isRevived()) expiresAt += SECOND_MS;
  return expiryOf(model, at, changedAt, expiresAt);
}

export function mayBeOpen(spans: Span[], { judgedSince, answeredAt }: Judged): boolean {
  return spans.some(({ from, to }) => from <= answeredAt && to >= judgedSince);
}
