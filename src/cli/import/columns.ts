import { IMPORTED_MEASURES } from "../../core/key-import.ts";
import { MEASURES } from "../../core/measures.ts";
import { bareName } from "../../core/text.ts";
import { listsAt, type ValuesAt } from "../../policy/setting-table.ts";
import { CliError } from "../cli-error.ts";

const USED = IMPORTED_MEASURES.map((measure) => MEASURES[measure].imported);

/** The headings that each field goes by, without case, spaces or punctuation. */
const HEADINGS = {
  key: "key apikey secret secretkey apisecret token apitoken accesstoken plainkey keyvalue",
  sha256:
    "sha256 hash digest keyhash keydigest keysha256 sha256hash hashedkey apikeyhash apikeysha256 tokenhash hashedtoken tokendigest tokensha256 secrethash",
  org: "org organization organisation orgid organizationid organisationid orgname organizationname customer customerid account accountid company tenant tenantid",
  name: "name keyname label title description",
  tier: "tier plan planname",
  hourlyLimit: "hourlylimit hourly limitperhour requestsperhour requestshour ratelimitperhour hourlyratelimit",
  tokenBudget: "tokenbudget budget monthlybudget monthlytokenbudget tokenlimit tokenspermonth",
  ...Object.fromEntries(USED.map(({ field, headings }) => [field, headings])),
  expiresAt:
    "expiresat expires expireson expiry expirydate expiration expirationdate validuntil expiresutc expiresatutc",
  mode: "mode",
  status: "status state keystatus subscriptionstatus active isactive enabled isenabled",
  revoked: "revoked isrevoked revokedat disabled isdisabled disabledat deleted isdeleted deletedat",
  ...Object.fromEntries(listsAt("importRow").map(({ name, headings = name }) => [name, headings])),
};

export type Field = keyof typeof HEADINGS | (typeof USED)[number]["field"] | keyof ValuesAt<"importRow">;

export const FIELDS = Object.keys(HEADINGS) as Field[];

/** Headings that the operator has assigned, for columns that go by another name. */
export type ChosenColumns = Readonly<Partial<Record<Field, string>>>;

/** Where each field is in a row. */
export type Columns = ReadonlyMap<Field, number>;

const FIELD_OF_HEADING = meaningsOf(HEADINGS as Record<Field, string>);

/** What each word stands for, from the words for each meaning. */
export function meaningsOf<Meaning extends string>(table: Readonly<Record<Meaning, string>>): Map<string, Meaning> {
  const rows = Object.entries(table) as [Meaning, string][];
  return new Map(rows.flatMap(([meaning, words]) => words.split(" ").map((word) => [word, meaning])));
}

export function fieldNamed(name: string): Field | undefined {
  return FIELDS.find((field) => bareName(field) === bareName(name));
}

/** The field that a heading stands for, if any. */
export function fieldOf(heading: string, chosen: ChosenColumns): Field | undefined {
  const name = bareName(heading);
  const assigned = FIELDS.find((field) => chosen[field] !== undefined && bareName(chosen[field]) === name);
  const usual = FIELD_OF_HEADING.get(name);
  return assigned ?? (usual && chosen[usual] === undefined ? usual : undefined);
}

export function columnsOf(headings: readonly string[], chosen: ChosenColumns): Columns {
  const fields = headings.map((heading) => fieldOf(heading, chosen));
  const columns = new Map<Field, number>();
  for (const field of FIELDS) {
    const candidates = [...fields.keys()].filter((index) => fields[index] === field);
    // A field's own name beats its synonyms, as in a file with both "name" and "description".
    const exact = candidates.filter((index) => fieldNamed(headings[index] ?? "") === field);
    const [index, ...rivals] = exact.length > 0 ? exact : candidates;
    if (rivals.length > 0) {
      const names = candidates.map((rival) => `"${headings[rival]}"`).join(" and ");
      throw new CliError(
        `The columns ${names} could each be the ${field}. Remove one, or add --column ${field}=HEADING.`,
      );
    }
    if (index !== undefined) columns.set(field, index);
    else if (chosen[field] !== undefined) throw new CliError(`No column has the heading "${chosen[field]}".`, "usage");
  }
  return columns;
}
