import * as z from "zod/mini";
import { nextCursor } from "../paging.ts";

/** What the admin API says of invoices. Dollars are decimal numbers, exact to six places. */

const amount = z.number();
const text = z.string();

const line = z.object({
  item: text.check(z.describe("A kind of unit, a model, a quota's overage, or requests")),
  kind: z.enum(["requests", "units", "model", "overage"]),
  quantity: amount,
  unit: text.check(z.describe("What the quantity counts: requests, units or tokens")),
  usdEach: z.optional(amount).check(z.describe("For overage, which has a line for each price")),
  usd: amount,
});

export const invoice = z.object({
  org: text,
  month: text.check(z.describe("The month in which the cycle starts")),
  from: text.check(z.describe("The cycle's first UTC day")),
  to: text.check(z.describe("The cycle's last UTC day")),
  isOpen: z.boolean().check(z.describe("True until an hour after the cycle's end, while it can still change")),
  isExact: z.boolean().check(z.describe("Each of the organization's keys was asked just now, and answered")),
  tier: z.nullable(text).check(z.describe("At the cycle's end, or now if it has not ended")),
  tiers: z
    .array(z.object({ tier: z.nullable(text), from: text }))
    .check(z.describe("The tier at the end of the first day, and each change after it")),
  lines: z.array(line),
  usd: amount.check(z.describe("The sum of the lines")),
  prepaidUsd: amount.check(z.describe("The part that a prepaid balance bore")),
  owedUsd: amount.check(z.describe("The rest. It is negative if more was given back than used")),
});

export const invoiceList = z.object({
  invoices: z.array(invoice).check(z.describe("By name. One with no tier and no use is left out")),
  unavailable: z.array(text).check(z.describe("The organizations of this page that could not be read")),
  nextCursor,
});

export type Invoice = z.output<typeof invoice>;
export type InvoiceList = z.output<typeof invoiceList>;
