import { amountOf, type Charge, isModelLine, unitsOf } from "../core/charge.ts";
import type { Measure } from "../core/measures.ts";
import { toUsd } from "../core/money.ts";
import { type Basis, basisOf, type Receipt, refundedMicroUsd } from "../core/receipt.ts";
import { isoTime } from "../core/time.ts";
import type { TokenCounts } from "../core/usage.ts";

export interface ChargeTotals {
  readonly tokens: number;
  readonly usd: number;
  /** Missing if it has none. */
  readonly units?: number;
  readonly requests?: number;
}

/** A receipt as the admin API and the queue give it. Dollars are decimal numbers, exact to six places. */
export interface StatedReceipt extends ChargeTotals {
  readonly id: string;
  readonly at: string;
  readonly keyId: string;
  readonly org: string;
  readonly user: string | null;
  readonly route: string;
  readonly status: number | null;
  readonly durationMs: number;
  readonly providerRequestId: string | null;
  readonly basis: Basis;
  readonly reason?: Receipt["reason"];
  readonly costUsd: number;
  readonly refundedUsd: number;
  readonly refundedTokens: number;
  readonly refundedUnits?: number;
  /** By the name of their kind. */
  readonly unitsBy?: Record<string, number>;
  readonly lines: (TokenCounts & { readonly model: string; readonly usd: number })[];
  readonly refunds: { readonly at: string; readonly usd: number; readonly note: string | null }[];
}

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
