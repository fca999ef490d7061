import { amountOf, type Charge } from "./charge.ts";
import type { DayUsage } from "./day-usage.ts";
import { SUMMED, type Summed } from "./figures.ts";
import { MEASURES, recordOf } from "./measures.ts";
import { sharesOf } from "./usage-shares.ts";

/** What a key has been charged for one organization, less what was given back. */
export interface NetUse {
  readonly org: string;
  readonly used: Readonly<Partial<Record<Summed, number>>>;
}

/** The organization that the key was last used for comes first. */
export function netUseOver(days: readonly DayUsage[], presentOrg: string): NetUse[] {
  const byOrg = Map.groupBy(days.flatMap(sharesOf).reverse(), ({ org = presentOrg }) => org);
  return [...byOrg].map(([org, shares]) => {
    const sumOf = (measure: Summed): number => shares.reduce((sum, day) => sum + chargedOn(day, measure), 0);
    return { org, used: recordOf(SUMMED, sumOf) };
  });
}

export function chargedOn(day: DayUsage, measure: Summed): number {
  return (day[MEASURES[measure].field] ?? 0) - (measure === "requests" ? (day.freeRequests ?? 0) : 0);
}

/** Set if a change would give an organization back more than it was charged. */
export function shortOf(
  change: Charge,
  org: string,
  uses: readonly NetUse[],
): { measure: Summed; used: number } | undefined {
  const { used } = uses.find((use) => use.org === org) ?? {};
  return SUMMED.map((measure) => ({ measure, used: Math.max(0, used?.[measure] ?? 0) })).find(
    ({ measure, used }) => used + amountOf(change, { measure }) < 0,
  );
}
