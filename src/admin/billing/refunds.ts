import * as z from "zod/mini";
import { amountOf, isModelLine, REFUNDS } from "../../core/charge.ts";
import { MEASURES } from "../../core/measures.ts";
import { dollars, toMicroUsd } from "../../core/money.ts";
import {
  isMadeBy,
  MOST_PARTIAL_REFUNDS,
  type Receipt,
  type RefundRequest,
  refundableMicroUsd,
  refundFor,
  reversalOf,
} from "../../core/receipt.ts";
import { decimal } from "../../policy/fields.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { receiptResource, statedReceipt } from "../../wire/receipt.ts";
import { findKey } from "../accounts/key-views.ts";
import type { Admin } from "../admin.ts";
import { defineOperation } from "../operation.ts";
import { conflict } from "../problems.ts";
import { findReceipt } from "./receipts.ts";
import { auditOnce, isRepeat, note, refundTooLarge } from "./references.ts";

const keyErased = conflict(
  "This call's key was erased with the organization that it moved to, so its usage can no longer change.",
  "Give the organization that paid a credit, or take it off its invoice.",
);

export const refundReceipt = defineOperation({
  route: "POST /receipts/:id/refund",
  summary: "Give back a call's charge, whole or in part, to the limits that bore it and the organization that paid",
  role: "support",
  logs: { "key.refund": "Refunded a call" },
  input: z
    .strictObject({
      usd: z
        .optional(decimal(0.000001, 1_000_000_000, "a number of dollars"))
        .check(z.describe("By default all that is left")),
      note,
    })
    .check(z.describe("The same amount with the same note is a repeat")),
  output: z.extend(receiptResource, { isRepeat }),
  async run(admin, input, id) {
    const before = await findReceipt(admin, id);
    if (isProblem(before)) return before;
    const { keyId } = before;
    if (!(await findKey(admin, keyId))) return keyErased;
    const asked = { microUsd: input.usd && toMicroUsd(input.usd), note: input.note };
    const refusal = await excessOverLimits(admin, keyId, before.receipt, asked);
    if (refusal) return refusal;
    const result = await admin.key(keyId, (key) => key.refund(id, asked));
    const after = await findReceipt(admin, id);
    if (isProblem(after)) return after;
    if (result === "refused") return whyRefused(after.receipt, asked.microUsd);

    const stated = statedReceipt(keyId, after.receipt);
    const index = after.receipt.refunds.findLastIndex((refund) => isMadeBy(refund, asked));
    const [usd, reference] = [stated.refunds[index]?.usd, `${id}:${index + 1}`];
    const details = { receipt: id, usd, note: input.note, org: stated.org, reference };
    await auditOnce(admin, "key.refund", keyId, details, result);
    return { ...stated, isRepeat: result === "repeated" };
  },
});

/** An adjustment may have given a limit back the same charge. Adjustments reach only keys and organizations. */
async function excessOverLimits(
  admin: Admin,
  keyId: string,
  receipt: Receipt,
  asked: RefundRequest,
): Promise<Problem | undefined> {
  const refund = refundFor(receipt, asked, Date.now());
  if (typeof refund === "string") return undefined;
  const { id, org = keyId, atMs, bearers } = receipt;
  for (const { scope, limits } of bearers.filter(({ guest }) => !guest)) {
    const [ledger, name] = scope === "key" ? (["key", keyId] as const) : (["org", org] as const);
    const counts = await admin[ledger](name, (stub) => stub.countsFor(limits, { id, atMs }));
    for (const [index, limit] of limits.entries()) {
      const count = counts[index];
      if (count === undefined || count + amountOf(reversalOf(receipt, refund, REFUNDS), limit) >= 0) continue;
      const counted = MEASURES[limit.measure].phrase(count);
      return refundTooLarge(
        `The limit "${limit.name}" counts only ${counted}, as other corrections have given back the rest.`,
      );
    }
  }
  return undefined;
}

function whyRefused(receipt: Receipt, askedMicroUsd = 0): Problem {
  if (receipt.lines.length === 0) return refundTooLarge("This call was charged nothing.", "Check the receipt.");
  const leftMicroUsd = refundableMicroUsd(receipt);
  if (askedMicroUsd > 0 && amountOf(receipt, { measure: "usd" }) === 0)
    return refundTooLarge(
      `This call was charged only ${receipt.lines.some(isModelLine) ? "tokens" : "units"}, which come back whole.`,
      "Give no amount to refund them.",
    );
  if (askedMicroUsd > leftMicroUsd)
    return refundTooLarge(
      `Only ${dollars(leftMicroUsd)} of this call is left to refund.`,
      "Give no amount to refund that.",
    );
  if (askedMicroUsd > 0 && receipt.refunds.length >= MOST_PARTIAL_REFUNDS)
    return refundTooLarge(
      `A call can have ${MOST_PARTIAL_REFUNDS} refunds in part.`,
      "Give no amount to refund the rest.",
    );
  return refundTooLarge("Adjustments have already given back so much that this key has used less than this.");
}
