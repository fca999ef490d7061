import type { Audit, Key, Lease, Receipt, UsedDay } from "../history.ts";
import { UNIT_KINDS } from "../settings.ts";
import { givenBackIn } from "./bookings.ts";
import type { Books } from "./books.ts";
import { FOREVER, isFrozen, type Judged, leasesOf, type Model } from "./model.ts";
import { isSurelyInUsage } from "./receipts.ts";
import { isIn, type Range } from "./sizes.ts";
import { answeredCost, isFree, isHealth, isSold, receiptedUnits, unitsOf } from "./sold.ts";
import { termsDuring } from "./terms.ts";
import { isShort } from "./windows.ts";

/** Calls cost the units that their routes and replies say, errors cost nothing, and all the books have just that. */
export function checkUnits(model: Model, allBooks: Books[]): void {
  const all = [...model.requests, ...model.roaming];
  for (const request of all) checkCall(model, request);
  const byKey = Map.groupBy(all, ({ key }) => key);
  for (const audit of model.history.audits) {
    for (const key of audit.keys.keys()) {
      const requests = (byKey.get(key) ?? []).filter(({ startedAt }) => startedAt < audit.at);
      checkUsage(model, audit, key, requests);
    }
    checkTotals(model, audit);
    for (const books of allBooks) checkUsed(model, audit, books);
  }
}

function checkCall(model: Model, request: Judged): void {
  const { response, outcome, isReplay, script, objects, terms } = request;
  const kind = unitsOf(request);
  const detail = (units: unknown) => () => `${units}`;
  const checkLease = ({ ends: [end] }: Lease) => {
    if (!end?.charge) return;
    const { units } = end.charge;
    const isTrue = receiptedUnits(request, false).includes(units);
    model.expect(
      "units: a call is charged what its route or its reply says, within its hold",
      isTrue,
      request,
      detail(units),
    );
  };
  for (const lease of leasesOf(request, "hold"))
    if (!isFrozen(request, lease) || lease.object === objects.key) checkLease(lease);
  if (!response || !request.isolate.rules.hasUnits) return;
  model.expect(
    "units: the origin's statement does not reach the client",
    !response.headers.has("x-headgate-units"),
    request,
  );

  const told = response.headers.get("x-acme-units-charged");
  if (outcome === "unknown" && isFree(request).includes(false)) return;
  if (!kind || outcome !== "admitted") {
    model.expect("units: a reply names no cost that it did not have", !Number(told), request, detail(told));
    return;
  }
  if (request.origin && response.status !== script.status && !response.code) return;
  const isWaived = isReplay || isFree(request)[0];
  const mayBeSilent =
    terms.some(({ isObserved }) => isObserved) ||
    (kind.hasReceipt && !isWaived && (request.call !== undefined || (kind.isStated && !script.statedUnits)));
  const cost = isWaived ? 0 : answeredCost(request, kind);
  model.expect("units: a reply gives its own cost", told ? Number(told) === cost : mayBeSilent, request, detail(told));
}

export function sumOf<Item>(items: Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}

function checkUsage(model: Model, audit: Audit, key: Key, requests: Judged[]): void {
  const { days, receipts } = audit.keys.get(key) as { days: UsedDay[]; receipts: Receipt[] };
  const expectIn = (check: string, what: string, found: number, range: Range) =>
    model.expect(check, isIn(found, range), undefined, () => `${key.id} has ${found} of ${what}, not ${range}`);
  const sumOfRanges = (ranges: Range[]): Range => [
    sumOf(ranges, ([least]) => least),
    sumOf(ranges, ([, most]) => most),
  ];

  for (const kind of UNIT_KINDS) {
    const own = requests.filter((request) => unitsOf(request)?.name === kind.name);
    const ids = new Set(own.flatMap((request) => leasesOf(request, "hold").map(({ id }) => id)));
    const receipted = sumOf(receipts, ({ id, cost }) => (ids.has(id) ? cost.units : 0));
    const counted = own.filter((request) => !unitsOf(request)?.hasReceipt);
    const [least, most] = sumOfRanges(counted.map((request) => timesCharged(model, request)));
    expectIn(
      "books: the usage of each kind of unit is what its calls cost",
      kind.name,
      sumOf(days, ({ unitsBy }) => unitsBy[kind.name] ?? 0),
      [receipted + least * kind.amount, receipted + most * kind.amount],
    );
  }
  expectIn(
    "books: errors and the health route are free in the usage",
    "free requests",
    sumOf(days, ({ freeRequests }) => freeRequests),
    sumOfRanges(requests.map((request) => timesFree(model, request))),
  );

  const adjustments = key.adjustments.filter(({ to }) => to <= audit.at);
  const corrected =
    sumOf(adjustments, ({ units }) => units) -
    sumOf(
      receipts.flatMap(({ refunds }) => refunds),
      ({ cost }) => cost.units,
    );
  const total = corrected + sumOf(UNIT_KINDS, ({ name }) => sumOf(days, ({ unitsBy }) => unitsBy[name] ?? 0));
  expectIn(
    "books: a key's units are those of its kinds and its corrections",
    "units",
    sumOf(days, ({ units }) => units),
    [total, total],
  );

  const events = new Map(audit.events.filter(({ keyId }) => keyId === key.id).map((event) => [event.eventId, event]));
  const moved = corrected + sumOf(receipts, ({ cost }) => cost.units);
  expectIn(
    "books: the queue's units are those of the receipts",
    "units",
    sumOf([...events.values()], ({ units }) => units),
    [moved, moved],
  );
}

/** How often its fixed units are in its key's usage. A key that was down hears of them later. */
function timesCharged(model: Model, request: Judged): Range {
  const { outcome, isReplay, objects } = request;
  const [mayGoAt, goneAt] = givenBackIn(model, request, objects.key);
  const mayBeUnheardOf = model.metFault(request, objects.key) && model.mayLoseNews(request, objects.key);
  const isSure = outcome === "admitted" && !isReplay && mayGoAt === FOREVER && !mayBeUnheardOf;
  // Its give-back and its count are sent apart, and its isolate may go between them.
  const least = mayBeUnheardOf && mayGoAt < FOREVER ? -1 : Number(isSure);
  const mayStay = outcome !== "refused" && !isReplay && goneAt === FOREVER;
  return [least, Number(mayStay) + model.lostGiveBacks(request, objects.key)];
}

function timesFree(model: Model, request: Judged): Range {
  const { outcome, objects, terms } = request;
  const isInUsage = outcome === "admitted" && isSurelyInUsage(model, request);
  if (isHealth(request))
    return [Number(isInUsage), Number(outcome !== "refused") + model.lostGiveBacks(request, objects.key)];
  const [mayGoAt, goneAt] = givenBackIn(model, request, objects.key);
  const isAnySold = unitsOf(request) !== undefined || Object.values(terms[0].limits).some(isSold);
  return [Number(isInUsage && isAnySold && goneAt < FOREVER), Number(mayGoAt < FOREVER)];
}

function checkTotals(model: Model, { keys, orgs, report }: Audit): void {
  const unitsIn = (accounts: Iterable<{ days: UsedDay[] }>) =>
    sumOf(
      [...accounts].flatMap(({ days }) => days),
      ({ units }) => units,
    );
  const totals = [keys.values(), orgs.values(), [report]].map(unitsIn);
  model.expect(
    "books: keys, organizations and the report have the same units",
    new Set(totals).size === 1,
    undefined,
    () => `${totals}`,
  );
}

/** One of a ledger's requests, as if it were made while the books were read. */
export function askedDuring(model: Model, { at, until }: Audit, { limit, requests: [request] }: Books): Judged {
  const { rules } = (model.history.exchanges.findLast(({ startedAt }) => startedAt < at) as Judged).isolate;
  // An organization is read through none of its keys, and this one's tier may have ended with it.
  const key =
    limit.scope === "org" ? { ...request.key, changes: [{ ...request.key.changes[0], patch: {} }] } : request.key;
  return { ...request, terms: termsDuring(key, rules, model.periodOf(at, until)) };
}

function checkUsed(model: Model, audit: Audit, books: Books): void {
  const { limit, ledger } = books;
  const { key } = books.requests[0];
  const account = limit.scope === "key" ? audit.keys.get(key) : audit.orgs.get(key.org);
  const shown = account?.limits.find(({ name }) => name === limit.name);
  if (!shown || !isSold(limit) || isShort(limit.window)) return;
  const { leastUsed, mostUsed } = books.standing(askedDuring(model, audit, books), audit.at, audit.until);
  model.expect(
    `books: a quota of ${limit.measure} has what was served, with each error given back once`,
    isIn(shown.used, [leastUsed, mostUsed]),
    undefined,
    () => `at ${audit.at}, ${ledger} has ${shown.used} under ${limit.name}, not ${leastUsed} to ${mostUsed}`,
  );
}
