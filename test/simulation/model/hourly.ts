import { HOUR_MS, SECOND_MS } from "./clock.ts";
import { type Judged, lastEffectAt, type Model, numberIn } from "./model.ts";

/** Each request that the key answered is held against two counts: those surely in its window, and those that may be. */
export function checkHourly(model: Model): void {
  for (const requests of model.groups(({ key }) => key)) {
    if (!requests[0].isolate.rules.hourly) return;
    const counted = requests.filter(mayCount).map((request) => {
      const effectAt = lastEffectAt(request, request.keyFaults);
      return { request, effectAt, isSure: surelyCounts(request), highestWallMs: model.clock.highest(effectAt) };
    });

    for (const request of requests) {
      if (request.keyFaults.length > 0 && request.refusedBy !== "hourly") continue;
      if (!request.passedKey && request.refusedBy !== "hourly") continue;
      const resets = request.key.resets.filter(({ part }) => part === "window");
      const mayBeResetAt = resets.findLast(({ from }) => from <= request.decidedAt)?.to ?? -1;
      const wasResetAt = resets.findLast(({ to }) => to < request.startedAt)?.from ?? -1;
      const isFixed = request.isolate.rules.hourly?.window === "fixed";
      const startOf = (wallMs: number) => (isFixed ? wallMs - (wallMs % HOUR_MS) : wallMs - HOUR_MS);
      const surelyFromMs = startOf(request.highestWallMs);
      const maybeFromMs = startOf(request.lowestWallMs) - (isFixed ? 0 : SECOND_MS);

      let [least, most] = [0, 0];
      for (const { request: other, effectAt, isSure, highestWallMs } of counted) {
        if (other.startedAt > request.decidedAt) break;
        if (other === request || effectAt < wasResetAt || highestWallMs < maybeFromMs) continue;
        most++;
        const isBefore = effectAt < request.startedAt && other.startedAt > mayBeResetAt;
        if (isSure && isBefore && other.lowestWallMs >= surelyFromMs) least++;
      }
      judge(model, request, least, most);
    }
  }
}

function judge(model: Model, request: Judged, least: number, most: number): void {
  const limits = request.keyTerms.map(({ hourlyLimit }) => hourlyLimit as number);
  const detail = () => `${least} to ${most} came before it, under a limit of ${limits}`;
  if (request.refusedBy === "hourly") {
    model.expect("hourly: refuses only at the limit", most >= Math.min(...limits), request, detail);
    return;
  }
  model.expect("hourly: admits only below the limit", least < Math.max(...limits), request, detail);
  if (!request.response) return;
  const limit = numberIn(request, "x-ratelimit-limit") as number;
  const before = limit - (numberIn(request, "x-ratelimit-remaining") as number) - 1;
  const isTrue = limits.includes(limit) && before >= least && before <= most;
  model.expect("hourly: the headers show the true count", isTrue, request, () => `they show ${before}; ${detail()}`);
}

function surelyCounts(request: Judged): boolean {
  if (request.refusedBy === "hourly") return request.isolate.rules.hourly?.countRefused === true;
  return request.passedKey && request.keyFaults.length === 0;
}

function mayCount(request: Judged): boolean {
  return surelyCounts(request) || request.isUnknown || (request.passedBucket && request.keyFaults.length > 0);
}
