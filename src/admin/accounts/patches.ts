import {
  type AmountPath,
  changedOverrides,
  isBranch,
  NO_OVERRIDES,
  type Overrides,
  type OverridesChange,
} from "../../core/amounts.ts";
import type { KeyChange } from "../../core/key-record.ts";
import { type Limit, named } from "../../core/limit.ts";
import { countedAmount, SCOPE_NOUNS, statedLimit } from "../../core/limit-text.ts";
import type { OrgChange, OrgRecord } from "../../core/org-record.ts";
import type { OverageAmount, QuotaAmount } from "../../core/overage.ts";
import { isShared, type KeySettings, orgTierOf, type Rules, type Terms, termsAt } from "../../core/terms.ts";
import { inForce } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import type { Fault } from "../../policy/faults.ts";
import { converted } from "../../policy/limits.ts";
import { LEVELLED_SETTINGS, listsAt, SETTINGS, type SettingRow, settingsAt } from "../../policy/setting-table.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { forbidden, invalidInput } from "../problems.ts";
import type { KeyPatch, OrgPatch } from "../requests.ts";

/** How a patch of a key or an organization is checked, and read as a change to its record. */

type Patch = KeyPatch & OrgPatch;
type AmountParts = { readonly included?: number; readonly limit?: number | null; readonly usdEach?: number | null };
type Allowance = Pick<Limit, "amount" | "overage">;

/** The terms that an account would have at some time, with these as its own amounts. */
type TermsUnder = (own: Overrides, atMs: number) => Terms;

/** A patch with its amounts made whole, or why this admin cannot make it. Without a `key`, it is the organization's. */
export function checkedPatch<Given extends Patch>(
  { policy, role }: Admin,
  given: Given,
  org: OrgRecord,
  key?: KeySettings,
): Given | Problem {
  const { rules } = policy;
  const own = key ?? org;
  const tier = given.tier === undefined ? own.tier : (given.tier ?? undefined);
  const termsUnder: TermsUnder = (amounts, atMs) =>
    key
      ? termsAt(rules, { ...key, ...amounts, tier }, org, atMs)
      : orgTermsAt(rules, { ...org, ...amounts, tier }, atMs);

  // A lasting change starts from what lasts, and a temporary one from what holds now.
  const patch = withWholeAmounts(given, termsUnder(own, given.until ? Date.now() : Number.POSITIVE_INFINITY));
  if (isProblem(patch)) return patch;
  if (role !== "owner" && changesPrice(policy, patch, own, termsUnder)) {
    return forbidden(role, "owner", "it changes a markup or an overage price");
  }
  const faults = [...changeFaults(policy, patch, key ? "key" : "org")];
  return faults.length > 0 ? invalidInput(faults) : patch;
}

/** Now or later, since a patch can also end a temporary price, push it out, or make it last. */
function changesPrice(policy: CompiledPolicy, patch: Patch, before: Overrides, termsUnder: TermsUnder): boolean {
  const ownersOnly = LEVELLED_SETTINGS.filter(({ role }) => role === "owner");
  if (ownersOnly.some(({ name }) => patch[name] !== undefined)) return true;
  const after = changedOverrides(before, overridesChangeOf(policy, patch), Date.now());
  const pricesAt = (own: Overrides, atMs: number): string => {
    const terms = termsUnder(own, Math.max(atMs, Date.now()));
    const settings = ownersOnly.map(({ name }) => inForce(policy, terms, name));
    return JSON.stringify([settings, terms.limits.map(({ overage }) => overage?.usdEach)]);
  };
  const ends = [...before.temporary, ...after.temporary].map(({ untilMs }) => untilMs);
  return [Date.now(), ...ends].some((atMs) => pricesAt(before, atMs) !== pricesAt(after, atMs));
}

/** Fills in the parts that a patch leaves out of an amount with overage. A number or `null` is a whole amount, as in a tier. */
function withWholeAmounts<Given extends Patch>(patch: Given, { limits }: Terms): Given | Problem {
  if (!patch.quotas) return patch;
  const faults: Fault[] = [];
  const quotas = Object.entries(patch.quotas).map(([name, parts]) => {
    if (typeof parts !== "object" || parts === null) return [name, parts];
    return [name, wholeAmount(name, parts, named(limits.map(statedLimit), name), faults)];
  });
  return faults.length > 0 ? invalidInput(faults) : { ...patch, quotas: Object.fromEntries(quotas) };
}

/** Lays `parts` over what a quota allows now. */
export function filledIn(parts: AmountParts, now: Allowance | undefined): AmountParts & Pick<OverageAmount, "limit"> {
  const { limit = now?.amount ?? null, usdEach = now?.overage?.usdEach ?? null } = parts;
  const { included = usdEach === null ? undefined : now?.overage?.included } = parts;
  return { included, limit, usdEach };
}

/** The same, as one amount. Adds to `faults` a part that neither has. */
export function wholeAmount(
  name: string,
  parts: AmountParts,
  now: Allowance | undefined,
  faults: Fault[],
): QuotaAmount {
  const { included, limit, usdEach = null } = filledIn(parts, now);
  if (included !== undefined && usdEach !== null) return { included, limit, usdEach };
  const missing = included !== undefined ? "usdEach" : usdEach !== null ? "included" : undefined;
  if (missing) faults.push({ field: `quotas.${name}.${missing}`, message: "must be given too, for overage" });
  return limit;
}

/** Reads the fields of a new key or a patch as a change to a record. */
export function changeOf(policy: CompiledPolicy, patch: Patch): KeyChange {
  const { name, org, tier, suspended: isSuspended, expiresAt } = patch;
  return { ...overridesChangeOf(policy, patch), name, org, tier, isSuspended, expiresAtMs: millisecondsOf(expiresAt) };
}

/** The same for an organization's patch. */
export function orgChangeOf(policy: CompiledPolicy, patch: Patch): OrgChange {
  const counts = SETTINGS.filter((row) => row.kind === "count").map(({ field, name }) => [field, patch[name]]);
  const fields = { tier: patch.tier, ...Object.fromEntries(counts), isSuspended: patch.suspended };
  return { ...overridesChangeOf(policy, patch), fields };
}

function overridesChangeOf({ rules }: CompiledPolicy, patch: Patch): OverridesChange {
  const change = statedChangeOf(patch);
  return { ...change, set: converted(change.set, rules.limits, countedAmount) };
}

function statedChangeOf(patch: Patch): OverridesChange {
  const inherit: AmountPath[] = [];
  /** What is set of a value. Each part of it that is `inherited` goes back to the level below instead. */
  const given = (path: AmountPath, value: unknown, inherited: SettingRow["inherit"]): [string, unknown][] => {
    if (value === inherited) inherit.push(path);
    if (value === inherited || value === undefined) return [];
    const name = path.at(-1) ?? "";
    if (!isBranch(value)) return [[name, value]];
    const parts = Object.entries(value).flatMap(([part, inner]) => given([...path, part], inner, inherited));
    return parts.length > 0 ? [[name, Object.fromEntries(parts)]] : [];
  };
  const set = LEVELLED_SETTINGS.flatMap((setting) => given([setting.name], patch[setting.name], setting.inherit));
  // Named values are replaced whole, as a list is, so that their bound holds.
  for (const { name } of listsAt("own")) if (isBranch(patch[name])) inherit.push([name]);
  return { set: Object.fromEntries(set), inherit, untilMs: millisecondsOf(patch.until) };
}

/** What this policy could not honour in a key's or an organization's patch. A setting that would do nothing is an error. */
export function* changeFaults(policy: CompiledPolicy, patch: Patch, of: "key" | "org"): Generator<Fault> {
  const { set, inherit, untilMs } = statedChangeOf(patch);
  if (patch.tier && !policy.rules.tiers.has(patch.tier)) {
    const tiers = [...policy.rules.tiers.keys()].join(", ") || "none";
    yield { field: "tier", message: `is not a tier of the policy, which has: ${tiers}` };
  }
  for (const { name, faults } of LEVELLED_SETTINGS) {
    if (faults && set[name] !== undefined) yield* faults(set[name], policy, "");
  }
  for (const { name, scope } of of === "key" ? policy.rules.limits.filter(isShared) : []) {
    const message = `is per ${SCOPE_NOUNS[scope]}, so set it on the organization`;
    if (Object.hasOwn(set.quotas ?? {}, name)) yield { field: `quotas.${name}`, message };
  }
  for (const { name, needs } of SETTINGS) {
    const isSet = (patch[name] ?? "inherit") !== "inherit";
    if (isSet && needs && !policy.settings[needs]) yield controlIsOff(name, needs);
  }
  if (patch.org !== undefined && policy.settings.auth !== "managed") {
    const message = 'has no effect, because only with auth: "managed" does a key name its organization';
    yield { field: "org", message };
  }

  if (typeof untilMs !== "number") return;
  if (untilMs <= Date.now()) yield { field: "until", message: "must be in the future" };
  const hasLastingPart = patch.tier !== undefined || (patch.suspended ?? patch.org) !== undefined || inherit.length > 0;
  if (hasLastingPart || Object.keys(set).length === 0) {
    const names = settingsAt(`${of}Patch`).flatMap(({ name, kind }) =>
      kind === "count" || name === "metadata" ? [] : name,
    );
    const message = `needs a value for ${names.slice(0, -1).join(", ")} or ${names.at(-1)}, and cannot apply to a tier, a suspension, metadata or a reset`;
    yield { field: "until", message };
  }
}

/** What an organization sets for each of its keys is shown as for a key of its own tier. */
export function orgTermsAt(rules: Rules, org: OrgRecord, atMs: number): Terms {
  return termsAt(rules, { ...NO_OVERRIDES, tier: orgTierOf(rules, org) }, org, atMs);
}

export function controlIsOff(field: string, section: string): Fault {
  return { field, message: `has no effect, because the policy has no \`${section}\` section` };
}

function millisecondsOf(time: string | null | undefined): number | null | undefined {
  return typeof time === "string" ? Date.parse(time) : time;
}
