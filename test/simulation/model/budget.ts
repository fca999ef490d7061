import type { Key } from "../history.ts";
import { allowedCharges, estimateOf, isIn, wasHeard } from "./charges.ts";
import { cycleStartDay, dayOf } from "./clock.ts";
import { type Judged, type Model, numberIn } from "./model.ts";
import type { Terms } from "./terms.ts";

/** One movement in a key's books. */
interface Entry {
  at: number;
  order: number;
  request: Judged;
  kind: "hold" | "drop" | "lapse" | "charge";
  day: number;
  used: number;
  held: number;
}

interface Balance {
  used: number;
  held: number;
  limit: number;
}

/** Keeps each key's books as a list of entries, and holds every verdict, header and total against their sums. */
export function checkBudget(model: Model): void {
  for (const requests of model.groups(({ key }) => key)) {
    if (!requests[0].isolate.rules.budget) return;
    const entries = requests.flatMap((request) => entriesOf(model, request)).sort((a, b) => a.order - b.order);
    const books = new Books(entries);
    for (const request of requests) {
      checkHold(model, request, books);
      checkVerdict(model, request, books);
      checkHeader(model, request, books);
      checkGrace(model, request);
    }
    checkTotals(model, requests[0].key, entries);
  }
}

function entriesOf(model: Model, request: Judged): Entry[] {
  const { rows = [], ends: [end] = [] } = request.leases.Key ?? {};
  const entries: Entry[] = [];
  const opening = rows[0]?.state === "open" ? rows[0] : undefined;
  const day = dayOf(opening ? model.clock.lowest(opening.at, opening.at) : (end?.unconfirmedAtMs ?? 0));
  let [used, held] = [0, 0];
  const move = (kind: Entry["kind"], when: { at: number; order: number }, toUsed: number, toHeld: number) => {
    entries.push({ at: when.at, order: when.order, request, kind, day, used: toUsed - used, held: toHeld - held });
    [used, held] = [toUsed, toHeld];
  };

  for (const row of rows.filter(({ order }) => order < (end?.order ?? Number.POSITIVE_INFINITY))) {
    if (row === opening) move("hold", row, 0, row.tokens ?? 0);
    else if (row.state === "lapsed") move("lapse", row, held, 0);
    else if (row.state === "open" && row.tokens !== held && wasDropped(request.key, row.at)) move("drop", row, 0, 0);
  }
  if (end) move("charge", end, end.tokens ?? 0, 0);

  for (const { tokens = Number.NaN } of request.leases.Key?.ends ?? []) {
    const allowed = allowedCharges(request);
    const isRight = allowed.some((range) => isIn(tokens, range));
    const isReported = allowed.length === 1 && request.origin?.usageAt !== undefined;
    const check = isReported
      ? "budget: a charge equals the reported usage"
      : "budget: a charge without usage fits how the call ended";
    model.expect(check, isRight, request, () => `charged ${tokens}, not ${JSON.stringify(allowed)}`);
  }
  return entries;
}

function wasDropped({ resets }: Key, at: number): boolean {
  return resets.some(({ part, from, to }) => part === "holds" && from <= at && at <= to);
}

class Books {
  readonly entries: Entry[];
  readonly #cycleStarts = new Map<number, number>();

  constructor(entries: Entry[]) {
    this.entries = entries;
  }

  /** The balances that a request may have met, once each count of entries from `least` to `most` had been made. */
  balances(least: number, most: number, days: number[], terms: Terms[]): Balance[] {
    const balances: Balance[] = [];
    for (const { resetDay, budgetTokens } of terms) {
      for (const cycle of new Set(days.map((day) => this.#cycleOf(day, resetDay)))) {
        let [used, held] = [0, 0];
        for (let count = 0; count <= most; count++) {
          if (count >= least) balances.push({ used, held, limit: budgetTokens ?? Number.POSITIVE_INFINITY });
          const entry = this.entries[count];
          if (!entry || this.#cycleOf(entry.day, resetDay) !== cycle) continue;
          used += entry.used;
          held += entry.held;
        }
      }
    }
    return balances;
  }

  countBefore(at: number): number {
    return this.entries.findLastIndex((entry) => entry.at < at) + 1;
  }

  #cycleOf(day: number, resetDay: number): number {
    const name = day * 32 + resetDay;
    if (!this.#cycleStarts.has(name)) this.#cycleStarts.set(name, cycleStartDay(day, resetDay));
    return this.#cycleStarts.get(name) as number;
  }
}

function daysOf({ clock }: Model, from: number, to: number): number[] {
  return [dayOf(clock.lowest(from, to)), dayOf(clock.highest(to))];
}

function checkHold(model: Model, request: Judged, books: Books): void {
  if (request.kind !== "chat") return;
  const index = books.entries.findIndex((entry) => entry.request === request && entry.kind === "hold");
  const hold = books.entries[index];
  if (request.origin) {
    const mayGoWithout =
      request.keyFaults.length > 0 && request.cachedTerms.some(({ budgetTokens }) => budgetTokens === null);
    model.expect(
      "budget: no call runs without a hold",
      (hold && hold.at <= request.decidedAt) || mayGoWithout,
      request,
    );
  }
  if (!hold) return;
  model.expect("budget: a hold is the prompt plus the cap", isIn(hold.held, estimateOf(request)), request);
  if (hold.at > request.decidedAt) return;
  const balances = books.balances(index, index, [hold.day], request.keyTerms);
  const fits = balances.some(({ used, held, limit }) => used + held + hold.held <= limit);
  model.expect("budget: used, held and the new hold fit", fits, request, () => JSON.stringify(balances));
}

function checkVerdict(model: Model, request: Judged, books: Books): void {
  const { startedAt, decidedAt, kind, keyTerms } = request;
  const isRefused = request.response?.code === "budget_exhausted";
  const isPlainAdmission = request.passedKey && kind !== "chat" && request.keyFaults.length === 0;
  if (!isRefused && !isPlainAdmission) return;

  const days = daysOf(model, startedAt, decidedAt);
  const balances = books.balances(books.countBefore(startedAt), books.countBefore(decidedAt + 1), days, keyTerms);
  const detail = () => JSON.stringify(balances);
  if (isPlainAdmission) {
    model.expect(
      "budget: a spent key gets nothing",
      balances.some(({ used, limit }) => used < limit),
      request,
      detail,
    );
    return;
  }
  const [, mostTokens] = estimateOf(request);
  const isJustified = balances.some(
    ({ used, held, limit }) => used >= limit || (kind === "chat" && used + held + mostTokens > limit),
  );
  model.expect("budget: refuses only what does not fit", isJustified, request, detail);
}

function checkHeader(model: Model, request: Judged, books: Books): void {
  const { startedAt, answeredAt, key, script, finishedAt } = request;
  const charge = request.leases.Key?.ends[0];
  const isSmooth = request.origin && request.kind === "chat" && !model.wasDisturbed(request, "Key");
  if (isSmooth && finishedAt !== undefined) {
    model.expect("budget: the charge is in before the reply ends", charge && charge.at <= finishedAt, request);
  }
  if (!request.response || !request.passedKey || request.keyFaults.length > 0) return;

  const includesOwn = isSmooth && charge && !script.stream && script.behaviour === "answers";
  const own = includesOwn ? books.entries.findIndex(({ order }) => order === charge.order) + 1 : 0;
  // A settlement brings no policy, so its sum is for the reset day that any isolate last brought.
  const resetDays = new Set(key.org.versions.map(({ settings }) => settings.resetDay ?? 1));
  const terms = charge ? [...resetDays].map((resetDay) => ({ ...request.keyTerms[0], resetDay })) : request.keyTerms;
  const days = daysOf(model, startedAt, answeredAt);
  const balances = books.balances(own || books.countBefore(startedAt), books.countBefore(answeredAt + 1), days, terms);
  const shown = numberIn(request, "x-acme-budget-used");
  const isTrue = balances.some(({ used }) => used === shown);
  model.expect(
    "budget: the header is the sum of the cycle's charges",
    isTrue,
    request,
    () => `${shown} is not in ${JSON.stringify(balances)}`,
  );
}

function checkGrace(model: Model, request: Judged): void {
  const { kind, origin, script, noticedAt, wasKilled } = request;
  if (kind !== "chat" || !origin || noticedAt === undefined || wasKilled || script.behaviour !== "answers") return;
  const isDroppedEarly = origin.completedAt === undefined && wasHeard(request, origin.closedAt ?? request.endedAt);
  model.expect("budget: usage is awaited after its client has left", !isDroppedEarly, request);
}

function checkTotals(model: Model, { id, finalUsage }: Key, entries: Entry[]): void {
  for (const day of new Set([...entries.map((entry) => entry.day), ...(finalUsage?.keys() ?? [])])) {
    const expected = entries.reduce((sum, entry) => sum + (entry.day === day ? entry.used : 0), 0);
    const recorded = finalUsage?.get(day) ?? 0;
    model.expect(
      "budget: a day's total is the sum of its charges",
      recorded === expected,
      undefined,
      () => `${id} has ${recorded} on day ${day}, not ${expected}`,
    );
  }
}
