import { dollars, toMicroUsd } from "../core/money.ts";
import type { Invoice } from "./invoice-resources.ts";

/** How the CLI and the console put an invoice. */

export function sumOfUsd(invoices: readonly Invoice[], field: "usd" | "prepaidUsd" | "owedUsd"): string {
  return dollars(invoices.reduce((sum, invoice) => sum + toMicroUsd(invoice[field]), 0));
}

export function statusText({ isOpen, isExact }: Invoice): string {
  return `${isOpen ? "open" : "closed"}${isExact ? "" : ", not exact"}`;
}

/** As `free, then pro from 2027-01-12`. */
export function tiersText({ tiers }: Invoice): string {
  return tiers
    .map(({ tier, from }, index) => `${tier ?? "no tier"}${index > 0 ? ` from ${from}` : ""}`)
    .join(", then ");
}
