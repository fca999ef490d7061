import { dollars, toMicroUsd } from "../../core/money.ts";
import type { Invoice } from "../billing/invoice-resources.ts";
import { csv } from "./csv.ts";

/** How the CLI and the console put an invoice, in words and as CSV. */

const HEAD = ["org", "month", "from", "to", "tier", "isOpen", "isExact"] as const;
const TOTALS = ["usd", "prepaidUsd", "owedUsd"] as const;

/** What these come to together. */
export function totalTexts(invoices: readonly Invoice[]): Record<"Total" | "Prepaid" | "Owed", string> {
  const sumOf = (field: (typeof TOTALS)[number]): string =>
    dollars(invoices.reduce((sum, invoice) => sum + toMicroUsd(invoice[field]), 0));
  return { Total: sumOf("usd"), Prepaid: sumOf("prepaidUsd"), Owed: sumOf("owedUsd") };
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

export function totalsCsv(invoices: readonly Invoice[]): string[] {
  return csv([...HEAD, ...TOTALS], invoices);
}

/** What was prepaid is a line too, so that `usd` adds up to what is owed. It also gives a row to an invoice with no use. */
export function linesCsv(invoices: readonly Invoice[]): string[] {
  const rows = invoices.flatMap((invoice) => {
    const prepaid = { item: "(prepaid)", kind: "prepaid", usd: -invoice.prepaidUsd };
    return [...invoice.lines, prepaid].map((line) => ({ ...invoice, ...line }));
  });
  return csv([...HEAD, "item", "kind", "quantity", "unit", "usdEach", "usd"], rows);
}
