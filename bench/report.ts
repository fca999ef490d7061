import type { Result } from "./arena.ts";

export function figure(value: number, decimals = 0): string {
  return value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

/** A Markdown section whose table has a column for each member of its rows. */
export function section(title: string, note: string, rows: Record<string, string>[]): string {
  const columns = Object.keys(rows[0] ?? {});
  const lines = [columns, columns.map(() => "---"), ...rows.map((row) => columns.map((column) => row[column]))];
  return [`## ${title}`, "", note, "", ...lines.map((cells) => `| ${cells.join(" | ")} |`), ""].join("\n");
}

export function speedColumns(busy: Result, lone: Result): Record<string, string> {
  return {
    "Requests/s": figure(busy.perSecond),
    "Range of turns": `${figure(busy.slowestPerSecond)} to ${figure(busy.fastestPerSecond)}`,
    "Median ms": figure(lone.medianMs, 2),
    "p99 ms": figure(lone.p99Ms, 2),
    "Generator CPU": `${figure(busy.generatorLoad * 100)}%`,
  };
}

export function verdict(target: string, isMet: boolean): string {
  return `${target}: ${isMet ? "met" : "missed"}`;
}
