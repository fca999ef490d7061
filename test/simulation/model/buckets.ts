import { MINUTE_MS, SECOND_MS } from "./clock.ts";
import { CHANGE_MS, type Judged, lastEffectAt, type Model } from "./model.ts";
import { termsBetween } from "./terms.ts";

/** Rounding errors only. */
const EPSILON = 1e-9;
const HIBERNATION_MS = 10 * SECOND_MS;

/** A bucket is judged by what it promises: over any stretch of time, its burst plus its refill, and no less. */
export function checkBuckets(model: Model): void {
  for (const requests of model.groups(({ key, family }) => `${family}:${key.id}`)) {
    const draws = [...requests, ...renumberings(requests[0])].sort((a, b) => a.startedAt - b.startedAt);
    checkAdmissions(model, draws);
    checkRefusals(model, draws);
    checkLevels(model, draws);
    for (const ofIsolate of Map.groupBy(requests, ({ isolate }) => isolate).values()) checkOverloads(model, ofIsolate);
  }
}

/** A change to a key brings its buckets new numbers at once, as would a request that takes nothing. */
function renumberings(sample: Judged): Judged[] {
  return sample.key.versions.slice(1).map(({ from, to, rules }) => ({
    ...sample,
    startedAt: from,
    decidedAt: to,
    cost: 0,
    passedBucket: false,
    refusedBy: undefined,
    bucketFaults: [],
    cachedTerms: termsBetween({ ...sample, isolate: { id: -1, rules } }, from, from, to),
  }));
}

/** The numbers that any of some requests may have brought, at their most and least generous. */
class Numbers {
  mostBurst = 0;
  mostPerMs = 0;
  leastBurst = Number.POSITIVE_INFINITY;
  leastPerMs = Number.POSITIVE_INFINITY;

  include({ cachedTerms }: Judged): void {
    for (const { rate } of cachedTerms) {
      this.mostBurst = Math.max(this.mostBurst, rate.burst);
      this.mostPerMs = Math.max(this.mostPerMs, rate.perMinute / MINUTE_MS);
      this.leastBurst = Math.min(this.leastBurst, rate.burst);
      this.leastPerMs = Math.min(this.leastPerMs, rate.perMinute / MINUTE_MS);
    }
  }
}

function restartsOf({ history }: Model, { key, family }: Judged) {
  return history.restarts.get(`Bucket/${family}:${key.id}`) ?? [];
}

/** Its bucket let it pass, and no crash lost the write. */
function surelyTook(model: Model, request: Judged): boolean {
  const { passedBucket, bucketFaults, startedAt, decidedAt } = request;
  if (!passedBucket || bucketFaults.length > 0) return false;
  return !restartsOf(model, request).some(
    ({ at, lostSince }) => lostSince !== undefined && startedAt <= at && decidedAt >= lostSince,
  );
}

function checkAdmissions(model: Model, requests: Judged[]): void {
  const restarts = restartsOf(model, requests[0]);
  const resets = requests[0].key.resets.filter(({ part }) => part === "buckets");
  const takers = new Set(requests.filter((request) => surelyTook(model, request)));
  const effectAt = requests.map((request) => lastEffectAt(request, request.bucketFaults));

  for (const [index, first] of requests.entries()) {
    if (!takers.has(first)) continue;
    if (first.response) model.expect("bucket: a working bucket shows its headers", hasHeaders(first), first);

    const numbers = new Numbers();
    for (let other = 0; other < index; other++)
      if (effectAt[other] >= first.startedAt) numbers.include(requests[other]);
    let [taken, until, included] = [0, 0, index];
    let excess: Judged | undefined;
    for (let next = index; next < requests.length && !excess; next++) {
      const last = requests[next];
      if (!takers.has(last)) continue;
      until = Math.max(until, last.decidedAt);
      if (resets.some(({ from, to }) => to >= first.startedAt && from <= until)) break;
      while (requests[included]?.startedAt <= until) numbers.include(requests[included++]);

      // A restart hands back at most one second of refill. One that loses a write also goes back to earlier numbers.
      const handBacks = restarts.filter(({ at }) => at >= first.startedAt - SECOND_MS && at <= until);
      if (handBacks.some(({ lostSince }) => lostSince !== undefined)) {
        for (const earlier of requests.slice(0, index)) numbers.include(earlier);
      }
      const refill =
        numbers.mostPerMs * (model.clock.mostElapsed(first.startedAt, until) + handBacks.length * SECOND_MS);
      taken += last.cost;
      if (taken > numbers.mostBurst + refill + EPSILON) excess = last;
      // From here on, a later start makes the tighter test.
      if (refill > taken + numbers.mostBurst) break;
    }
    model.expect(
      "bucket: admits no more than its burst and refill",
      !excess,
      excess,
      () => `${taken} since request ${first.id}`,
    );
  }
}

/** From one answer to the next, the level rises by refill alone, whatever new numbers came between. */
function checkLevels(model: Model, requests: Judged[]): void {
  const { key, family } = requests[0];
  // A bucket that has been forgotten starts full.
  const freshStarts = [
    ...key.resets,
    ...restartsOf(model, requests[0]).map(({ at }) => ({ from: at, to: at })),
    ...(model.history.alarms.get(`Bucket/${family}:${key.id}`) ?? []).map((at) => ({ from: at, to: at })),
  ];
  const shown = requests.filter((request) => request.response && surelyTook(model, request));
  for (const request of shown) {
    const before = shown.findLast(({ decidedAt }) => decidedAt < request.startedAt);
    if (!before || request.decidedAt - before.startedAt > HIBERNATION_MS) continue;
    if (freshStarts.some(({ from, to }) => to >= before.startedAt && from <= request.decidedAt)) continue;
    const numbers = new Numbers();
    for (const other of requests) {
      if (other.startedAt > request.decidedAt) break;
      if (lastEffectAt(other, other.bucketFaults) >= before.startedAt) numbers.include(other);
    }
    const refill = numbers.mostPerMs * model.clock.mostElapsed(before.startedAt, request.decidedAt);
    const rise = levelOf(request) + request.cost - levelOf(before);
    model.expect(
      "bucket: new numbers grant nothing",
      rise < refill + 1 + EPSILON,
      request,
      () => `up ${rise} since request ${before.id}`,
    );
  }
}

function levelOf({ response }: Judged): number {
  return Number(/;r=(\d+)/.exec(response?.headers.get("ratelimit") ?? "")?.[1]);
}

function hasHeaders({ response, cachedTerms }: Judged): boolean {
  const policy = response?.headers.get("ratelimit-policy");
  return cachedTerms.some(({ rate }) => policy?.includes(`;q=${rate.perMinute};`));
}

/** A refusal is right only if, since some moment, the caller may have taken nearly all of its burst and refill. */
function checkRefusals(model: Model, requests: Judged[]): void {
  const latestFirst = requests
    .map((request) => ({
      request,
      effectAt: lastEffectAt(request, request.bucketFaults),
      fullLevel: leastFullLevel(model, request, requests),
    }))
    .sort((a, b) => b.effectAt - a.effectAt);

  for (const refused of requests.filter(({ refusedBy }) => refusedBy === "family")) {
    const resetBefore = refused.bucketFaults.length > 0 ? 0 : model.clock.ago(refused, CHANGE_MS);
    const fullAt = refused.key.resets.findLast(({ part, to }) => part === "buckets" && to < resetBefore)?.from ?? 0;
    const numbers = new Numbers();
    numbers.include(refused);
    let wanted = refused.cost;
    const isJustified = latestFirst.some(({ request, effectAt, fullLevel }) => {
      if (request === refused || request.startedAt > refused.decidedAt || effectAt < fullAt) return false;
      numbers.include(request);
      if (request.refusedBy !== "family" || request.bucketFaults.length > 0) wanted += request.cost;
      const level = Math.min(fullLevel, numbers.leastBurst);
      if (wanted <= level) return false;
      const elapsedMs = model.clock.leastElapsed(effectAt, refused.startedAt, refused.decidedAt);
      return wanted > level + numbers.leastPerMs * elapsedMs - EPSILON;
    });
    model.expect("bucket: refuses only a caller that has emptied it", isJustified, refused);
  }
}

/** New numbers grant nothing, so a request may find its bucket only as full as the numbers before it allowed. */
function leastFullLevel(model: Model, request: Judged, requests: Judged[]): number {
  const previous = requests.findLast((other) => other.decidedAt < request.startedAt && surelyTook(model, other));
  const numbers = new Numbers();
  for (const other of requests) {
    if (other.startedAt > request.decidedAt) break;
    if (lastEffectAt(other, other.bucketFaults) >= (previous?.startedAt ?? 0)) numbers.include(other);
  }
  return numbers.leastBurst;
}

/** While its bucket is overloaded, an isolate counts for itself, so a flood gains at most one burst there. */
function checkOverloads(model: Model, requests: Judged[]): void {
  let numbers = new Numbers();
  let first: Judged | undefined;
  let [taken, until] = [0, 0];
  for (const request of requests) {
    const { bucketFaults, passedBucket, response } = request;
    const wasCountedByObject = !response || response.headers.has("ratelimit");
    if (!passedBucket || wasCountedByObject || !bucketFaults.every(({ isOverload }) => isOverload)) continue;
    if (!first || request.startedAt - first.startedAt > 10 * SECOND_MS)
      [first, taken, numbers] = [request, 0, new Numbers()];

    const since = first.startedAt;
    until = Math.max(until, request.decidedAt);
    for (const other of requests) if (other.decidedAt >= since && other.startedAt <= until) numbers.include(other);
    taken += request.cost;
    const allowed = numbers.mostBurst + numbers.mostPerMs * model.clock.mostElapsed(since, until);
    model.expect("bucket: overloaded, it still refuses a flood", taken <= allowed + EPSILON, request);
  }
}
