import { filledIn } from "../admin/accounts/patches.ts";
import { fieldsOf } from "../admin/changes.ts";
import { invalidInput } from "../admin/problems.ts";
import { BUCKET_LABELS, rateText } from "../admin/settings/phrases.ts";
import { figureText, limitField, limitLabel, limitNoun, planText } from "../admin/wording/summaries.ts";
import { overlay } from "../core/amounts.ts";
import { BUCKET_NUMBERS } from "../core/bucket.ts";
import { type Limit, tallyNameOf } from "../core/limit.ts";
import { SCOPE_NOUNS, spanText, statedLimit } from "../core/limit-text.ts";
import { MEASURES } from "../core/measures.ts";
import { allowanceOf, canHaveOverage, isOverage, type QuotaAmount } from "../core/overage.ts";
import { isShared, type Terms } from "../core/terms.ts";
import { thousands } from "../core/text.ts";
import { parsePrice } from "../core/typed-count.ts";
import { bucketLimit, inForce, slotsPerOrg } from "../policy/allowances.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import type { Entrance } from "../policy/setting.ts";
import { type SettingRow, settingsAt } from "../policy/setting-table.ts";
import type { Problem } from "../wire/problem.ts";
import type { Role } from "../wire/roles.ts";
import type { Form, Values } from "./form.ts";

/** The fields of the forms for keys and organizations, from the table of settings, and how to fill and read them. */

interface FormInput {
  /** Its place in a patch, such as `families.reads.burst`. */
  readonly name: string;
  text(value: unknown): string;
}

interface LabelledInput extends FormInput {
  readonly label: string;
  readonly hint?: string;
  /** What holds if it is left empty. */
  readonly placeholder?: string;
  /** The least that may change it. */
  readonly role?: Role;
}

export interface Editable extends FormInput {
  readonly setting?: SettingRow;
  /** The box that says "no limit", and more inputs of the same value. */
  readonly box?: LabelledInput & { readonly of?: string };
  readonly parts?: readonly LabelledInput[];
  /** `undefined` if it is empty. */
  read(form: Form): unknown;
}

export interface SettingField extends Editable, LabelledInput {
  readonly setting: SettingRow;
  readonly inputmode?: "numeric" | "decimal";
  /** For a number that can be raised: its limit, named as in a `Tally`, with its stated amount and that in words. */
  readonly limit?: Pick<Limit, "name" | "amount" | "overage"> & { readonly allowance: string };
}

/** Those that this policy has a use for. `terms` are what holds where a field is left empty. */
export function settingFields(policy: CompiledPolicy, entrance: Entrance, terms: Terms): SettingField[] {
  const usable = settingsAt(entrance).filter(({ needs }) => !needs || policy.settings[needs]);
  return usable.flatMap((setting): SettingField[] => {
    const { name, label } = setting;
    switch (setting.kind) {
      case "limit":
      case "quotas":
        return terms.limits
          .filter((limit) => limitField(limit).split(".")[0] === name && (entrance === "orgPatch" || !isShared(limit)))
          .map((limit) => amountField(setting, limit));
      case "families":
        return [...policy.families.values()].flatMap((family) => {
          const bucket = bucketLimit(family, terms);
          const allowance = `a burst of ${thousands(bucket.burst)}, then ${thousands(bucket.perMinute)} a minute`;
          return BUCKET_NUMBERS.map((number) => ({
            ...countField(setting, `${name}.${family.name}.${number}`, bucket[number]),
            label: `${BUCKET_LABELS[number]} for ${family.name}`,
            limit: { name: `family:${family.name}`, amount: bucket[number], allowance },
          }));
        });
      case "count": {
        const { field, hint } = setting;
        if (field !== "resetDay") return [{ ...countField(setting, name, slotsPerOrg(policy, field, terms)), hint }];
        return terms.limits.some(({ window }) => window === "month") ? [{ ...countField(setting, name), hint }] : [];
      }
      case "factor":
      case "list": {
        const placeholder = setting.write(inForce(policy, terms, setting.name) ?? null);
        const read = (form: Form): unknown => form.text(name) && setting.read(form.text(name) ?? "");
        return [{ setting, name, label, hint: setting.hint, placeholder, text: setting.write, read }];
      }
      default:
        setting.kind satisfies "choice";
        return [{ ...textField(name), setting, label }];
    }
  });
}

export function textField(name: string, read = (form: Form): unknown => form.text(name)): Editable {
  return { name, text: (value) => String(value ?? ""), read };
}

export function countField(setting: SettingRow, name: string, ifEmpty?: number): SettingField {
  const placeholder = ifEmpty === undefined ? undefined : thousands(ifEmpty);
  const read = (form: Form): unknown => form.count(name);
  return { setting, name, label: setting.label, inputmode: "numeric", placeholder, text: thousands, read };
}

function amountField(setting: SettingRow, limit: Limit): SettingField {
  const [name, { amount }, { words, notation }] = [limitField(limit), statedLimit(limit), MEASURES[limit.measure]];
  const amountText = (stated: number | null): string => (stated === null ? "" : figureText(limit, stated));
  const box =
    setting.kind === "limit"
      ? setting.limit.noneBox
      : { name: `none.${limit.name}`, label: "No limit", of: limitNoun(limit) };
  const field: SettingField = {
    setting,
    name,
    label: limitLabel(limit),
    hint: `${words.label}${spanText(limit.window)}, for each ${SCOPE_NOUNS[limit.scope]}.`,
    inputmode: notation.decimals > 0 ? "decimal" : "numeric",
    placeholder: amountText(amount) || "No limit",
    box: box && { ...box, text: (value: QuotaAmount) => (allowanceOf(value).amount === null ? "on" : "") },
    limit: { name: tallyNameOf(limit), amount, overage: limit.overage, allowance: planText(statedLimit(limit)) },
    text: (value: QuotaAmount) => amountText(allowanceOf(value).amount),
    read: (form) => form.number(name, notation.parse) ?? (box && form.text(box.name) ? null : undefined),
  };
  return canHaveOverage(limit) ? withOverage(field, limit) : field;
}

/** Each input that is left empty stands for what it shows in grey. */
function withOverage(field: SettingField, { name, measure, overage }: Limit): SettingField {
  const included: LabelledInput = {
    name: `${field.name}.included`,
    label: `Included in ${name}`,
    hint: `Past so many, ${MEASURES[measure].words.unit} are owed, up to the quota.`,
    placeholder: overage && thousands(overage.included),
    text: (value) => (isOverage(value) ? thousands(value.included) : ""),
  };
  const price: LabelledInput = {
    name: `${field.name}.usdEach`,
    label: `Price of each in ${name}`,
    hint: "In dollars, or “none” for no overage.",
    role: "owner",
    placeholder: overage && rateText(overage.usdEach),
    text: (value) => (isOverage(value) ? rateText(value.usdEach) : overage ? "none" : ""),
  };
  const read = (form: Form): unknown => {
    const typed = field.read(form);
    // Only an owner can clear a price, so one that was there already and equals the grey one sets nothing.
    const hasPrice =
      form.text(price.name) && (form.isChanged(price.name) || form.text(price.name) !== price.placeholder);
    if (typed === undefined && !form.text(included.name) && !hasPrice) return undefined;
    const isNone = form.text(price.name)?.toLowerCase() === "none";
    const given = {
      limit: typed as number | null | undefined,
      included: isNone && !form.isChanged(included.name) ? undefined : form.count(included.name),
      usdEach: isNone ? null : form.number(price.name, parsePrice),
    };
    // With no amount of its own to replace, the operation fills in the rest, from the tier that the form may choose too.
    return inputNames(field).some((input) => form.original(input)) ? filledIn(given, field.limit) : given;
  };
  return { ...field, parts: [included, price], read };
}

/** The inputs that together hold one value. */
function inputsOf(field: Editable): FormInput[] {
  return [field, field.box ?? [], field.parts ?? []].flat();
}

export function inputNames(field: Editable): string[] {
  return inputsOf(field).map(({ name }) => name);
}

/** What the fields show of a key's or an organization's own values. */
export function fieldValues(fields: readonly Editable[], own: object): Values {
  const set = new Map([...Object.entries(own), ...fieldsOf(own)]);
  const entries = fields.flatMap((field) => {
    const value = set.get(field.name);
    return inputsOf(field).map(({ name, text }) => [name, value === undefined ? "" : text(value)]);
  });
  return Object.fromEntries(entries);
}

/** Only what was edited: a value that is sent again would end a temporary limit on it. One that was cleared is inherited. */
export function editsIn(form: Form, fields: readonly Editable[]): object {
  const edited = fields.filter((field) => field.name in form.values && form.isChanged(...inputNames(field)));
  const patches = edited.map(({ name, read, setting }) => {
    const value = read(form);
    return name
      .split(".")
      .reduceRight((inner, step) => ({ [step]: inner }), value === undefined ? (setting?.inherit ?? null) : value);
  });
  return (patches as object[]).reduce(overlay, {});
}

/** A number overrules a box that was ticked before. If the box is ticked now, nobody can tell which is meant. */
export function doubtAboutBoxes(form: Form, fields: readonly Editable[]): Problem | undefined {
  const faults = fields.flatMap(({ name: field, box }) => {
    const isBoth = box && form.text(box.name) && form.isChanged(box.name) && form.text(field);
    return isBoth ? [{ field, message: `has a number, and “${box.label}” is ticked. Keep one of them` }] : [];
  });
  return faults.length > 0 ? invalidInput(faults) : undefined;
}
