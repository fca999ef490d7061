import type { Listen, Span } from "../history.ts";
import { type Books, booksOf } from "./books.ts";
import { SECOND_MS } from "./clock.ts";
import { FOREVER, isMeteredCall, type Judged, leasesOf, type Model } from "./model.ts";
import { isSurelyTooDear, mayBeTooDear, mayLackRoom } from "./room.ts";
import { isCounted } from "./sold.ts";

const DEFAULT_WAIT_SECONDS = 20;
const MOST_WAITS = 8;
/** News has gone to a ledger and from there to a Worker within this. */
export const NEWS_MS = 100;
/** A call may overtake one that was sent less than this before it. */
const OVERTAKING_MS = 4;
/** A ledger may keep a call in its line this long if it is not told that the call has gone: a late arrival, and a whole wait. */
const STRAY_MS = 45 * SECOND_MS;

/** A metered call that only running calls keep out waits for them, and no longer than it must. */
export function checkWaits(model: Model, allBooks: Books[]): void {
  const waiting = Map.groupBy(model.requests, ({ wait }) => wait?.ledger);
  for (const request of model.requests) {
    const { wait, refusedBy, response } = request;
    if (wait) {
      const own = booksOf(allBooks, request).filter(({ ledger }) => ledger === wait.ledger);
      checkWait(model, own, request, wait);
      if (request.turn >= 2) checkTurns(model, own, request, waiting.get(wait.ledger) as Judged[]);
      checkWakeUp(model, own, request, waiting.get(wait.ledger) as Judged[]);
    } else if (refusedBy && response?.status !== 503 && isMeteredCall(request)) {
      const books = booksOf(allBooks, request).find(({ limit }) => limit.name === refusedBy);
      if (books) checkRefusal(model, books, request);
    }
  }
}

/** When a request waited after one of its turns. */
export function waitSpan({ wait, noticedAt = FOREVER, endedAt }: Judged): Span {
  const { sentAt, resumedAt } = wait as Listen;
  return { from: sentAt, to: resumedAt ?? Math.min(noticedAt, endedAt) };
}

/** When its ledger may have taken it to be waiting. */
export function lineSpan(model: Model, request: Judged): Span {
  const { from, to } = waitSpan(request);
  return { from, to: isTroubled(model, request) ? from + STRAY_MS : to + NEWS_MS };
}

/** Whether a Worker and a ledger may disagree about a wait. The news that a client has left may even arrive first. */
export function isTroubled(model: Model, request: Judged): boolean {
  const { ledger, hasFailed, sentAt, resumedAt } = request.wait as Listen;
  const isSlowToReturn =
    resumedAt !== undefined &&
    Object.values(request.objects).some((object) => model.metFault(request, object, resumedAt, resumedAt + NEWS_MS));
  return (
    hasFailed ||
    isSlowToReturn ||
    model.wasDisturbed(request, ledger) ||
    (request.noticedAt ?? FOREVER) < sentAt + OVERTAKING_MS
  );
}

function longestWaitMs({ isolate }: Judged): number {
  return (isolate.rules.budget?.waitSeconds ?? DEFAULT_WAIT_SECONDS) * SECOND_MS;
}

function checkWait(model: Model, own: Books[], request: Judged, wait: Listen): void {
  const { judgedSince, decidedAt, refusalTerms, waits, turn, noticedAt = FOREVER, response } = request;
  const isBehind = own.some((books) => mayLackRoom(books, request, judgedSince, decidedAt + 1, refusalTerms));
  model.expect("waiting: only a metered call waits, and only for room", isMeteredCall(request) && isBehind, request);

  const [{ sentAt: since }, { to }] = [waits[0], waitSpan(request)];
  const isInTime = to - since <= longestWaitMs(request) || model.clock.hasStepped(since, to);
  model.expect(
    "waiting: it lasts no longer than the policy says",
    isInTime && turn < MOST_WAITS && longestWaitMs(request) > 0,
    request,
  );
  if (wait.resumedAt !== undefined || noticedAt === FOREVER || isTroubled(model, request)) return;
  model.expect("waiting: it ends when its client leaves", response && response.at <= noticedAt + NEWS_MS, request);
}

/** A ledger looks at its line when a call joins it and when one ends. It has no timer for room that time alone brings. */
function checkWakeUp(model: Model, own: Books[], request: Judged, inLine: Judged[]): void {
  const { from, to } = waitSpan(request);
  // Room is kept for a call whose turn has come, also if that call never hears of it.
  const isLineTroubled = inLine.some((other) => {
    const span = lineSpan(model, other);
    return span.from <= to && span.to >= from && isTroubled(model, other);
  });
  if (isLineTroubled || model.clock.hasStepped(from, to)) return;
  const { ledger } = own[0];
  const ends = [...new Set(own.flatMap(({ requests }) => requests))]
    .filter(({ startedAt, endedAt }) => startedAt <= to && endedAt >= from)
    .flatMap((other) => leasesOf(other, "hold", ledger).flatMap(({ ends: [end] }) => end?.at ?? []));
  const departures = inLine.map((other) => waitSpan(other).to).filter((at) => at >= from && at < to);
  for (const at of [from, ...ends, ...departures].filter((one) => one >= from && one < to)) {
    const isLate = to > at + NEWS_MS;
    // Calls take their turns one by one, and may not use them.
    const isNext = !departures.some((other) => other > at && other <= at + NEWS_MS);
    const hasRoom = isLate && isNext && !own.some((books) => mayLackRoom(books, request, at, at + NEWS_MS));
    model.expect("waiting: a call is judged again soon after room comes", !hasRoom, request, () => `room at ${at}`);
    const isHopeless = isLate && own.some((books) => isSurelyTooDear(books, request, at, at + NEWS_MS));
    model.expect("waiting: a call that can no longer fit is told then", !isHopeless, request, () => `spent at ${at}`);
  }
}

/** A call has few turns. It may lose one to another request, but not two in a row to nobody. */
function checkTurns(model: Model, own: Books[], request: Judged, inLine: Judged[]): void {
  const { id, turn, decidedAt } = request;
  const { ledger } = own[0];
  const lost = inLine.filter((other) => other.id === id && other.turn >= turn - 2 && other.turn <= turn);
  const since = lost[0].decidedAt;
  const isSteady = (books: Books) =>
    new Set(books.under(lost.flatMap(({ terms }) => terms)).map((limit) => JSON.stringify(limit))).size === 1;
  if (lost.length < 3 || lost.some((one) => isTroubled(model, one)) || !own.every(isSteady)) return;
  const isRival = ({ limit }: Books, other: Judged) =>
    isCounted(other, limit)
      ? other.startedAt <= decidedAt && model.lastEffectAt(other, ledger) >= since
      : leasesOf(other, "hold", ledger).some(({ rows }) => rows.some(({ at }) => at >= since && at <= decidedAt));
  const hasRival = own.some((books) => books.requests.some((other) => other.id !== id && isRival(books, other)));
  model.expect(
    "waiting: a call is woken only for room that is there",
    hasRival || model.clock.hasStepped(since, decidedAt),
    request,
  );
}

function checkRefusal(model: Model, books: Books, request: Judged): void {
  const { judgedSince, decidedAt, refusalTerms, waits, noticedAt = FOREVER } = request;
  if (noticedAt <= decidedAt || mayBeTooDear(books, request, judgedSince, decidedAt + 1, refusalTerms)) return;
  const since = waits[0]?.sentAt ?? decidedAt;
  const hasWaited = model.clock.mostElapsed(since, decidedAt) >= longestWaitMs(request) || waits.length === MOST_WAITS;
  model.expect("waiting: a call is refused for what others hold only after it has waited", hasWaited, request);
}
