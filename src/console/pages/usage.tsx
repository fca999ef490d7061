import type { FC } from "hono/jsx";
import { rankUsage, usualSort } from "../../admin/reports/usage.ts";
import type { KindRow, ModelRow, UsageRanking } from "../../admin/reports/usage-resources.ts";
import { figureIn, figuresToShow, isCountedBy, itemIn } from "../../admin/reports/usage-views.ts";
import { useText } from "../../admin/wording/summaries.ts";
import { FIGURES } from "../../core/figures.ts";
import { Empty, Notice } from "../components/blocks.tsx";
import { Filters, Input, Select } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { KeyLink, OrgLink } from "../components/links.tsx";
import { SortSelect } from "../components/list-tables.tsx";
import { NearNames, namesNear } from "../components/org-names.tsx";
import { Pager, TableCard } from "../components/table.tsx";
import { Form } from "../form.ts";
import { dateText } from "../format.ts";
import { type PageHandler, useRequest } from "../page-request.ts";
import { PATHS } from "../paths.ts";

export const GATHERING = "Some older usage is still being gathered or could not be read, so these figures are too low.";

const GROUPS = { org: "Organization", key: "Key", model: "Model", kind: "Kind of unit" } as const;

export const usagePage: PageHandler = async (request) => {
  const { settings, query } = request;
  const { found, form: asked } = await request.search(rankUsage, ["by", "org", "sort", "from", "to"]);
  const chosen = found ? { from: found.from, to: found.to, sort: found.sort } : {};
  const form = new Form({ sort: usualSort(request.policy), ...asked.values, ...chosen }, asked.problem);
  const { by, org } = query.only("by", "org");
  const near = found?.rows.length === 0 && org ? await namesNear(request, org) : [];
  const unused = [!settings.budget && "model", !settings.units && "kind"];
  const groups = Object.entries(GROUPS).filter(([group]) => !unused.includes(group) || group === by);
  const invoices = <a href={PATHS.invoices}>invoices</a>;
  const about = <>At most 5 minutes behind, by UTC day. What customers owe is on their {invoices}.</>;

  return (
    <Page title="Usage" back={["Overview", PATHS.overview]} about={about} problem={form.problem}>
      <Filters form={form} submit="Show">
        <Select name="by" label="For each" options={groups} />
        <Input name="org" label="Organization" placeholder="All" />
        <SortSelect />
        <Input name="from" type="date" label="From" />
        <Input name="to" type="date" label="To" />
      </Filters>
      {found?.isComplete === false && <Notice tone="info">{GATHERING}</Notice>}
      {found?.rows.length === 0 && (
        <Empty title="Nothing was used in this period">
          <NearNames names={near} />
        </Empty>
      )}
      {found && <RankingCard title={`${dateText(found.from)} to ${dateText(found.to)}`} of={found} />}
      {found && <Pager nextCursor={found.nextCursor} />}
    </Page>
  );
};

export function itemAnchor(row: ModelRow | KindRow): string {
  return `${"model" in row ? "model" : "kind"}-${itemIn(row).replace(/[^\w.-]/g, "_")}`;
}

export const RankingCard: FC<{ title: string; aside?: string; of: UsageRanking }> = ({
  of: { by, total, rows },
  ...card
}) => {
  const { isCustomer } = useRequest();
  const figures = figuresToShow(isCustomer ? { ...total, observed: 0 } : total).filter((one) => isCountedBy(by, one));
  return (
    <TableCard<UsageRanking["rows"][number]>
      {...card}
      rows={rows}
      columns={{
        Key: (row) => "id" in row && <KeyLink {...row} />,
        Organization: (row) => !isCustomer && "org" in row && <OrgLink org={row.org} />,
        [by === "kind" ? GROUPS.kind : GROUPS.model]: (row) =>
          !("org" in row) && <code id={itemAnchor(row)}>{itemIn(row)}</code>,
      }}
      more={figures.map((figure) => [FIGURES[figure].heading, (row) => useText(figure, figureIn(row, figure))])}
    />
  );
};
