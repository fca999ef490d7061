import { inert, snakeCase } from "../../core/text.ts";

export type Cell = string | number | null | undefined;

/** After a semicolon too, which starts a new cell for a spreadsheet in much of the world. */
const FORMULA_START = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

/** These members of each row, as the lines of a CSV file in which no text can run as a formula. */
export function csv<Field extends string>(
  fields: readonly Field[],
  rows: readonly Partial<Record<NoInfer<Field>, unknown>>[],
): string[] {
  const lines = rows.map((row) => fields.map((field) => written(row[field])).join(","));
  return [fields.map(snakeCase).join(","), ...lines];
}

function written(cell: unknown): string {
  if (cell && typeof cell === "object") return written(JSON.stringify(cell));
  if (typeof cell !== "string") return String(cell ?? "");
  const text = inert(cell).replace(FORMULA_START, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
