import type { Covered } from "../../../admin/wording/policy-rows.ts";

export function markdownTable(headings: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(line);
}

export function code(text: string): string {
  return text.includes("`") ? `\`\` ${text} \`\`` : `\`${text}\``;
}

export function routeList(routes: readonly string[]): string {
  return routes.map(code).join(", ");
}

export function coveredList({ routes, rest }: Covered): string {
  return [...routes.map(({ route, note = "" }) => code(route) + note), rest].filter(Boolean).join(", ");
}
