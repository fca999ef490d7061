import { type Overview, passedOverText, settingsWarnings, showOverview } from "../../admin/reports/overview.ts";
import { figureIn, figuresToShow, itemIn } from "../../admin/reports/usage-views.ts";
import { countedLimits, useText } from "../../admin/wording/summaries.ts";
import { FIGURES } from "../../core/figures.ts";
import { command } from "../command.ts";
import { facts, minute, paragraphs, type Text, table } from "../output/text.ts";
import { shareText } from "./account-text.ts";

const SUMMARY = "this month's totals and heaviest users, who is at or near a limit, and the models that lack a price";

export const overviewCommand = command("overview", SUMMARY).calls(showOverview, describeOverview);

function describeOverview(found: Overview): Text {
  const { from, to, total, isComplete } = found;
  const figures = figuresToShow(total).filter((figure) => figure !== "observed");
  return paragraphs(
    ...settingsWarnings(found),
    ...found.passedOver.map((origin) => passedOverText(origin, minute)),
    facts([
      ["Period", `${from} to ${to}${isComplete ? "" : " (older usage is still being gathered)"}`],
      ...figures.map((figure) => [FIGURES[figure].heading, useText(figure, total[figure])] as const),
    ]),
    ...describeHeaviest(found),
    describeAtLimit(found),
    found.unpricedModels.length > 0 && describeUnpriced(found),
  );
}

function describeHeaviest({ heaviest, sort }: Overview): Text[] {
  return Object.entries(heaviest).map(([heading, rows]) => {
    const figure = heading === "kinds" ? "units" : sort === "name" ? "requests" : sort;
    const cells = rows.map((row) => ({
      [`heaviest ${heading}`]: "id" in row ? `${row.id} ${row.name}` : "org" in row ? row.org : itemIn(row),
      [figure]: useText(figure, figureIn(row, figure)),
    }));
    return table(cells);
  });
}

function describeAtLimit({ atLimit, hasMoreAtLimit }: Overview): Text {
  const rows = atLimit.map(({ scope, id, name, state, limit }) => ({
    "at or near a limit": scope === "key" ? `${id} ${name}` : id,
    state: state ?? "unavailable",
    limit: limit?.name,
    used: countedLimits(limit ? [limit] : []).map(shareText)[0],
  }));
  if (hasMoreAtLimit) return [table(rows), "There may be more. Use --state with keys list or orgs list."];
  return table(rows, "Nobody is at or near a limit.");
}

function describeUnpriced({ unpricedModels }: Overview): Text {
  const rows = unpricedModels.map(({ model, refusals, orgs, lastAt, like }) => {
    return { "refused for lack of a price": model, refusals, orgs, last: minute(lastAt), "nearest listed model": like };
  });
  const calls = unpricedModels.map(
    ({ model, like }) => `headgate settings price --like ${shellWord(like ?? "A_LISTED_MODEL")} -- ${shellWord(model)}`,
  );
  const advice = "An owner can price each like a listed model. Check first that the two cost the same.";
  return paragraphs(table(rows), [advice, calls]);
}

/** A model's name is a customer's text, and must not end the shell's quotes. */
function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replace(/['\\]/g, "'\\$&'")}'`;
}
