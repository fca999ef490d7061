import type { Audit } from "../history.ts";
import { mayHaveOverage, type Overage } from "../settings.ts";
import { adjustmentsOf, type Booking, bookingsOf } from "./bookings.ts";
import { appliesTo, type Books, isWithin } from "./books.ts";
import { DAY_MS } from "./clock.ts";
import { FOREVER, type Judged, type Model } from "./model.ts";
import { isIn, type Range } from "./sizes.ts";
import { isEnforced, type Limit, limitsOf, type Terms, termsDuring } from "./terms.ts";
import { askedDuring, sumOf } from "./units.ts";

/** Each request or unit past the included amount is owed once, at the price of the plan under which it was used. */
export function checkOverage(model: Model, allBooks: Books[]): void {
  for (const books of allBooks) {
    if (!mayHaveOverage(books.limit)) continue;
    checkPrices(model, books, model.history.audits.at(-1) as Audit);
    for (const audit of model.history.audits) checkCycle(model, books, audit);
  }
}

function owedIn({ owed }: Audit, { ledger, limit }: Books) {
  return owed.filter((one) => one.ledger === ledger && one.quota === limit.name);
}

/** Every form that a limit may have had, from one moment to another. */
function plansDuring(model: Model, books: Books, from: number, to: number): Limit[] {
  const deployments = new Set(
    model.history.exchanges.flatMap(({ isolate, startedAt }) => (startedAt <= to ? isolate.rules : [])),
  );
  const keys = model.history.keys.filter((key) =>
    [`Key/${key.id}`, `Organization/${key.org.name}`].includes(books.ledger),
  );
  return keys.flatMap((key) =>
    [...deployments].flatMap((rules) => books.under(termsDuring(key, rules, model.periodOf(from, to)))),
  );
}

/** While one plan stands, the order of calls, errors and refunds does not matter, and what is owed follows from what is used. */
function checkCycle(model: Model, books: Books, audit: Audit): void {
  const { key } = books.requests[0];
  const account = books.limit.scope === "key" ? audit.keys.get(key) : audit.orgs.get(key.org);
  const shown = account?.limits.find(({ name }) => name === books.limit.name);
  const { surely, maybe } = books.windowOf(askedDuring(model, audit, books), audit.at, audit.until);
  const own = books.bookings.filter((one) => one.maybe.from < audit.at && one.latestWallMs >= surely.fromMs);
  if (!shown || surely.fromMs !== maybe.fromMs || own.length === 0) return;
  const isRecent = ({ startedAt }: Judged) =>
    startedAt < audit.at && model.clock.highest(startedAt) >= surely.fromMs - DAY_MS;
  const plans = [
    ...plansDuring(model, books, own[0].maybe.from, audit.until),
    ...books.requests.filter(isRecent).flatMap(({ terms }) => books.under(terms)),
  ];
  const { overage } = plans[0];
  const hasBalance = limitsOf(books.requests[0].isolate.rules).some((other) => isBalanceFor(books.limit, other));
  if (!overage || hasBalance || new Set(plans.map((plan) => JSON.stringify([plan.overage, plan.resetDay]))).size > 1)
    return;
  const refunds = books.bookings.filter((one) => one.amount < 0 && one.maybe.from < audit.at);
  // A refund is on the bill of the day on which it is made, so an earlier cycle's call can be on this one.
  const refunded = sumOf(refunds, (one) => (isWithin(one, surely) ? 0 : one.amount));
  // While the clock has stepped back out of this cycle, that is the last cycle's bill.
  const isSteppedBack = ({ maybe: { from } }: Booking) => model.clock.lowest(from, from) < surely.fromMs;
  const refundedEarly = sumOf(refunds, (one) => (isWithin(one, surely) && isSteppedBack(one) ? one.amount : 0));
  const days = owedIn(audit, books).filter(({ day }) => day * DAY_MS >= surely.fromMs && day * DAY_MS < surely.toMs);
  const owed = sumOf(days, ({ quantity }) => quantity);
  const past = Math.max(0, shown.used - overage.included);
  model.expect(
    "overage: under one plan, what is owed is what is used past the included amount",
    isIn(owed, [past + refunded, past - refundedEarly]),
    undefined,
    () =>
      `at ${audit.at}, ${books.ledger} owes ${JSON.stringify(days)}, and has used ${shown.used} with ${overage.included} included`,
  );
}

function isBalanceFor(limit: Limit, other: Limit): boolean {
  return other.window === "never" && other.measure === limit.measure && ["key", "org"].includes(other.scope);
}

/** What a balance pays for has no price. */
function pricedFor(request: Judged, limit: Limit, { limits }: Terms): Limit {
  const pays = (other: Limit) => isBalanceFor(limit, other) && isEnforced(other) && appliesTo(other, request);
  return limit.overage && Object.values(limits).some(pays)
    ? { ...limit, overage: { ...limit.overage, usdEach: 0 } }
    : limit;
}

/** Through every change of plan, call by call. */
function checkPrices(model: Model, books: Books, audit: Audit): void {
  const { limit, ledger, requests } = books;
  const changes = [
    ...requests.flatMap((request) =>
      bookingsOf(model, request, limit, ledger).map((booking) => ({
        booking,
        request,
        plans: request.terms.map((terms) => pricedFor(request, terms.limits[limit.name], terms)),
      })),
    ),
    ...adjustmentsOf(model, limit, ledger).map((booking) => {
      const terms = model.history.keys.flatMap((key) =>
        termsDuring(key, requests[0].isolate.rules, model.periodOf(0, audit.at)),
      );
      return { booking, request: { ...requests[0], terms }, plans: plansDuring(model, books, 0, audit.at) };
    }),
  ].filter(({ booking }) => !booking.isHeld);
  const owed = owedIn(audit, books);
  const prices = [...owed, ...changes.flatMap(({ plans }) => plans.flatMap(({ overage }) => overage ?? []))];
  for (const price of new Set(prices.map(({ usdEach }) => usdEach))) {
    let [least, most] = [0, 0];
    for (const { booking, request, plans } of changes) {
      const ranges = [...new Set(plans.map(({ overage }) => overage))].map((overage) =>
        overage?.usdEach === price ? owedFor(model, books, request, booking, overage) : [0, 0],
      );
      least += Math.min(...ranges.map((range) => range[0]));
      most += Math.max(0, ...ranges.map((range) => range[1]));
    }
    const found = owed.reduce((sum, { usdEach, quantity }) => sum + (usdEach === price ? quantity : 0), 0);
    model.expect(
      "overage: each call is owed at the price of its own plan",
      isIn(found, [Math.max(0, least), most]),
      undefined,
      () => `${ledger} owes ${found} at ${price} under ${limit.name}, not ${least} to ${most}`,
    );
  }
}

/** What a booking left owed: its part past the included amount when it came, less that when it was given back. */
function owedFor(model: Model, books: Books, request: Judged, booking: Booking, { included }: Overage): Range {
  const { amount, surely, maybe } = booking;
  if (amount < 0) return [amount, 0];
  const pastAt = (from: number, to: number): Range => {
    if (!isWithin(booking, books.windowOf(request, from, to).surely)) return [0, amount];
    const { leastUsed, mostUsed } = books.standing(request, from, to);
    const past = (used: number) => Math.min(amount, Math.max(0, used + amount - included));
    return [past(leastUsed), past(mostUsed)];
  };
  const isSure = surely.from < FOREVER;
  const lastAt = maybe.to < FOREVER ? maybe.to : model.calmAfter(maybe.from);
  const came = pastAt(maybe.from, isSure ? surely.from + 1 : lastAt);
  if (isSure && surely.to === FOREVER) return came;
  const went = isSure ? pastAt(Math.min(surely.to, lastAt), lastAt) : came;
  return [Math.min(0, came[0] - went[1]), maybe.to < FOREVER ? came[1] - went[0] : came[1]];
}
