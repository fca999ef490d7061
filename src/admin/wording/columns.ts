import { priceText } from "../../core/limit-text.ts";
import { thousands } from "../../core/text.ts";
import { statedAllowance } from "../../policy/setting.ts";
import { settingOfLimit } from "../../policy/setting-table.ts";
import type { StatedReceipt } from "../../wire/receipt.ts";
import type { Invoice } from "../billing/invoice-resources.ts";
import type { RefusalResource } from "../reports/refusals.ts";
import type { Cell } from "./csv.ts";
import { figureText, type LimitSummary, type Observation } from "./summaries.ts";
import { allowedText, chargeText, kindsText, refundedOf, usdText } from "./trace-text.ts";

/** The tables that the console and the CLI both show. Each writes a time in its own way, and the console adds links. */

export type Value = Cell | Date | false;

/** By their labels. One is left out if no row has anything in it. */
export type Columns<Row> = Readonly<Record<string, (row: Row) => Value>>;

export const INVOICE_LINE_COLUMNS: Columns<Invoice["lines"][number]> = {
  Item: ({ item }) => item,
  Quantity: ({ quantity }) => quantity,
  Unit: ({ unit }) => unit,
  Price: ({ usdEach }) => usdEach !== undefined && priceText({ usdEach }),
  Amount: ({ usd }) => usdText(usd),
};

export const RECEIPT_COLUMNS: Columns<StatedReceipt> = {
  "End user": ({ user }) => user,
  Model: ({ lines }) => lines.map(({ model }) => model).join(", "),
  "Kind of unit": kindsText,
  Basis: ({ lines, basis }) => (lines.length > 0 || basis === "estimated") && basis,
  Charged: chargeText,
  Refunded: (receipt) => receipt.refunds.length > 0 && chargeText(refundedOf(receipt)),
};

export const RECEIPT_LINE_COLUMNS: Columns<StatedReceipt["lines"][number]> = {
  Model: ({ model }) => model,
  Input: ({ inputTokens }) => inputTokens,
  "Cache read": ({ cacheReadTokens }) => cacheReadTokens,
  "Cache write": ({ cacheWriteTokens }) => cacheWriteTokens,
  Output: ({ outputTokens }) => outputTokens,
  Dollars: ({ usd }) => usd > 0 && usdText(usd),
};

export const REFUND_COLUMNS: Columns<StatedReceipt["refunds"][number]> = {
  "Refunded at": ({ at }) => new Date(at),
  Note: ({ note }) => note,
  Dollars: ({ usd }) => usd > 0 && usdText(usd),
};

export const REFUSAL_COLUMNS: Columns<RefusalResource> = {
  Minute: ({ minute }) => new Date(minute),
  "Refused by": ({ limit }) => limit,
  "Its amount then": allowedText,
  Requests: ({ count }) => count,
};

export const OBSERVED_CALLER_COLUMNS: Columns<Observation> = {
  Key: ({ keyId, name }) => (name ? `${keyId} ${name}` : keyId),
  Organization: ({ org }) => org,
  Limit: ({ limit }) => limit,
  "Would be refused": ({ count }) => count,
  Peak: peakText,
  Latest: ({ lastAt }) => new Date(lastAt),
};

export const OBSERVED_LIMIT_COLUMNS: Columns<LimitSummary> = {
  Limit: ({ limit }) => limit,
  Callers: ({ callers }) => callers,
  "Would be refused": ({ count }) => count,
  "Highest peak": peakText,
  "To have refused none": sizingText,
};

/** What each cap's peak counts, and the field of the policy that it is a value for. */
const CAPS: Readonly<Record<string, { unit: string; policyField: string }>> = {
  streams: { unit: "streams", policyField: "streams.perOrg" },
  webhooks: { unit: "endpoints", policyField: "webhooks.perOrg" },
  "webhooks:eventTypes": { unit: "event types", policyField: "webhooks.eventTypes" },
};

function peakText({ limit, quota, peak, peakBurst }: Omit<LimitSummary, "callers">): Value {
  if (peak === 0) return null;
  if (quota) return statedAllowance(quota, peak);
  const unit = (settingOfLimit(limit)?.limit ?? CAPS[limit])?.unit ?? "a minute";
  return `${thousands(peak)} ${unit}${peakBurst ? `, burst ${thousands(peakBurst)}` : ""}`;
}

function sizingText({ limit, quota, peak, peakBurst }: LimitSummary): Value {
  if (quota)
    return `${limit.replace("quota:", "quotas.")}.${quota.measure}${quota.overage ? ".limit" : ""}: ${figureText(quota, peak)}`;
  if (peakBurst) return `${limit.replace("family:", "families.")}.burst: ${thousands(peakBurst)} at the present rate`;
  const field = (settingOfLimit(limit)?.limit ?? CAPS[limit])?.policyField;
  return peak > 0 && field && `${field}: ${thousands(peak)}`;
}
