import stringWidth from "string-width";
import type { Columns, Value } from "../../admin/wording/columns.ts";
import type { Cell } from "../../admin/wording/csv.ts";
import { inert, thousands } from "../../core/text.ts";

/** Lines, however they are nested. `false` and `undefined` stand for those that do not apply. */
export type Text = string | false | undefined | readonly Text[];

/** The cells of a row, by their headings. */
export type TableRow = Readonly<Record<string, Cell>>;

export type Fact = readonly [label: string, value: Cell];

const NOTHING = "-";
const DECIMAL = /^-?\d+\.\d+$/;

export function linesOf(text: Text): string[] {
  return typeof text === "string" ? [text] : (text || []).flatMap(linesOf);
}

/** An ISO time to the minute. */
export function minute(time: string): string {
  return `${time.slice(0, "YYYY-MM-DDThh:mm".length).replace("T", " ")} UTC`;
}

export function second(time: string): string {
  return `${time.slice(0, "YYYY-MM-DDThh:mm:ss".length).replace("T", " ")} UTC`;
}

/** With a blank line between each two that have any text. */
export function paragraphs(...blocks: readonly Text[]): string[] {
  const filled = blocks.map(linesOf).filter((lines) => lines.some(Boolean));
  return filled.flatMap((lines) => ["", ...lines]).slice(1);
}

/** Columns under their headings, with numbers to the right. One that is `undefined` in every row is left out. */
export function table(rows: readonly TableRow[], ifEmpty?: string): Text {
  if (rows.length === 0) return ifEmpty;
  const named = [...new Set(rows.flatMap(Object.keys))];
  const headings = named.filter((heading) => rows.some((row) => row[heading] !== undefined));
  const isNumeric = (heading: string): boolean =>
    rows.some((row) => typeof row[heading] === "number") || rows.every((row) => DECIMAL.test(String(row[heading])));
  const cells = rows.map((row) => headings.map((heading) => row[heading]));
  return aligned([headings.map((heading) => heading.toUpperCase()), ...cells], headings.map(isNumeric));
}

/** A table that the console shows too. */
export function tableOf<Row>(rows: readonly Row[], columns: Columns<Row>, ifEmpty?: string): Text {
  const cellOf = (value: Value): Cell =>
    value instanceof Date ? minute(value.toISOString()) : value === 0 ? value : value || undefined;
  const cells = rows.map((row) => Object.entries(columns).map(([heading, valueIn]) => [heading, cellOf(valueIn(row))]));
  return table(cells.map(Object.fromEntries), ifEmpty);
}

/** A label and a value on each line. A fact whose value is `undefined` is left out. */
export function facts(pairs: readonly Fact[]): string[] {
  const known = pairs.filter(([, value]) => value !== undefined);
  return aligned(known, [false, false]);
}

function aligned(rows: readonly (readonly Cell[])[], isRightAligned: readonly boolean[]): string[] {
  const texts = rows.map((row) =>
    row.map((cell) => (typeof cell === "number" ? thousands(cell) : inert(cell ?? NOTHING))),
  );
  const widths = isRightAligned.map((_, column) =>
    texts.reduce((widest, row) => Math.max(widest, stringWidth(row[column] ?? "")), 0),
  );
  const padded = (text: string, column: number): string => {
    const padding = " ".repeat((widths[column] ?? 0) - stringWidth(text));
    return isRightAligned[column] ? padding + text : text + padding;
  };
  return texts.map((row) => row.map(padded).join("  ").trimEnd());
}
