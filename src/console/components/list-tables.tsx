import type { FC } from "hono/jsx";
import type { KeyList, LimitResource, OrgList } from "../../admin/resources.ts";
import {
  type CountedLimit,
  countedLimits,
  idleCreditWords,
  limitLabel,
  overageText,
  shareOf,
  USE_NOTES,
  useText,
} from "../../admin/summaries.ts";
import { FIGURES, type Figure } from "../../core/figures.ts";
import { isMetered, isPrepaid, named } from "../../core/limit.ts";
import { MEASURES } from "../../core/measures.ts";
import { compact } from "../format.ts";
import { KeyLink, OrgLink } from "./links.tsx";
import { SmallGauge } from "./meter.tsx";
import { RowStatus } from "./status.tsx";
import { type Column, Table } from "./table.tsx";

/** More would not fit beside the names. The status covers every limit. */
const LIMIT_COLUMNS = 3;

interface Measured {
  readonly limits: readonly LimitResource[];
  readonly thisMonth?: KeyList["keys"][number]["thisMonth"];
}

/** `figure` is the use to show beside the limits. */
export const KeyTable: FC<{ list: KeyList; figure?: Figure }> = ({ list: { keys, unavailable }, figure }) => {
  const rows = [...keys, ...unavailable.map((key) => ({ ...key, state: null, tier: null, limits: [] }))];
  return (
    <>
      <Table
        rows={rows}
        columns={[
          { label: "Key", cell: ({ id, name }) => <KeyLink id={id} name={name} /> },
          { label: "Organization", cell: ({ org }) => org && <OrgLink org={org} /> },
          new Set(keys.map(({ tier }) => tier)).size > 1 && { label: "Tier", cell: ({ tier }) => tier ?? "–" },
          { label: "Status", cell: (key) => <RowStatus of={key} /> },
          ...useColumns(rows, "key", figure),
        ]}
      />
      {figure && <p class="muted">{USE_NOTES.key}</p>}
    </>
  );
};

export const OrgTable: FC<{ orgs: OrgList["orgs"]; figure: Figure }> = ({ orgs, figure }) => (
  <>
    <Table
      rows={orgs}
      columns={[
        { label: "Organization", cell: ({ org }) => <OrgLink org={org} class="name" /> },
        orgs.some(({ tier }) => tier) && { label: "Tier", cell: ({ tier }) => tier ?? "–" },
        { label: "Status", cell: (org) => <RowStatus of={org} /> },
        ...useColumns(orgs, "org", figure),
      ]}
    />
    <p class="muted">{USE_NOTES.org}</p>
  </>
);

function useColumns(rows: readonly Measured[], of: "key" | "org", figure: Figure | undefined): Column<Measured>[] {
  const own = rows.flatMap(({ limits }) => countedLimits(limits)).filter(({ scope }) => scope === of);
  // Balances come first, so that none is left out for room.
  const shown = [...new Map([...own.filter(isPrepaid), ...own].map((limit) => [limit.name, limit])).values()];
  const columns = shown.slice(0, LIMIT_COLUMNS - (figure ? 1 : 0)).map((column) => ({
    label: limitLabel(column),
    cell: ({ limits }: Measured) => <LimitUse of={named(countedLimits(limits), column.name)} />,
  }));
  if (!figure) return columns;
  const cell = ({ thisMonth }: Measured): string | undefined => thisMonth && useText(figure, thisMonth[figure]);
  return [...columns, { label: `${FIGURES[figure].heading} this month`, isNumeric: true, cell }];
}

export const LimitUse: FC<{ of: CountedLimit | undefined }> = ({ of: limit }) => {
  if (!limit) return null;
  const { held, idleCredit } = limit.standing;
  const { used, amount } = shareOf(limit);
  const { decimals, rough, counted } = MEASURES[limit.measure].notation;
  const text = decimals > 0 ? (value: number) => rough(counted(value)) : compact;
  const unlimited = limit.overage ? "with no limit" : "with no budget";
  return (
    <>
      {amount === null ? (
        <>
          {text(Math.abs(idleCredit ?? used))}{" "}
          <span class="muted">{idleCredit ? idleCreditWords(idleCredit) : unlimited}</span>
        </>
      ) : (
        <SmallGauge value={used} held={held} limit={amount} text={text} hasMark={isMetered(limit)} />
      )}
      {limit.overage && <small class="id">{overageText(limit)}</small>}
    </>
  );
};
