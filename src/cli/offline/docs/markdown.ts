import { thousands } from "../../../core/text.ts";

/** A paragraph, a heading or a table, as its lines. Anything falsy is a block that this policy has no use for. */
export type Block = string | readonly string[] | false | undefined;

export function page(blocks: readonly Block[]): string[] {
  return blocks.flatMap((block) => (block ? ["", block].flat() : [])).slice(1);
}

export function markdownTable(headings: readonly string[], rows: readonly (readonly (string | number)[])[]): string[] {
  const line = (cells: readonly (string | number)[]): string =>
    `| ${cells.map((cell) => (typeof cell === "number" ? thousands(cell) : cell.replaceAll("|", "\\|"))).join(" | ")} |`;
  const rule = headings.map((_, column) => (rows.some((row) => typeof row[column] === "number") ? "--:" : "---"));
  return [line(headings), `|${rule.join("|")}|`, ...rows.map(line)];
}

export function code(text: string): string {
  return text.includes("`") ? `\`\` ${text} \`\`` : `\`${text}\``;
}

export function routeList(routes: readonly (string | { readonly route: string })[]): string {
  return routes.map((item) => code(typeof item === "string" ? item : item.route)).join(", ");
}
