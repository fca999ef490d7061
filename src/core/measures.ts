import { dollars, roughDollars, toMicroUsd, toUsd } from "./money.ts";
import { counted, thousands } from "./text.ts";
import { parseAmount, parseCount } from "./typed-count.ts";
import type { Rates } from "./usage.ts";

/** How a whole number in a ledger is stated in JSON and the policy, written for people, and read from them. */
export const COUNT = {
  decimals: 0,
  stated: Number,
  counted: Number,
  text: thousands,
  rough: thousands,
  parse: parseCount,
};
const MONEY = {
  decimals: 6,
  stated: toUsd,
  counted: toMicroUsd,
  text: dollars,
  rough: roughDollars,
  parse: parseAmount,
};

/** A request counts `each` as it is admitted, or only holds it while it is running, or its route says how much. */
interface Fixed {
  readonly kind: "admitted" | "running" | "routed";
  readonly each: number;
}

/** A model call holds what its tokens may come to, and is charged when it ends. */
interface Metered {
  readonly kind: "metered";
  rates(prices: Rates | undefined): readonly [perInputToken: number, perOutputToken: number, flat: number] | undefined;
}

export interface MeasureRules {
  readonly counting: Fixed | Metered;
  /** The section of the policy without which nothing is counted. */
  readonly needs?: "budget" | "prices" | "units";
  /** It has no price of its own, so a monthly quota of it can put one on what is past an included amount. */
  readonly hasOverage?: true;
  /** A quota of it can leave out the tokens that were read from a cache. */
  readonly hasCacheReads?: true;
  readonly notation: typeof MONEY;
  /** The largest amount that can be set, as it is stated. */
  readonly most: number;
  /** `qu` in `RateLimit-Policy`, which means requests if it is left out. */
  readonly headerUnit?: string;
  /** For a form's field; after a number that is shown; after one that is typed; and such a number. */
  readonly words: Readonly<Record<"label" | "unit" | "typedUnit" | "example", string>>;
  phrase(amount: number): string;
  /** Its member in a stored day and in a line of a charge, and its heading in reports of usage. */
  readonly field?: string;
  readonly heading?: string;
  /** The member of a receipt that says how much of it was given back. */
  readonly refundedField?: string;
  /** The member of an imported row that has its use so far, and the headings that its column goes by. */
  readonly imported?: { readonly field: string; readonly headings: string };
}

const TABLE = {
  requests: {
    counting: { kind: "admitted", each: 1 },
    hasOverage: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    words: { label: "Requests", unit: "requests", typedUnit: "requests", example: "100" },
    phrase: (amount) => counted(amount, "request"),
    field: "requests",
    heading: "Requests",
    imported: { field: "usedRequests", headings: "usedrequests requestsused requestusage usedcalls callsused" },
  },
  units: {
    counting: { kind: "routed", each: 0 },
    needs: "units",
    hasOverage: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    headerUnit: "units",
    words: { label: "Units", unit: "units", typedUnit: "units", example: "500" },
    phrase: (amount) => counted(amount, "unit"),
    field: "units",
    heading: "Units",
    refundedField: "refundedUnits",
    imported: { field: "usedUnits", headings: "usedunits unitsused unitusage" },
  },
  tokens: {
    counting: { kind: "metered", rates: () => [1, 1, 0] },
    needs: "budget",
    hasCacheReads: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    headerUnit: "tokens",
    words: { label: "Model tokens", unit: "tokens", typedUnit: "tokens", example: "5k" },
    phrase: (amount) => counted(amount, "token"),
    field: "tokens",
    heading: "Tokens",
    refundedField: "refundedTokens",
    imported: { field: "usedTokens", headings: "usedtokens tokensused used usage tokenusage" },
  },
  usd: {
    counting: {
      kind: "metered",
      rates: (prices) => prices && [prices.microUsdPerInputToken, prices.microUsdPerOutputToken, prices.flatMicroUsd],
    },
    needs: "prices",
    notation: MONEY,
    most: 1_000_000_000,
    headerUnit: "micro-usd",
    words: { label: "Dollars", unit: "", typedUnit: "usd", example: "0.25" },
    phrase: dollars,
    field: "microUsd",
    heading: "Spend",
    refundedField: "refundedUsd",
  },
  concurrent: {
    counting: { kind: "running", each: 1 },
    notation: COUNT,
    most: 10_000,
    headerUnit: "concurrent-requests",
    words: { label: "Calls at once", unit: "calls at once", typedUnit: "calls", example: "4" },
    phrase: (amount) => `${counted(amount, "call")} at once`,
  },
} as const satisfies Record<string, MeasureRules>;

/** What a limit counts. Amounts of `usd` are whole micro-dollars. */
export type Measure = keyof typeof TABLE;

/** The measures whose row in the table has these members. */
export type MeasureWith<Members> = { [Name in Measure]: (typeof TABLE)[Name] extends Members ? Name : never }[Measure];
export type ModelMeasure = MeasureWith<{ counting: { kind: "metered" } }>;

export const MEASURES: Readonly<Record<Measure, MeasureRules>> & typeof TABLE = TABLE;
export const MEASURE_NAMES = Object.keys(TABLE) as readonly Measure[];

export function measuresWith<Member extends keyof MeasureRules>(
  member: Member,
): MeasureWith<Record<Member, unknown>>[] {
  return MEASURE_NAMES.filter((measure): measure is MeasureWith<Record<Member, unknown>> => member in TABLE[measure]);
}

export function isModelMeasure(measure: Measure): measure is ModelMeasure {
  return meteringOf(measure) !== undefined;
}

/** An object with a member for each name, such as each of some measures. */
export function recordOf<Name extends string, Value>(
  names: readonly Name[],
  valueFor: (name: Name) => Value,
): Record<Name, Value> {
  return Object.fromEntries(names.map((name) => [name, valueFor(name)])) as Record<Name, Value>;
}

export function meteringOf(measure: Measure): Metered | undefined {
  const { counting } = MEASURES[measure];
  return counting.kind === "metered" ? counting : undefined;
}
