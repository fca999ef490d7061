import type { Limit } from "./limit.ts";
import { MEASURES, type Measure } from "./measures.ts";

/** Past `included`, calls go on, and each request or unit is owed. */
export interface Overage {
  readonly included: number;
  readonly usdEach: number;
}

/** What a policy, a tier or an operator can give as a quota's amount. `null` is no limit. */
export type QuotaAmount = number | null | OverageAmount;

export type OverageAmount = Overage & { readonly limit: number | null };

export function isOverage(value: unknown): value is OverageAmount {
  return typeof value === "object" && value !== null && "included" in value && "usdEach" in value && "limit" in value;
}

/** The members of a `Limit` that an amount sets. */
export function allowanceOf(set: QuotaAmount): { amount: number | null; overage: Overage | undefined } {
  if (!isOverage(set)) return { amount: set, overage: undefined };
  const { limit, ...overage } = set;
  return { amount: limit, overage };
}

/** The other way round. */
export function quotaAmountOf(limit: number | null, overage: Overage | undefined): QuotaAmount {
  return overage ? { included: overage.included, limit, usdEach: overage.usdEach } : limit;
}

/** Overage goes on an organization's invoice for a cycle. */
export function canHaveOverage({ measure, window, scope }: Pick<Limit, "scope" | "measure" | "window">): boolean {
  return MEASURES[measure].hasOverage === true && window === "month" && (scope === "org" || scope === "key");
}

/** How much a change in use adds to what is past the included amount. It is negative for use that is given back. */
export function overageAdded({ included }: Overage, used: number, change: number): number {
  return Math.max(0, used + change - included) - Math.max(0, used - included);
}

/** What was owed at one price. It is filed by that price, so that no later plan can change it. */
export interface OverageItem {
  readonly name: string;
  readonly measure: Measure;
  readonly usdEach: number;
}

export function overageKeyOf({ name, measure, usdEach }: OverageItem): string {
  return `${name}:${measure}:${usdEach}`;
}

/** What a ledger files a quota's overage under, at all prices together. */
export function owedCounterOf({ name, measure }: Pick<Limit, "name" | "measure">): string {
  return `${name}:${measure}:owed`;
}

export function overageItemIn(key: string): OverageItem {
  const [name = "", measure, usdEach] = key.split(":");
  return { name, measure: measure as Measure, usdEach: Number(usdEach) };
}
