import type { FC } from "hono/jsx";
import type { KeySummary } from "../../admin/resources.ts";
import type { Settings } from "../../policy/schema.ts";
import { compact } from "../format.ts";
import { Badge, ModeBadge } from "./blocks.tsx";
import { KeyLink, OrgLink } from "./links.tsx";
import { SmallGauge } from "./meter.tsx";
import { Table } from "./table.tsx";

export const KeyTable: FC<{ keys: readonly KeySummary[]; settings: Settings }> = ({ keys, settings }) => (
  <Table
    rows={keys}
    columns={[
      { label: "Key", cell: (key) => <KeyLink id={key.id} name={key.name} /> },
      { label: "Organization", cell: ({ org }) => org && <OrgLink org={org} /> },
      { label: "Status", cell: (key) => <Status of={key} /> },
      settings.hourly && {
        label: "Requests this hour",
        cell: ({ hourly }) => hourly && <SmallGauge value={hourly.used} limit={hourly.limit} />,
      },
      settings.budget && {
        label: "Tokens this cycle",
        cell: ({ budget }) =>
          budget &&
          (budget.limit === null ? (
            <>
              {compact(budget.used)} <span class="muted">with no budget</span>
            </>
          ) : (
            <SmallGauge value={budget.used} held={budget.held} limit={budget.limit} hasMark />
          )),
      },
    ]}
  />
);

export const Status: FC<{ of: KeySummary }> = ({ of: { status, hourly, budget } }) => {
  if (status !== "active") return <Badge>{status === "revoked" ? "Revoked" : "Expired"}</Badge>;
  if (budget?.remaining === 0 && budget.mode === "enforce") return <Badge tone="bad">Budget spent</Badge>;
  if (hourly?.remaining === 0 && hourly.mode === "enforce") return <Badge tone="bad">At its limit</Badge>;
  if ((hourly ?? budget)?.mode === "observe" && budget?.mode !== "enforce") return <ModeBadge mode="observe" />;
  return <Badge tone="good">Active</Badge>;
};
