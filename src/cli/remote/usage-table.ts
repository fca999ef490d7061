import { FIGURE_NAMES, FIGURES, type Figure } from "../../core/figures.ts";
import { COUNT } from "../../core/measures.ts";
import { snakeCase } from "../../core/text.ts";
import { csv } from "../output/csv.ts";
import { type Cell, table } from "../output/table.ts";

export type Period = { readonly from: string; readonly to: string };
export type UsageRow = Readonly<Record<string, Cell>>;

/** Scripts read these by their place, so a new figure comes last. */
export const DAY_COLUMNS = [
  ...new Set(["requests", "tokens", "refusals", "observed", "usd", "units", "freeRequests", ...FIGURE_NAMES] as const),
];
export const FIGURE_COLUMNS = DAY_COLUMNS.filter((field) => field !== "freeRequests");

/** CSV ends with the last column that was used, so that each keeps its place. */
export function columnsUsed(rows: readonly UsageRow[], atLeastTo: Figure): string[] {
  const last = DAY_COLUMNS.findLastIndex((field) => field === atLeastTo || rows.some((row) => row[field]));
  return DAY_COLUMNS.slice(0, last + 1);
}

/** Dollars are added as whole micro-dollars, so the sum is exact. */
export function sumOf<Field extends string>(
  rows: readonly Partial<Record<NoInfer<Field>, unknown>>[],
  fields: readonly Field[],
): Record<Field, number> {
  const sums = fields.map((field) => {
    const { stated, counted } = notationOf(field);
    return [field, stated(rows.reduce((sum, row) => sum + counted(Number(row[field] ?? 0)), 0))];
  });
  return Object.fromEntries(sums);
}

/** The `fields` of each row, as CSV or as a table in which the dollars line up and no measure is all zeros. */
export function usageLines(
  fields: readonly string[],
  rows: readonly UsageRow[],
  { from, to }: Period,
  isCsv: boolean | undefined,
): string[] {
  if (isCsv)
    return csv(
      fields.map(snakeCase),
      rows.map((row) => fields.map((field) => row[field])),
    );
  if (rows.length === 0) return [`No usage from ${from} to ${to}.`];
  const shown = fields.filter((field) => !FIGURES[field as Figure]?.needs || rows.some((row) => row[field]));
  const columns = shown.map((field): Cell[] => {
    const { decimals } = notationOf(field);
    if (decimals === 0) return rows.map((row) => row[field]);
    const texts = rows.map((row) => Number(row[field]).toFixed(decimals));
    const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
    return texts.map((text) => text.padStart(width));
  });
  return table(
    shown.map(snakeCase),
    rows.map((_, index) => columns.map((cells) => cells[index])),
  );
}

function notationOf(field: string): (typeof FIGURES)[Figure]["notation"] {
  return FIGURES[field as Figure]?.notation ?? COUNT;
}
