import { listObserved } from "../../admin/reports/observed.ts";
import { OBSERVED_CALLER_COLUMNS, OBSERVED_LIMIT_COLUMNS } from "../../admin/wording/columns.ts";
import { csv } from "../../admin/wording/csv.ts";
import { summarizeByLimit } from "../../admin/wording/summaries.ts";
import { OBSERVED_DAYS } from "../../core/retention.ts";
import { counted, thousands } from "../../core/text.ts";
import { command, type Invocation } from "../command.ts";
import { csvFlag, flag } from "../input/flags.ts";
import { count } from "../input/numbers.ts";
import { remark, report } from "../output/terminal.ts";
import { paragraphs, tableOf } from "../output/text.ts";
import { callAdmin } from "./admin-api.ts";

const SUMMARY = "who observe mode would have refused, by which limit, and the peaks to size limits from";
const FLAGS = {
  days: flag("--days <count>", `how many UTC days to cover, up to ${OBSERVED_DAYS} (default: 7)`, count),
  org: flag("--org <org>", "only this organization's callers"),
  csv: csvFlag,
};

const CSV_FIELDS = ["id", "name", "org", "limit", "requests", "peak", "peakBurst", "lastAt"] as const;

export const observedCommand = command("observed", SUMMARY, FLAGS).runs(showObserved);

async function showObserved(given: Invocation<typeof FLAGS>): Promise<void> {
  const observed = await callAdmin(listObserved, { input: { days: given.days?.toString() } });
  const callers = observed.callers.filter(({ org }) => given.org === undefined || org === given.org);
  report({ ...observed, callers, limits: summarizeByLimit(callers) }, given, ({ days, limits }) => {
    const rows = callers.map((row) => ({ ...row, id: row.keyId, requests: row.count }));
    if (given.csv) return csv(CSV_FIELDS, rows);
    const period = `In the last ${counted(days, "day")}, observe mode would have refused`;
    if (callers.length === 0) return `${period} nobody.`;
    return paragraphs(`${period}:`, tableOf(callers, OBSERVED_CALLER_COLUMNS), tableOf(limits, OBSERVED_LIMIT_COLUMNS));
  });
  if (observed.isTruncated) {
    remark(`Only the ${thousands(observed.callers.length)} most refused are counted, so a peak may be higher.`);
  }
}
