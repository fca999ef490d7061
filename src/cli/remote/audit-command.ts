import { type AuditEntryResource, listAudit } from "../../admin/reports/audit.ts";
import { csv } from "../../admin/wording/csv.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { command, type Invocation } from "../command.ts";
import { csvFlag } from "../input/flags.ts";
import { remark, report } from "../output/terminal.ts";
import { minute, type TableRow, table } from "../output/text.ts";
import { LENGTH_FLAGS } from "./list-options.ts";
import { gather } from "./paging.ts";

const FLAGS = { ...LENGTH_FLAGS, csv: csvFlag };
const CSV_FIELDS = ["at", "actor", "action", "subject", "details", "changes"] as const;

export const auditCommand = command("audit", "who changed what, newest first", FLAGS, {
  arguments: { "[subject]": "only the changes to this key id or admin id, or to this organization and its keys" },
}).runs(showAudit);

async function showAudit(given: Invocation<typeof FLAGS>, named: string | undefined): Promise<void> {
  const input = { subject: named && (issuedKeyId(named) ?? named), include: "keys" } as const;
  const { rows, hasMore } = await gather(listAudit, input, (page) => page.entries, given.all ? undefined : given.limit);
  report({ entries: rows, hasMore }, given, () =>
    given.csv ? csv(CSV_FIELDS, rows) : table(rows.map(tableRow), "No changes found."),
  );
  if (hasMore) remark("There are older changes. Raise --limit, or add --all.");
}

function tableRow({ at, actor, action, subject, phrases }: AuditEntryResource): TableRow {
  return { at: minute(at), actor, action, subject: subject || null, changes: phrases.join("; ") || null };
}
