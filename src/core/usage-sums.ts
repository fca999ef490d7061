import { type DayUsage, isUsed, type ModelTotals, sumOfCounts, sumOfModels, withAmounts } from "./day-usage.ts";
import { byFigure, FIGURES, type Figures } from "./figures.ts";
import { NO_TOKENS, totalTokens } from "./usage.ts";

/** For an organization and for the whole deployment. A key's own day has fewer. */
const MODELS_IN_A_SUM = 500;

/** Stands for the models of tokens that release 0.1 counted, since it kept none. */
const UNRECORDED_MODEL = "(unrecorded)";

export function figuresOf(day: DayUsage): Figures {
  return byFigure((figure) => {
    const counted = day[FIGURES[figure].field] ?? 0;
    return typeof counted === "number" ? counted : Object.values(counted).reduce((sum, count) => sum + count, 0);
  });
}

/** A day's models, which add up to its tokens. */
export function modelsOf({ tokens, models = [] }: DayUsage): ModelTotals[] {
  const outputTokens = tokens - totalTokens(models);
  const rest = { model: UNRECORDED_MODEL, calls: 0, estimatedCalls: 0, ...NO_TOKENS, outputTokens, microUsd: 0 };
  return [...models, rest].filter(isUsed);
}

/** `times` is -1 to take `added` out again. */
export function sumOfDays(sum: DayUsage, added: DayUsage, times: 1 | -1 = 1): DayUsage {
  const { freeRequests, prepaidMicroUsd, postpaidMicroUsd, unitsBy, overage } = added;
  return {
    ...withAmounts(sum, (measure) => times * (added[FIGURES[measure].field] ?? 0)),
    ...(freeRequests !== undefined && { freeRequests: (sum.freeRequests ?? 0) + times * freeRequests }),
    ...(prepaidMicroUsd !== undefined && { prepaidMicroUsd: (sum.prepaidMicroUsd ?? 0) + times * prepaidMicroUsd }),
    ...(postpaidMicroUsd !== undefined && { postpaidMicroUsd: (sum.postpaidMicroUsd ?? 0) + times * postpaidMicroUsd }),
    ...(unitsBy && { unitsBy: sumOfCounts(sum.unitsBy, unitsBy, times) }),
    ...(overage && { overage: sumOfCounts(sum.overage, overage, times) }),
    models: sumOfModels(sum.models ?? [], modelsOf(added), times, MODELS_IN_A_SUM),
    refusals: sumOfCounts(sum.refusals, added.refusals, times),
    observed: sumOfCounts(sum.observed, added.observed, times),
  };
}
