import { listObserved } from "../../admin/reports.ts";
import { type Observation, summarizeByLimit } from "../../admin/summaries.ts";
import { OBSERVED_DAYS } from "../../core/retention.ts";
import { counted, thousands } from "../../core/text.ts";
import { statedAllowance } from "../../policy/setting.ts";
import { settingOfLimit } from "../../policy/setting-table.ts";
import { isProblem } from "../../wire/problem.ts";
import { Card, Empty, Heading, Notice, Ranges, Time } from "../components/blocks.tsx";
import { KeyLink, OrgLink } from "../components/links.tsx";
import { Table } from "../components/table.tsx";
import { limitName } from "../format.ts";
import type { Page } from "../page-request.tsx";
import { PATHS } from "../paths.ts";

type Peak = Pick<Observation, "limit" | "quota" | "peak" | "peakBurst">;

const PERIOD_DAYS = [1, 7, OBSERVED_DAYS];

const PEAK_UNITS: Readonly<Record<string, string>> = {
  streams: "streams",
  webhooks: "endpoints",
  "webhooks:eventTypes": "event types",
};

export const observedPage: Page = async (request) => {
  const report = await request.perform(listObserved, { days: request.query.text("days") });
  if (isProblem(report)) return request.fail(report);
  const { callers, days, isTruncated } = report;
  return request.show(
    { title: "Observed" },
    <>
      <Heading
        title="Observed"
        about="Who would have been refused, and by what, if the limits in observe mode were enforced."
      >
        <Ranges
          links={PERIOD_DAYS.map((count) => [daysLabel(count), `${PATHS.observed}?days=${count}`])}
          chosen={daysLabel(days)}
        />
      </Heading>
      {isTruncated && (
        <Notice tone="warn">
          There are more. This covers the {counted(callers.length, "row")} with the most requests.
        </Notice>
      )}
      {callers.length > 0 ? (
        <>
          <Card title="By limit">
            <Table
              rows={summarizeByLimit(callers)}
              columns={[
                { label: "Limit", cell: ({ limit }) => <span class="name">{limitName(limit)}</span> },
                { label: "Callers", isNumeric: true, cell: (total) => thousands(total.callers) },
                { label: "Would be refused", isNumeric: true, cell: ({ count }) => thousands(count) },
                { label: "Highest peak", cell: peakText },
              ]}
            />
          </Card>
          <Card title="By caller">
            <Table
              rows={callers}
              columns={[
                {
                  label: "Key",
                  cell: ({ keyId, name, org }) => (org ? <KeyLink id={keyId} name={name} /> : "Callers by address"),
                },
                { label: "Organization", cell: ({ org }) => org && <OrgLink org={org} /> },
                { label: "Limit", cell: ({ limit }) => limitName(limit) },
                { label: "Would be refused", isNumeric: true, cell: ({ count }) => thousands(count) },
                { label: "Peak", cell: peakText },
                { label: "Latest", cell: ({ lastAt }) => <Time at={lastAt} /> },
              ]}
            />
          </Card>
          <p class="muted">
            A limit at the peak would have refused nothing. For a bucket, the peak is the busiest minute, and the burst
            that would have been enough at its present rate. For a quota of each end user or address, it is the busiest
            one's.
          </p>
        </>
      ) : (
        <Empty title="Nobody would have been refused">
          <p>
            No limit in observe mode was passed in this period. To try a limit without refusing anyone, set{" "}
            <code>mode: "observe"</code> on the policy, a control, a tier or a key.
          </p>
        </Empty>
      )}
    </>,
  );
};

function daysLabel(days: number): string {
  return days === 1 ? "Today" : `${days} days`;
}

function peakText({ limit, quota, peak, peakBurst }: Peak): string {
  if (peak === 0) return "–";
  if (quota) return statedAllowance(quota, peak);
  const unit = settingOfLimit(limit)?.limit.unit ?? PEAK_UNITS[limit] ?? "a minute";
  return `${thousands(peak)} ${unit}${peakBurst ? `, burst ${thousands(peakBurst)}` : ""}`;
}
