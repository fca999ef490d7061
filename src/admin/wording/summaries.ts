import type { Amounts } from "../../core/amounts.ts";
import { FIGURES, type Figure } from "../../core/figures.ts";
import { isMetered, isQuota, type Limit } from "../../core/limit.ts";
import {
  amountText,
  countedAmount,
  priceText,
  SCOPE_NOUNS,
  type StatedLimit,
  statedAmount,
} from "../../core/limit-text.ts";
import { recordOf } from "../../core/measures.ts";
import { quotaAmountOf } from "../../core/overage.ts";
import { isListedAs, type State } from "../../core/states.ts";
import { counted } from "../../core/text.ts";
import type { Settings } from "../../policy/schema.ts";
import { type LimitKind, type Place, statedAllowance } from "../../policy/setting.ts";
import { LEVELLED_SETTINGS, listsAt, settingOfLimit, typedAt } from "../../policy/setting-table.ts";
import type { ObservedReport } from "../reports/observed.ts";
import type { KeySummary, LimitResource, OrganizationResource, OrgList, OwnTiers } from "../resources.ts";

/** What the console and the CLI both make of the admin API's answers. */

export type Observation = ObservedReport["callers"][number];

/** One limit, over all the callers that it would have refused. */
export type LimitSummary = Pick<Observation, "limit" | "quota" | "count" | "peak" | "peakBurst"> & { callers: number };

/** A limit with its use. */
export type CountedLimit = LimitResource & { readonly standing: NonNullable<LimitResource["standing"]> };

/** A key or an organization in a list. Its `state` is `null` if it could not be read. */
export type ListedAccount = Partial<Omit<OrgList["orgs"][number], "org">> & { readonly state: State | null };

/** What goes with a list that shows this month's use. */
export const USE_NOTES = {
  org: "This month's use is at most 5 minutes behind.",
  key: "This month's use is at most 5 minutes behind, and includes what a key used before it was moved.",
} as const;

/** `hourly limit`, `token budget` or `daily quota`. */
export function limitNoun({ name }: Pick<Limit, "name">): string {
  return settingOfLimit(name)?.label.toLowerCase() ?? `${name} quota`;
}

/** For a heading or a label. A quota's name keeps its case. */
export function limitLabel({ name }: Pick<Limit, "name">): string {
  return settingOfLimit(name)?.label ?? `Quota ${name}`;
}

/** The limits that are why it is blocked or near one, and a phrase for each that refuses only its own routes. */
export function stateReasons(account: ListedAccount): { causes: string[]; refusals: string[] } {
  const { state, limits = [], blockedBy = [], partlyBlockedBy = [], nearLimits = [] } = account;
  if (!state || !isListedAs("active", state)) return { causes: state === "blocked" ? blockedBy : [], refusals: [] };
  const refusing = limits.filter(({ name }) => partlyBlockedBy.includes(name));
  return {
    causes: nearLimits.filter((name) => !partlyBlockedBy.includes(name)),
    refusals: refusing.map((limit) => `${limitNoun(limit)} refuses ${limit.routes?.join(", ")}`),
  };
}

/** The field of a patch that sets its amount. */
export function limitField({ name }: Pick<Limit, "name">): string {
  return settingOfLimit(name)?.name ?? `quotas.${name}`;
}

/** A quota with no amount counts nothing, though it may hold credit. The budget still records. */
export function isWorthShowing(limit: LimitResource): boolean {
  return (
    limit.amount !== null || limit.overage !== undefined || !isQuota(limit) || limit.standing?.idleCredit !== undefined
  );
}

/** Those that count something here. */
export function countedLimits(limits: readonly LimitResource[]): CountedLimit[] {
  return limits.filter((limit): limit is CountedLimit => limit.standing !== null && isWorthShowing(limit));
}

/** The use and the amount to compare. A balance's are from its last top-up, as its state is, and `note` says so. */
export function comparedUse({ measure, standing }: CountedLimit): {
  used: number;
  amount: number | null;
  note: string;
} {
  const { used, limit, usedAtTopUp = 0 } = standing;
  // Credit that was taken back can leave less than had been used.
  const from = countedAmount(measure, Math.min(usedAtTopUp, limit ?? 0));
  const since = (stated: number): number => statedAmount(measure, countedAmount(measure, stated) - from);
  const note = usedAtTopUp ? " since the last top-up" : "";
  return { used: since(used), amount: limit === null ? null : since(limit), note };
}

/** As `100,000 units a month, then $0.001 each up to 500,000`, with `amount` in place of its own. */
export function planText(limit: StatedLimit, amount: number | null = limit.amount): string {
  return statedAllowance(limit, quotaAmountOf(amount, limit.overage));
}

/** As `100,000 included, then $0.001 each; 20,000 in overage`. That may be from an earlier plan. */
export function overageText(limit: CountedLimit): string | undefined {
  if (!limit.overage) return undefined;
  const owed = limit.standing.overage ? `; ${figureText(limit, limit.standing.overage)} in overage` : "";
  return `${figureText(limit, limit.overage.included)} included, then ${priceText(limit.overage)}${owed}`;
}

/** What follows the size of a balance that the plan does not draw on. */
export function idleCreditWords(idleCredit: number): string {
  return idleCredit < 0 ? "owed" : "of idle credit";
}

/** An amount that the admin API states, as `5,000` or `$0.25`. */
export function figureText({ measure }: Pick<Limit, "measure">, stated: number): string {
  return amountText(measure, countedAmount(measure, stated));
}

/** A figure of a usage report. */
export function useText(figure: Figure, value: number): string {
  const { rough, counted } = FIGURES[figure].notation;
  return rough(counted(value));
}

/** As `$50.00 a month for each organization`. */
export function ruleText(limit: StatedLimit): string {
  const clock = limit.window === "clock-hour" ? ", by the clock," : "";
  return `${planText(limit)}${clock} for each ${SCOPE_NOUNS[limit.scope]}`;
}

/** The same, of a limit that a request meets. */
export function metRuleText(limit: StatedLimit, isMeteredCall: boolean): string {
  const isFree = isMetered(limit) && !isMeteredCall;
  return ruleText(limit) + (isFree ? "; this request uses none, but is refused once it is spent" : "");
}

/** A phrase for each value that `amounts` sets. Dollars are as the admin API states them. */
export function limitPhrases(amounts: Amounts, limits: readonly LimitKind[]): string[] {
  return LEVELLED_SETTINGS.flatMap(({ name, phrases }) =>
    amounts[name] === undefined ? [] : phrases(amounts[name], limits),
  );
}

/** Its lists and factors by their labels, and then its own amounts. With `settings`, also those that it could have. */
export function settingFacts(account: KeySummary | OrganizationResource, settings?: Settings): Record<string, string> {
  const [values, place]: [Partial<Record<keyof Amounts, unknown>>, Place] = [account, "pk" in account ? "key" : "org"];
  const shown = typedAt(place).filter(({ name, needs }) => values[name] || (settings && (!needs || settings[needs])));
  // A list that only a key can set is its own, and is shown already.
  const repeated = listsAt("key").flatMap(({ name, schemas }) => (schemas.org ? [] : name));
  const own = limitPhrases({ ...account.overrides, ...recordOf(repeated, () => undefined) }, account.limits);
  return {
    ...Object.fromEntries(shown.map(({ name, label, write }) => [label, write(values[name])])),
    ...((own.length > 0 || settings) && { "Own limits": own.join("; ") || "None" }),
  };
}

/** An organization's tier, and where it comes from. */
export function orgTierText(org: Pick<OrganizationResource, "tier" | "followsKeys" | "keyTiers">): string | null {
  const { tier, followsKeys, keyTiers } = org;
  if (tier === null || !followsKeys) return tier;
  return `${tier}, from its keys${keyTiers.length > 1 ? `, whose tiers differ: ${keyTiers.join(", ")}` : ""}`;
}

/** What to say after an organization's tier has changed, above the list of those keys. */
export function ownTiersText({ keys, isComplete }: OwnTiers): string {
  const own =
    keys.length > 0 &&
    `The change does not reach ${counted(keys.length, "key")} with a tier of ${keys.length > 1 ? "their" : "its"} own.`;
  return [own, !isComplete && "Not every key was checked for a tier of its own."].filter(Boolean).join(" ");
}

/** The most refused first. */
export function summarizeByLimit(callers: readonly Observation[]): LimitSummary[] {
  const summaries = [...new Set(callers.map(({ limit }) => limit))].map((limit) => {
    const rows = callers.filter((row) => row.limit === limit);
    return {
      limit,
      quota: rows[0]?.quota,
      callers: rows.length,
      count: rows.reduce((sum, row) => sum + row.count, 0),
      peak: Math.max(...rows.map((row) => row.peak)),
      peakBurst: Math.max(...rows.map((row) => row.peakBurst ?? 0)) || null,
    };
  });
  return summaries.sort((first, second) => second.count - first.count);
}
