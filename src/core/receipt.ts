import { amountOf, type Charge, type ChargeLine } from "./charge.ts";
import { scaled } from "./day-usage.ts";
import { type Counter, isPrepaid, type Limit, type Scope } from "./limit.ts";

export const BASES = ["reported", "stated", "estimated"] as const;

export type Basis = (typeof BASES)[number];

/** Why the origin's own figures are missing: how the call ended. */
export const ESTIMATE_REASONS = ["unreported", "failed", "stopped", "timed-out", "lapsed"] as const;

export const DEFAULT_RECEIPT_DAYS = 90;

/** A receipt is stored whole, with its refunds. */
export const MOST_PARTIAL_REFUNDS = 20;

/** One ledger that a call's charge goes to, and its limits that bear it. */
export interface Bearer {
  readonly scope: Scope;
  /** The name of an end user's or an address's ledger. */
  readonly guest?: string;
  /** Whose that is, for its alerts. A stored receipt leaves it out. */
  readonly owner?: { readonly org?: string; readonly user?: string; readonly address?: string };
  readonly limits: readonly Counter[];
  /** It did not answer when the call was admitted, so it has no hold to replace. */
  readonly isUnconfirmed?: true;
}

/** How a charge is paid for. It is fixed with the charge, because the plan may have changed by the time of a refund. */
export interface PaymentPlan {
  /** The organization's. */
  readonly tier?: string;
  readonly isPrepaid?: true;
}

/** What a call has come to, as its Worker sees it. */
export interface Bill extends Charge, PaymentPlan {
  /** Missing on a public route. */
  readonly org?: string;
  readonly user?: string;
  readonly route: string;
  readonly status?: number;
  readonly durationMs: number;
  /** The name of the entry of `origins` that answered. */
  readonly origin?: string;
  readonly providerRequestId?: string;
  readonly isStated?: boolean;
  readonly reason?: (typeof ESTIMATE_REASONS)[number];
  /** Before the markup. */
  readonly costMicroUsd: number;
  /** The first writes the receipt, and has the others post it. */
  readonly bearers: readonly Bearer[];
  readonly keepDays: number;
}

export interface Refund {
  readonly atMs: number;
  readonly microUsd: number;
  /** It gave back all that was left, and the tokens too. */
  readonly isLast: boolean;
  readonly note?: string;
}

/** The one record of a call. Every ledger that bore it has posted just this. */
export interface Receipt extends Bill {
  readonly id: string;
  /** A later one replaces an earlier. It is 0 if the call's Worker was last heard of before the call's end. */
  readonly sequence: number;
  /** When the call was admitted. Its charge belongs to that day. */
  readonly atMs: number;
  readonly writtenAtMs: number;
  readonly refunds: readonly Refund[];
}

export interface RefundRequest {
  /** Missing for all that is left. */
  readonly microUsd?: number;
  readonly note?: string;
}

export function isBill(charge: Charge): charge is Bill {
  return "bearers" in charge;
}

/** `limits` are those that bear the charge. Only a key or an organization can buy credit. */
export function paymentPlanOf(tier: string | undefined, limits: readonly Limit[]): PaymentPlan {
  const isBought = (limit: Limit): boolean => isPrepaid(limit) && (limit.scope === "key" || limit.scope === "org");
  return { tier, ...(limits.some(isBought) && { isPrepaid: true }) };
}

export function basisOf({ isEstimated, isStated }: Bill): Basis {
  if (isEstimated) return "estimated";
  return isStated ? "stated" : "reported";
}

export function refundedMicroUsd({ refunds }: Receipt): number {
  return refunds.reduce((sum, { microUsd }) => sum + microUsd, 0);
}

export function refundableMicroUsd(receipt: Receipt): number {
  return amountOf(receipt, { measure: "usd" }) - refundedMicroUsd(receipt);
}

/** A call that was refunded whole stays free, and none comes to less than was refunded of it. */
export function isReplaced(receipt: Receipt, bill: Bill, sequence: number): boolean {
  const isCovered = amountOf(bill, { measure: "usd" }) >= refundedMicroUsd(receipt);
  return sequence > receipt.sequence && isCovered && !receipt.refunds.some(({ isLast }) => isLast);
}

/** The same amount with the same note is a repeat, and so is a refund of the rest when there is none. */
export function isMadeBy({ microUsd, note, isLast }: Refund, asked: RefundRequest): boolean {
  return asked.microUsd === undefined ? isLast : microUsd === asked.microUsd && note === asked.note;
}

export function refundFor(receipt: Receipt, asked: RefundRequest, nowMs: number): Refund | "repeated" | "refused" {
  const { refunds } = receipt;
  if (refunds.some((refund) => isMadeBy(refund, asked))) return "repeated";
  const leftMicroUsd = refundableMicroUsd(receipt);
  const { microUsd = leftMicroUsd, note } = asked;
  const isLast = microUsd === leftMicroUsd;
  if (microUsd > leftMicroUsd || receipt.lines.length === 0 || (!isLast && refunds.length >= MOST_PARTIAL_REFUNDS))
    return "refused";
  return { atMs: nowMs, microUsd, isLast, note };
}

/** A refund as a negative charge, under the name `model`. */
export function reversalOf({ lines }: Receipt, { microUsd, isLast }: Refund, model: string): Charge {
  const reversed = lines.map(
    (line, index): ChargeLine => ({ ...scaled(line, isLast ? -1 : 0), model, microUsd: index === 0 ? -microUsd : 0 }),
  );
  return { lines: reversed, isEstimated: false };
}

/** What must be added to one charge to make it the other. */
export function difference(before: Charge | undefined, after: Charge): Charge {
  return { lines: [...(before?.lines ?? []).map((line) => scaled(line, -1)), ...after.lines], isEstimated: false };
}
