import type { FC } from "hono/jsx";
import { type Overview, passedOverText, settingsWarnings, showOverview } from "../../admin/reports/overview.ts";
import { showDeploymentUsage, usualSort } from "../../admin/reports/usage.ts";
import type { UsageRanking } from "../../admin/reports/usage-resources.ts";
import { figureIn, itemIn } from "../../admin/reports/usage-views.ts";
import { timeText } from "../../admin/wording/audit-phrases.ts";
import { countedLimits, limitLabel, useText } from "../../admin/wording/summaries.ts";
import { FIGURES, type Figure } from "../../core/figures.ts";
import type { State } from "../../core/states.ts";
import { Card, Empty, Notice } from "../components/blocks.tsx";
import { Filters } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { CreditLink } from "../components/limit-cards.tsx";
import { KeyLink, NewKeyLink, OrgLink, PageLink } from "../components/links.tsx";
import { SearchInput, Status } from "../components/list-tables.tsx";
import { limitCell, MeterBar } from "../components/meters.tsx";
import { Table, TableCard } from "../components/table.tsx";
import { PeriodCard, UsageByDay, usePeriod } from "../components/usage.tsx";
import { resetText } from "../format.ts";
import type { PageHandler } from "../page-request.ts";
import { keyPath, orgPath, PATHS, withQuery } from "../paths.ts";
import { periodIn } from "../periods.ts";
import { pricePage } from "./policy-prices.tsx";
import { GATHERING, itemAnchor } from "./usage.tsx";

export const overviewPage: PageHandler = async (request) => {
  const { policy, query, url } = request;
  // A search of the keys may have been bookmarked at this address.
  if (["q", "org", "cursor"].some((name) => name in query.values)) return request.goTo(PATHS.keys + url.search);
  const { dates } = periodIn(query);
  const [found, { days }] = await Promise.all([
    request.need(showOverview, dates),
    request.need(showDeploymentUsage, dates),
  ]);
  const { heaviest } = found;
  const search = (
    <Filters action={PATHS.keys} submit="Search">
      <SearchInput isLabelHidden />
    </Filters>
  );

  return (
    <Page
      title="Overview"
      about="Usage is at most 5 minutes behind. Days and months are in UTC."
      actions={[search, <NewKeyLink />]}
    >
      {!found.isComplete && <Notice tone="info">{GATHERING}</Notice>}
      {settingsWarnings(found).map((warning) => (
        <Notice tone="warn">
          {warning} <a href={PATHS.policy}>See the policy</a>
        </Notice>
      ))}
      {found.passedOver.map((origin) => (
        <Notice tone={origin.isForEveryone ? "bad" : "warn"}>{passedOverText(origin, timeText)}</Notice>
      ))}
      <UnpricedCard {...found} />
      <PeriodCard>
        {days.length > 0 ? (
          <UsageByDay days={days} />
        ) : (
          <Empty title="No requests in this period">
            <p>Requests, refusals and spend show here within 5 minutes of a call with a key.</p>
          </Empty>
        )}
      </PeriodCard>
      {policy.rules.limits.length > 0 && <AtLimitCard {...found} />}
      <div class="trio">
        <Heaviest title="Top organizations" by="org" rows={heaviest.orgs} figure={usualSort(policy)} />
        <Heaviest title="Top keys" by="key" rows={heaviest.keys} figure={usualSort(policy)} />
        <Heaviest title="Top models" by="model" rows={heaviest.models} figure={usualSort(policy, "model")} />
        <Heaviest title="Top kinds of unit" by="kind" rows={heaviest.kinds} figure="units" />
      </div>
    </Page>
  );
};

const UnpricedCard: FC<Overview> = ({ unpricedModels }) => (
  <TableCard
    title="Refused for lack of a price"
    aside="As customers named them"
    rows={unpricedModels}
    columns={{
      Model: ({ model, provider }) => [<bdi class="name">{model}</bdi>, " ", <small class="muted">{provider}</small>],
      Refusals: ({ refusals }) => refusals,
      Organizations: ({ orgs }) => orgs,
      Last: ({ lastAt }) => new Date(lastAt),
      "Nearest listed model": ({ model, provider, like }) => [
        <div>{like ?? "None"}</div>,
        <PageLink to={pricePage} query={{ model, provider }} label="Price it" />,
      ],
    }}
  />
);

const AtLimitCard: FC<Overview> = ({ atLimit, hasMoreAtLimit }) => {
  const listOf = (path: string, state: State, label: string) => <a href={withQuery(path, { state })}>{label}</a>;
  const lists = [listOf(PATHS.keys, "blocked", "Blocked keys"), listOf(PATHS.keys, "near", "Keys near a limit")];
  return (
    <Card title="At or near a limit now" aside={lists}>
      <Table
        rows={atLimit.map((row) => ({ ...row, limit: countedLimits(row.limit ? [row.limit] : [])[0] }))}
        ifEmpty={hasMoreAtLimit ? undefined : "Nobody has used 80% of an hourly limit, a budget or a quota."}
        columns={{
          Who: ({ scope, id, name, org }) => (
            <>
              {scope === "key" ? <KeyLink id={id} name={name} isBare /> : <OrgLink org={id} class="name" />}{" "}
              <small class="muted">{scope === "key" ? org !== id && <bdi>{org}</bdi> : "all its keys"}</small>
            </>
          ),
          Status: ({ state }) => <Status of={{ state }} />,
          Limit: ({ limit }) =>
            limit && limitLabel(limit) + (limit.routes ? `, only for ${limit.routes.join(", ")}` : ""),
          Used: ({ limit }) => limit && limitCell(limit),
          Outlook: ({ limit, ...owner }) => limit && [resetText(limit), " ", <CreditLink {...owner} limit={limit} />],
        }}
      />
      {hasMoreAtLimit && (
        <p class="muted">
          There may be more: see also the organizations that are {listOf(PATHS.orgs, "blocked", "blocked")} or{" "}
          {listOf(PATHS.orgs, "near", "near a limit")}.
        </p>
      )}
    </Card>
  );
};

type HeaviestProps = Pick<UsageRanking, "by" | "rows"> & { title: string; figure: Figure };

const Heaviest: FC<HeaviestProps> = ({ title, by, rows, figure }) => {
  const { id: period, name, dates } = usePeriod();
  const most = Math.max(0, ...rows.map((row) => figureIn(row, figure)));
  const all = withQuery(PATHS.usage, { by, ...dates });
  const linkOf = (row: (typeof rows)[number]): [label: string, href: string, note?: string | false] => {
    if (!("org" in row)) return [itemIn(row), `${all}#${itemAnchor(row)}`];
    if (!("id" in row)) return [row.org, withQuery(orgPath(row.org), { period })];
    return [row.name || row.id, withQuery(keyPath(row.id), { period }), row.org !== row.id && row.org];
  };
  const items = rows.map((row) => {
    const [label, href, note] = linkOf(row);
    return (
      <li>
        <a href={href}>
          <bdi>{label}</bdi> {note && <bdi class="note">{note}</bdi>}
        </a>
        <span class="number">{useText(figure, figureIn(row, figure))}</span>
        <MeterBar value={Math.max(0, figureIn(row, figure))} limit={most || 1} tone="info" />
      </li>
    );
  });
  return rows.length === 0 ? null : (
    <Card title={title} aside={<a href={all}>{`${FIGURES[figure].heading}, ${name}`}</a>}>
      <ul class="ranking">{items}</ul>
    </Card>
  );
};
