import type { ChargeLine } from "./charge.ts";
import { dollars, roughDollars, toMicroUsd, toUsd } from "./money.ts";
import { counted, thousands } from "./text.ts";
import { parseAmount, parseCount } from "./typed-count.ts";
import { type Rates, totalTokens } from "./usage.ts";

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
  /** How much of it a line of a charge has. */
  charged(line: ChargeLine): number;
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
  /** For a form's field; after a number that is shown; and after one that is typed. */
  readonly words: { readonly label: string; readonly unit: string; readonly typedUnit: string };
  phrase(amount: number): string;
  /** The member of a stored day that it adds to, and its heading in reports of usage. */
  readonly field?: string;
  readonly heading?: string;
}

const TABLE = {
  requests: {
    counting: { kind: "admitted", each: 1 },
    charged: (line) => line.requests ?? 0,
    hasOverage: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    words: { label: "Requests", unit: "requests", typedUnit: "requests" },
    phrase: (amount) => counted(amount, "request"),
    field: "requests",
    heading: "Requests",
  },
  units: {
    counting: { kind: "routed", each: 0 },
    charged: (line) => line.units ?? 0,
    needs: "units",
    hasOverage: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    headerUnit: "units",
    words: { label: "Units", unit: "units", typedUnit: "units" },
    phrase: (amount) => counted(amount, "unit"),
    field: "units",
    heading: "Units",
  },
  tokens: {
    counting: { kind: "metered", rates: () => [1, 1, 0] },
    charged: (line) => totalTokens([line]),
    needs: "budget",
    hasCacheReads: true,
    notation: COUNT,
    most: 10_000_000_000_000,
    headerUnit: "tokens",
    words: { label: "Model tokens", unit: "tokens", typedUnit: "tokens" },
    phrase: (amount) => counted(amount, "token"),
    field: "tokens",
    heading: "Tokens",
  },
  usd: {
    counting: {
      kind: "metered",
      rates: (prices) => prices && [prices.microUsdPerInputToken, prices.microUsdPerOutputToken, prices.flatMicroUsd],
    },
    charged: (line) => line.microUsd,
    needs: "prices",
    notation: MONEY,
    most: 1_000_000_000,
    headerUnit: "micro-usd",
    words: { label: "Dollars", unit: "", typedUnit: "usd" },
    phrase: dollars,
    field: "microUsd",
    heading: "Spend",
  },
  concurrent: {
    counting: { kind: "running", each: 1 },
    charged: () => 0,
    notation: COUNT,
    most: 10_000,
    headerUnit: "concurrent-requests",
    words: { label: "Calls at once", unit: "calls at once", typedUnit: "calls" },
    phrase: (amount) => `${counted(amount, "call")} at once`,
  },
} as const satisfies Record<string, MeasureRules>;

/** What a limit counts. Amounts of `usd` are whole micro-dollars. */
export type Measure = keyof typeof TABLE;

export const MEASURES: Readonly<Record<Measure, MeasureRules>> & typeof TABLE = TABLE;
export const MEASURE_NAMES = Object.keys(TABLE) as readonly Measure[];

export function meteringOf(measure: Measure): Metered | undefined {
  const { counting } = MEASURES[measure];
  return counting.kind === "metered" ? counting : undefined;
}
