import * as z from "zod/mini";
import { amountOf, type Charge, isModelLine, unitsOf } from "../core/charge.ts";
import type { Measure } from "../core/measures.ts";
import { toUsd } from "../core/money.ts";
import { BASES, basisOf, ESTIMATE_REASONS, type Receipt, refundedMicroUsd } from "../core/receipt.ts";
import { isoTime } from "../core/time.ts";

export interface ChargeTotals {
  readonly tokens: number;
  readonly usd: number;
  /** Missing if it has none. */
  readonly units?: number;
  readonly requests?: number;
}

const [count, text] = [z.number(), z.string()];

/** A receipt as the admin API and the queue give it. Dollars are decimal numbers, exact to six places. */
export const receiptResource = z.object({
  id: text,
  at: text.check(z.describe("When the call was admitted")),
  keyId: text,
  org: text.check(z.describe("The organization that paid")),
  user: z.nullable(text),
  route: text,
  status: z.nullable(count).check(z.describe("The origin's; null if none was heard")),
  durationMs: count,
  providerRequestId: z.nullable(text),
  basis: z.enum(BASES),
  reason: z.optional(z.enum(ESTIMATE_REASONS)).check(z.describe("Why it is estimated")),
  tokens: count,
  usd: count,
  units: z.optional(count).check(z.describe("Missing if it has none, as are unitsBy and refundedUnits")),
  unitsBy: z.optional(z.record(text, count)).check(z.describe("By the name of their kind")),
  costUsd: count.check(z.describe("Before the markup. It is not for customers")),
  refundedUsd: count,
  refundedTokens: count,
  refundedUnits: z.optional(count),
  lines: z.array(
    z.object({
      model: text,
      inputTokens: count,
      cacheReadTokens: count,
      cacheWriteTokens: count,
      outputTokens: count,
      usd: count,
    }),
  ),
  refunds: z.array(z.object({ at: text, usd: count, note: z.nullable(text) })),
});

export type StatedReceipt = z.output<typeof receiptResource>;

export interface Movement {
  /** The same each time that this event is delivered. */
  readonly eventId: string;
  /** What it adds to the customer's bill. These add up to the usage report. */
  readonly change: ChargeTotals & { readonly at: string };
  /** The organization's, when the call or the adjustment was made. */
  readonly tier: string | null;
  /** A prepaid balance bore it, so it belongs on no invoice. */
  readonly isPrepaid: boolean;
}

/** A message on the `HEADGATE_EVENTS` queue. */
export type BillingEvent = Movement &
  (
    | ({ readonly type: "receipt" | "refund" } & StatedReceipt)
    | { readonly type: "adjustment"; readonly keyId: string; readonly org: string; readonly reference: string }
  );

export function totalsOf(charge: Charge): ChargeTotals {
  const of = (measure: Measure): number => amountOf(charge, { measure });
  const [units, requests] = [of("units"), of("requests")];
  return { tokens: of("tokens"), usd: toUsd(of("usd")), ...(units && { units }), ...(requests && { requests }) };
}

export function statedReceipt(keyId: string, receipt: Receipt): StatedReceipt {
  const { id, org = keyId, user = null, route, status = null, durationMs, providerRequestId = null, refunds } = receipt;
  const totals = totalsOf(receipt);
  const isRefunded = refunds.some(({ isLast }) => isLast);
  return {
    id,
    at: isoTime(receipt.atMs),
    keyId,
    org,
    user,
    route,
    status,
    durationMs,
    providerRequestId,
    basis: basisOf(receipt),
    ...(receipt.isEstimated && { reason: receipt.reason }),
    ...totals,
    costUsd: toUsd(receipt.costMicroUsd),
    refundedUsd: toUsd(refundedMicroUsd(receipt)),
    refundedTokens: isRefunded ? totals.tokens : 0,
    ...(totals.units && { refundedUnits: isRefunded ? totals.units : 0, unitsBy: unitsOf(receipt) }),
    lines: receipt.lines.filter(isModelLine).map(({ microUsd, ...counts }) => ({ ...counts, usd: toUsd(microUsd) })),
    refunds: refunds.map(({ atMs, microUsd, note = null }) => ({ at: isoTime(atMs), usd: toUsd(microUsd), note })),
  };
}
