import { showKey } from "../../admin/accounts/keys.ts";
import { inGroups } from "../../admin/paging.ts";
import { collectUsage, rankUsage, showOrgUsage, showUsage } from "../../admin/reports/usage.ts";
import { type DayResource, GROUPINGS, type Grouping, modelRow } from "../../admin/reports/usage-resources.ts";
import { ITEM_ROWS, notationOf, type Period, sumOf, type UsageRow } from "../../admin/reports/usage-views.ts";
import { RANKING_ROWS } from "../../admin/requests.ts";
import type { KeySummary } from "../../admin/resources.ts";
import { type Cell, csv } from "../../admin/wording/csv.ts";
import { FIGURE_NAMES, FIGURES, type Figure, RECEIPTED } from "../../core/figures.ts";
import { LATE_CHARGES_MS } from "../../core/retention.ts";
import { counted, snakeCase } from "../../core/text.ts";
import { DAY_MS } from "../../core/time.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { CliError } from "../cli-error.ts";
import { command, type Invocation } from "../command.ts";
import { choice, csvFlag, flag, toggle } from "../input/flags.ts";
import { progressBar, report } from "../output/terminal.ts";
import { type Text, table } from "../output/text.ts";
import { callAdmin } from "./admin-api.ts";
import { findKeys } from "./list-options.ts";
import { gather, pagesOf } from "./paging.ts";
import { periodFlags, periodOf } from "./period-options.ts";

type Choices = Invocation<typeof FLAGS>;
type KeyDays = Pick<KeySummary, "id" | "name" | "org"> & { total: UsageRow; days: DayResource[] };

const KEYS_AT_ONCE = 10;
const KEYS_A_STEP = 250;

/** Scripts read these by their place, so a new figure comes last. */
const DAY_COLUMNS = [
  ...new Set(["requests", "tokens", "refusals", "observed", "usd", "units", "freeRequests", ...FIGURE_NAMES] as const),
];
const FIGURE_COLUMNS = DAY_COLUMNS.filter((field) => field !== "freeRequests");
const MODEL_COLUMNS = Object.keys(modelRow.shape).filter((field) => field !== "model");
const COLUMNS = { org: FIGURE_COLUMNS, key: FIGURE_COLUMNS, model: MODEL_COLUMNS, kind: ["units"] };
const NAMES = { org: ["org"], key: ["id", "name", "org"], model: ["model"], kind: ["kind"] } as const;

const SUMMARY = "requests, units, tokens, spend and refusals per key and UTC day; of every key unless some are named";
const FLAGS = {
  by: choice("--by <what>", "one row for each of these, exact to the micro-dollar", GROUPINGS),
  org: flag("--org <org>", "only this organization's keys"),
  ...periodFlags("days"),
  total: toggle("--total", "one row for each key, in place of one for each day"),
  csv: csvFlag,
};

export const usageCommand = command("usage [ids...]", SUMMARY, FLAGS).runs(printUsage);

async function printUsage(given: Choices, named: string[]): Promise<void> {
  const period = periodOf(given);
  const ids = [...new Set(named.map((id) => (issuedKeyId(id) ?? id).trim()))];
  if (ids.length > 0 && given.org !== undefined) throw new CliError("Give ids or --org, and not both.", "usage");
  if (ids.length > 0 && given.by) throw new CliError("Give ids or --by, and not both.", "usage");
  return given.by ? printTotals(given.by, period, given) : printDays(ids, period, given);
}

async function printDays(ids: readonly string[], period: Period, given: Choices): Promise<void> {
  const keys: readonly (string | KeySummary)[] = ids.length > 0 ? ids : (await findKeys({ org: given.org })).rows;
  const usages: KeyDays[] = [];
  for await (const [, usage] of inGroups(keys, KEYS_AT_ONCE, (key) => daysOfKey(key, period))) {
    usages.push(usage);
    const isStep = usages.length % KEYS_A_STEP === 0 || usages.length === keys.length;
    if (isStep && keys.length > KEYS_A_STEP) progressBar("Reading keys", usages.length, keys.length);
  }

  report({ ...period, keys: usages }, given, () => {
    const rows = usages.flatMap(({ total, days, ...key }) =>
      given.total
        ? [{ ...key, ...total }]
        : days.map((day) => ({ ...key, date: day.date, ...sumOf([day], DAY_COLUMNS) })),
    );
    const fields = [...(given.total ? [] : ["date"]), "id", "name", "org", ...columnsUsed(rows, "observed")];
    return usageLines(fields, rows, period, given.csv);
  });
}

async function daysOfKey(key: string | KeySummary, period: Period): Promise<KeyDays> {
  const { id, name, org } = typeof key === "string" ? await callAdmin(showKey, { subject: key }) : key;
  const { days } = await callAdmin(showUsage, { subject: id, input: period });
  return { id, name, org, total: sumOf(days, DAY_COLUMNS), days };
}

/** One row for each organization, key, model or kind of unit, the dearest first. */
async function printTotals(by: Grouping, period: Period, given: Choices): Promise<void> {
  const org = given.org?.trim();
  const found: UsageRow[] =
    (by === "model" || by === "kind") && org !== undefined
      ? ITEM_ROWS[by](await daysOfOrg(org, period))
      : await allRows(by, period);
  const rows = found
    .filter((row) => org === undefined || (row.org ?? org) === org)
    .sort((a, b) => RECEIPTED.map((measure) => Number(b[measure]) - Number(a[measure])).find(Boolean) ?? 0);
  const figures = COLUMNS[by];
  const total = sumOf(rows, figures);

  report({ ...period, by, total, rows }, given, () => {
    const blanks = Object.fromEntries(NAMES[by].map((name, index) => [name, index === 0 ? "(total)" : ""]));
    const last = given.csv || rows.length < 2 ? [] : [{ ...blanks, ...total }];
    const shown = figures === FIGURE_COLUMNS ? columnsUsed(rows, "usd") : figures;
    return usageLines([...NAMES[by], ...shown], [...rows, ...last], period, given.csv);
  });
}

async function allRows(by: Grouping, period: Period): Promise<UsageRow[]> {
  // In the order of names, no row can move from one page to another while they are read.
  const input = { ...period, by, sort: "name" } as const;
  const { asOf, isComplete } = await callAdmin(rankUsage, { input: { ...input, limit: "1" } });
  if (!isComplete || Date.parse(asOf) < Date.parse(period.to) + DAY_MS + LATE_CHARGES_MS) await collectAll();
  const { rows } = await gather(rankUsage, { ...input, limit: String(RANKING_ROWS) }, (page): UsageRow[] => page.rows);
  return rows;
}

async function collectAll(): Promise<void> {
  let done = 0;
  for await (const page of pagesOf(collectUsage)) {
    if (page.failed > 0) {
      const message = `${counted(page.failed, "key")} did not answer, so the totals could be short. Try again.`;
      throw new CliError(message, "unavailable");
    }
    done += page.asked;
    if (done > page.asked || page.left > 0) progressBar("Collecting usage", done, done + page.left);
  }
}

async function daysOfOrg(org: string, period: Period): Promise<DayResource[]> {
  const read = () => callAdmin(showOrgUsage, { subject: org, input: period });
  let usage = await read();
  if (!usage.isExact && !usage.missingBefore) usage = await collectAll().then(read);
  if (!usage.missingBefore) return usage.days;
  const reason = `Only its keys have the days before ${usage.missingBefore}, and not all of them could be read.`;
  const advice = "Try again, ask for those days alone, or use --by key with whole months.";
  throw new CliError(`${reason} ${advice}`, "unavailable");
}

/** CSV ends with the last column that was used, so that each keeps its place. */
function columnsUsed(rows: readonly UsageRow[], atLeastTo: Figure): string[] {
  const last = DAY_COLUMNS.findLastIndex((field) => field === atLeastTo || rows.some((row) => row[field]));
  return DAY_COLUMNS.slice(0, last + 1);
}

/** The `fields` of each row, as CSV or as a table in which the dollars line up and no measure is all zeros. */
function usageLines(
  fields: readonly string[],
  rows: readonly UsageRow[],
  { from, to }: Period,
  isCsv: boolean | undefined,
): Text {
  if (isCsv) return csv(fields, rows);
  const shown = fields.filter((field) => !FIGURES[field as Figure]?.needs || rows.some((row) => row[field]));
  const written = rows.map((row) => Object.fromEntries(shown.map((field) => [snakeCase(field), cellOf(row, field)])));
  return table(written, `No usage from ${from} to ${to}.`);
}

function cellOf(row: UsageRow, field: string): Cell {
  const { decimals } = notationOf(field);
  return decimals === 0 ? (row[field] ?? null) : Number(row[field]).toFixed(decimals);
}
