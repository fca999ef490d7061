import { isBranch } from "../../core/amounts.ts";
import { type Limit, named } from "../../core/limit.ts";
import { isOverage } from "../../core/overage.ts";
import { isSameValue } from "../../core/same-value.ts";
import { counted, thousands } from "../../core/text.ts";
import { isTierPath } from "../../policy/live-values.ts";
import { RATE_LABELS } from "../../policy/price-schema.ts";
import { routeSet } from "../../policy/route-table.ts";
import { type LimitKind, listText, markupText, statedAllowance } from "../../policy/setting.ts";
import { policyFieldOf, SETTINGS } from "../../policy/setting-table.ts";
import { samplesOf } from "../../policy/target.ts";
import type { TierCounts } from "../accounts/tiers.ts";
import { limitLabel } from "../wording/summaries.ts";
import type { ChangedValue, EditedSettings } from "./resources.ts";

/** Words for the live settings. A `field` is a path with dots, such as `tiers.pro.quotas.daily`. */

export const BUCKET_LABELS = { burst: "Burst", perMinute: "Per minute" };

export const NOT_EVERYWHERE = "An outage keeps the last edit from some traffic. It is sent again until it arrives.";

const LABELS: ReadonlyMap<string | undefined, string> = new Map([
  ...SETTINGS.map((setting) => [policyFieldOf(setting), setting.label] as const),
  ["webhooks.eventTypes", "Event types of a webhook"],
  ["closed", "Closed routes"],
]);

/** A model's name can have dots of its own. */
const PRICE = new RegExp(`^prices\\.models\\.(.+?)(?:\\.(like|${Object.keys(RATE_LABELS).join("|")}))?$`);
const TIER = /^tiers\.([^.]+)\.?(.*)/;

export function settingLabel(field: string): string {
  const [[, tier, inTier], [, model, rate]] = [TIER.exec(field) ?? [], PRICE.exec(field) ?? []];
  if (inTier) return `Tier ${tier}, ${settingLabel(inTier).replace(/^./, (first) => first.toLowerCase())}`;
  if (tier) return `Tier ${tier}`;
  if (model) return `Price of ${model}${rate ? `, ${rateLabel(rate)}` : ""}`;
  const [section, name, number] = field.split(".");
  if (section === "quotas" && name) return limitLabel({ name });
  if (section === "families" && number) return `${Reflect.get(BUCKET_LABELS, number) ?? number} for ${name}`;
  return LABELS.get(field) ?? field;
}

/** `value` is as the policy states it: `undefined` is not set, and `null` is no limit. */
export function settingText(field: string, value: unknown, limits: readonly Omit<LimitKind, "scope">[]): string {
  const inner = TIER.exec(field)?.[2] ?? field;
  if (inner === "") return value === undefined ? "no such tier" : "added";
  if (value === undefined) return "not set";
  if (Array.isArray(value) || (value === null && inner === "models")) return listText(value);
  if (isBranch(value))
    return Object.entries(value)
      .map(([name, part]) => `${rateLabel(name)} ${settingText(`${field}.${name}`, part, limits)}`)
      .join(", ");
  if (value === null) return "no limit";
  const quota = inner.startsWith("quotas.") && named(limits, inner.split(".")[1] ?? "");
  if (isOverage(value)) return statedAllowance(quota || { measure: "requests", window: "month" }, value);
  if (typeof value !== "number") return String(value);
  if (quota) return statedAllowance(quota, value);
  if (field === "prices.markup") return markupText(value);
  return PRICE.test(field) ? rateText(value) : thousands(value);
}

export function settingChangeText(field: string, from: unknown, to: unknown, limits: readonly Limit[]): string {
  return `${settingLabel(field)}: ${settingText(field, from, limits)} → ${settingText(field, to, limits)}`;
}

/** Follows a value that an edit has set. */
export function endText(until: ChangedValue["until"], timeText: (time: string) => string): string {
  if (until === undefined) return "";
  return until ? `, until ${timeText(until)}` : ", with no end";
}

export function outcomeText({ changed, isEverywhere }: EditedSettings, done = "Saved."): string {
  if (changed.length === 0) return "It is so already, so nothing was changed.";
  return isEverywhere ? `${done} It reaches all traffic within 10 seconds.` : done;
}

/** Missing unless a wider route covers the one that was opened. */
export function stillClosedText({ closed }: EditedSettings, opened: string): string | undefined {
  const [wider] = samplesOf(opened).flatMap((sample) => routeSet(closed).match(sample) ?? []);
  return wider && `Calls to it are still refused, because ${wider.route} is closed.`;
}

export function tiersChangedBy(changed: readonly ChangedValue[]): string[] {
  // Clearing a change that was left out reaches nobody.
  const felt = changed.filter(({ from, to, until }) => until !== undefined || !isSameValue(from, to));
  return [...new Set(felt.flatMap(({ path: [section, name = ""] }) => (section === "tiers" ? name : [])))];
}

/** Whom an edit reaches. `counts` are from before it, since an organization leaves a tier that is taken away. */
export function reachTexts({ changed, tiers }: EditedSettings, counts: TierCounts | undefined): string[] {
  return tiersChangedBy(changed).map((tier) => {
    const isNew = changed.some(({ path, from }) => isTierPath(path) && path[1] === tier && from === undefined);
    const isOnTop = isNew && Object.keys(tiers).length > 1 && Object.keys(tiers).at(-1) === tier;
    const rank = isOnTop ? " It is listed last, so an organization whose keys have several tiers gets this one." : "";
    if (!counts) return `Those who have the tier ${tier} could not be counted just now.${rank}`;
    const { orgs = 0, keys = 0 } = counts.tiers.find((count) => count.tier === tier) ?? {};
    const who = `${counted(orgs, "organization")} and ${counted(keys, "working key")}`;
    const reach = counts.isComplete ? who : `${who} so far, and others are still being counted`;
    const effect = Object.hasOwn(tiers, tier) ? "Any that has a value of its own keeps it." : "They lose what it sets.";
    return `The tier ${tier} reaches ${reach}.${orgs + keys > 0 ? ` ${effect}` : ""}${rank}`;
  });
}

/** With every digit, so that a form can send it back. */
export function rateText(usd: number): string {
  return `$${usd.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 20 })}`;
}

function rateLabel(rate: string): string {
  return (Reflect.get(RATE_LABELS, rate) ?? rate).toLowerCase();
}
