import type { FC } from "hono/jsx";
import { OPERATIONS } from "../../admin/api.ts";
import type { AuditEntryResource } from "../../admin/reports.ts";
import { keyPath, orgPath } from "../paths.ts";
import { Codes, Time } from "./blocks.tsx";
import { Table } from "./table.tsx";

type Entry = AuditEntryResource;

const ACTIONS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(Object.values(OPERATIONS).flatMap(({ logs = {} }) => Object.entries(logs))),
  "backup.export": "Exported a backup",
  "backup.restore": "Restored a backup",
};

export const AuditTable: FC<{ entries: readonly Entry[]; hasSubject?: boolean }> = ({ entries, hasSubject }) => (
  <Table
    rows={entries}
    columns={[
      { label: "Change", cell: ({ action }) => <span class="name">{ACTIONS[action] ?? action}</span> },
      hasSubject && { label: "Subject", cell: (entry) => <Subject {...entry} /> },
      { label: "Details", cell: ({ phrases }) => <Codes items={phrases} /> },
      { label: "By", cell: ({ actor }) => <bdi>{actor}</bdi> },
      { label: "When", cell: ({ at }) => <Time at={at} /> },
    ]}
  />
);

/** An import has no subject, and an admin no page. */
const Subject: FC<Entry> = ({ action, subject }) =>
  subject && !action.startsWith("admin.") ? (
    <a class="subject" href={action.startsWith("org.") ? orgPath(subject) : keyPath(subject)}>
      <bdi>{subject}</bdi>
    </a>
  ) : (
    <span class="subject">{subject}</span>
  );
