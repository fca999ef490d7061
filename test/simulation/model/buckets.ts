import { MINUTE_MS, SECOND_MS } from "./clock.ts";
import { CHANGE_MS, type Judged, lastEffectAt, type Model } from "./model.ts";
import { termsBetween } from "./terms.ts";

/** Rounding errors only. */
const EPSILON = 1e-9;

/** A bucket is judged by what it promises: over any stretch of time, its burst plus its refill, and no less. */
export function checkBuckets(model: Model): void {
  for (const requests of model.groups(({ key, family }) => `${family}:${key.id}`)) {
    const draws = [...requests, ...renumberings(requests[0])].sort((a, b) => a.startedAt - b.startedAt);
    checkAdmissions(model, draws);
    checkRefusals(model, draws);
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

function checkAdmissions(model: Model, requests: Judged[]): void {
  const { key, family } = requests[0];
  const restarts = model.history.restarts.get(`Bucket/${family}:${key.id}`) ?? [];
  const resets = key.resets.filter(({ part }) => part === "buckets");
  const wasLost = ({ startedAt, decidedAt }: Judged) =>
    restarts.some(({ at, lostSince = Number.POSITIVE_INFINITY }) => startedAt <= at && decidedAt >= lostSince);
  const isCounted = (request: Judged) => request.passedBucket && request.bucketFaults.length === 0;
  const surelyTook = new Set(requests.filter((request) => isCounted(request) && !wasLost(request)));
  const effectAt = requests.map((request) => lastEffectAt(request, request.bucketFaults));

  for (const [index, first] of requests.entries()) {
    if (isCounted(first))
      model.expect("bucket: a working bucket shows its headers", !first.response || hasHeaders(first), first);
    if (!surelyTook.has(first)) continue;

    const numbers = new Numbers();
    for (let other = 0; other < index; other++)
      if (effectAt[other] >= first.startedAt) numbers.include(requests[other]);
    let [taken, until, included] = [0, 0, index];
    let excess: Judged | undefined;
    for (let next = index; next < requests.length && !excess; next++) {
      const last = requests[next];
      if (!surelyTook.has(last)) continue;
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

function hasHeaders({ response, cachedTerms }: Judged): boolean {
  const policy = response?.headers.get("ratelimit-policy");
  return cachedTerms.some(({ rate }) => policy?.includes(`;q=${rate.perMinute};`));
}

/** A refusal is right only if, since some moment, the caller may have taken nearly all of its burst and refill. */
function checkRefusals(model: Model, requests: Judged[]): void {
  const latestFirst = requests
    .map((request) => ({ request, effectAt: lastEffectAt(request, request.bucketFaults) }))
    .sort((a, b) => b.effectAt - a.effectAt);

  for (const refused of requests.filter(({ refusedBy }) => refusedBy === "family")) {
    const resetBefore = refused.bucketFaults.length > 0 ? 0 : model.clock.ago(refused.startedAt, CHANGE_MS);
    const fullAt = refused.key.resets.findLast(({ part, to }) => part === "buckets" && to < resetBefore)?.from ?? 0;
    const numbers = new Numbers();
    numbers.include(refused);
    let wanted = refused.cost;
    const isJustified = latestFirst.some(({ request, effectAt }) => {
      if (request === refused || request.startedAt > refused.decidedAt || effectAt < fullAt) return false;
      numbers.include(request);
      if (request.refusedBy !== "family" || request.bucketFaults.length > 0) wanted += request.cost;
      if (wanted <= numbers.leastBurst) return false;
      const elapsedMs = effectAt < refused.startedAt ? model.clock.leastElapsed(effectAt, refused.startedAt) : 0;
      return wanted > numbers.leastBurst + numbers.leastPerMs * elapsedMs - EPSILON;
    });
    model.expect("bucket: refuses only a caller that has emptied it", isJustified, refused);
  }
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
