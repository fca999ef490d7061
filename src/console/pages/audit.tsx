import { listAudit } from "../../admin/reports.ts";
import { isProblem } from "../../wire/problem.ts";
import { AuditTable } from "../components/audit-table.tsx";
import { Empty, Heading } from "../components/blocks.tsx";
import { Input } from "../components/fields.tsx";
import { Pager } from "../components/table.tsx";
import type { Page } from "../page-request.tsx";
import { PATHS } from "../paths.ts";

export const auditPage: Page = async (request) => {
  const query = {
    subject: request.query.text("subject") && request.query.values.subject,
    cursor: request.query.text("cursor"),
  };
  const found = await request.perform(listAudit, { ...query, include: "keys" });
  if (isProblem(found)) return request.fail(found);
  return request.show(
    { title: "Audit log" },
    <>
      <Heading title="Audit log" about="Every change made here, by the CLI or through the admin API, newest first." />
      <search>
        <form class="filters">
          <Input
            form={request.query}
            name="subject"
            type="search"
            label="Subject"
            placeholder="A key's id or an organization"
          />
          <button type="submit">Filter</button>
        </form>
      </search>
      {found.entries.length > 0 ? (
        <div class="card">
          <AuditTable entries={found.entries} hasSubject />
        </div>
      ) : (
        <Empty title={query.subject ? "No change to this subject" : "No changes yet"}>
          <p>{query.subject ? "The filter takes a whole id or an exact name." : "Creating a key will be the first."}</p>
        </Empty>
      )}
      <Pager path={PATHS.audit} query={query} nextCursor={found.nextCursor} />
    </>,
  );
};
