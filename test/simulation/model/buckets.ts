import type { Key, Span } from "../history.ts";
import { SECOND_MS } from "./clock.ts";
import { type Draw, drawsOf, liveChangesSince, Numbers } from "./draws.ts";
import { tierChangesOf } from "./key-tiers.ts";
import { CHANGE_MS, type Judged, type Model } from "./model.ts";

/** Rounding errors only. */
const EPSILON = 1e-9;
const HIBERNATION_MS = 10 * SECOND_MS;

/** A bucket is judged by what it promises: over any stretch of time, its burst, its refill and its raises, and no less. */
export function checkBuckets(model: Model): void {
  for (const requests of model.groups(({ objects }) => objects.bucket)) {
    const draws = drawsOf(model, requests);
    checkAdmissions(model, requests[0], draws);
    checkRefusals(model, draws);
    checkLevels(model, requests[0], draws);
    for (const own of Map.groupBy(draws, ({ request }) => request?.isolate).values()) checkOverloads(model, own);
  }
}

/** The most that operators' changes can have added to a bucket, if they were news to `first` and made by `until`. */
function mostRaised(model: Model, { key }: Judged, numbers: Numbers, first: Draw | undefined, until: number): number {
  if (numbers.mostBurst === numbers.leastBurst) return 0;
  const since = first?.newsSince ?? 0;
  const live = first ? liveChangesSince(model, first, until) : model.versions.changesDuring(model.periodOf(0, until));
  // A bucket takes the numbers that come with any change of a record for the operator's own.
  const changes = recordChangesOf(key).filter(({ from, to }) => to >= since && from <= until);
  return (changes.length + live) * (numbers.mostBurst - numbers.leastBurst);
}

function checkAdmissions(model: Model, sample: Judged, draws: Draw[]): void {
  const restarts = model.restartsOf(sample.objects.bucket);
  const resets = sample.key.resets.filter(({ part }) => part === "buckets");
  for (const [index, first] of draws.entries()) {
    if (!first.surelyTook) continue;
    const numbers = Numbers.between(draws, first.from, first.from);
    let [taken, until, included] = [0, 0, index];
    let excess: Draw | undefined;
    for (let next = index; next < draws.length && !excess; next++) {
      const last = draws[next];
      if (!last.surelyTook) continue;
      until = Math.max(until, last.to);
      if (resets.some(({ from, to }) => to >= first.from && from <= until)) break;
      while (draws[included]?.from <= until) numbers.include(draws[included++]);

      // A restart hands back a second of refill. It may also go back to earlier numbers, and so have a raise made again.
      const handBacks = restarts.filter(({ at }) => at >= first.from - SECOND_MS && at <= until);
      const goesBack = handBacks.some(({ lostSince }) => lostSince !== undefined);
      if (goesBack) for (const earlier of draws.slice(0, index)) numbers.include(earlier);
      const refill = numbers.mostPerMs * (model.clock.mostElapsed(first.from, until) + handBacks.length * SECOND_MS);
      taken += last.cost;
      const beyond = taken - numbers.mostBurst - refill - EPSILON;
      if (beyond > 0 && beyond > mostRaised(model, sample, numbers, goesBack ? undefined : first, until)) excess = last;
      // From here on, a later start makes the tighter test.
      if (refill > taken + numbers.mostBurst) break;
    }
    model.expect(
      "bucket: admits no more than its burst and refill",
      !excess,
      excess?.request,
      () => `${taken} since request ${first.request?.id}`,
    );
  }
}

/** From one answer to the next, the level rises by refill, by what is given back and by an operator's raise alone. */
function checkLevels(model: Model, sample: Judged, draws: Draw[]): void {
  const { bucket } = sample.objects;
  const forgottenAt = [...model.restartsOf(bucket).map(({ at }) => at), ...(model.history.erasures.get(bucket) ?? [])];
  const shown = draws.filter(({ request, surelyTook }) => surelyTook && request?.response);
  for (const [index, draw] of shown.entries()) {
    const request = draw.request as Judged;
    model.expect("bucket: a working bucket shows its headers", levelOf(draw) >= 0, request);
    let earlier = index - 1;
    while (shown[earlier]?.to >= draw.from) earlier--;
    const before = shown[earlier];
    if (!before || request.answeredAt - before.from > HIBERNATION_MS) continue;
    // A bucket that has been forgotten starts full.
    if (forgottenAt.some((at) => at >= before.from && at <= draw.to)) continue;

    const others = draws.filter(
      (other) => other !== before && other !== draw && other.from <= draw.to && other.effectAt >= before.from,
    );
    const numbers = new Numbers();
    for (const one of [before, draw, ...others]) numbers.include(one);
    const returned = others.reduce((sum, other) => sum + (other.from <= before.to ? other.cost : 0), 0);
    const refill = numbers.mostPerMs * model.clock.mostElapsed(before.from, request.answeredAt);
    const rise = levelOf(draw) + draw.cost - levelOf(before);
    const detail = () => `up ${rise} since request ${before.request?.id}`;
    const most = refill + returned + mostRaised(model, sample, numbers, before, draw.to);
    model.expect("bucket: a deployment's new numbers grant nothing", rise < most + 1 + EPSILON, request, detail);

    const raise = sureRaise(model, before, draw, others);
    if (raise <= 0 || (liveChangesSince(model, before, draw.to) > 0 && mayBeForestalled(draw, draws))) continue;
    const taken = others.reduce((sum, other) => sum + other.cost + other.mostKept, 0);
    const shownRefill = numbers.mostPerMs * model.clock.mostElapsed(before.from, (before.request as Judged).answeredAt);
    model.expect(
      "bucket: an operator's raise adds the difference at once",
      rise >= raise - taken - shownRefill - 1,
      request,
      detail,
    );
  }
}

/** How much an operator added to the burst between two draws, if that was the only change in their time. */
function sureRaise(model: Model, before: Draw, after: Draw, others: Draw[]): number {
  const { key, isolate } = before.request as Judged;
  const allChanges = [...key.changes, ...key.org.changes];
  const { lowestWallMs, highestWallMs } = model.periodOf(before.from, after.to);
  // A temporary amount that runs out is a change too, and grants nothing by itself.
  if (allChanges.some(({ untilWallMs = 0 }) => untilWallMs > lowestWallMs && untilWallMs <= highestWallMs)) return 0;
  const changes = allChanges.filter(({ from, to }) => to >= before.newsSince && from <= after.to);
  const [change] = changes;
  const liveChanges = liveChangesSince(model, before, after.to);
  if (liveChanges > 0) return liveChanges === 1 && !change ? sureLiveRaise(before, after, others) : 0;
  if (changes.length !== 1 || !key.changes.includes(change) || change.untilWallMs) return 0;
  const isOneDeployment = [after, ...others].every(
    ({ request }) => (request?.isolate ?? change).rules === isolate.rules,
  );
  const isBetween = change.from > before.to && change.to < after.from;
  const burst = before.request?.family === "reads" ? change.patch.families?.reads?.burst : undefined;
  return burst && isOneDeployment && isBetween ? burst - Math.max(...before.rates.map((rate) => rate.burst)) : 0;
}

/** The same for a change of the live settings. A draw that has not heard of it brings older numbers, which count for nothing. */
function sureLiveRaise(before: Draw, after: Draw, others: Draw[]): number {
  const { key, isolate } = before.request as Judged;
  const { terms, family, period } = after.request as Judged;
  if (period.versions[0] < before.period.versions[0]) return 0;
  const isOnlyChange =
    [after, ...others].every(({ request }) => request?.isolate.rules === isolate.rules) &&
    ![...key.edits, ...tierChangesOf(key.org)].some(({ from, to }) => to >= before.newsSince && from <= after.to);
  const burst = Math.min(...terms.map(({ rates }) => rates[family].burst));
  return isOnlyChange ? burst - Math.max(...before.rates.map((rate) => rate.burst)) : 0;
}

/** If another deployment's Worker brought a draw's live settings first, its numbers are only those of a deployment. */
function mayBeForestalled({ request, period, to }: Draw, draws: Draw[]): boolean {
  const [version] = period.versions;
  return draws.some(
    (other) =>
      other.request &&
      other.request.isolate.rules !== request?.isolate.rules &&
      other.from <= to &&
      other.period.versions[1] >= version,
  );
}

function levelOf({ request }: Draw): number {
  return Number(/^"default";r=(\d+)/.exec(request?.response?.headers.get("ratelimit") ?? "")?.[1]);
}

/**
 * A refusal is right only if, since some moment, the caller may have taken nearly all of its burst and refill. A request
 * that was refused counts only while it raced this one, or if its give-back may have been lost.
 */
function checkRefusals(model: Model, draws: Draw[]): void {
  const refusals = draws.filter(({ request }) => request?.refusedBy === "family");
  if (refusals.length === 0) return;
  const fullLevels = leastFullLevels(draws);
  const latestFirst = draws.toSorted((a, b) => b.effectAt - a.effectAt);

  for (const refused of refusals) {
    const request = refused.request as Judged;
    const { judgedSince, key, objects } = request;
    const resetBefore = model.metFault(request, objects.bucket) ? 0 : model.clock.ago(request, CHANGE_MS);
    const fullAt = key.resets.findLast(({ part, to }) => part === "buckets" && to < resetBefore)?.from ?? 0;
    const numbers = new Numbers();
    let wanted = refused.cost;
    const isJustified = latestFirst.some((draw) => {
      if (draw.from > refused.to || draw.effectAt < fullAt) return false;
      numbers.include(draw);
      if (draw === refused) wanted += draw.mostKept;
      else wanted += Math.max(draw.mostKept, draw.effectAt >= judgedSince && mayHaveTaken(draw, draws) ? draw.cost : 0);
      const level = Math.min(fullLevels.get(draw) as number, numbers.leastBurst);
      if (wanted <= level) return false;
      const elapsedMs = model.clock.leastElapsed(draw.effectAt, refused.from, refused.to);
      return wanted > level + numbers.leastPerMs * elapsedMs - EPSILON;
    });
    const isEnforced = request.refusalTerms.some(({ isObserved }) => !isObserved);
    model.expect("bucket: refuses only a caller that has emptied it", isJustified && isEnforced, request);
  }
}

/** One that the bucket refused may have taken in an earlier wave, and given that back to be judged again. */
function mayHaveTaken(draw: Draw, draws: Draw[]): boolean {
  const { request, period } = draw;
  if (request?.refusedBy !== "family" || request.terms.length > 1 || period.live.changesDuring(period) > 0) return true;
  // Only its first wave shows that it is a repeat.
  if (
    request.idempotencyKey &&
    draws.some((other) => other !== draw && other.request?.idempotencyKey === request.idempotencyKey)
  )
    return true;
  const asked = request.leases.map(({ kind, object }) => `${kind} of ${object}`);
  if (new Set(asked).size < asked.length) return true;
  // Its first wave went by the records that its isolate last had, however long ago that was.
  const last = draws.findLast(
    (other) => other.surelyTook && other.request?.isolate === request.isolate && other.to < draw.from,
  );
  return recordChangesOf(request.key).some(({ from, to }) => to >= (last?.newsSince ?? 0) && from <= draw.to);
}

function recordChangesOf(key: Key): Span[] {
  return [...key.changes.slice(1), ...key.org.changes.slice(1), ...key.edits, ...tierChangesOf(key.org)];
}

/** A deployment grants nothing, so a draw may find its bucket only as full as the numbers before it allowed. */
function leastFullLevels(draws: Draw[]): Map<Draw, number> {
  const takers = draws.filter(({ surelyTook }) => surelyTook);
  const { leastBurst, mostBurst } = Numbers.between(draws, 0, Number.POSITIVE_INFINITY);
  return new Map(
    draws.map((draw) => {
      if (leastBurst === mostBurst) return [draw, leastBurst];
      const previous = takers.findLast(({ to }) => to < draw.from);
      return [draw, Numbers.between(draws, previous?.from ?? 0, draw.to).leastBurst];
    }),
  );
}

/** While its bucket is overloaded, an isolate counts for itself, so a flood gains at most one burst there. */
function checkOverloads(model: Model, draws: Draw[]): void {
  let first: Draw | undefined;
  let [taken, until] = [0, 0];
  for (const draw of draws) {
    const { request } = draw;
    if (request?.outcome !== "admitted" || !request.response || levelOf(draw) >= 0) continue;
    if (request.terms.some(({ isObserved }) => isObserved)) continue;
    if (!model.faults(request, request.objects.bucket).every(({ isOverload }) => isOverload)) continue;
    if (!first || draw.from - first.from > 10 * SECOND_MS) [first, taken] = [draw, 0];

    until = Math.max(until, draw.to);
    taken += draw.cost;
    const numbers = Numbers.between(draws, first.from, until);
    const allowed = numbers.mostBurst + numbers.mostPerMs * model.clock.mostElapsed(first.from, until);
    model.expect("bucket: overloaded, it still refuses a flood", taken <= allowed + EPSILON, request);
  }
}
