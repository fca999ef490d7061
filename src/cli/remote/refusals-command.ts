import { listRefusals, showRefusal, type TracedRefusal } from "../../admin/reports/refusals.ts";
import { REFUSAL_COLUMNS } from "../../admin/wording/columns.ts";
import { csv } from "../../admin/wording/csv.ts";
import { whereToLook } from "../../admin/wording/trace-text.ts";
import { REFUSAL_DAYS } from "../../core/retention.ts";
import { command, group } from "../command.ts";
import { csvFlag } from "../input/flags.ts";
import { facts, paragraphs, second, type Text, tableOf } from "../output/text.ts";

const CSV_FIELDS = ["minute", "limit", "count", "amount", "measure", "window", "burst"] as const;

export const refusalsCommand = group("refusals", "which limit refused a request, and its amount then", [
  command("list <key>", `list a key's refusals of the last ${REFUSAL_DAYS} days, by the minute`, {
    csv: csvFlag,
  }).calls(listRefusals, ({ refusals }, given) => {
    if (given.csv) return csv(CSV_FIELDS, refusals);
    return tableOf(refusals, REFUSAL_COLUMNS, `No refusals in the last ${REFUSAL_DAYS} days.`);
  }),

  command("show <requestId>", "explain one refusal, from its requestId or its whole body").calls(
    showRefusal,
    describeRefusal,
  ),
]);

function describeRefusal(found: TracedRefusal): Text {
  const known = facts(Object.entries({ Request: found.requestId, At: second(found.at), Key: found.keyId }));
  return paragraphs(known, tableOf(found.refusals, REFUSAL_COLUMNS) ?? whereToLook(found));
}
