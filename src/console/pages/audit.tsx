import type { FC } from "hono/jsx";
import { OPERATIONS } from "../../admin/api.ts";
import { type AuditEntryResource, listAudit } from "../../admin/reports/audit.ts";
import { Codes } from "../components/blocks.tsx";
import { Filters, Input } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor } from "../components/links.tsx";
import { Paged, Table } from "../components/table.tsx";
import type { PageHandler } from "../page-request.ts";
import { keyPath, orgPath } from "../paths.ts";

const ACTIONS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(Object.values(OPERATIONS).flatMap(({ logs = {} }) => Object.entries(logs))),
  "backup.export": "Exported a backup",
  "backup.restore": "Restored a backup",
};

export const auditPage: PageHandler = async (request) => {
  const query = request.query.only("subject", "cursor");
  const { entries, nextCursor } = await request.need(listAudit, { ...query, include: "keys" });
  const table = entries.length > 0 && <AuditTable entries={entries} hasSubject />;
  const none = query.subject ? "No change to this subject" : "No changes yet";
  return (
    <Page title="Audit log" about="Every change made here, by the CLI or through the admin API, newest first.">
      <Filters submit="Filter">
        <Input name="subject" type="search" label="Subject" placeholder="A key's id or an organization" />
      </Filters>
      <Paged table={table} none={none} nextCursor={nextCursor} isByAge>
        <p>{query.subject ? "The filter takes a whole id or an exact name." : "Creating a key will be the first."}</p>
      </Paged>
    </Page>
  );
};

export const AuditTable: FC<{ entries: readonly AuditEntryResource[]; hasSubject?: true }> = (props) => (
  <Table
    rows={props.entries}
    columns={{
      Change: ({ action }) => <span class="name">{ACTIONS[action] ?? action}</span>,
      Subject: (entry) => props.hasSubject && <Subject {...entry} />,
      Details: ({ phrases }) => <Codes items={phrases} />,
      By: ({ actor }) => actor,
      When: ({ at }) => new Date(at),
    }}
  />
);

/** An import has no subject, and an admin no page. */
const Subject: FC<AuditEntryResource> = ({ action, subject }) => {
  if (!subject || action.startsWith("admin.")) return <span class="subject">{subject}</span>;
  const href = action.startsWith("org.") ? orgPath(subject) : keyPath(subject);
  return <Anchor class="subject" href={href} label={<bdi>{subject}</bdi>} />;
};
