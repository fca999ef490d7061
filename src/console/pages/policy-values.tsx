import { filledIn } from "../../admin/accounts/patches.ts";
import { invalidField } from "../../admin/problems.ts";
import { settingLabel } from "../../admin/settings/phrases.ts";
import { layersAt, type SettingsResource } from "../../admin/settings/resources.ts";
import { named } from "../../core/limit.ts";
import type { Path } from "../../core/live-settings.ts";
import { eventTypesPerWebhook, termsOfTier } from "../../policy/allowances.ts";
import { INHERIT, patchOf } from "../../policy/live-values.ts";
import { policyFieldOf } from "../../policy/setting-table.ts";
import { Input } from "../components/forms.tsx";
import { SettingInputs } from "../components/limit-fields.tsx";
import { editForm, type Form } from "../form.ts";
import type { PageRequest, PageResult } from "../page-request.ts";
import { pageNotFound } from "../problems.ts";
import {
  countField,
  doubtAboutBoxes,
  fieldValues,
  inputNames,
  type SettingField,
  settingFields,
} from "../setting-fields.ts";
import { reviewedFormPage, settingsRoute } from "./policy-review.tsx";

/** The form for the policy's own amounts, and the same for a tier's. It holds what differs from the file. */

type PolicyField = SettingField & { readonly path: Path };

export const valuesPage = settingsRoute("/values", (request, live) => editValues(request, live, "Change the limits"));

export const tierPage = settingsRoute("/tiers/:subject", (request, live) => {
  const { policy, subject: tier } = request;
  return policy.rules.tiers.has(tier) ? editValues(request, live, `Change the tier ${tier}`, tier) : pageNotFound;
});

export const newTierPage = settingsRoute("/new-tier", (request, live) =>
  editValues(request, live, "Add a tier", request.input.sent?.text("name") ?? "", true),
);

function editValues(
  request: PageRequest,
  live: SettingsResource,
  title: string,
  tier?: string,
  isNew = false,
): Promise<PageResult> {
  const fields = policyFields(request, tier, isNew);
  const own = isNew ? [] : fields.flatMap(({ name, path }) => layersAt(live, path).map(({ value }) => [name, value]));
  const made = isNew ? [{ name: "name", path: ["tiers", tier ?? ""], value: {} }] : [];
  const beneath = isNew ? "the policy" : tier ? "the file or the policy" : "the file";
  return reviewedFormPage(request, {
    title,
    about: `An empty field follows ${beneath}, whose value it shows in grey.`,
    present: editForm(fieldValues(fields, Object.fromEntries(own))),
    linked: fields.map(inputNames),
    places: [...fields, ...made],
    patch(sent) {
      if (isNew && request.policy.rules.tiers.has(tier ?? "")) return invalidField("name", "is taken");
      const edited = fields.filter((field) => sent.isChanged(...inputNames(field)));
      const typed = edited.map((field) => ({ path: field.path, value: policyValue(field, sent) }));
      return doubtAboutBoxes(sent, fields) ?? patchOf([...made, ...typed]);
    },
    fields: [
      isNew && <Input name="name" label="Name" required autofocus />,
      <SettingInputs fields={fields} unset="As in the file" />,
    ],
  });
}

/** Those of a key's and an organization's fields that the policy, or a tier, has too. */
function policyFields({ policy: live, file }: PageRequest, tier: string | undefined, isNew: boolean): PolicyField[] {
  // Under a tier's changes lie what the file says of that tier, and then the policy's values as they are now.
  const rules = { ...live.rules, tiers: file.rules.tiers };
  const policy =
    tier === undefined ? file : { ...live, rules, settings: { ...live.settings, tiers: file.settings.tiers } };
  const terms = termsOfTier(policy, isNew ? undefined : tier);
  const all = [...settingFields(policy, "keyPatch", terms), ...settingFields(policy, "orgPatch", terms)];
  const fields = [...new Map(all.map((field) => [field.name, field])).values()].flatMap((field) => {
    const [head, [, ...rest]] = [policyFieldOf(field.setting), field.name.split(".")];
    const { kind } = field.setting;
    // Only a tier's mode can change without a deploy, and only the policy has a markup, on its list's prices.
    const isUnused =
      kind === "factor" ? tier !== undefined || !file.settings.prices?.list : kind === "choice" && tier === undefined;
    if (!head || isUnused) return [];
    const measure = kind === "quotas" && tier === undefined && named(terms.limits, rest[0] ?? "")?.measure;
    const path = [...head.split("."), ...rest, ...(measure ? [measure] : [])];
    return { ...field, path, hint: kind === "count" ? "For each organization." : field.hint };
  });
  const endpoints = fields.find(({ path }) => path[0] === "webhooks");
  if (endpoints) {
    const name = "webhooks.eventTypes";
    const eventTypes = countField(endpoints.setting, name, eventTypesPerWebhook(policy, terms));
    fields.push({ ...eventTypes, path: name.split("."), label: settingLabel(name), hint: undefined });
  }
  return fields.map((field) => (tier === undefined ? field : { ...field, path: ["tiers", tier, ...field.path] }));
}

/** A field says "no overage" as a key's patch does, where the policy has a bare amount. */
function policyValue(field: SettingField, sent: Form): unknown {
  const value = field.read(sent);
  if (value === undefined) return INHERIT;
  if (!field.parts) return value;
  const whole = filledIn(Object(value), field.limit);
  return whole.usdEach === null && whole.included === undefined ? whole.limit : whole;
}
