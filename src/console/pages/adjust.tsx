import { adjustableMeasures, adjustKey, isAdjustable } from "../../admin/adjustments.ts";
import { adjustmentOutcome } from "../../admin/outcomes.ts";
import { hasReceipts } from "../../admin/receipts.ts";
import { countedLimits, limitLabel } from "../../admin/summaries.ts";
import { MEASURES } from "../../core/measures.ts";
import { isProblem } from "../../wire/problem.ts";
import { Input, Select } from "../components/fields.tsx";
import { newReference, ReferenceInput } from "../components/reference.tsx";
import { Form } from "../form.ts";
import { receiptsPath } from "../paths.ts";
import { keyRoute } from "./for-key.ts";

const DIRECTIONS = [
  ["refund", "Refund: it was charged too much"],
  ["charge", "Charge: it was charged too little"],
] as const;

/** No quota can have this name. */
const NO_LIMIT = "(none)";

export const adjustPage = keyRoute("/adjust", adjustKey, async (request, account) => {
  const { sent, policy } = request;
  const limits = countedLimits(account.limits).filter(isAdjustable);
  const measures = adjustableMeasures(policy.settings).filter((measure) => {
    const { needs } = MEASURES[measure];
    return needs
      ? policy.settings[needs]
      : !policy.settings.budget || limits.some((limit) => limit.measure === measure);
  });
  const signed = (amount: number | undefined): number | undefined =>
    amount && (sent?.text("direction") === "charge" ? amount : -amount);
  const result =
    sent &&
    (await request.perform(adjustKey, {
      ...Object.fromEntries(
        measures.map((measure) => [measure, signed(sent.number(measure, MEASURES[measure].notation.parse))]),
      ),
      quota: sent.text("quota") === NO_LIMIT ? null : sent.text("quota"),
      org: sent.text("org"),
      reference: sent.text("reference"),
      note: sent.text("note"),
    }));
  if (result && !isProblem(result)) return request.confirmAt(account.back[1], adjustmentOutcome(result));

  const form = request.form(result, new Form({ reference: newReference() }));
  return request.showForm(
    {
      title: "Correct without a receipt",
      form,
      back: account.back,
      about: "It changes today's usage, and the limits of the key and of its organization.",
      submit: "Correct the charge",
    },
    <>
      {hasReceipts(policy.settings) && (
        <p>
          To refund one call, start from <a href={receiptsPath(account)}>its receipt</a>.
        </p>
      )}
      <Select form={form} name="direction" label="Correction" options={DIRECTIONS} />
      <div class="pair">
        {measures.map((measure) =>
          measure === "usd" ? (
            <Input form={form} name="usd" label="Dollars" inputmode="decimal" hint="Without a sign, such as 0.25." />
          ) : (
            <Input
              form={form}
              name={measure}
              label={MEASURES[measure].heading}
              inputmode="numeric"
              hint="Without a sign."
            />
          ),
        )}
      </div>
      <div class="pair">
        <Select
          form={form}
          name="quota"
          label="Limit"
          options={[
            ["", "Those that a call would meet"],
            ...limits.map((limit) => [limit.name, limitLabel(limit)] as const),
            [NO_LIMIT, "None: only the usage"],
          ]}
        />
        <Input
          form={form}
          name="org"
          label="Organization"
          hint="For a key that has moved. Empty is the one that paid."
        />
      </div>
      <Input form={form} name="note" label="Note" hint="Why, for the audit log." />
      <ReferenceInput form={form} />
    </>,
  );
});
