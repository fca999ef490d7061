import { changeFaults } from "../../admin/accounts/patches.ts";
import { invalidField, invalidInput } from "../../admin/problems.ts";
import { keyPatch } from "../../admin/requests.ts";
import { tallyNameOf } from "../../core/limit.ts";
import { statedAmount } from "../../core/limit-text.ts";
import type { Terms } from "../../core/terms.ts";
import { DAY_MS, HOUR_MS, isoTime } from "../../core/time.ts";
import { windowNamed } from "../../core/windows.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { check, type Fault } from "../../policy/faults.ts";
import { Fold } from "../components/blocks.tsx";
import { Checkbox, Select } from "../components/forms.tsx";
import { SettingInputs } from "../components/limit-fields.tsx";
import { Form } from "../form.ts";
import { formPage } from "../form-page.tsx";
import { dateText, limitName } from "../format.ts";
import { doubtAboutBoxes, editsIn, inputNames, type SettingField, settingFields } from "../setting-fields.ts";
import { accountRoutes, type ManagedAccount } from "./accounts.tsx";

const RAISE_SPANS: ReadonlyMap<string, string> = new Map([
  [String(DAY_MS), "24 hours"],
  [String(HOUR_MS), "1 hour"],
  [String(7 * DAY_MS), "7 days"],
  [String(30 * DAY_MS), "30 days"],
]);

const REST_OF_CYCLE = "cycle";
const PROPOSED_FACTOR = 2;

/** With `?limit=`, that limit comes first, with numbers proposed. `needed` is the room that a refused call lacked. */
export const raisePage = accountRoutes("/raise", (request, account) => {
  const { policy, query, typed = new Form() } = request;
  const fields = raisableFields(policy, account.scope, account.terms);
  const first = fields.filter(({ limit }) => limit && limit.name === query.text("limit"));
  const [chosen, rest] = [first[0]?.limit?.name, fields.filter((field) => !first.includes(field))];
  const neededRoom = query.count("needed") || account.shortfalls[chosen ?? ""]?.neededRoom || 0;
  const [cycleEnd, spans] = [cycleEndOf(account, chosen), new Map(RAISE_SPANS)];
  if (cycleEnd) spans.set(REST_OF_CYCLE, `Until the cycle resets, on ${dateText(cycleEnd)}`);
  const lowering = loweringFaults(typed, fields);
  const hasOthers = rest.flatMap(inputNames).some((name) => typed.text(name));
  const others = <SettingInputs fields={rest} unset="As it is" />;

  return formPage(request, {
    title: chosen ? `Raise the ${limitName(chosen)}` : "Raise temporarily",
    back: account.back,
    about: aboutText(policy, account, chosen),
    submit: "Raise the limits",
    fresh: new Form(
      Object.fromEntries(first.map((field) => [field.name, proposal(policy, account, field, neededRoom)])),
    ),
    async act(sent) {
      const doubt = doubtAboutBoxes(sent, fields);
      if (doubt || (lowering.length > 0 && !sent.text("isLowering"))) return doubt ?? invalidInput(lowering);
      const [amounts, span = ""] = [editsIn(sent, fields), sent.text("until")];
      if (Object.keys(amounts).length === 0) return invalidField("until", "needs a new number, or a mode, to apply to");
      const spanMs = RAISE_SPANS.has(span) ? Number(span) : DAY_MS;
      await account.update({ ...amounts, until: (span === REST_OF_CYCLE && cycleEnd) || isoTime(Date.now() + spanMs) });
      return request.confirmAt(account.back[1], "The temporary limits are in force.");
    },
    fields: [
      <SettingInputs fields={first} />,
      <Select name="until" label="Duration" options={spans} />,
      chosen ? (
        <Fold summary="Other limits" isOpen={hasOthers}>
          {others}
        </Fold>
      ) : (
        others
      ),
      lowering.length > 0 && <Checkbox name="isLowering" label="Yes, lower it" />,
    ],
  });
});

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

/** What holds now, and what a raise goes back to. That is not an earlier raise, which ends too or is replaced. */
function aboutText(policy: CompiledPolicy, account: ManagedAccount, chosen: string | undefined): string {
  const allowancesIn = (terms: Terms): Map<string, string> => {
    const limits = raisableFields(policy, account.scope, terms).flatMap(({ limit }) => limit ?? []);
    return new Map(limits.map(({ name, allowance }) => [name, allowance]));
  };
  const [now, lasting] = [allowancesIn(account.terms), allowancesIn(account.lasting)];
  const temporary = [...now.keys()].filter((name) => now.get(name) !== lasting.get(name));
  if (chosen) {
    return temporary.includes(chosen)
      ? `It is now ${now.get(chosen)}, by a temporary limit. Once that and this have ended, it goes back to ${lasting.get(chosen)}.`
      : `It is now ${now.get(chosen)}, and goes back to that by itself.`;
  }
  const ends = temporary.map((name) => `the ${limitName(name)} goes back to ${lasting.get(name)}`).join("; ");
  const outlook = ends ? `. When all temporary limits have ended, ${ends}` : ", and come back by themselves";
  return `Fill in only what should change. The numbers in grey hold now${outlook}.`;
}

/** Leaves room beyond what is used, and for the call that was refused. Empty where there is no limit, or it is not allowed. */
function proposal(policy: CompiledPolicy, account: ManagedAccount, field: SettingField, neededRoom: number): string {
  const now = field.limit?.amount ?? null;
  if (now === null) return "";
  const limit = account.limits.find((candidate) => tallyNameOf(candidate) === field.limit?.name);
  const { measure = "requests", standing } = limit ?? {};
  const taken = Math.max(now, (standing?.used ?? 0) + (standing?.held ?? 0));
  const fitting = taken + statedAmount(measure, PROPOSED_FACTOR * neededRoom);
  const text = field.text(fitting > PROPOSED_FACTOR * taken ? roundedUp(fitting) : PROPOSED_FACTOR * taken || 1);
  const { value: patch } = check(keyPatch, editsIn(new Form({ [field.name]: text }), [field]));
  return patch && [...changeFaults(policy, patch, account.scope)].length === 0 ? text : "";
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
