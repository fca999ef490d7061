import { SECOND_MS } from "./clock.ts";
import type { Judged, Model } from "./model.ts";

/** A key, its organization, a bucket, a claim, the key again and a cap, each at its deadline. */
const LONGEST_ADMISSION_MS = 6 * SECOND_MS + 300;

/** Refusals that other checks must justify. */
const LIMITS =
  /^(?:rate_limit_exceeded|budget_exhausted|too_many_streams|webhook_limit_reached|invalid_api_key|auth_unavailable|idempotency_(?:key_\w+|result_unavailable))$/;

/** Every request is answered, and only the closed cases turn away a caller that is within its limits. */
export function checkAnswers(model: Model): void {
  const { errors } = model.history;
  model.expect("answers: nothing throws", errors.length === 0, undefined, () => errors[0]);

  for (const request of model.requests) {
    const { response, origin, wasKilled, leftAt, startedAt, decidedAt, finishedAt } = request;
    model.expect("answers: no request hangs", wasKilled || leftAt !== undefined || finishedAt !== undefined, request);
    if (origin)
      model.expect("answers: admission keeps its deadlines", decidedAt - startedAt <= LONGEST_ADMISSION_MS, request);
    if (!response?.code) continue;

    const isAfterOrigin = response.code === "origin_unreachable" || request.kind === "feed";
    model.expect("answers: the origin never sees a refused request", !origin || isAfterOrigin, request);
    if (!LIMITS.test(response.code)) {
      model.expect("answers: any other refusal is a closed case", isClosedCase(model, request), request);
    }
  }
}

function isClosedCase(model: Model, request: Judged): boolean {
  const { kind, isolate, cachedTerms, startedAt, decidedAt, script } = request;
  switch (request.response?.code) {
    case "budget_check_failed": {
      const hasBudget = cachedTerms.some(({ budgetTokens }) => budgetTokens !== null);
      const isClosed = hasBudget && (kind === "chat" || isolate.rules.budget?.onOutage === "refuse-all");
      // The health route has nothing to answer with but the key's own figures.
      return request.keyFaults.length > 0 && (isClosed || kind === "health");
    }
    case "idempotency_check_failed":
      return request.idempotencyKey !== undefined && model.faults(request, "Replay", startedAt, decidedAt).length > 0;
    case "origin_unreachable":
      return script.behaviour === "refuses" || script.behaviour === "hangs-up";
    case "unreadable_body":
      return request.uploadMs !== undefined && request.leftAt !== undefined;
    default:
      return false;
  }
}
