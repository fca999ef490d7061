import type { FC } from "hono/jsx";
import { isCounted } from "../../admin/usage-views.ts";
import { FIGURES, type Figure, USAGE_SORTS } from "../../core/figures.ts";
import type { State } from "../../core/states.ts";
import type { Settings } from "../../policy/schema.ts";
import type { Form, Values } from "../form.ts";
import { Input, Select } from "./fields.tsx";
import { STATE_LABELS } from "./status.tsx";

/** The fields above the lists, and how to read them. */

export const SearchInput: FC<{ form: Form; isLabelHidden?: boolean }> = (props) => (
  <Input {...props} name="q" type="search" label="Search" placeholder="Key, organization, receipt or requestId" />
);

export const StateSelect: FC<{ form: Form; states: readonly State[] }> = ({ form, states }) => (
  <Select
    form={form}
    name="state"
    label="Status"
    options={[["", "Any"], ...states.map((state) => [state, STATE_LABELS[state]] as const)]}
  />
);

/** `unsorted` names the list's own order, if it has one. */
export const SortSelect: FC<{ form: Form; settings: Settings; unsorted?: string }> = ({ form, settings, unsorted }) => {
  const sorts = USAGE_SORTS.filter((sort) => isCounted(sort, settings) || sort === form.text("sort"));
  const options = sorts.map((sort) => [sort, FIGURES[sort].heading] as const);
  return <Select form={form} name="sort" label="Sort by" options={unsorted ? [["", unsorted], ...options] : options} />;
};

export function sortIn(form: Form): Figure | undefined {
  return USAGE_SORTS.find((sort) => sort === form.text("sort"));
}

/** Only the fields that were filled in. */
export function queryIn(form: Form, names: readonly string[]): Values {
  return Object.fromEntries(
    names.flatMap((name) => (form.text(name) ? [[name, name === "org" ? form.values.org : form.text(name)]] : [])),
  );
}
