import type { ChargeLine } from "../../core/charge.ts";
import type { Counter } from "../../core/limit.ts";
import { ERASED_ORG } from "../../core/names.ts";
import type { Receipt } from "../../core/receipt.ts";

/** A row of over 1,000 bytes takes a whole page of the database, so what repeats in a receipt is stored without names. */

/** The place of each member in a stored line. A new one goes last. */
const LINE = Object.keys({
  model: 0,
  inputTokens: 1,
  cacheReadTokens: 2,
  cacheWriteTokens: 3,
  outputTokens: 4,
  microUsd: 5,
  units: 6,
} satisfies Record<Exclude<keyof ChargeLine, "requests">, number>);

const COUNTER = [
  "name",
  "measure",
  "window",
  "resetDay",
  "omitsCacheReads",
  "overage",
  "cycles",
] as const satisfies (keyof Counter)[];

export function rowOf(receipt: Receipt): string {
  const bearers = receipt.bearers.map((one) => ({ ...one, owner: undefined, limits: unnamed(COUNTER, one.limits) }));
  const user = receipt.org === ERASED_ORG ? undefined : receipt.user;
  return JSON.stringify({ ...receipt, id: undefined, user, lines: unnamed(LINE, receipt.lines), bearers });
}

export function receiptIn(id: string, row: string): Receipt {
  const stored = JSON.parse(row);
  const bearers = stored.bearers.map((bearer: { limits: unknown[][] }) => ({
    ...bearer,
    limits: named(COUNTER, bearer.limits),
  }));
  return { id, ...stored, lines: named(LINE, stored.lines), bearers };
}

function unnamed(names: readonly string[], items: readonly object[]): unknown[][] {
  return items.map((item) => names.map((name) => Reflect.get(item, name)));
}

function named(names: readonly string[], items: readonly unknown[][]): object[] {
  return items.map((values) => Object.fromEntries(names.map((name, index) => [name, values[index] ?? undefined])));
}
