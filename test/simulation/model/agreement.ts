import type { Address, Amounts, Audit, Cost, Key, Org, Receipt, ShownLimit, UsedDay } from "../history.ts";
import { isMetered } from "../settings.ts";
import { bears } from "./bookings.ts";
import { appliesTo } from "./books.ts";
import { DAY_MS, dayOf } from "./clock.ts";
import { type Judged, leasesOf, type Model } from "./model.ts";
import { countedBy, type Limit, limitsOf } from "./terms.ts";
import { isShort, stretchAt } from "./windows.ts";

/** A receipt, a refund or an adjustment. */
interface Movement extends Amounts {
  keyId: string;
  org: string;
  /** The day whose usage has it. */
  day: number;
  /** A moment of the windows that count it. */
  countedWallMs: number;
  /** What it adds to a limit of a ledger: one answer, or those between which the record cannot choose. */
  amountsOn(limit: Limit, ledger: Address): number[];
}

/** Five minutes after the last call or fault, all the books equal the sum of the receipts, refunds and adjustments. */
export function checkAgreement(model: Model): void {
  const calls = new Map(
    [...model.requests, ...model.roaming].flatMap((call) =>
      leasesOf(call, "hold").map(({ id }) => [id, call] as const),
    ),
  );
  for (const audit of model.history.audits) {
    const { keys, orgs, report } = audit;
    const all = [...keys].flatMap(([key, { receipts }]) => [
      ...receipts.flatMap((receipt) => movementsOf(receipt, calls.get(receipt.id))),
      ...adjustmentsOf(model, key, audit),
    ]);
    expectSums(model, "the report's days", byDay(report.days), byDay(all));
    expectSums(model, "the report's rows", byPayer(report.rows), byPayer(all));
    checkEvents(model, audit, all);

    for (const [key, { days, limits }] of keys) {
      const own = all.filter(({ keyId }) => keyId === key.id);
      expectSums(model, "a key's usage", byDay(days), byDay(own));
      for (const shown of limits) checkLimit(model, audit, "a key's", `Key/${key.id}`, key.org, shown, own);
    }
    for (const [org, { days, limits, receipts }] of orgs) {
      const own = all.filter((movement) => movement.org === org.name);
      expectSums(model, "an organization's usage", byDay(days), byDay(own));
      for (const shown of limits)
        checkLimit(model, audit, "an organization's", `Organization/${org.name}`, org, shown, own);
      checkList(model, audit, org, receipts);
    }
  }
}

/** A refund goes back to the windows that bore its call, and into the usage of its own day. */
function movementsOf({ id, keyId, org, wallMs, cost, refunds }: Receipt, call: Judged | undefined): Movement[] {
  const movement = (moved: Cost, times: number, madeWallMs: number): Movement => ({
    keyId,
    org,
    tokens: times * moved.tokens,
    usd: times * moved.usd,
    day: dayOf(madeWallMs),
    countedWallMs: wallMs,
    amountsOn(limit, ledger) {
      if (!call || !appliesTo(limit, call)) return [0];
      const lease = leasesOf(call, "hold", ledger).find((one) => one.id === id);
      // With its key's answer lost, nothing shows the Worker that its ledgers admitted it on either side of midnight.
      const own = leasesOf(call, "hold", `Key/${keyId}`).find((one) => one.id === id);
      const isUnconfirmed = own?.ends.some(({ unconfirmedWallMs }) => unconfirmedWallMs !== undefined);
      const isOnAnotherDay = isUnconfirmed && dayOf(lease?.rows[0]?.wallMs ?? wallMs) !== dayOf(wallMs);
      return [...bears(call, limit, lease), ...(isOnAnotherDay ? [false] : [])].map((isBorne) =>
        isBorne ? times * countedBy(limit, moved) : 0,
      );
    },
  });
  return [movement(cost, 1, wallMs), ...refunds.map((refund) => movement(refund.cost, -1, refund.wallMs))];
}

function adjustmentsOf(model: Model, key: Key, audit: Audit): Movement[] {
  return key.adjustments
    .filter(({ to }) => to <= audit.at)
    .map((adjustment) => {
      const { org, tokens, usd, limits } = adjustment;
      const wallMs = model.wallMsOf(adjustment);
      const amountsOn = ({ name, measure }: Limit) => {
        const amount = measure === "usd" ? usd : tokens;
        return limits ? [limits.includes(name) ? amount : 0] : [0, amount];
      };
      return { keyId: key.id, org, tokens, usd, day: dayOf(wallMs), countedWallMs: wallMs, amountsOn };
    });
}

/** Whoever reads the queue keeps one event of each id, whichever that is. */
function checkEvents(model: Model, audit: Audit, all: Movement[]): void {
  // In passthrough, a made-up key whose call was dropped before the origin could reject it is charged an estimate.
  const isStranger = (keyId: string) =>
    model.requests[0].isolate.rules.auth === "passthrough" && !model.history.keys.some(({ id }) => id === keyId);
  const events = audit.events.filter(({ keyId }) => !isStranger(keyId));
  const copies = [...Map.groupBy(events, ({ eventId }) => eventId).values()];
  const unlike = copies.find((same) => new Set(same.map((event) => JSON.stringify(event))).size > 1);
  model.expect("books: an event that comes again has the same change", !unlike, undefined, () =>
    JSON.stringify(unlike),
  );
  const nameOf = ({ keyId, org, day }: Pick<Movement, "keyId" | "org" | "day">) => `${keyId} for ${org} on day ${day}`;
  const distinct = copies.map(([event]) => ({ ...event, day: dayOf(event.wallMs) }));
  expectSums(model, "the queue's events", sumsBy(distinct, nameOf), sumsBy(all, nameOf));
}

/** A window of a minute or an hour is held against the headers instead, since it moves while it is read. */
function checkLimit(
  model: Model,
  { at }: Audit,
  whose: string,
  ledger: Address,
  org: Org,
  shown: ShownLimit,
  movements: Movement[],
): void {
  const limit = limitsOf(model.requests[0].isolate.rules).find(({ name }) => name === shown.name) as Limit;
  model.expect(
    "books: nothing is still held",
    shown.held === 0,
    undefined,
    () => `${ledger}: ${JSON.stringify(shown)}`,
  );
  if (!isMetered(limit) || isShort(limit.window)) return;
  const resetDay = org.changes.findLast(({ patch, to }) => patch.resetDay && to <= at)?.patch.resetDay ?? 1;
  const { fromMs, toMs } = stretchAt(limit.window, resetDay, (shown.resetsWallMs ?? DAY_MS) - 1);
  const amounts = movements
    .filter(({ countedWallMs }) => countedWallMs >= fromMs && countedWallMs < toMs)
    .map((movement) => movement.amountsOn(limit, ledger));
  const [least, most] = [Math.min, Math.max].map((end) =>
    Math.max(
      0,
      amounts.reduce((sum, one) => sum + end(...one), 0),
    ),
  );
  model.expect(
    `books: ${whose} limits equal the receipts`,
    shown.used >= least && shown.used <= most,
    undefined,
    () => `at ${at}, ${ledger} has ${shown.used} under ${limit.name}, not ${least} to ${most}`,
  );
}

function checkList(model: Model, { keys }: Audit, org: Org, listed: Receipt[]): void {
  const paid = [...keys.values()].flatMap(({ receipts }) => receipts.filter((receipt) => receipt.org === org.name));
  const [found, expected] = [listed, paid].map((receipts) => String(receipts.map(({ id }) => id).sort()));
  model.expect(
    "books: an organization lists the receipts that it paid",
    found === expected,
    undefined,
    () => `${org.name} has ${listed.length} of ${paid.length}`,
  );
}

function expectSums(model: Model, what: string, found: Map<string, string>, expected: Map<string, string>): void {
  const wrong = [...found.keys(), ...expected.keys()].find((name) => found.get(name) !== expected.get(name)) ?? "";
  const detail = () => `${wrong} has ${found.get(wrong) ?? "nothing"}, not ${expected.get(wrong) ?? "nothing"}`;
  model.expect(`books: ${what} and the receipts agree`, wrong === "", undefined, detail);
}

function byDay(items: (Amounts & Pick<UsedDay, "day">)[]): Map<string, string> {
  return sumsBy(items, ({ day }) => `day ${day}`);
}

function byPayer(items: Audit["report"]["rows"]): Map<string, string> {
  return sumsBy(items, ({ keyId, org }) => `${keyId} for ${org}`);
}

/** In words, and without those that come to nothing. */
function sumsBy<Item extends Amounts>(items: Item[], nameOf: (item: Item) => string): Map<string, string> {
  const sums = [...Map.groupBy(items, nameOf)].flatMap(([name, group]) => {
    const [tokens, usd] = (["tokens", "usd"] as const).map((unit) => group.reduce((sum, item) => sum + item[unit], 0));
    return tokens === 0 && usd === 0 ? [] : [[name, `${tokens} tokens and ${usd} micro-dollars`] as const];
  });
  return new Map(sums);
}
