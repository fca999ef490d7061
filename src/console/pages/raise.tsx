import type { FC } from "hono/jsx";
import { changeFaults } from "../../admin/key-changes.ts";
import { invalidInput } from "../../admin/problems.ts";
import { keyPatch } from "../../admin/requests.ts";
import type { LimitResource } from "../../admin/resources.ts";
import { tallyNameOf } from "../../core/limit.ts";
import { statedAmount } from "../../core/limit-text.ts";
import { quotaAmountOf } from "../../core/overage.ts";
import type { Terms } from "../../core/terms.ts";
import { DAY_MS, HOUR_MS, isoTime } from "../../core/time.ts";
import { windowNamed } from "../../core/windows.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { check, type Fault } from "../../policy/faults.ts";
import { statedAllowance } from "../../policy/setting.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { Checkbox, Select } from "../components/fields.tsx";
import { AmountInputs, FamilyInputs, ShortInputs } from "../components/limit-fields.tsx";
import { Form } from "../form.ts";
import { dateText, limitName } from "../format.ts";
import { boxFaults, editsIn, inputNames, type SettingField, settingFields } from "../setting-fields.ts";
import { accountRoutes } from "./account.ts";
import type { ManagedAccount } from "./managed-account.ts";

const RAISE_SPANS = [
  [DAY_MS, "24 hours"],
  [HOUR_MS, "1 hour"],
  [7 * DAY_MS, "7 days"],
  [30 * DAY_MS, "30 days"],
] as const;

const REST_OF_CYCLE = "cycle";
const PROPOSED_FACTOR = 2;

/** With `?limit=`, that limit comes first, with numbers proposed. `needed` is the room that a refused call lacked. */
export const raisePage = accountRoutes("/raise", async (request, account) => {
  const fields = raisableFields(request.policy, account.scope, account.terms);
  const chosen = fields.map(({ limit }) => limit?.name).find((name) => name && name === request.query.text("limit"));
  const cycleEnd = cycleEndOf(account, chosen);
  const result = request.sent && (await raise(request.sent, account, fields, cycleEnd));
  if (result && !isProblem(result)) return request.confirmAt(account.back[1], "The temporary limits are in force.");

  const { first = [], rest = [] } = Object.groupBy(fields, ({ limit }) =>
    chosen && limit?.name === chosen ? "first" : "rest",
  );
  const neededRoom = request.query.count("needed") || account.shortfalls[chosen ?? ""]?.neededRoom || 0;
  const proposals = first.map((field) => [field.name, proposal(request.policy, account, field, neededRoom)]);
  const form = request.form(result, new Form(Object.fromEntries(proposals)));

  const spans = RAISE_SPANS.map(([spanMs, label]): [string, string] => [String(spanMs), label]);
  if (cycleEnd) spans.push([REST_OF_CYCLE, `Until the cycle resets, on ${dateText(cycleEnd)}`]);
  const title = chosen ? `Raise the ${limitName(chosen)}` : "Raise temporarily";
  const others = <LimitInputs form={form} fields={rest} />;
  return request.showForm(
    {
      title,
      form,
      back: account.back,
      about: aboutText(request.policy, account, fields, chosen),
      submit: "Raise the limits",
    },
    <>
      {chosen && <LimitInputs form={form} fields={first} />}
      <Select form={form} name="until" label="Duration" options={spans} />
      {chosen ? (
        <details open={rest.flatMap(inputNames).some((name) => form.text(name))}>
          <summary>Other limits</summary>
          {others}
        </details>
      ) : (
        others
      )}
      {loweringFaults(form, fields).length > 0 && <Checkbox form={form} name="isLowering" label="Yes, lower it" />}
    </>,
  );
});

const LimitInputs: FC<{ form: Form; fields: readonly SettingField[] }> = (props) => (
  <>
    <AmountInputs {...props} />
    <FamilyInputs {...props} />
    <ShortInputs {...props} unset="As it is" />
  </>
);

/** Numbers and choices, with what is enforced now in grey. An organization has no buckets of its own to raise. */
function raisableFields(policy: CompiledPolicy, scope: ManagedAccount["scope"], terms: Terms): SettingField[] {
  return scope === "key"
    ? settingFields(policy, "keyPatch", terms).filter(({ limit, setting }) => limit || setting.kind === "choice")
    : settingFields(policy, "orgPatch", terms).filter(({ setting }) => setting.kind === "quotas");
}

/** When the chosen limit resets, if it counts whole days; otherwise when the first such limit does. */
function cycleEndOf({ limits }: ManagedAccount, chosen: string | undefined): string | undefined {
  const cyclic = limits.filter(
    ({ window, standing }) => windowNamed(window ?? undefined)?.kind === "daily" && standing?.resetsAt,
  );
  return (cyclic.find((limit) => tallyNameOf(limit) === chosen) ?? cyclic[0])?.standing?.resetsAt ?? undefined;
}

function limitOf({ limits }: ManagedAccount, field: SettingField | undefined): LimitResource | undefined {
  return limits.find((limit) => tallyNameOf(limit) === field?.limit?.name);
}

/** What holds now, and what a raise goes back to. That is not an earlier raise, which ends too or is replaced. */
function aboutText(
  policy: CompiledPolicy,
  account: ManagedAccount,
  fields: readonly SettingField[],
  chosen: string | undefined,
): string {
  const lastingFields = raisableFields(policy, account.scope, account.lasting);
  const now = (name: string): string => allowanceIn(account, fields, name);
  const lasting = (name: string): string => allowanceIn(account, lastingFields, name);
  if (chosen) {
    return now(chosen) === lasting(chosen)
      ? `It is now ${now(chosen)}, and goes back to that by itself.`
      : `It is now ${now(chosen)}, by a temporary limit. Once that and this have ended, it goes back to ${lasting(chosen)}.`;
  }
  const temporary = [...new Set(fields.flatMap(({ limit }) => limit?.name ?? []))]
    .filter((name) => now(name) !== lasting(name))
    .map((name) => `the ${limitName(name)} goes back to ${lasting(name)}`);
  const outlook =
    temporary.length > 0
      ? `. When all temporary limits have ended, ${temporary.join("; ")}`
      : ", and come back by themselves";
  return `Fill in only what should change. The numbers in grey hold now${outlook}.`;
}

/** A limit has one of the `fields`, and a bucket two. */
function allowanceIn(account: ManagedAccount, fields: readonly SettingField[], name: string): string {
  const [first, second] = fields.filter(({ limit }) => limit?.name === name);
  const limit = limitOf(account, first);
  return limit
    ? statedAllowance(limit, quotaAmountOf(first?.limit?.amount ?? null, first?.limit?.overage))
    : `a burst of ${first?.placeholder}, then ${second?.placeholder} a minute`;
}

/** Leaves room beyond what is used, and for the call that was refused. Empty where there is no limit, or it is not allowed. */
function proposal(policy: CompiledPolicy, account: ManagedAccount, field: SettingField, neededRoom: number): string {
  const now = field.limit?.amount ?? null;
  if (now === null) return "";
  const { measure = "requests", standing } = limitOf(account, field) ?? {};
  const taken = Math.max(now, (standing?.used ?? 0) + (standing?.held ?? 0));
  const fitting = taken + statedAmount(measure, PROPOSED_FACTOR * neededRoom);
  const text = field.text(fitting > PROPOSED_FACTOR * taken ? roundedUp(fitting) : PROPOSED_FACTOR * taken || 1);
  const { value: patch } = check(keyPatch, editsIn(new Form({ [field.name]: text }), [field]));
  return patch && [...changeFaults(policy, patch, account.scope, Date.now())].length === 0 ? text : "";
}

function roundedUp(amount: number): number {
  return Number(
    amount.toLocaleString("en-US", { maximumSignificantDigits: 2, roundingMode: "ceil", useGrouping: false }),
  );
}

function loweringFaults(form: Form, fields: readonly SettingField[]): Fault[] {
  return fields.flatMap(({ name: field, limit, text }) => {
    const typed = limit && form.amount(field);
    if (!limit || typed === undefined || !(typed < (limit.amount ?? Number.POSITIVE_INFINITY))) return [];
    const from = limit.amount === null ? "no limit" : text(limit.amount);
    return [{ field, message: `would fall from ${from}. If you mean that, tick “Yes, lower it”` }];
  });
}

async function raise(
  form: Form,
  account: ManagedAccount,
  fields: readonly SettingField[],
  cycleEnd: string | undefined,
): Promise<object | Problem> {
  const faults = [...boxFaults(form, fields), ...(form.text("isLowering") ? [] : loweringFaults(form, fields))];
  if (faults.length > 0) return invalidInput(faults);
  const amounts = editsIn(form, fields);
  if (Object.keys(amounts).length === 0) {
    return invalidInput([{ field: "until", message: "needs a new number, or a mode, to apply to" }]);
  }
  const [spanMs] = RAISE_SPANS.find(([candidate]) => candidate === form.count("until")) ?? RAISE_SPANS[0];
  const until = (form.text("until") === REST_OF_CYCLE && cycleEnd) || isoTime(Date.now() + spanMs);
  return account.update({ ...amounts, until });
}
