import { ADJUSTMENTS, REFUNDS } from "../../core/charge.ts";
import { sumOfCounts } from "../../core/day-usage.ts";
import { RECEIPTED } from "../../core/figures.ts";
import { recordOf } from "../../core/measures.ts";
import { totalTokens } from "../../core/usage.ts";
import type { StatedReceipt } from "../../wire/receipt.ts";
import type { DayResource } from "../reports/usage-resources.ts";
import { itemIn, kindRows, modelRows, type Period, sumOf, type UsageRow } from "../reports/usage-views.ts";
import { csv } from "./csv.ts";
import { chargeText, refundedOf } from "./trace-text.ts";

/** A row for each change to the bill, dated as the usage report dates it, so that the rows add up to that. */

interface Statement {
  readonly period: Period;
  readonly model?: string;
  readonly fields: readonly string[];
  /** The usage report of the period. It is missing if the rows are only some of what that counts. */
  readonly days?: readonly DayResource[];
  /** Hears of rows that do not add up to that. */
  readonly remark: (text: string) => void;
}

/** Scripts read these by their place, so a new measure comes after them all. */
const FIELDS = [
  ...["type", "at", "receipt", "keyId", "org", "user", "route", "status", "basis", "reason", "model"],
  ...["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens", "tokens", "usd", "note", "kind", "units"],
];
export const NOTHING = recordOf(RECEIPTED, () => 0);

type Sums = typeof NOTHING;

export function receiptFields(withCost = false): string[] {
  return [...new Set([...FIELDS, ...(withCost ? ["costUsd", "origin"] : []), ...RECEIPTED])];
}

/** Whether such a list has all that the usage report counts, which goes by whole days. */
export function coversUsage({ from, to, model, basis }: Period & { model?: string; basis?: string }): boolean {
  return model === undefined && basis === undefined && !`${from}${to}`.includes("T");
}

export async function* receiptCsv(
  pages: AsyncIterable<readonly StatedReceipt[]> | Iterable<readonly StatedReceipt[]>,
  { period, model, fields, days, remark }: Statement,
): AsyncIterable<string[]> {
  let [total, refunded, hasHeadings] = [NOTHING, NOTHING, false];
  let otherUnitsBy = Object.fromEntries(kindRows(days ?? []).map(({ kind, units }) => [kind, units]));
  function linesOf(rows: readonly UsageRow[]): string[] {
    const lines = csv(fields, rows).slice(hasHeadings ? 1 : 0);
    hasHeadings = true;
    total = sumOf([total, ...rows], RECEIPTED);
    refunded = sumOf([refunded, ...rows.filter(({ type }) => type === "refund")], RECEIPTED);
    return lines;
  }

  for await (const page of pages) {
    const rows = page.flatMap((receipt) => rowsOf(receipt, period));
    for (const { unitsBy = {} } of page) otherUnitsBy = sumOfCounts(otherUnitsBy, unitsBy, -1);
    yield linesOf(rows.filter((row) => model === undefined || (row.model ?? row.kind) === model));
  }
  yield linesOf(days ? rowsWithoutReceipt(days, refunded, otherUnitsBy) : []);

  const reported = days ? sumOf(days, RECEIPTED) : total;
  if (RECEIPTED.some((sum) => reported[sum] !== total[sum]))
    remark(
      `These rows come to ${chargeText(total)}, and the usage report to ${chargeText(reported)}. Some receipts are no longer kept, or calls ended while this ran.`,
    );
}

function rowsOf(receipt: StatedReceipt, period: Period): UsageRow[] {
  const { id, at, keyId, org, user, route, status, basis, reason, lines, unitsBy = {}, refunds, costUsd } = receipt;
  const call = { receipt: id, keyId, org, user, route, status, basis, reason, origin: receipt.origin };
  const charges = [
    ...lines.map((line) => ({ ...NOTHING, ...line, tokens: totalTokens([line]) })),
    ...Object.entries(unitsBy).map(([kind, units]) => ({ ...NOTHING, kind, units })),
  ];
  const refundRows = refunds.map(({ at, usd, note }, index) => {
    const rest = index === refunds.length - 1 ? refundedOf(receipt) : NOTHING;
    return { ...call, type: "refund", at, ...negated({ ...rest, usd }), note };
  });
  return [
    // A receipt has one cost for all of its lines.
    ...(charges.length > 0 ? charges : [NOTHING]).map((charge, index) => ({
      ...call,
      type: "call",
      at,
      ...charge,
      costUsd: index === 0 ? costUsd : 0,
    })),
    ...refundRows.filter(({ at }) => at.slice(0, period.to.length) <= period.to),
  ];
}

/** Each day's adjustments, what was refunded in the period for calls before it, and each kind's other units. */
function rowsWithoutReceipt(
  days: readonly DayResource[],
  listedRefunds: Sums,
  otherUnitsBy: Record<string, number>,
): UsageRow[] {
  const lineOf = (name: string, of: readonly DayResource[]): Sums =>
    sumOf(
      [...modelRows(of), ...kindRows(of)].filter((row) => itemIn(row) === name),
      RECEIPTED,
    );
  const otherUnits = Object.entries(otherUnitsBy)
    .filter(([kind]) => kind !== ADJUSTMENTS && kind !== REFUNDS)
    .map(([kind, units]) => ({ ...NOTHING, type: "calls", kind, units, note: "Without a receipt" }));
  const earlier = sumOf([lineOf(REFUNDS, days), negated(listedRefunds)], RECEIPTED);
  return [
    ...days.map((day) => ({ type: "adjustment", at: day.date, ...lineOf(ADJUSTMENTS, [day]) })),
    { type: "refund", ...earlier, note: "Of calls before this period" },
    ...otherUnits,
  ].filter((row) => RECEIPTED.some((sum) => row[sum] !== 0));
}

function negated(sums: Sums): Sums {
  return recordOf(RECEIPTED, (measure) => -sums[measure]);
}
