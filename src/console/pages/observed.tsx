import { listObserved } from "../../admin/reports/observed.ts";
import { OBSERVED_CALLER_COLUMNS, OBSERVED_LIMIT_COLUMNS } from "../../admin/wording/columns.ts";
import { summarizeByLimit } from "../../admin/wording/summaries.ts";
import { OBSERVED_DAYS } from "../../core/retention.ts";
import { counted } from "../../core/text.ts";
import { Empty, Notice } from "../components/blocks.tsx";
import { Page } from "../components/layout.tsx";
import { KeyLink, OrgLink, Ranges } from "../components/links.tsx";
import { TableCard } from "../components/table.tsx";
import { limitName } from "../format.ts";
import type { PageHandler } from "../page-request.ts";

const SPAN_LABELS = { 1: "Today", 7: "7 days", [OBSERVED_DAYS]: `${OBSERVED_DAYS} days` };
const ABOUT = "Who would have been refused, and by what, if the limits in observe mode were enforced.";

export const observedPage: PageHandler = async (request) => {
  const { callers, days, isTruncated } = await request.need(listObserved, request.query.only("days"));
  const rows = counted(callers.length, "row");
  return (
    <Page title="Observed" about={ABOUT} actions={<Ranges name="days" labels={SPAN_LABELS} chosen={String(days)} />}>
      {isTruncated && <Notice tone="warn">There are more. This covers the {rows} with the most requests.</Notice>}
      <TableCard
        title="By limit"
        rows={summarizeByLimit(callers)}
        columns={{ ...OBSERVED_LIMIT_COLUMNS, Limit: ({ limit }) => <span class="name">{limitName(limit)}</span> }}
      />
      <TableCard
        title="By caller"
        rows={callers}
        columns={{
          ...OBSERVED_CALLER_COLUMNS,
          Key: ({ keyId, name, org }) => (org ? <KeyLink id={keyId} name={name} /> : "Callers by address"),
          Organization: ({ org }) => org && <OrgLink org={org} />,
          Limit: ({ limit }) => limitName(limit),
        }}
      />
      {callers.length > 0 ? (
        <p class="muted">
          A limit at the peak would have refused nothing. For a bucket, the peak is the busiest minute, and the burst
          that would have been enough at its present rate. For a quota of each end user or address, it is the busiest
          one's.
        </p>
      ) : (
        <Empty title="Nobody would have been refused">
          <p>
            No limit in observe mode was passed in this period. To try a limit without refusing anyone, set{" "}
            <code>mode: "observe"</code> on the policy, a control, a tier or a key.
          </p>
        </Empty>
      )}
    </Page>
  );
};
