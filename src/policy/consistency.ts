import { countsRunning, isMetered, isQuota, named } from "../core/limit.ts";
import { MEASURE_NAMES, MEASURES } from "../core/measures.ts";
import { isOverage } from "../core/overage.ts";
import { nearestModels } from "../pricing/nearest-model.ts";
import { type PriceSettings, plainName } from "../pricing/pricer.ts";
import type { CompiledPolicy } from "./compile.ts";
import { familyFaults } from "./families.ts";
import type { Fault } from "./faults.ts";
import { measuresOf, overageFaults } from "./limits.ts";
import { isThirdParty, type Settings } from "./schema.ts";
import { LEVELLED_SETTINGS } from "./setting-table.ts";

/** Each is a member of two headers, and of every call to its ledger. */
const MOST_QUOTAS = 32;

/** Each is a line of every key's day. */
const MOST_KINDS = 100;

/** Whose models are suggested in place of an unknown one. */
const MAKERS = ["anthropic", "openai", "google"];

const NEEDS_METERED_ROUTES =
  'needs a metered route; list them in `budget`, as in budget: { tokens: null, routes: ["POST /v1/chat/completions"] }';

const NEEDS: { readonly [Section in keyof Settings]?: string } = {
  budget: NEEDS_METERED_ROUTES,
  prices: 'needs prices; add prices: { list: listPrices }, from "headgate/prices"',
  units: "needs a cost for routes; add units: { default: { each: 1 } }",
};

/** What is wrong between fields that are each valid alone. */
export function* inconsistencies(policy: CompiledPolicy): Generator<Fault> {
  const { settings, families } = policy;
  yield* familyFaults(families, Object.fromEntries(families), "");
  for (const section of ["families", "units"] as const) {
    for (const [name, { routes }] of Object.entries(settings[section] ?? {})) {
      if (name !== "default" && routes.length === 0)
        yield { field: `${section}.${name}.routes`, message: 'must list a route; only "default" takes what is left' };
    }
  }

  yield* tierFaults(policy);
  yield* unitFaults(settings);
  yield* quotaFaults(policy);

  if (settings.models) yield* lacking(settings, "budget", "models");
  if (settings.prices) yield* [...lacking(settings, "budget", "prices"), ...priceFaults(settings.prices)];

  const { admin, portal } = settings;
  if (portal && admin.hostname !== undefined && (portal.hostname ?? admin.hostname) === admin.hostname) {
    const message =
      "must be set, and differ from admin.hostname, or links would send customers to the console's hostname";
    yield { field: "portal.hostname", message };
  }

  if (settings.importedKeys && settings.auth !== "managed") {
    yield { field: "importedKeys", message: 'needs auth: "managed"; remove it, or change `auth`' };
  }

  for (const [index, origin] of (settings.origins ?? []).entries()) {
    const field = `origins[${index}]`;
    if (!origin.url && !origin.binding) yield { field, message: "must have a `url` or a `binding`" };
    if (settings.auth === "passthrough" && isThirdParty(origin)) {
      const message = 'would go with any request, as auth: "passthrough" checks nobody; use auth: "managed"';
      yield { field: `${field}.headers`, message };
    }
  }
}

/** The fault of a field that does nothing without a section that the policy lacks. */
function lacking(settings: Settings, section: keyof Settings | undefined, field: string): Fault[] {
  if (!section || settings[section]) return [];
  return [{ field, message: NEEDS[section] ?? `has no effect; add a \`${section}\` section to the policy` }];
}

/** A member of a tier is a setting, or else is named after the section of the policy that it changes. */
function* tierFaults(policy: CompiledPolicy): Generator<Fault> {
  for (const [name, tier] of Object.entries(policy.settings.tiers)) {
    for (const [member, value] of Object.entries(tier).filter(([, value]) => value)) {
      const setting = named(LEVELLED_SETTINGS, member);
      yield* setting?.faults?.(value, policy, `tiers.${name}.`) ?? [];
      yield* lacking(policy.settings, setting ? setting.needs : (member as keyof Settings), `tiers.${name}.${member}`);
    }
  }
}

function* unitFaults({ units = {} }: Settings): Generator<Fault> {
  if (Object.keys(units).length > MOST_KINDS)
    yield { field: "units", message: `must have at most ${MOST_KINDS} kinds` };
  for (const [name, { each, most, receipts }] of Object.entries(units)) {
    const field = `units.${name}`;
    if ((each === undefined) === (most === undefined))
      yield { field, message: "must have either `each`, or `most` for a reply that states its own cost" };
    if (most !== undefined && receipts === false)
      yield { field: `${field}.receipts`, message: "cannot be off, as a stated cost always has a receipt; remove it" };
  }
}

function* quotaFaults({ settings, routes }: CompiledPolicy): Generator<Fault> {
  const { quotas } = settings;
  if (Object.keys(quotas).length > MOST_QUOTAS) yield { field: "quotas", message: `must have at most ${MOST_QUOTAS}` };
  for (const [name, quota] of Object.entries(quotas)) {
    const field = `quotas.${name}`;
    if (!isQuota({ name }) || name === "default") {
      yield { field, message: "has a name that Headgate uses for another limit; rename it" };
    }
    const [measure, second] = measuresOf(quota);
    if (!measure || second) {
      const fix = second ? `; give ${second} a quota of its own` : "";
      yield { field, message: `must have exactly one of ${MEASURE_NAMES.join(", ")}${fix}` };
      continue;
    }
    if (countsRunning({ measure }) && quota.every) {
      yield { field: `${field}.every`, message: "does not apply to calls at once; remove it" };
    } else if (!countsRunning({ measure }) && !quota.every) {
      yield { field: `${field}.every`, message: 'must be given, such as "day"; "never" is a prepaid balance' };
    }
    if (!MEASURES[measure].hasCacheReads && quota.cacheReads !== undefined) {
      yield { field: `${field}.cacheReads`, message: "applies only to a quota of tokens; remove it" };
    }
    const [{ needs }, amount, amountField] = [MEASURES[measure], quota[measure], `${field}.${measure}`];
    if (needs !== "budget") yield* lacking(settings, needs, amountField);
    if (isOverage(amount))
      yield* overageFaults({ scope: quota.per, measure, window: quota.every }, amount, amountField);
    if (isMetered({ measure })) yield* unmeteredFaults(routes, name, amountField);
  }
}

function unmeteredFaults({ metered, quotas }: CompiledPolicy["routes"], quota: string, field: string): Fault[] {
  if (metered.entries.length === 0) return [{ field, message: NEEDS_METERED_ROUTES }];
  return (quotas.get(quota)?.entries ?? [])
    .filter(({ route }) => !metered.overlaps(route))
    .map(({ field }) => ({ field, message: "is not metered, so nothing counts; add it to budget.routes" }));
}

function* priceFaults({ list, models }: PriceSettings): Generator<Fault> {
  if (!list && Object.keys(models).length === 0) {
    yield { field: "prices", message: 'has no price; give it `models`, or `list: listPrices` from "headgate/prices"' };
  }
  for (const [model, { like, input, output, perCharacter, perSecond, perImage, perCall }] of Object.entries(models)) {
    const field = `prices.models.${model}`;
    if (like === undefined) {
      const isBySize = (perCharacter ?? perSecond ?? perImage ?? perCall) !== undefined;
      if (isBySize && (input ?? output) === undefined) continue;
      const message = "is missing; give `input` and `output`, or `like`, or a price such as `perCall`";
      if (input === undefined) yield { field: `${field}.input`, message };
      else if (output === undefined) yield { field: `${field}.output`, message };
    } else if (!list) {
      yield { field: `${field}.like`, message: 'needs a list; add `list: listPrices`, from "headgate/prices"' };
    } else if (!list.sellerOf(plainName(like))) {
      const listed = MAKERS.flatMap((maker) => list.models(maker));
      const [near] = nearestModels(like, listed);
      const message = `must be a model on the price list of ${list.date}${near ? `, such as "${near}"` : ""}`;
      yield { field: `${field}.like`, message };
    }
  }
}
