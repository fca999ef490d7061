import type { Lease } from "../history.ts";
import { isMetered } from "../settings.ts";
import { givenBackIn } from "./bookings.ts";
import { type Books, isWithin } from "./books.ts";
import { isMeteredCall, type Judged, leasesOf, type Model } from "./model.ts";
import { mayLackRoom, mostAmount } from "./room.ts";
import { holdRange, isIn, mostCost, UNCAPPED_TOKENS } from "./sizes.ts";
import { isBilled, isCounted, isSold, takenBy } from "./sold.ts";
import { countedBy, isEnforced, isPace, type Limit } from "./terms.ts";

/** A call has told its ledgers of a cap that one of them lowered within this. */
const RESIZE_MS = 10;

/** Holds every verdict of the hourly limit, the budget and each quota against the model's own books. */
export function checkLimits(model: Model, allBooks: Books[]): void {
  for (const books of allBooks) {
    for (const request of books.requests) {
      if (request.response?.status !== 503 && request.refusedBy === books.limit.name)
        checkRefusal(model, books, request);
      if (
        !books.under(request.terms).every(isEnforced) ||
        (!isMetered(books.limit) && takenBy(request, books.limit) === 0)
      )
        continue;
      if (isCounted(request, books.limit)) checkCount(model, books, request);
      else checkHolds(model, books, request);
      if (books.limit.name === "budget") checkSpent(model, books, request);
    }
  }
}

export function titleOf({ name, measure }: Limit): string {
  return name === "hourly" || name === "budget" ? name : `${measure} quota`;
}

/** Of the requests that were let in together, whichever was last had all the others before it. */
function checkCount(model: Model, books: Books, request: Judged): void {
  const { startedAt, decidedAt, terms } = request;
  const isUnits = books.limit.measure === "units";
  if (request.outcome !== "admitted" || (isUnits && request.isReplay)) return;
  if (model.metFault(request, books.ledger) && !isUnits) return;
  const { surely } = books.windowOf(request, startedAt, decidedAt);
  const hasSameTerms = (other: Judged) => {
    const [own] = books.under(terms);
    return books.under([...terms, ...other.terms]).every((limit) => isSameLimit(limit, own));
  };
  // An origin that takes no connection leaves no time, so others may have come after it was given back.
  const [mayGoAt] = isSold(books.limit) ? givenBackIn(model, request, books.ledger) : [decidedAt];
  // One that waited for another object may have been counted in the window before.
  const isInWindow = model.clock.lowest(startedAt, decidedAt) >= surely.fromMs;
  let count = 0;
  for (const booking of books.bookings) {
    if (booking.maybe.from > decidedAt) break;
    // What is held, charged or corrected is not let in together with it.
    if (booking.isHeld || booking.amount < 0 || !booking.request || !isCounted(booking.request, books.limit)) continue;
    if (
      booking.surely.from > Math.min(decidedAt, mayGoAt) + 1 ||
      booking.surely.to <= decidedAt + 1 ||
      !isWithin(booking, surely)
    )
      continue;
    const other = booking.request;
    if (other !== request && (other.decidedAt < startedAt || (isInWindow && hasSameTerms(other))))
      count += booking.amount;
  }
  if (isUnits) {
    const { leastUsed, leastHeld } = books.standing(request, startedAt, decidedAt + 1);
    const corrections = books.bookings.filter(({ amount, maybe }) => amount < 0 && maybe.from <= decidedAt);
    count = Math.max(
      leastUsed + leastHeld,
      corrections.reduce((sum, { amount }) => sum + amount, count),
    );
  }
  const amount = mostAmount(books, request, decidedAt);
  model.expect(
    `${titleOf(books.limit)}: admits only below the limit`,
    count + takenBy(request, books.limit) <= amount,
    request,
    () => `${count} of ${amount} under ${books.limit.name}`,
  );
}

function isSameLimit(a: Limit, b: Limit): boolean {
  return a.amount === b.amount && a.mode === b.mode && a.window === b.window && a.resetDay === b.resetDay;
}

/** Units, tokens and dollars fail closed, and calls at once fail open. */
function checkHolds(model: Model, books: Books, request: Judged): void {
  const { limit, ledger } = books;
  if (isMetered(limit) && !isMeteredCall(request)) return;
  const title = titleOf(limit);
  const leases = leasesOf(request, "hold", ledger).filter(({ rows }) => rows[0]?.state === "open");
  const { origin } = request;
  if (origin && (isBilled(request, limit) || !model.metFault(request, ledger))) {
    const hold = leases.findLast(({ rows }) => rows[0].at < origin.reachedAt + 1);
    const share = hold?.rows[0].shares?.[limit.name] ?? 0;
    const [least, most] = holdRange(request, limit);
    const isHeld = isIn(share, [least, most]) && (hold?.ends[0]?.at ?? origin.reachedAt) >= origin.reachedAt;
    model.expect(
      `${title}: a call holds all that it may use`,
      isHeld,
      request,
      () => `${share} under ${limit.name}, not ${least} to ${most}`,
    );
    if (hold && isMetered(limit) && !isPace(limit)) checkCover(model, limit, request, hold);
  }

  // A hold that is given back may have been made under terms that turned out to be old.
  for (const { rows } of leases.filter(({ ends }) => origin && (ends[0]?.charge || !ends[0]))) {
    let before = 0;
    for (const { at, state, shares } of rows) {
      const share = shares?.[limit.name] ?? 0;
      if (state === "open" && share > before) {
        const { leastUsed, leastHeld } = books.standing(request, at, at);
        const amount = mostAmount(books, request, at);
        const detail = () => `${leastUsed} used, ${leastHeld} held and ${share} more, of ${amount} under ${limit.name}`;
        const what = at === rows[0].at ? "used, held and the new hold fit" : "a hold grows only into room";
        // A call that began in the last cycle grows there.
        const isNewCycle = books.windowOf(request, rows[0].at, at).surely.toMs <= model.clock.highest(at);
        model.expect(`${title}: ${what}`, isNewCycle || leastUsed + leastHeld + share <= amount, request, detail);
      }
      before = share;
    }
  }
}

/** The promise. Holds fit within a limit, so no use passes it while each call costs no more than it holds to its end. */
function checkCover(model: Model, limit: Limit, request: Judged, { object, rows, ends: [end] }: Lease): void {
  const { origin, script, key, decidedAt } = request;
  // An end that its ledger missed can arrive after the request is over.
  const heldUntil = Math.max(request.endedAt, end?.at ?? 0);
  const isDropped = key.resets.some(
    ({ part, from, to }) => part === "holds" && to >= rows[0].at - 1 && from <= heldUntil,
  );
  if (!end?.charge || script.ignoresCap || isDropped) return;
  const shares = rows.flatMap(({ state, shares }) => (state === "open" ? (shares?.[limit.name] ?? 0) : []));
  const [charged, title] = [countedBy(limit, end.charge), titleOf(limit)];
  const detail = () => `${charged} charged and ${shares} held under ${limit.name}`;
  // No cap binds an advisor.
  if (script.usage?.length === 1) {
    model.expect(
      `${title}: a call that keeps to its cap costs no more than it holds`,
      charged <= Math.min(...shares),
      request,
      detail,
    );
  }
  // A step of the clock can make a hold lapse before it is told of the cap, and it then holds nothing.
  const closedAt = Math.min(end.at, rows.find(({ state }) => state === "lapsed")?.at ?? end.at);
  if (closedAt < decidedAt + RESIZE_MS || model.wasDisturbed(request, object)) return;
  const most = mostCost(request, limit, origin?.capTokens ?? UNCAPPED_TOKENS);
  model.expect(
    `${title}: a call whose cap is lowered holds no more than that needs`,
    (shares.at(-1) as number) <= most,
    request,
    detail,
  );
}

function checkSpent(model: Model, books: Books, request: Judged): void {
  const { outcome, isReplay, startedAt, decidedAt } = request;
  if (outcome !== "admitted" || isReplay || model.metFault(request, books.ledger)) return;
  const { leastUsed } = books.standing(request, startedAt, decidedAt + 1);
  model.expect("budget: a spent key gets nothing", leastUsed < mostAmount(books, request, decidedAt), request);
}

function checkRefusal(model: Model, books: Books, request: Judged): void {
  const { limit } = books;
  const { judgedSince, decidedAt, response } = request;
  const isJustified = mayLackRoom(books, request, judgedSince, decidedAt + 1, request.refusalTerms);
  const detail = () =>
    JSON.stringify([books.standing(request, judgedSince, decidedAt + 1), books.under(request.refusalTerms)]);
  model.expect(`${titleOf(limit)}: refuses only what does not fit`, isJustified, request, detail);
  if (!response?.quota) return;
  const expected = limit.window === "never" ? "402 credit_exhausted" : "429 quota_exceeded";
  model.expect("quota: a refusal has its status and code", `${response.status} ${response.code}` === expected, request);
}
