import type { Amounts } from "../core/amounts.ts";
import { DEFAULT_RESET_DAY } from "../core/cycle.ts";
import { BUDGET, HOURLY, isDaily, isMetered, isQuota, isRouted, type Limit, named } from "../core/limit.ts";
import { countedAmount } from "../core/limit-text.ts";
import { MEASURE_NAMES, type Measure } from "../core/measures.ts";
import { allowanceOf, canHaveOverage, isOverage, type OverageAmount } from "../core/overage.ts";
import type { Rules } from "../core/terms.ts";
import { thousands } from "../core/text.ts";
import { check, type Fault, unknownName } from "./faults.ts";
import { measuredAmount } from "./fields.ts";
import type { Routes } from "./routes.ts";
import type { Settings } from "./schema.ts";
import { samplesOf } from "./target.ts";

export function compileRules(settings: Settings, routes: Routes): Rules {
  const limits = compileLimits(settings, routes);
  const tiers = Object.entries(settings.tiers).map(([name, tier]): [string, Amounts] => {
    const { hourly, budget, streams: _streams, webhooks: _webhooks, ...rest } = tier;
    const stated = { ...rest, hourlyLimit: hourly?.limit, tokenBudget: budget?.tokens };
    return [name, converted(stated, limits, countedAmount)];
  });
  return { limits, tiers: new Map(tiers) };
}

/** A valid quota has exactly one. */
export function measuresOf(quota: Settings["quotas"][string]): Measure[] {
  return MEASURE_NAMES.filter((measure) => quota[measure] !== undefined);
}

/** `hourly`, `budget` and `quotas` as one list of limits. */
function compileLimits({ hourly, budget, quotas, mode }: Settings, routes: Routes): Limit[] {
  const usual = { scope: "key", resetDay: DEFAULT_RESET_DAY, countsRefused: false, alertPercents: [] } as const;
  const limits: Limit[] = [];
  if (hourly) {
    limits.push({
      ...usual,
      name: HOURLY,
      measure: "requests",
      window: hourly.window === "fixed" ? "clock-hour" : "hour",
      amount: hourly.limit,
      mode: hourly.mode ?? mode,
      countsRefused: hourly.countRefused,
    });
  }
  if (budget) {
    const own = { amount: budget.tokens, mode: budget.mode ?? mode, alertPercents: budget.alertPercents };
    limits.push({ ...usual, name: BUDGET, measure: "tokens", window: "month", ...own });
  }
  for (const [name, quota] of Object.entries(quotas)) {
    const [measure = "requests"] = measuresOf(quota);
    const stated = quota[measure] ?? null;
    limits.push({
      ...usual,
      name,
      scope: quota.per,
      measure,
      window: quota.every,
      ...allowanceOf(typeof stated === "number" ? countedAmount(measure, stated) : stated),
      mode: quota.mode ?? mode,
      ...(quota.cacheReads === false && { omitsCacheReads: true }),
      ...(quota.routes && isPartial(name, measure, routes) && { isPartial: true }),
      alertPercents: isDaily({ window: quota.every }) ? quota.alertPercents : [],
    });
  }
  return limits;
}

function isPartial(name: string, measure: Measure, { metered, units, quotas }: Routes): boolean {
  const table = isMetered({ measure }) ? metered : isRouted({ measure }) ? units : undefined;
  const countable = table?.entries.map(({ route }) => route) ?? ["ALL /*"];
  return countable.flatMap(samplesOf).some((sample) => !quotas.get(name)?.match(sample));
}

/** Turns each quota's amount with `countedAmount` or `statedAmount`. */
export function converted(
  amounts: Amounts,
  limits: readonly Limit[],
  convert: (measure: Measure, amount: number) => number,
): Amounts {
  const quotas = Object.entries(amounts.quotas ?? {}).map(([name, amount]) => {
    const measure = named(limits, name)?.measure;
    return [name, typeof amount === "number" && measure ? convert(measure, amount) : amount];
  });
  return amounts.quotas ? { ...amounts, quotas: Object.fromEntries(quotas) } : amounts;
}

/** Checks the amounts that a tier, a key or an organization sets. */
export function* quotaFaults({ limits }: Rules, stated: Amounts["quotas"], fieldPrefix: string): Generator<Fault> {
  const quotas = limits.filter(isQuota);
  const names = quotas.map(({ name }) => name);
  for (const [name, amount] of Object.entries(stated ?? {})) {
    const field = `${fieldPrefix}quotas.${name}`;
    const quota = named(quotas, name);
    if (!quota) {
      yield unknownName(field, "quota", names);
    } else if (isOverage(amount)) {
      yield* overageFaults(quota, amount, field);
    } else if (amount !== null) {
      for (const { message } of check(measuredAmount(quota.measure), amount).faults ?? []) yield { field, message };
    }
  }
}

export function* overageFaults(
  quota: Pick<Limit, "scope" | "measure" | "window">,
  amount: OverageAmount,
  field: string,
): Generator<Fault> {
  if (!canHaveOverage(quota)) {
    const message = "must be a number; only a monthly quota of requests or units, per org or key, can have overage";
    yield { field, message };
  } else if (amount.included > (amount.limit ?? amount.included)) {
    const message = `must be at least the ${thousands(amount.included)} that are included, or null for none`;
    yield { field: `${field}.limit`, message };
  }
}
