import { type DayUsage, sumOfCounts } from "../../core/day-usage.ts";
import { counterOf, type Limit } from "../../core/limit.ts";
import { toMicroUsd } from "../../core/money.ts";
import { chargedOn } from "../../core/net-use.ts";
import { overageItemIn } from "../../core/overage.ts";
import { totalTokens } from "../../core/usage.ts";
import { modelsOf } from "../../core/usage-sums.ts";
import type { Invoice } from "./invoice-resources.ts";

type InvoiceLine = Omit<Invoice["lines"][number], "usd"> & { readonly microUsd: number };

/** What was used, and then the overage. `orgOverage` is that of the quotas per organization, which no key's day has. */
export function invoiceLines(usage: DayUsage, orgOverage: DayUsage["overage"] = {}): InvoiceLine[] {
  const unpriced = (kind: "requests" | "units", quantities: Record<string, number> = {}): InvoiceLine[] =>
    Object.entries(quantities).map(([item, quantity]) => ({ item, kind, quantity, unit: kind, microUsd: 0 }));
  const requests = unpriced("requests", { requests: chargedOn(usage, "requests") });
  const models = modelsOf(usage).map((line): InvoiceLine => {
    return { item: line.model, kind: "model", quantity: totalTokens([line]), unit: "tokens", microUsd: line.microUsd };
  });
  const overage = Object.entries(sumOfCounts(usage.overage, orgOverage, 1)).map(([key, quantity]): InvoiceLine => {
    const { name, measure, usdEach } = overageItemIn(key);
    // A price can be under a micro-dollar, so only the whole line is rounded. A refund of it rounds the same way.
    const microUsd = Math.sign(quantity) * toMicroUsd(Math.abs(quantity) * usdEach);
    return { item: `${name} overage`, kind: "overage", quantity, unit: measure, usdEach, microUsd };
  });
  return [requests, unpriced("units", usage.unitsBy), models, overage]
    .flatMap((lines) => lines.sort(inOrder))
    .filter(({ quantity, microUsd }) => quantity !== 0 || microUsd !== 0);
}

/** The dollars of which release 0.2 did not say how they were paid. */
export function unattributedMicroUsd({ microUsd = 0, prepaidMicroUsd = 0, postpaidMicroUsd = 0 }: DayUsage): number {
  return microUsd - prepaidMicroUsd - postpaidMicroUsd;
}

/** Takes those dollars for prepaid, as far as a ledger's `counts` of the same day show that its `balances` bore them. */
export function withPrepaidFrom(usage: DayUsage, counts: DayUsage["counts"], balances: readonly Limit[]): DayUsage {
  const unknown = unattributedMicroUsd(usage);
  const borne = balances.reduce((sum, balance) => {
    const count = counts?.[counterOf(balance)] ?? 0;
    return sum + (balance.measure === "usd" || count === 0 ? count : unknown);
  }, 0);
  const prepaid = Math.min(Math.max(borne, Math.min(unknown, 0)), Math.max(unknown, 0));
  return { ...usage, prepaidMicroUsd: (usage.prepaidMicroUsd ?? 0) + prepaid };
}

function inOrder(a: InvoiceLine, b: InvoiceLine): number {
  return b.microUsd - a.microUsd || b.quantity - a.quantity || a.item.localeCompare(b.item, "en");
}
