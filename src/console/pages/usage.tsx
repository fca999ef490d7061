import { useText } from "../../admin/summaries.ts";
import { rankUsage, usualSort } from "../../admin/usage-ranking.ts";
import type { UsageRanking } from "../../admin/usage-resources.ts";
import { figureIn, figuresToShow } from "../../admin/usage-views.ts";
import { FIGURES, isByModel } from "../../core/figures.ts";
import { isProblem } from "../../wire/problem.ts";
import { Card, Empty, Heading, Notice } from "../components/blocks.tsx";
import { Input, Select } from "../components/fields.tsx";
import { KeyLink, OrgLink } from "../components/links.tsx";
import { queryIn, SortSelect } from "../components/list-fields.tsx";
import { type Column, Pager, Table } from "../components/table.tsx";
import { Form } from "../form.ts";
import { dateText } from "../format.ts";
import type { Page } from "../page-request.tsx";
import { PATHS } from "../paths.ts";
import { NearNames, namesNear } from "./orgs.tsx";

export const GATHERING = "Some older usage is still being gathered or could not be read, so these figures are too low.";

const GROUPS = { org: "Organization", key: "Key", model: "Model" } as const;

type Row = UsageRanking["rows"][number];

export const usagePage: Page = async (request) => {
  const { settings } = request.policy;
  const query = queryIn(request.query, ["by", "org", "sort", "from", "to", "cursor"]);
  const found = await request.perform(rankUsage, query);
  const problem = isProblem(found) ? found : undefined;
  const period = isProblem(found) ? {} : { from: found.from, to: found.to };
  const form = new Form({ sort: usualSort(request.policy), ...query, ...period }, problem);
  if (problem && !["org", "sort", "from", "to"].some((name) => form.fault(name))) return request.fail(problem);
  const isEmpty = !isProblem(found) && found.rows.length === 0;
  const near = isEmpty && query.org ? await namesNear(request, query.org) : [];
  const groups = Object.entries(GROUPS).filter(([by]) => by !== "model" || settings.budget || query.by === by);

  return request.show(
    { title: "Usage", problem },
    <>
      <Heading
        title="Usage"
        back={["Overview", PATHS.overview]}
        about={
          <>
            At most 5 minutes behind, by UTC day. For an invoice, run <code>headgate usage --by org</code>.
          </>
        }
      />
      <form class="filters">
        <Select form={form} name="by" label="For each" options={groups} />
        <Input form={form} name="org" label="Organization" placeholder="All" />
        <SortSelect form={form} settings={settings} />
        <Input form={form} name="from" type="date" label="From" />
        <Input form={form} name="to" type="date" label="To" />
        <button type="submit">Show</button>
      </form>
      {!isProblem(found) && (
        <>
          {!found.isComplete && <Notice tone="info">{GATHERING}</Notice>}
          {isEmpty ? (
            <Empty title="Nothing was used in this period">
              <NearNames names={near} />
            </Empty>
          ) : (
            <Card title={`${dateText(found.from)} to ${dateText(found.to)}`}>
              <Table rows={found.rows} columns={columnsOf(found)} />
            </Card>
          )}
          <Pager path={PATHS.usage} query={query} nextCursor={found.nextCursor} isByAge={false} />
        </>
      )}
    </>,
  );
};

export function modelAnchor(model: string): string {
  return `model-${model.replace(/[^\w.-]/g, "_")}`;
}

function columnsOf({ by, total }: UsageRanking): (Column<Row> | false)[] {
  const figures = figuresToShow(total).filter((figure) => by !== "model" || isByModel(figure));
  return [
    by === "key" && { label: "Key", cell: (row) => "id" in row && <KeyLink id={row.id} name={row.name} /> },
    {
      label: by === "model" ? GROUPS.model : GROUPS.org,
      cell: (row) =>
        "model" in row ? <code id={modelAnchor(row.model)}>{row.model}</code> : <OrgLink org={row.org} />,
    },
    ...figures.map((figure) => ({
      label: FIGURES[figure].heading,
      isNumeric: true,
      cell: (row: Row) => useText(figure, figureIn(row, figure)),
    })),
  ];
}
