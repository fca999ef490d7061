import type { Alert, Key } from "../history.ts";
import type { Booking } from "./bookings.ts";
import { type Books, isWithin } from "./books.ts";
import { FOREVER, type Model } from "./model.ts";
import { isSurelyTooDear, leastAmount, mayBeTooDear } from "./room.ts";
import { isCounted } from "./sold.ts";
import { type Terms, termsDuring } from "./terms.ts";
import { isShort } from "./windows.ts";

const PERCENTS = [80, 100];

/** An alert's figures, with dollars as micro-dollars. */
interface Raised {
  percent: number;
  used: number;
  limit: number;
  cycleFromMs: number;
  isRefusal: boolean;
}

/** A limit of a day or longer sends an alert at each threshold and for a refusal: a true one, once, and until it is taken. */
export function checkAlerts(model: Model, allBooks: Books[]): void {
  const messages = [...Map.groupBy(model.history.alerts, ({ messageId }) => messageId).values()];
  for (const attempts of messages) {
    const isRight = attempts.every(
      ({ body, isTaken }, index) => body === attempts[0].body && (!isTaken || !attempts[index + 1]),
    );
    model.expect(
      "alert: it is repeated unchanged, and not once it is taken",
      isRight,
      undefined,
      () => attempts[0].body,
    );
  }

  const termsOfKeys = new Map(model.history.keys.map((key) => [key, everyTermsOf(model, key)]));
  for (const books of allBooks.filter(({ limit }) => limit.window && !isShort(limit.window))) {
    for (const amountKind of ["limit", "included"] as const) {
      const own = messages.filter(([{ from, body }]) => {
        const { quota, of: threshold = "limit" } = JSON.parse(body).data;
        return from === books.ledger && (quota ?? "budget") === books.limit.name && threshold === amountKind;
      });
      const amounts = amountsOf(books, termsOfKeys, amountKind);
      checkRaised(
        model,
        books,
        own.map(([first]) => raisedIn(first)),
        amounts.size > 1 || books.bookings.some(({ amount }) => amount < 0),
      );
      const taken = own.filter((attempts) => attempts.at(-1)?.isTaken).map(([first]) => raisedIn(first));
      checkReached(model, books, taken, Math.max(...[...amounts].map((amount) => amount ?? FOREVER)));
      if (amountKind === "limit") checkRefusalsTold(model, books, taken);
    }
  }
}

function raisedIn({ body }: Alert): Raised {
  const { percent, used, limit, included, of, measure, cycleStartedAt, refused } = JSON.parse(body).data;
  const counted = (stated: number) => Math.round(stated * (measure === "usd" ? 1e6 : 1));
  return {
    percent,
    used: counted(used),
    limit: counted(of === "included" ? included : limit),
    cycleFromMs: Date.parse(cycleStartedAt) || 0,
    isRefusal: refused === true,
  };
}

function everyTermsOf(model: Model, key: Key): Terms[] {
  const wholeRun = { ...model.periodOf(0, FOREVER), lowestWallMs: 0 };
  const deployments = new Set(model.history.exchanges.map(({ isolate }) => isolate.rules));
  return [...new Set([...deployments].flatMap((rules) => termsDuring(key, rules, wholeRun)))];
}

/** Every amount that a limit had in the run, without its credits and with them. */
function amountsOf(books: Books, termsOfKeys: Map<Key, Terms[]>, of: "limit" | "included"): Set<number | null> {
  const amounts = new Set<number | null>();
  for (const [key, [request]] of Map.groupBy(books.requests, ({ key }) => key)) {
    const { credits } = books.limit.scope === "key" ? key : key.org;
    const totals = [0, ...credits.map(({ to }) => books.credited(request, to + 1, to + 1)[1])];
    const limits = books.under(termsOfKeys.get(key) as Terms[]);
    for (const amount of new Set(
      limits.map((limit) => (of === "limit" ? limit.amount : limit.overage?.included || null)),
    ))
      for (const credited of totals) amounts.add(amount === null ? null : amount + credited);
  }
  return amounts;
}

function checkRaised(model: Model, books: Books, alerts: Raised[], mayHaveGrown: boolean): void {
  for (const alert of alerts) {
    const { percent, used, limit, cycleFromMs } = alert;
    const detail = () => `${books.ledger}, ${books.limit.name}: ${JSON.stringify(alerts)}`;
    const booked = books.bookings.reduce(
      (sum, one) => sum + (!one.isHeld && one.latestWallMs >= cycleFromMs ? Math.max(0, one.amount) : 0),
      0,
    );
    const alike = alerts.filter(
      (other) => other !== alert && other.isRefusal === alert.isRefusal && other.cycleFromMs === cycleFromMs,
    );
    if (alert.isRefusal) {
      const isTrue = used <= booked && percent === (used >= limit ? 100 : Math.floor((100 * used) / limit));
      const hasCause = books.requests.some((request) =>
        mayBeTooDear(books, request, request.startedAt, model.lastEffectAt(request, books.ledger) + 1),
      );
      model.expect(
        "alert: one for a refusal has its cause, and the share that is used",
        isTrue && hasCause,
        undefined,
        detail,
      );
      model.expect(
        "alert: a refusal is told once for each cycle and amount",
        alike.every((other) => other.limit !== limit),
        undefined,
        detail,
      );
      continue;
    }
    model.expect(
      "alert: its threshold was reached",
      used * 100 >= limit * percent && used <= booked,
      undefined,
      detail,
    );
    const isRepeat = alike.some((other) => other.percent === percent);
    model.expect(
      "alert: once in a cycle, unless a raise, a credit or a refund arms it again",
      !isRepeat || mayHaveGrown,
      undefined,
      detail,
    );
  }
}

/** Judged by what stayed on the books of each cycle, against the most that the limit ever was. */
function checkReached(model: Model, books: Books, taken: Raised[], mostAmount: number): void {
  const hasMoved = books.requests[0].key.org.changes.some(({ patch }) => patch.resetDay);
  if (books.limit.window === "month" && books.limit.scope !== "address" && hasMoved) return;
  const cycles = new Map(
    books.requests
      .map((request) => books.windowOf(request, request.startedAt, request.startedAt).surely)
      .map((cycle) => [cycle.fromMs, cycle]),
  );
  // The Worker tells the ledger that a request which it counted was admitted.
  const mayBeUnconfirmed = ({ request }: Booking) =>
    request && isCounted(request, books.limit) && model.mayLoseNews(request, books.ledger);
  for (const cycle of cycles.values()) {
    // A charge that comes after its cycle is over, or once the clock has stepped back out of it, raises nothing.
    const lasting = books.bookings.filter(
      (one) =>
        !one.isHeld &&
        one.surely.from < FOREVER &&
        one.surely.to === FOREVER &&
        isWithin(one, cycle) &&
        !mayBeUnconfirmed(one) &&
        model.clock.lowest(one.surely.from, one.surely.from) >= cycle.fromMs &&
        model.clock.highest(one.surely.from) < cycle.toMs,
    );
    const givenBack = books.bookings.filter(({ amount }) => amount < 0);
    const used = [...new Set([...lasting, ...givenBack])].reduce((sum, { amount }) => sum + amount, 0);
    for (const percent of PERCENTS.filter((one) => mostAmount > 0 && used * 100 >= mostAmount * one)) {
      const wasSent = taken.some(
        (alert) => !alert.isRefusal && alert.percent === percent && alert.cycleFromMs === cycle.fromMs,
      );
      model.expect(
        "alert: a threshold that is reached is told",
        wasSent,
        undefined,
        () => `${books.ledger}, ${books.limit.name}: ${used} of ${mostAmount}`,
      );
    }
  }
}

/** An alert that all is used tells of it too. A refusal from an isolate's memory never reached the ledger. */
function checkRefusalsTold(model: Model, books: Books, taken: Raised[]): void {
  for (const request of books.requests) {
    const { refusedBy, response, judgedSince, startedAt, decidedAt } = request;
    if (refusedBy !== books.limit.name || response?.status === 503 || judgedSince < startedAt) continue;
    // The Worker tells the ledger that the refusal stood.
    if (model.mayLoseNews(request, books.ledger)) continue;
    const { surely, maybe } = books.windowOf(request, startedAt, decidedAt);
    if (surely.fromMs !== maybe.fromMs || !isSurelyTooDear(books, request, startedAt, decidedAt + 1)) continue;
    const amount = leastAmount(books, request, startedAt, decidedAt);
    const isTold = taken.some(
      ({ cycleFromMs, isRefusal, limit, percent }) =>
        cycleFromMs === surely.fromMs && (isRefusal ? limit >= amount : percent === 100),
    );
    model.expect("alert: a refusal for lack of allowance is told", isTold, request, () => JSON.stringify(taken));
  }
}
