import type { Command } from "commander";
import { type Overview, showOverview } from "../../admin/overview.ts";
import { countedLimits, useText } from "../../admin/summaries.ts";
import { figureIn, figuresToShow, itemIn } from "../../admin/usage-views.ts";
import { FIGURES } from "../../core/figures.ts";
import { type JsonOption, jsonOption } from "../input/options.ts";
import { facts, table } from "../output/table.ts";
import { report } from "../output/terminal.ts";
import { callAdmin } from "./admin-api.ts";
import { shareText } from "./limit-text.ts";

export function addOverviewCommand(program: Command): void {
  program
    .command("overview")
    .description("this month's totals and heaviest users, and who is at or near a limit now")
    .addOption(jsonOption())
    .action(async (options: JsonOption) => report(await callAdmin(showOverview), options, describeOverview));
}

function describeOverview(found: Overview): string[] {
  const { from, to, total, isComplete } = found;
  const figures = figuresToShow(total).filter((figure) => figure !== "observed");
  return [
    ...facts([
      ["Period", `${from} to ${to}${isComplete ? "" : " (older usage is still being gathered)"}`],
      ...figures.map((figure) => [FIGURES[figure].heading, useText(figure, total[figure])] as const),
    ]),
    ...describeHeaviest(found),
    "",
    ...describeAtLimit(found),
  ];
}

function describeHeaviest({ heaviest, sort }: Overview): string[] {
  return Object.entries(heaviest).flatMap(([heading, rows]) => {
    const figure = heading === "kinds" ? "units" : sort === "name" ? "requests" : sort;
    const cells = rows.map((row) => [
      "id" in row ? `${row.id} ${row.name}` : "org" in row ? row.org : itemIn(row),
      useText(figure, figureIn(row, figure)),
    ]);
    return rows.length > 0 ? ["", ...table([`heaviest ${heading}`, figure], cells)] : [];
  });
}

function describeAtLimit({ atLimit, hasMoreAtLimit }: Overview): string[] {
  const more = hasMoreAtLimit ? ["There may be more. Use --state with keys list or orgs list."] : [];
  if (atLimit.length === 0) return hasMoreAtLimit ? more : ["Nobody is at or near a limit."];
  const rows = atLimit.map(({ scope, id, name, state, limit }) => [
    scope === "key" ? `${id} ${name}` : id,
    state ?? "unavailable",
    ...countedLimits(limit ? [limit] : []).flatMap((counted) => [counted.name, shareText(counted)]),
  ]);
  return [...table(["at or near a limit", "state", "limit", "used"], rows), ...more];
}
