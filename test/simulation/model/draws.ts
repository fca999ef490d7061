import type { Span } from "../history.ts";
import type { Rate } from "../settings.ts";
import { MINUTE_MS, SECOND_MS } from "./clock.ts";
import type { Judged, Model } from "./model.ts";
import { type Period, termsDuring } from "./terms.ts";

/**
 * What a restart of a bucket may give back: all that was taken in this long after its last write. Unconfirmed writes
 * that a crash lost come on top, and so does a second of refill, since a bucket that is nearly full is not written.
 */
const UNSAVED_TAKES_MS = SECOND_MS;

/** A request's visit to its bucket. An operator's change makes one too, which brings new numbers and takes nothing. */
export interface Draw {
  request: Judged | undefined;
  from: number;
  to: number;
  /** A call may commit after its caller gave up. */
  effectAt: number;
  /** The numbers that it may have brought, and since when operators' changes may be news in them. */
  rates: Rate[];
  newsSince: number;
  /** For the live settings that they may have come from. */
  period: Period;
  cost: number;
  /** It took its cost, and no restart gave that back. */
  surelyTook: boolean;
  /** The most that it may have left taken. */
  mostKept: number;
}

/** All the draws on one bucket, in order. */
export function drawsOf(model: Model, requests: Judged[]): Draw[] {
  const { key, family } = requests[0];
  const renumberings = key.changes.slice(1).map(({ from, to, rules }): Draw => {
    // The operator's call may not have reached the organization.
    const period = { ...model.periodOf(from, to), orgSince: 0, versions: model.news.versionsOfOperator({ from, to }) };
    const rates = termsDuring(key, rules, period).map(({ rates }) => rates[family]);
    return {
      request: undefined,
      from,
      to,
      effectAt: to,
      rates,
      newsSince: from,
      period,
      cost: 0,
      surelyTook: false,
      mostKept: 0,
    };
  });
  const draws = [...requests.map((request) => drawOf(model, request)), ...renumberings].sort((a, b) => a.from - b.from);
  const changes = [key, key.org].flatMap(({ changes }) => changes.slice(1));
  return draws.map((draw) => withNewerRates(model, draw, draws, changes));
}

/** A bucket that has heard of a change keeps the numbers that came with it, when a draw that has not brings others. */
function withNewerRates(model: Model, draw: Draw, draws: Draw[], changes: Span[]): Draw {
  const since = Math.min(...changes.filter(({ to }) => to >= draw.newsSince).map(({ from }) => from));
  if (since > draw.to && liveChangesSince(model, draw, draw.to) === 0) return draw;
  const rates = new Set(draw.rates);
  for (const other of draws) {
    if (other.from > draw.to) break;
    if (other.effectAt >= since || mayBeNewer(other.period, draw.period))
      for (const rate of other.rates) rates.add(rate);
  }
  return { ...draw, rates: [...rates] };
}

/** How many changes of the live settings, until some moment, a draw may have known nothing of. */
export function liveChangesSince(model: Model, { from, period }: Draw, until: number): number {
  const { versions } = model;
  return versions.changesDuring({
    ...model.periodOf(from, until),
    versions: [period.versions[0], versions.standingAt(until + 1)],
  });
}

function mayBeNewer({ live, versions, highestWallMs }: Period, than: Period): boolean {
  return live.changesDuring({ ...than, versions: [than.versions[0], versions[1]], highestWallMs }) > 0;
}

function drawOf(model: Model, request: Judged): Draw {
  const { startedAt, decidedAt, outcome, terms, period, askingPeriod, family, cost, objects, key, isolate } = request;
  const isAdmitted = outcome === "admitted";
  const isExact = !model.metFault(request, objects.bucket) && !terms.some(({ isObserved }) => isObserved);
  // A give-back is answered before its write is confirmed.
  const mayLoseSave = model
    .restartsOf(objects.bucket, decidedAt)
    .some(({ lostSince }) => lostSince !== undefined && lostSince <= decidedAt);
  return {
    request,
    from: startedAt,
    to: decidedAt,
    effectAt: model.lastEffectAt(request, objects.bucket),
    rates: termsDuring(key, isolate.rules, askingPeriod).map(({ rates }) => rates[family]),
    newsSince: Math.min(period.keySince, period.orgSince),
    period: askingPeriod,
    cost,
    surelyTook: isAdmitted && isExact && !mayBeForgotten(model, request),
    mostKept: cost * (Number(isAdmitted) + model.lostGiveBacks(request, objects.bucket) + Number(mayLoseSave)),
  };
}

function mayBeForgotten(model: Model, { objects, startedAt, decidedAt }: Judged): boolean {
  return model.restartsOf(objects.bucket, startedAt).some(({ savedAt, lostSince }) => {
    if (lostSince !== undefined && decidedAt >= lostSince) return true;
    if (savedAt === undefined || decidedAt < savedAt) return false;
    return model.clock.leastElapsed(savedAt, Math.max(savedAt, startedAt), decidedAt) < UNSAVED_TAKES_MS;
  });
}

/** The numbers that any of some draws may have brought, at their most and least generous. */
export class Numbers {
  mostBurst = 0;
  mostPerMs = 0;
  leastBurst = Number.POSITIVE_INFINITY;
  leastPerMs = Number.POSITIVE_INFINITY;

  include({ rates }: Pick<Draw, "rates">): void {
    for (const { burst, perMinute } of rates) {
      this.mostBurst = Math.max(this.mostBurst, burst);
      this.mostPerMs = Math.max(this.mostPerMs, perMinute / MINUTE_MS);
      this.leastBurst = Math.min(this.leastBurst, burst);
      this.leastPerMs = Math.min(this.leastPerMs, perMinute / MINUTE_MS);
    }
  }

  /** Of the draws that may have reached the bucket from `from` to `to`. */
  static between(draws: Draw[], from: number, to: number): Numbers {
    const numbers = new Numbers();
    for (const draw of draws) {
      if (draw.from > to) break;
      if (draw.effectAt >= from) numbers.include(draw);
    }
    return numbers;
  }
}
