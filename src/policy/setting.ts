import * as z from "zod/mini";
import type { SlotKind } from "../core/controls.ts";
import type { Limit } from "../core/limit.ts";
import { allowanceText, countedAmount, type StatedLimit } from "../core/limit-text.ts";
import { allowanceOf, type QuotaAmount } from "../core/overage.ts";
import type { Rules } from "../core/terms.ts";
import { thousands } from "../core/text.ts";
import { parseItems } from "../core/typed-list.ts";
import type { Family } from "./families.ts";
import type { Fault } from "./faults.ts";

/** What a row of the table of settings says. Values are as the admin API states them, with dollars as decimals. */

/** Where a setting can be given: in four requests of the admin API, and in a tier of the policy. */
export type Entrance = "newKey" | "importRow" | "keyPatch" | "orgPatch" | "tier";

/** Where the admin API shows it: among a record's own values, and as what is in force for a key or an organization. */
export type Place = Entrance | "own" | "key" | "org";

/** What a limit counts, as the policy and the admin API both give it. */
export interface LimitKind extends Pick<Limit, "name" | "scope" | "measure"> {
  readonly window: StatedLimit["window"] | undefined;
}

export interface Allowances {
  readonly rules: Rules;
  readonly families: ReadonlyMap<string, Family>;
  readonly settings: { readonly scopes?: object; readonly prices?: { readonly list?: object } };
}

interface Common {
  readonly label: string;
  /** It is in each place for which it has a schema. */
  readonly schemas: { readonly [Where in Place]?: z.ZodMiniType };
  /** What a patch says to go back to the level below. Where that is a word, `null` is a value: no limit. */
  readonly inherit: null | "inherit";
  /** The section of the policy without which it would do nothing. */
  readonly needs?: "hourly" | "budget" | "scopes" | "prices" | SlotKind;
  /** Set if support, who may change the rest, may not change this. */
  readonly role?: "owner";
  readonly flag: { readonly usage: string; readonly help: string; readonly patchHelp?: string };
  /** What a form says in place of a fault that starts so, and speaks of JSON. */
  readonly formFault?: readonly [start: string, words: string];
}

/** A number of an organization's own, which is never temporary. */
export interface OrgCount extends Common {
  readonly kind: "count";
  /** Its name in the organization's record. */
  readonly field: "resetDay" | SlotKind;
  readonly hint: string;
}

/** One of the `Amounts`. The CLI has a reader for each kind, and the console a field. */
export type LevelledSetting<Value> = Common & {
  readonly schemas: { readonly own: z.ZodMiniType };
  phrases(value: Value, limits: readonly LimitKind[]): string[];
  faults?(value: Value, policy: Allowances, fieldPrefix: string): Iterable<Fault>;
} & (
    | { readonly kind: "quotas" | "families" }
    | { readonly kind: "limit"; readonly limit: LimitWords }
    | { readonly kind: "choice"; readonly choices: Readonly<Record<string, string>> }
    | (Typed<Value> & ({ readonly kind: "factor" } | ListWords))
  );

/** A value that is given whole and typed on one line: in a flag, a field or an import's cell. */
interface Typed<Value> {
  readonly hint: string;
  /** The schema is the judge of what this gives. */
  read(typed: string): unknown;
  write(value: Value | null): string;
}

/** Names, or named values. */
interface ListWords {
  readonly kind: "list";
  readonly item: string;
  /** What an import's column goes by, without case, spaces or punctuation. Later imports keep it up to date. */
  readonly headings?: string;
}

/** For the amount of a limit that has a section of its own in the policy. */
interface LimitWords {
  readonly name: string;
  readonly policyField: string;
  /** Over what is used of it. */
  readonly useHeading: string;
  /** After a bare number. */
  readonly unit: string;
  /** The box that says "no limit", if it can have none. */
  readonly noneBox?: { readonly name: string; readonly label: string };
}

type ListSchema = z.ZodMiniArray<z.ZodMiniString<string>>;
type ListPatch = z.ZodMiniUnion<readonly [ListSchema, z.ZodMiniNull, z.ZodMiniLiteral<"inherit">]>;
type ListOrAny = z.ZodMiniNullable<ListSchema>;
type KeyListSchemas = Record<"newKey" | "keyPatch", ListPatch> & Record<"own" | "key", ListOrAny>;

/** The schemas of a list that a key, an organization and a tier can each set. `null` allows anything. */
export function listSchemas(
  list: ListSchema,
  item: string,
  description: string,
): KeyListSchemas & { orgPatch: ListPatch } & Record<"tier" | "org", ListOrAny> {
  const patch = z
    .union([list, z.null(), z.literal("inherit")], { error: `must be a list of ${item}s, null for any, or "inherit"` })
    .check(z.describe(`${description}; null allows any; "inherit" removes the list`));
  const own = z.nullable(z.array(z.string()));
  const key = own.check(z.describe(`In force now; null is any ${item}`));
  const org = own.check(z.describe(`For its keys that set none; null is any ${item}`));
  return { newKey: patch, keyPatch: patch, orgPatch: patch, tier: z.nullable(list), own, key, org };
}

/** The same for a list that only a key has, and that an import can give. */
export function keyListSchemas(...list: Parameters<typeof listSchemas>): KeyListSchemas & { importRow: ListOrAny } {
  const { newKey, keyPatch, own, key, tier: importRow } = listSchemas(...list);
  return { newKey, keyPatch, own, key, importRow };
}

export function listText(items: readonly string[] | null): string {
  return items === null ? "any" : items.join(", ") || "none";
}

/** Reads what `listText` writes, and any list that is pasted or exported, such as PostgreSQL's `{a,b}`. */
export function parseList(typed: string): string[] | null {
  const text = typed.trim();
  if (text.toLowerCase() === "any") return null;
  if (text.toLowerCase() === "none") return [];
  return parseItems(text.replace(/^\{(.*)\}$/s, "$1").replaceAll("|", ","));
}

/** Reads a JSON object, `plan=pro, crm=42` or `none`. Anything else stays text, for the schema to refuse. */
export function parsePairs(typed: string): unknown {
  if (typed.trim().toLowerCase() === "none") return {};
  try {
    return JSON.parse(typed) ?? typed;
  } catch {
    const pairs = typed
      .split(/[,;\n](?=\s*[\w-]+\s*=)/)
      .map((pair) => /^\s*([\w-]+)\s*=\s*(.*?)\s*$/s.exec(pair)?.slice(1));
    return pairs.every((pair) => pair !== undefined) ? Object.fromEntries(pairs) : typed;
  }
}

/** Reads `1.2` or `1.2x`. Anything else stays text, for the schema to refuse: `20%` and `1,200` each have two readings. */
export function parseFactor(typed: string): unknown {
  const [, digits] = /^[x×]? ?(\d*\.?\d+) ?[x×]?$/i.exec(typed.normalize("NFKC").trim()) ?? [];
  return digits === undefined ? typed : Number(digits);
}

/** As `1.2 (20% above cost)`, which shows up a 20 or a 0.2 that was meant as that. */
export function markupText(factor: number): string {
  const share = `${thousands(Math.abs(factor - 1) * 100)}% ${factor > 1 ? "above" : "below"}`;
  return `${factor} (${factor === 1 ? "at" : share} cost)`;
}

/** As `$50.00 a month`. */
export function statedAllowance(
  { measure, window }: Pick<LimitKind, "measure" | "window">,
  stated: QuotaAmount,
): string {
  const { amount, overage } = allowanceOf(stated);
  return allowanceText({
    measure,
    window: window ?? undefined,
    amount: amount && countedAmount(measure, amount),
    overage,
  });
}
