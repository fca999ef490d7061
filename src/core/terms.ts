import { type Amounts, amountsAt, type Overrides } from "./amounts.ts";
import type { Mode } from "./controls.ts";
import { DEFAULT_RESET_DAY, dayOf } from "./cycle.ts";
import { BUDGET, HOURLY, type Limit } from "./limit.ts";
import type { OrgRecord } from "./org-record.ts";
import { allowanceOf, type QuotaAmount } from "./overage.ts";

/** The policy's limits with its own amounts, and what each tier sets in their place. */
export interface Rules {
  readonly limits: readonly Limit[];
  readonly tiers: ReadonlyMap<string, Amounts>;
}

/** The part of a key's record that bears on its limits. */
export interface KeySettings extends Overrides {
  readonly tier?: string;
  /** Its organization made it. It has whatever tier that has, and no say in which that is. */
  readonly isSelfMade?: true;
}

/** Everything that holds for one caller at one moment. */
export interface Terms {
  readonly tier: string | undefined;
  /** The tier that gives what the organization's keys share. */
  readonly orgTier: string | undefined;
  /** Set by the key or its tier, and then above any control's own mode. */
  readonly mode: Mode | undefined;
  readonly resetDay: number;
  readonly limits: readonly Limit[];
  /** Where the key's other values come from, the first word first. */
  readonly levels: readonly Amounts[];
}

/**
 * An organization's tier: the one that an operator set, else of its keys' tiers the one that the policy lists last.
 * `liveTier` is that of one of its working keys, which it may not have heard of yet.
 */
export function orgTierOf(rules: Rules, org: OrgRecord, liveTier?: string): string | undefined {
  return org.tier ?? keyTiersOf(rules, org, liveTier).at(-1);
}

/** In the policy's order, after any that the policy does not have. */
export function keyTiersOf({ tiers }: Rules, { keyTiers = [] }: OrgRecord, liveTier?: string): readonly string[] {
  const names = liveTier === undefined || keyTiers.includes(liveTier) ? keyTiers : [...keyTiers, liveTier];
  if (names.length < 2) return names;
  const order = [...tiers.keys()];
  return names.toSorted((a, b) => order.indexOf(a) - order.indexOf(b));
}

/** Each value comes from the key, else its organization, else its tier, else the policy. */
export function termsAt(rules: Rules, key: KeySettings, org: OrgRecord, nowMs: number, liveTier?: string): Terms {
  const orgTier = orgTierOf(rules, org, liveTier);
  // A tier that an organization has only from its keys must not reach the own limits of those that an operator made.
  const tier = key.tier ?? (key.isSelfMade ? orgTier : org.tier);
  const ofTier = (name: string | undefined): Amounts => (name !== undefined && rules.tiers.get(name)) || {};
  const [ofKey, ofOrg] = [amountsAt(key, nowMs), amountsAt(org, nowMs)];
  const levels = [ofKey, ofOrg, ofTier(tier)];
  const mode = firstSet(levels, (amounts) => amounts.mode);
  const resetDay = org.resetDay ?? DEFAULT_RESET_DAY;
  const cycles = org.cycles?.some(({ endDay }) => endDay > dayOf(nowMs)) ? org.cycles : undefined;

  const orgLevels = [ofOrg, ofTier(orgTier)];
  const limits = rules.limits.map((usual) => {
    const amount = firstSet(isShared(usual) ? orgLevels : levels, (amounts) => amountIn(amounts, usual.name));
    const limit = {
      ...usual,
      ...(amount !== undefined && allowanceOf(amount)),
      mode: mode ?? usual.mode,
      resetDay: usual.scope === "address" ? DEFAULT_RESET_DAY : resetDay,
    };
    // Counted again from a new reset day, one invoice's calls would use up what the next one includes.
    return limit.overage && cycles ? { ...limit, cycles } : limit;
  });
  return { tier, orgTier, mode, resetDay, limits, levels };
}

/** Whether only the organization sets its amount: one key must not decide what all of its keys share. */
export function isShared({ scope }: Pick<Limit, "scope">): boolean {
  return scope === "org" || scope === "user";
}

/** `null` is a value here, so `??` will not do. */
export function firstSet<Value>(
  levels: readonly Amounts[],
  valueIn: (amounts: Amounts) => Value | undefined,
): Value | undefined {
  for (const amounts of levels) {
    const value = valueIn(amounts);
    if (value !== undefined) return value;
  }
  return undefined;
}

function amountIn({ hourlyLimit, tokenBudget, quotas }: Amounts, name: string): QuotaAmount | undefined {
  if (name === HOURLY) return hourlyLimit;
  if (name === BUDGET) return tokenBudget;
  return quotas && Object.hasOwn(quotas, name) ? quotas[name] : undefined;
}
