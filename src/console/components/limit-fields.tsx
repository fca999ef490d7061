import type { Child, FC } from "hono/jsx";
import { BUCKET_LABELS } from "../../admin/settings/phrases.ts";
import type { SettingRow } from "../../policy/setting-table.ts";
import { hasRole, type Role } from "../../wire/roles.ts";
import { useRequest } from "../page-request.ts";
import type { SettingField } from "../setting-fields.ts";
import { Fold, type Parent } from "./blocks.tsx";
import { Checkbox, Input, Select, useForm } from "./forms.tsx";
import { Table } from "./table.tsx";

/** The inputs that the forms for keys, organizations and the policy share. */

export const TierSelect: FC<{ unset: string }> = ({ unset }) => {
  // A tier that has left the policy stays on offer, or saving another field would drop it.
  const tiers = new Set([...Object.keys(useRequest().settings.tiers), useForm().text("tier") ?? []].flat());
  return tiers.size > 0 ? <Select name="tier" label="Tier" unset={unset} options={tiers.entries()} /> : null;
};

/** The children go before the counts and the choices. `unset` is the choice that sets nothing. */
export const SettingInputs: Parent<{ fields: readonly SettingField[]; unset?: string }> = (props) => {
  const { fields, unset = "The tier's or the policy's", children } = props;
  const ofKind = (...kinds: SettingRow["kind"][]): SettingField[] =>
    fields.filter(({ setting }) => kinds.includes(setting.kind));
  const input = ({ setting, ...field }: SettingField): Child =>
    setting.kind === "choice" ? (
      <Select {...field} unset={unset} options={Object.entries(setting.choices)} />
    ) : (
      <Input {...field} readonly={lacks(setting.role)} />
    );
  return (
    <>
      <div class="pair">{ofKind("limit", "quotas").map(amountInput)}</div>
      {ofKind("factor", "list").map(input)}
      <div class="pair">
        {children}
        {ofKind("count", "choice").map(input)}
      </div>
      <Table
        rows={[...Map.groupBy(ofKind("families"), ({ name }) => name.split(".")[1])]}
        columns={{ Bucket: ([family]) => <span class="name">{family}</span> }}
        more={Object.values(BUCKET_LABELS).map((label, index) => [
          label,
          ([, numbers]) => numbers[index] && <Input {...numbers[index]} isLabelHidden />,
        ])}
      />
    </>
  );
};

function amountInput({ box, parts, limit, ...field }: SettingField): Child {
  const isOpen = Boolean(limit?.overage) || parts?.some(({ name }) => useForm().text(name));
  return (
    <div>
      <Input {...field} />
      {box && <Checkbox {...box} />}
      {parts && (
        <Fold summary="Overage" isOpen={isOpen}>
          {parts.map((part) => (
            <Input {...part} readonly={lacks(part.role)} />
          ))}
        </Fold>
      )}
    </div>
  );
}

function lacks(role: Role = "viewer"): boolean {
  return !hasRole(useRequest().identity.role, role);
}
