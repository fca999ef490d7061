import { type Command, Option } from "commander";
import { auditList } from "../../admin/resources.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { csvOption, type JsonOption, jsonOption, positiveCount, valueOption } from "../input/options.ts";
import { csv } from "../output/csv.ts";
import { minute } from "../output/phrases.ts";
import { table } from "../output/table.ts";
import { remark, report } from "../output/terminal.ts";
import { callAdmin } from "./admin-api.ts";
import { collect } from "./paging.ts";

const LISTED_ENTRIES = 50;
const HEADINGS = ["at", "actor", "action", "subject", "details"];

interface AuditOptions extends JsonOption {
  readonly limit: number;
  readonly all?: boolean;
  readonly csv?: boolean;
}

export function addAuditCommand(program: Command): void {
  program
    .command("audit")
    .description("who changed what, newest first")
    .argument("[subject]", "only the changes to this key id or organization")
    .addOption(valueOption("--limit <count>", "how many to list", positiveCount).default(LISTED_ENTRIES))
    .addOption(new Option("--all", "list every one").conflicts("limit"))
    .addOption(csvOption())
    .addOption(jsonOption())
    .action(showAudit);
}

async function showAudit(named: string | undefined, options: AuditOptions): Promise<void> {
  const subject = named && (issuedKeyId(named) ?? named);
  const { rows, hasMore } = await collect(options.all ? Number.POSITIVE_INFINITY : options.limit, async (page) => {
    const { entries, nextCursor } = await callAdmin({ path: "/audit", query: { subject, ...page }, reply: auditList });
    return [entries, nextCursor];
  });
  report({ entries: rows, hasMore }, options, ({ entries }) => {
    const cells = entries.map(({ at, actor, action, subject, details }) => [
      ...[options.csv ? at : minute(at), actor, action, subject || null],
      JSON.stringify(details),
    ]);
    if (options.csv) return csv(HEADINGS, cells);
    return cells.length > 0 ? table(HEADINGS, cells) : ["No changes found."];
  });
  if (hasMore) remark("There are older changes. Raise --limit, or add --all.");
}
