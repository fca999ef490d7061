import { isMetered } from "../settings.ts";
import type { Books } from "./books.ts";
import { FOREVER, isMeteredCall, type Judged } from "./model.ts";
import { dueOutputOf, holdRange, leastCost, mostCost, neededOutputOf, type Range } from "./sizes.ts";
import { takenBy } from "./sold.ts";
import { isEnforced, isPace, type Terms } from "./terms.ts";

/** What a limit had for a request from one moment to another. What is left is its amount less what is used. */

export function leastAmount(
  books: Books,
  request: Judged,
  from: number,
  to: number,
  terms: Terms[] = request.terms,
): number {
  const amounts = books.under(terms).map((limit) => (isEnforced(limit) ? (limit.amount as number) : FOREVER));
  return Math.max(0, Math.min(...amounts) + books.credited(request, from, to)[0]);
}

export function mostAmount(books: Books, request: Judged, until: number): number {
  const amounts = books.under(request.terms).map(({ amount }) => amount ?? FOREVER);
  return Math.max(0, Math.max(...amounts) + books.credited(request, Math.min(until, request.startedAt), until)[1]);
}

/** By default, during its admission. */
export function leftOf(
  books: Books,
  request: Judged,
  from = request.startedAt,
  to = request.decidedAt + 1,
  terms = request.terms,
): Range {
  const { leastUsed, mostUsed } = books.standing(request, from, to);
  return [leastAmount(books, request, from, to, terms) - mostUsed, mostAmount(books, request, to) - leastUsed];
}

/** Whether it may not have fitted even with no other call running. */
export function mayBeTooDear(books: Books, request: Judged, from: number, to: number, terms?: Terms[]): boolean {
  return leftOf(books, request, from, to, terms)[0] < neededOf(books, request)[1];
}

export function isSurelyTooDear(books: Books, request: Judged, from: number, to: number): boolean {
  return (
    books.under(request.terms).every(isEnforced) && leftOf(books, request, from, to)[1] < neededOf(books, request)[0]
  );
}

/** Whether it may not have fitted, for what was used or for what other calls held. */
export function mayLackRoom(books: Books, request: Judged, from: number, to: number, terms?: Terms[]): boolean {
  const { limit } = books;
  const left = leftOf(books, request, from, to, terms);
  if (neededOf(books, request)[1] === 0) return false;
  if (left[0] < neededOf(books, request)[1]) return true;
  // A request that holds nothing does not compete with holds.
  if (isMetered(limit) && !isMeteredCall(request)) return false;
  const isCapping = isMetered(limit) && !isPace(limit);
  const wanted = isCapping
    ? mostCost(request, limit, dueOutputOf(request, limit, left)[1])
    : holdRange(request, limit)[1];
  const { mostHeld } = books.standing(request, from, to);
  return mostHeld > 0 && mostHeld + wanted > left[0];
}

/** The least that must be left for it to run at all. */
function neededOf({ limit }: Books, request: Judged): Range {
  if (!isMetered(limit)) return [takenBy(request, limit), takenBy(request, limit)];
  if (!isMeteredCall(request)) return [1, 1];
  const [least, most] = neededOutputOf(request, limit);
  return [leastCost(request, limit, least), mostCost(request, limit, most)];
}
