import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { isCounted } from "../../admin/reports/usage-views.ts";
import type { KeyList } from "../../admin/resources.ts";
import {
  type CountedLimit,
  countedLimits,
  type ListedAccount,
  limitLabel,
  limitNoun,
  stateReasons,
  USE_NOTES,
  useText,
} from "../../admin/wording/summaries.ts";
import { FIGURES, type Figure, USAGE_SORTS } from "../../core/figures.ts";
import { isPrepaid, named } from "../../core/limit.ts";
import type { State } from "../../core/states.ts";
import type { Form } from "../form.ts";
import { useRequest } from "../page-request.ts";
import type { Owner } from "../paths.ts";
import { Badge, ModeBadge, type Tone } from "./blocks.tsx";
import { Input, Select, useForm } from "./forms.tsx";
import { KeyLink, OrgLink } from "./links.tsx";
import { limitCell } from "./meters.tsx";
import { type CellOf, type ColumnsOf, Table } from "./table.tsx";

/** The lists of keys and of organizations: their filters, and their rows. */

const STATE_BADGES: Readonly<Record<State, readonly [label: string, tone?: Tone]>> = {
  active: ["Active", "good"],
  near: ["Near a limit", "warn"],
  blocked: ["Blocked", "bad"],
  suspended: ["Suspended", "warn"],
  expired: ["Expired"],
  revoked: ["Revoked"],
};

/** More would not fit beside the names. The status covers every limit. */
const LIMIT_COLUMNS = 3;

export const SearchInput: FC<{ isLabelHidden?: boolean }> = (props) => (
  <Input {...props} name="q" type="search" label="Search" placeholder="Key, organization, receipt or requestId" />
);

export const StateSelect: FC<{ states: readonly State[] }> = ({ states }) => (
  <Select name="state" label="Status" unset="Any" options={states.map((state) => [state, STATE_BADGES[state][0]])} />
);

/** `unset` names the list's own order, if it has one. */
export const SortSelect: FC<{ unset?: string }> = ({ unset }) => {
  const sorts = USAGE_SORTS.filter((sort) => isCounted(sort, useRequest().settings) || sort === sortIn(useForm()));
  return (
    <Select name="sort" label="Sort by" unset={unset} options={sorts.map((sort) => [sort, FIGURES[sort].heading])} />
  );
};

export function sortIn(form: Form): Figure | undefined {
  return USAGE_SORTS.find((sort) => sort === form.text("sort"));
}

export const Status: FC<{ of: ListedAccount }> = ({ of: { state, limits = [] } }) => {
  const [label, tone] = state ? STATE_BADGES[state] : (["Could not be read", "warn"] as const);
  const isObserved = state === "active" && limits.length > 0 && limits.every(({ mode }) => mode === "observe");
  return isObserved ? <ModeBadge mode="observe" /> : <Badge tone={tone}>{label}</Badge>;
};

/** `figure` is the use to show beside the limits. */
export const KeyTable: FC<{ list: KeyList; figure?: Figure }> = ({ list: { keys, unavailable }, figure }) => {
  const rows = [...keys, ...unavailable.map((key) => ({ ...key, state: null, tier: null }))];
  const columns: ColumnsOf<(typeof rows)[number]> = {
    Key: ({ id, name }) => <KeyLink id={id} name={name} />,
    Organization: ({ org }) => org && <OrgLink org={org} />,
    Tier: new Set(keys.map(({ tier }) => tier)).size > 1 && (({ tier }) => tier ?? "–"),
  };
  return <AccountTable scope="key" rows={rows} columns={columns} figure={figure} />;
};

type AccountTableProps<Row> = { scope: Owner["scope"]; rows: readonly Row[]; columns: ColumnsOf<Row>; figure?: Figure };

/** The `columns` that say whose a row is, and then its status, its limits and its use. */
export function AccountTable<Row extends ListedAccount>(props: AccountTableProps<Row>): JSX.Element {
  const { scope, rows, columns, figure } = props;
  const ownLimits = ({ limits = [] }: Row) => countedLimits(limits).filter((limit) => limit.scope === scope);
  const more = limitColumns(rows, ownLimits, limitLabel, limitCell).slice(0, LIMIT_COLUMNS - (figure ? 1 : 0));
  if (figure) {
    const use: CellOf<Row> = ({ thisMonth }) => thisMonth && useText(figure, thisMonth[figure]);
    more.push([`${FIGURES[figure].heading} this month`, use]);
  }
  return (
    <>
      <Table rows={rows} columns={{ ...columns, Status: statusCell }} more={more} />
      {figure && <p class="muted">{USE_NOTES[scope]}</p>}
    </>
  );
}

/** A column for each limit that any row has. Balances come first, so that none is left out for room. */
export function limitColumns<Row>(
  rows: readonly Row[],
  limitsOf: (row: Row) => CountedLimit[],
  labelOf: (limit: CountedLimit) => string,
  show: (limit: CountedLimit) => Child,
): [label: string, cell: CellOf<Row>][] {
  const all = rows.flatMap(limitsOf);
  const byName = new Map([...all.filter(isPrepaid), ...all].map((limit) => [limit.name, limit]));
  const shown = (limit: CountedLimit | undefined): Child => limit && show(limit);
  return [...byName].map(([name, column]) => [labelOf(column), (row) => shown(named(limitsOf(row), name))]);
}

/** With the limits that are the reason. */
function statusCell(row: ListedAccount): Child {
  const { causes, refusals } = stateReasons(row);
  const reasons = [...causes.map((name) => limitNoun({ name })), ...refusals];
  return [<Status of={row} />, reasons.map((reason) => <small class="id">{reason}</small>)];
}
