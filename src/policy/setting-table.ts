import * as z from "zod/mini";
import type { Amounts } from "../core/amounts.ts";
import { MODES, type Mode } from "../core/controls.ts";
import { BUDGET, HOURLY, named } from "../core/limit.ts";
import { counted, thousands } from "../core/text.ts";
import { familyFaults } from "./families.ts";
import {
  burst,
  hourlyLimit,
  mode,
  modelList,
  orOverage,
  overageAmount,
  perMinute,
  quotaAmount,
  shortName,
  slotCount,
  tokenCount,
  wholeNumber,
} from "./fields.ts";
import { quotaFaults } from "./limits.ts";
import {
  type LevelledSetting,
  listSchemas,
  listText,
  type OrgCount,
  type Place,
  parseList,
  statedAllowance,
} from "./setting.ts";

/**
 * What an operator can set for a key, an organization or a tier. The admin API, the tiers' schema, the audit log, the
 * CLI's flags and the console's fields are all made from these rows.
 */

const inherit = z.literal("inherit");

const budgetTokens = z.nullable(tokenCount).check(z.describe("null is no budget"));

const quotaPatch = z
  .record(
    shortName,
    z.union([quotaAmount, z.null(), inherit, overageAmount], {
      error: 'must be a number from 0, null for no limit, or "inherit"',
    }),
  )
  .check(z.describe('By quota; dollars are decimal numbers, null is no limit, and "inherit" removes an amount'));

const familyPatch = z
  .record(
    shortName,
    z.nullable(z.partial(z.strictObject({ burst: z.nullable(burst), perMinute: z.nullable(perMinute) }))),
  )
  .check(z.describe("null for a family or one of its numbers goes back to the tier's or the policy's numbers"));

const slotCap = {
  kind: "count",
  schemas: { orgPatch: z.nullable(slotCount) },
  inherit: null,
  hint: "Empty follows the tier or the policy.",
} as const;

const ORG_COUNTS = {
  resetDay: {
    kind: "count",
    field: "resetDay",
    label: "Reset day",
    schemas: { orgPatch: z.nullable(wholeNumber(1, 31)) },
    inherit: null,
    flag: { usage: "--reset-day <day>", help: "the day of the month on which budgets restart" },
    hint: "Monthly limits restart on this day of the month.",
  },
  maxStreams: {
    ...slotCap,
    field: "streams",
    label: "Stream cap",
    needs: "streams",
    flag: { usage: "--max-streams <count>", help: "event streams open at once" },
  },
  maxWebhooks: {
    ...slotCap,
    field: "webhooks",
    label: "Webhook cap",
    needs: "webhooks",
    flag: { usage: "--max-webhooks <count>", help: "webhook endpoints" },
  },
} satisfies Record<string, OrgCount>;

const LEVELLED = {
  hourlyLimit: {
    kind: "limit",
    label: "Hourly limit",
    limit: {
      name: HOURLY,
      policyField: "hourly.limit",
      useHeading: "This hour",
      tierHeading: "Requests per hour",
      unit: "an hour",
    },
    schemas: {
      newKey: hourlyLimit,
      importRow: hourlyLimit,
      keyPatch: z.nullable(hourlyLimit).check(z.describe("null goes back to the tier's or the policy's")),
      own: z.number(),
    },
    inherit: null,
    needs: "hourly",
    flag: { usage: "--hourly-limit <requests>", help: "requests an hour", patchHelp: 'requests an hour, or "inherit"' },
    phrases: (requests) => [`${counted(requests, "request")} an hour`],
  },
  tokenBudget: {
    kind: "limit",
    label: "Token budget",
    limit: {
      name: BUDGET,
      policyField: "budget.tokens",
      useHeading: "Tokens",
      tierHeading: "Tokens per cycle",
      unit: "tokens",
      noneBox: { name: "noBudget", label: "No budget" },
    },
    schemas: {
      newKey: budgetTokens,
      importRow: budgetTokens,
      keyPatch: z
        .union([tokenCount, z.null(), inherit], {
          error: 'must be a whole number of tokens from 0, null for no budget, or "inherit"',
        })
        .check(z.describe("null is no budget; \"inherit\" goes back to the tier's or the policy's")),
      own: z.nullable(z.number()),
    },
    inherit: "inherit",
    needs: "budget",
    flag: {
      usage: "--token-budget <tokens>",
      help: 'model tokens a cycle, such as 5M, or "none"',
      patchHelp: 'model tokens a cycle, "none" or "inherit"',
    },
    formFault: ["must be a whole number", "must be a whole number of tokens, such as 5,000,000"],
    phrases: (tokens) => [tokens === null ? "no budget" : `${counted(tokens, "token")} a cycle`],
  },
  quotas: {
    kind: "quotas",
    label: "Quota",
    schemas: {
      newKey: quotaPatch,
      keyPatch: quotaPatch,
      orgPatch: quotaPatch,
      tier: z.record(shortName, z.nullable(orOverage(quotaAmount))),
      own: z.record(z.string(), z.nullable(orOverage(z.number()))),
    },
    inherit: "inherit",
    flag: {
      usage: "--quota <name=amount>",
      help: "such as daily=5k, spend=12.50, daily=none or daily=inherit; repeatable",
    },
    formFault: ["must be a number from 0, null", "must be a number from 0, such as 5,000 or 2.50"],
    phrases: (amounts, limits) =>
      Object.entries(amounts).flatMap(([name, amount]) => {
        const quota = named(limits, name);
        return quota ? `${name}: ${statedAllowance(quota, amount)}` : [];
      }),
    faults: (amounts, { rules }, prefix) => quotaFaults(rules, amounts, prefix),
  },
  models: {
    kind: "list",
    label: "Models",
    item: "model",
    read: parseList,
    write: listText,
    schemas: listSchemas(modelList, "model", "The models that may be asked for, with * for any text"),
    inherit: "inherit",
    needs: "budget",
    flag: {
      usage: "--models <list>",
      help: `the models that may be asked for, such as 'gpt-5*,claude-*'; "any", "none" or "inherit"`,
    },
    hint: "The models that may be asked for, such as “gpt-5-mini*, claude-haiku-*”; or “any”, or “none”.",
    phrases: (patterns) => [`models: ${listText(patterns)}`],
  },
  families: {
    kind: "families",
    label: "Bucket",
    schemas: {
      keyPatch: familyPatch,
      orgPatch: familyPatch,
      tier: z.record(shortName, z.partial(z.strictObject({ burst, perMinute }))),
      own: z.record(z.string(), z.partial(z.object({ burst: z.number(), perMinute: z.number() }))),
    },
    inherit: null,
    flag: {
      usage: "--family <name=burst/perMinute>",
      help: "such as reads=500/3000, reads=/3000 or reads=inherit; repeatable",
    },
    phrases: (limits) =>
      Object.entries(limits).flatMap(([family, { burst, perMinute }]) => [
        ...(burst === undefined ? [] : [`${family} burst ${thousands(burst)}`]),
        ...(perMinute === undefined ? [] : [`${family} ${thousands(perMinute)} a minute`]),
      ]),
    faults: (limits, { families }, prefix) => familyFaults(families, limits, prefix),
  },
  mode: {
    kind: "choice",
    label: "Mode",
    choices: {
      enforce: "Enforce: refuse what is over a limit",
      observe: "Observe: count, but refuse nothing",
    } satisfies Record<Mode, string>,
    schemas: { newKey: mode, importRow: mode, keyPatch: z.nullable(mode), tier: mode, own: z.enum(MODES) },
    inherit: null,
    flag: { usage: "--mode <mode>", help: "whether its limits refuse, or only count" },
    phrases: (chosen) => [`${chosen} mode`],
  },
} satisfies { [Name in keyof Required<Amounts>]: LevelledSetting<Required<Amounts>[Name]> };

type Table = typeof ORG_COUNTS & typeof LEVELLED;

export type Levelled = LevelledSetting<unknown> & { readonly name: keyof Amounts };
export type SettingRow = Levelled | (OrgCount & { readonly name: keyof typeof ORG_COUNTS });

export const SETTINGS = Object.entries({ ...ORG_COUNTS, ...LEVELLED }).map(([name, row]) => ({
  ...row,
  name,
})) as SettingRow[];

export const LEVELLED_SETTINGS: readonly Levelled[] = SETTINGS.filter((setting) => setting.kind !== "count");

export type ListSetting = Extract<Levelled, { kind: "list" }>;

export function listsAt(place: Place): ListSetting[] {
  return settingsAt(place).filter((setting) => setting.kind === "list");
}

export function isNumber({ kind }: SettingRow): boolean {
  return kind === "limit" || kind === "count";
}

export function settingsAt(place: Place): SettingRow[] {
  return SETTINGS.filter(({ schemas }) => schemas[place]);
}

/** The row that sets a limit's amount, unless that is a quota. */
export function settingOfLimit(name: string): Extract<SettingRow, { kind: "limit" }> | undefined {
  return SETTINGS.filter((setting) => setting.kind === "limit").find(({ limit }) => limit.name === name);
}

type Shape<Where extends Place> = {
  [Name in keyof Table as Where extends keyof Table[Name]["schemas"] ? Name : never]: Extract<
    Table[Name]["schemas"][Where & keyof Table[Name]["schemas"]],
    z.ZodMiniType
  >;
};

export type ValuesAt<Where extends Place> = { [Name in keyof Shape<Where>]: z.output<Shape<Where>[Name]> };

/** The settings of one place, as members of an object's schema. */
export function shapeAt<Where extends Place>(place: Where): Shape<Where> {
  return Object.fromEntries(settingsAt(place).map(({ name, schemas }) => [name, schemas[place]])) as Shape<Where>;
}

/** The same, where each can be left out. */
export function optionalAt<Where extends Place>(
  place: Where,
): { [Name in keyof Shape<Where>]: z.ZodMiniOptional<Shape<Where>[Name]> } {
  return z.partial(z.object(shapeAt(place))).shape;
}
