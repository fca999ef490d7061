import type { Answer } from "../history.ts";
import { isMetered } from "../settings.ts";
import type { Books } from "./books.ts";
import { SECOND_MS } from "./clock.ts";
import { titleOf } from "./limits.ts";
import { FOREVER, type Judged, leasesOf, type Model } from "./model.ts";
import { mostAmount } from "./room.ts";
import { isBilled, isFree, isSold, takenBy } from "./sold.ts";
import { countedBy, isEnforced } from "./terms.ts";
import { isShort, SLIDING_SLACK_MS, slidingMs } from "./windows.ts";

/** What a response says of one limit. The budget states what is used, and the others what is left. */
interface Shown {
  amount?: number;
  used?: number;
  remaining?: number;
}

/** What clients are told of the hourly limit, the budget and the quotas is true. */
export function checkHeaders(model: Model, allBooks: Books[]): void {
  for (const books of allBooks) {
    for (const request of books.requests) {
      const { response, outcome, judgedSince, startedAt, answeredAt } = request;
      if (!response || outcome === "unknown" || judgedSince < startedAt) continue;
      if (model.metFault(request, books.ledger, startedAt, answeredAt)) continue;
      checkFigures(model, books, request, shownIn(response, books.limit.name));
      const isLimited = outcome === "refused" && /^(?:family|hourly|quota|streams)$/.test(response.limitedBy ?? "");
      if (isLimited) checkWait(model, books, request, Number(response.headers.get("retry-after") ?? FOREVER));
    }
  }
}

function shownIn({ headers }: Answer, name: string): Shown {
  const numberIn = (text: string | undefined) => (text === undefined ? undefined : Number(text));
  const header = (header: string) => numberIn(headers.get(header));
  if (name === "hourly") return { amount: header("x-ratelimit-limit"), remaining: header("x-ratelimit-remaining") };
  if (name === "budget") return { amount: header("x-acme-budget-limit"), used: header("x-acme-budget-used") };
  const member = (header: string) => numberIn(headers.get(header)?.split(`"${name}";`)[1]?.match(/\d+/)?.[0]);
  return { amount: member("ratelimit-policy"), remaining: member("ratelimit") };
}

function checkFigures(model: Model, books: Books, request: Judged, { amount, used, remaining }: Shown): void {
  const { startedAt, answeredAt, outcome, isReplay } = request;
  const title = titleOf(books.limit);
  const limits = books.under(request.terms);
  if (amount === undefined) {
    const mayBeSilent = outcome === "refused" || isReplay || !limits.every(isEnforced);
    model.expect(`${title}: an enforced limit shows its headers`, mayBeSilent, request);
  } else {
    const [least, most] = books.credited(request, startedAt, answeredAt);
    const isOwn = limits.some((limit) => {
      const own = limit.amount as number;
      return isEnforced(limit) && amount >= own + least && amount <= Math.max(0, own + most);
    });
    const detail = () => `${amount}, with ${least} to ${most} credited under ${JSON.stringify(limits)}`;
    model.expect(`${title}: the headers show its amount, with each credit once`, isOwn, request, detail);
  }
  if ((used ?? remaining) === undefined) return;

  const standing = books.standing(request, startedAt, answeredAt + 1);
  const [leastOwn, mostOwn] = ownShare(model, books, request);
  const left = (taken: number) => Math.max(0, (amount as number) - taken);
  const [shown, least, most] =
    used === undefined
      ? [
          remaining as number,
          left(standing.mostUsed + standing.mostHeld + mostOwn),
          left(standing.leastUsed + standing.leastHeld + leastOwn),
        ]
      : [used, standing.leastUsed + leastOwn, standing.mostUsed + mostOwn];
  const what =
    outcome === "refused" ? "a refusal's headers show that it took nothing" : "the headers show the true count";
  model.expect(
    `${title}: ${what}`,
    shown >= least && shown <= most,
    request,
    () => `${books.limit.name} shows ${shown}, not ${least} to ${most}`,
  );
}

/** A reply that is read whole shows its own charge. */
function ownShare(model: Model, books: Books, request: Judged): [least: number, most: number] {
  const { limit, ledger } = books;
  if (request.outcome === "refused") return [0, 0];
  if (isSold(limit) && !isBilled(request, limit) && isFree(request).includes(true))
    return [0, isFree(request).includes(false) ? takenBy(request, limit) : 0];
  const taken = limit.measure !== "requests" && request.isReplay ? 0 : takenBy(request, limit);
  if (!isBilled(request, limit)) return [taken, taken];
  const end = leasesOf(request, "hold", ledger).findLast(({ ends }) => ends[0]?.charge)?.ends[0];
  // What is left of units has the call's own hold taken off, until its charge replaces that.
  const held = isMetered(limit) ? 0 : taken;
  if (!end?.charge || end.at > request.answeredAt + 1) return [held, held];
  const charge = countedBy(limit, end.charge);
  const { surely, maybe } = books.windowOf(request, request.startedAt, request.answeredAt);
  const mayBeGone = isShort(limit.window)
    ? model.clock.hasStepped(request.startedAt, request.answeredAt) || request.key.resets.length > 0
    : surely.fromMs !== maybe.fromMs;
  // The key passes on another ledger's figures only for a call's first receipt, and only if they come in time.
  const { key } = request.objects;
  const hasLapsed = leasesOf(request, "hold", key).some(({ rows }) => rows.some(({ state }) => state === "lapsed"));
  const mayBeUntold = ledger !== key && (hasLapsed || model.mayBePostedLate(request, ledger));
  return [mayBeGone || mayBeUntold ? 0 : charge, mayBeUntold ? Math.max(held, charge) : charge];
}

/** `Retry-After` is the longest wait among the limits that refuse, and no longer. */
function checkWait(model: Model, books: Books, request: Judged, waitSeconds: number): void {
  const { startedAt, decidedAt, period, refusedBy, idempotencyKey } = request;
  const { name, measure } = books.limit;
  const limits = books.under(request.terms);
  const { window } = limits[0];
  const { surely, maybe } = books.windowOf(request, startedAt, decidedAt);
  const detail = () => `${waitSeconds} s, under ${name}`;
  if (refusedBy === name && waitSeconds < FOREVER && !model.clock.hasStepped(startedAt, decidedAt)) {
    const spanMs = slidingMs(window === "clock-hour" ? "hour" : window);
    const freeWallMs = spanMs ? period.highestWallMs + spanMs + SLIDING_SLACK_MS : maybe.toMs + 1;
    model.expect(
      "wait: it ends when the window does, at the latest",
      (waitSeconds - 1) * SECOND_MS <= freeWallMs - period.lowestWallMs,
      request,
      detail,
    );
  }

  // A repeat needs no tokens or units.
  const isAsked =
    (measure === "requests" && takenBy(request, books.limit) > 0) ||
    (measure !== "requests" && measure !== "concurrent" && !idempotencyKey);
  if (!isAsked || isShort(window) || !limits.every(isEnforced)) return;
  if (books.standing(request, startedAt, decidedAt + 1).leastUsed < mostAmount(books, request, decidedAt)) return;
  const leastMs = surely.toMs - period.highestWallMs;
  model.expect(
    "wait: it is that of the limit which takes longest",
    waitSeconds * SECOND_MS >= leastMs,
    request,
    detail,
  );
}
