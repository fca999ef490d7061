import { countsRunning, type Limit, roomOf, type Scope, type Standing } from "./limit.ts";
import { MEASURES, type Measure } from "./measures.ts";
import type { Overage } from "./overage.ts";
import { isoTime } from "./time.ts";

/** How limits are put to people, in refusals, alerts, the console and the CLI alike. */

export const SCOPE_NOUNS: Readonly<Record<Scope, string>> = {
  key: "key",
  org: "organization",
  user: "end user",
  address: "address",
};

/** An amount as JSON and the policy state it: dollars are a decimal number. */
export function statedAmount(measure: Measure, amount: number): number {
  return MEASURES[measure].notation.stated(amount);
}

export function countedAmount(measure: Measure, stated: number): number {
  return MEASURES[measure].notation.counted(stated);
}

/** A limit as JSON states it. */
export interface StatedLimit extends Pick<Limit, "name" | "scope" | "measure" | "mode" | "amount" | "overage"> {
  readonly window: NonNullable<Limit["window"]> | null;
}

export function statedLimit({ name, scope, measure, window, mode, amount, overage }: Limit): StatedLimit {
  const stated = amount && statedAmount(measure, amount);
  return { name, scope, measure, window: window ?? null, mode, amount: stated, overage };
}

/** `5,000` or `$0.25`. */
export function amountText(measure: Measure, amount: number): string {
  return MEASURES[measure].notation.text(amount);
}

/** `600 requests a minute`, `$20.00 prepaid` or `no limit`. */
export function allowanceText(limit: Pick<Limit, "measure" | "window" | "amount" | "overage">): string {
  const { measure, window, amount, overage } = limit;
  const allowed = overage?.included ?? amount;
  if (allowed === null) return "no limit";
  const upTo = amount === null ? "" : ` up to ${amountText(measure, amount)}`;
  return MEASURES[measure].phrase(allowed) + spanText(window) + (overage ? `, then ${priceText(overage)}${upTo}` : "");
}

/** `$0.001 each`. A price can be less than a micro-dollar. */
export function priceText({ usdEach }: Pick<Overage, "usdEach">): string {
  return `${usdEach.toLocaleString("en-US", { style: "currency", currency: "USD", maximumFractionDigits: 12 })} each`;
}

/** What follows an amount: ` a minute`, ` prepaid`, or nothing for calls at once. */
export function spanText(window: Limit["window"]): string {
  if (window === undefined) return "";
  return window === "never" ? " prepaid" : window.endsWith("hour") ? " an hour" : ` a ${window}`;
}

/** Where a quota stands, as JSON states it. Dollars are decimal numbers, and `null` is no limit or no reset. */
export interface QuotaReport {
  readonly limit: number | null;
  readonly used: number;
  readonly held: number;
  /** What is neither used nor held. */
  readonly remaining: number | null;
  readonly resetsAt: string | null;
  /** For an amount with overage: how much of `limit` is included, how much of the use is owed, and the price of each. */
  readonly included?: number;
  readonly overage?: number;
  readonly usdEach?: number;
  /** For a balance that was topped up after some use: how much had been used then. */
  readonly usedAtTopUp?: number;
  /** Credit that is not drawn on, because the customer's plan has no limit here. Below 0 it is owed. */
  readonly idleCredit?: number;
}

export function quotaReport(standing: Standing): QuotaReport {
  const { measure, amount, used, held, resetAtMs, credits, overage } = standing;
  // Calls at once are held and never charged, but to a reader they are in use.
  const isRunning = countsRunning(standing);
  const idleCredit = amount === null && credits ? credits.unspent : 0;
  return {
    limit: amount === null ? null : statedAmount(measure, amount),
    used: statedAmount(measure, isRunning ? held : used),
    held: statedAmount(measure, isRunning ? 0 : held),
    remaining: amount === null ? null : statedAmount(measure, roomOf(standing)),
    resetsAt: resetAtMs === undefined ? null : isoTime(resetAtMs),
    ...(overage && { ...overage, overage: standing.owed ?? 0 }),
    usedAtTopUp: credits?.usedAtTopUp ? statedAmount(measure, credits.usedAtTopUp) : undefined,
    idleCredit: idleCredit ? statedAmount(measure, idleCredit) : undefined,
  };
}
