import * as z from "zod/mini";
import type { Amounts } from "../core/amounts.ts";
import { MODES, type Mode } from "../core/controls.ts";
import { BUDGET, HOURLY, named } from "../core/limit.ts";
import { counted, thousands } from "../core/text.ts";
import { familyFaults } from "./families.ts";
import { unknownName } from "./faults.ts";
import {
  addressRange,
  burst,
  hourlyLimit,
  markup,
  mode,
  modelList,
  orOverage,
  overageAmount,
  perMinute,
  quotaAmount,
  scopeName,
  shortName,
  slotCount,
  startsItsRange,
  tokenCount,
  wholeNumber,
} from "./fields.ts";
import { quotaFaults } from "./limits.ts";
import {
  keyListSchemas,
  type LevelledSetting,
  listSchemas,
  listText,
  markupText,
  type OrgCount,
  type Place,
  parseFactor,
  parseList,
  parsePairs,
  statedAllowance,
} from "./setting.ts";

/**
 * What an operator can set for a key, an organization or a tier. The admin API, the tiers' schema, the audit log, the
 * CLI's flags and the console's fields are all made from these rows.
 */

const inherit = z.literal("inherit");

const budgetTokens = z.nullable(tokenCount).check(z.describe("null is no budget"));

const overagePatch = z
  .partial(
    z.strictObject({
      ...overageAmount.shape,
      limit: z.nullable(quotaAmount),
      usdEach: z.nullable(overageAmount.shape.usdEach),
    }),
  )
  .check(
    z.refine((parts) => Object.keys(parts).length > 0, { error: "must have a limit, an included amount or a price" }),
    z.describe("What is left out stays as it is. A usdEach of null ends the overage"),
  );

const quotaPatch = z
  .record(
    shortName,
    z.union([quotaAmount, z.null(), inherit, overagePatch], {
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

const MOST_LISTED = 50;
const atMostListed = z.maxLength(MOST_LISTED, { error: `must have at most ${MOST_LISTED} entries` });

/** `192.0.2.7/2` is a slip that would let in a quarter of the internet. */
const keyRange = addressRange.check(
  z.refine(startsItsRange, { error: 'must start at the first address of its range, as "192.0.2.0/24" does' }),
);

const METADATA_BYTES = 1024;

const metadata = z
  .record(shortName, z.string(), { error: 'must be an object of names and text, such as {"plan": "pro"}' })
  .check(
    z.refine((pairs) => new TextEncoder().encode(JSON.stringify(pairs)).length <= METADATA_BYTES, {
      error: `must be at most ${thousands(METADATA_BYTES)} bytes as JSON`,
    }),
  );

const metadataPatch = z.nullable(metadata).check(z.describe("Replaces all of its own metadata; null removes it"));

const metadataInForce = z.nullable(z.record(z.string(), z.string()));

const nameList = { kind: "list", read: parseList, write: listText, inherit: "inherit" } as const;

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
    schemas: {
      orgPatch: z.nullable(wholeNumber(1, 31)).check(z.describe("The day of the month on which its cycle starts")),
    },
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
      help: "such as daily=5k, spend=12.50, daily=none or daily=inherit; for overage also calls.included=100k, and calls.usdEach=0.001 or none; repeatable",
    },
    formFault: ["must be a number from 0, null", "must be a number from 0, such as 5,000 or 2.50"],
    phrases: (amounts, limits) =>
      Object.entries(amounts).flatMap(([name, amount]) => {
        const quota = named(limits, name);
        return quota ? `${name}: ${statedAllowance(quota, amount)}` : [];
      }),
    faults: (amounts, { rules }, prefix) => quotaFaults(rules, amounts, prefix),
  },
  markup: {
    kind: "factor",
    label: "Markup",
    read: parseFactor,
    write: String,
    schemas: {
      orgPatch: z
        .union([markup, inherit], { error: ({ errors }) => `${errors[0]?.[0]?.message}, or "inherit"` })
        .check(z.describe('Takes the place of prices.markup; "inherit" goes back to that. Only an owner sets it')),
      own: z.number(),
      org: z.nullable(z.number()).check(z.describe("In force now; null if the policy has no prices")),
    },
    inherit: "inherit",
    needs: "prices",
    role: "owner",
    flag: { usage: "--markup <factor>", help: 'multiplies its list prices, such as 1.1 for 10% more; or "inherit"' },
    hint: "Multiplies the list's prices, and not your own rates: 1.1 is 10% more. Only an owner changes it.",
    formFault: ["must be the number", "must be a number from 0.01 to 100 with a point, such as 1.2 for 20% more"],
    phrases: (factor) => [`markup ${markupText(factor)}`],
    *faults(_factor, { settings: { prices } }) {
      const message = "has no effect, because the policy has no `prices.list`, and your own rates get no markup";
      if (prices && !prices.list) yield { field: "markup", message };
    },
  },
  models: {
    ...nameList,
    label: "Models",
    item: "model",
    schemas: listSchemas(modelList, "model", "The models that may be asked for, with * for any text"),
    needs: "budget",
    flag: {
      usage: "--models <list>",
      help: `the models that may be asked for, such as 'gpt-5*,claude-*'; "any", "none" or "inherit"`,
    },
    hint: "The models that may be asked for, such as “gpt-5-mini*, claude-haiku-*”; or “any”, or “none”.",
    phrases: (patterns) => [`models: ${listText(patterns)}`],
  },
  scopes: {
    ...nameList,
    label: "Scopes",
    item: "scope",
    headings: "scopes scope permissions",
    schemas: keyListSchemas(z.array(scopeName).check(atMostListed), "scope", "The policy's scopes that the key has"),
    needs: "scopes",
    flag: { usage: "--scopes <list>", help: 'what it may call, such as read,export; "any" or "none"' },
    hint: "What the key may call, by the policy's scopes, such as “read, export”; or “any”, or “none”.",
    phrases: (names) => [`scopes: ${listText(names)}`],
    *faults(names, { settings }) {
      const known = Object.keys(settings.scopes ?? {});
      for (const [index, name] of (settings.scopes && names ? names : []).entries()) {
        if (!known.includes(name)) yield unknownName(`scopes[${index}]`, "scope", known);
      }
    },
  },
  addresses: {
    ...nameList,
    label: "Addresses",
    item: "range",
    headings: "addresses allowedaddresses allowedips ipallowlist ipwhitelist ipranges cidrs",
    schemas: keyListSchemas(z.array(keyRange).check(atMostListed), "range", "Where the key may be used from"),
    flag: { usage: "--addresses <list>", help: 'where it may be used from, such as 203.0.113.0/24; or "any"' },
    hint: "Where the key may be used from, such as “203.0.113.0/24, 2001:db8::/32”; or “any”.",
    phrases: (ranges) => [`addresses: ${listText(ranges)}`],
  },
  metadata: {
    kind: "list",
    label: "Metadata",
    item: "value",
    headings: "metadata meta",
    read: parsePairs,
    write: (pairs) => (pairs && Object.keys(pairs).length > 0 ? JSON.stringify(pairs) : "none"),
    schemas: {
      newKey: metadataPatch,
      importRow: metadata,
      keyPatch: metadataPatch,
      orgPatch: metadataPatch,
      own: z.record(z.string(), z.string()),
      key: metadataInForce.check(z.describe("Its own, over its organization's")),
      org: metadataInForce,
    },
    inherit: null,
    flag: {
      usage: "--metadata <pairs>",
      help: 'all that your origin is told of it, as plan=pro,crm=42 or JSON; or "none"',
    },
    hint: "Up to 1 kB of text that your origin is told, as “plan=pro, crm=42” or as JSON.",
    phrases: () => [],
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

/** The lists, and whatever else is typed and shown on one line. */
export function typedAt(place: Place): Extract<Levelled, { kind: "list" | "factor" }>[] {
  return settingsAt(place).filter((setting) => "write" in setting);
}

export function isNumber({ kind }: SettingRow): boolean {
  return kind === "limit" || kind === "count" || kind === "factor";
}

export function settingsAt(place: Place): SettingRow[] {
  return SETTINGS.filter(({ schemas }) => schemas[place]);
}

/** The row that sets a limit's amount, unless that is a quota. */
export function settingOfLimit(name: string): Extract<SettingRow, { kind: "limit" }> | undefined {
  return SETTINGS.filter((setting) => setting.kind === "limit").find(({ limit }) => limit.name === name);
}

/** Where the policy or a tier has it, if either does. */
export function policyFieldOf(setting: SettingRow): string | undefined {
  if (setting.kind === "limit") return setting.limit.policyField;
  if (setting.kind === "count") return setting.needs && `${setting.field}.perOrg`;
  if (setting.kind === "factor") return `${setting.needs}.${setting.name}`;
  return setting.schemas.tier && setting.name;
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
