import { updateKey } from "../../admin/keys.ts";
import { invalidInput } from "../../admin/problems.ts";
import type { Problem } from "../../wire/problem.ts";
import { Input } from "../components/fields.tsx";
import { AmountInputs, ExpiryInput, FamilyInputs, ShortInputs, TierSelect } from "../components/limit-fields.tsx";
import type { Form } from "../form.ts";
import { settingFields, textField } from "../setting-fields.ts";
import { keyRoute } from "./for-key.ts";
import { saveEdits } from "./managed-account.ts";

const OWN_FIELDS = [
  textField("name", (form) => form.text("name") ?? ""),
  textField("tier"),
  textField("expiresAt", (form) => form.time("expiresAt")),
];

export const editKeyPage = keyRoute("/edit", updateKey, async (request, key) => {
  const { policy } = request;
  const fields = settingFields(policy, "keyPatch", key.inherited);
  const own = { ...key.overrides, name: key.name, expiresAt: key.expiresAt?.slice(0, "2027-01-31T00:00".length) };
  const form = await saveEdits(request, key, { fields: [...OWN_FIELDS, ...fields], own, doubt: doubtAboutExpiry });
  if (form instanceof Response) return form;
  return request.showForm(
    {
      title: "Edit limits",
      form,
      back: key.back,
      about: "An empty field follows the organization, the tier or the policy, whose number it shows in grey.",
      note: key.temporary.length > 0 && "Changing a number also ends a temporary limit on it.",
      submit: "Save",
    },
    <>
      <div class="pair">
        <Input form={form} name="name" label="Name" />
        <TierSelect form={form} settings={policy.settings} unset="None of its own" />
      </div>
      <AmountInputs form={form} fields={fields} />
      <div class="pair">
        <ExpiryInput form={form} />
        <ShortInputs form={form} fields={fields} />
      </div>
      <FamilyInputs form={form} fields={fields} />
    </>,
  );
});

function doubtAboutExpiry(form: Form): Problem | undefined {
  const isPast = form.isChanged("expiresAt") && Date.parse(form.time("expiresAt") ?? "") <= Date.now();
  const message = "must be in the future, in UTC. To stop the key now, revoke it";
  return isPast ? invalidInput([{ field: "expiresAt", message }]) : undefined;
}
