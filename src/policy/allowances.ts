import { type Amounts, isBranch, NO_OVERRIDES } from "../core/amounts.ts";
import type { BucketLimit } from "../core/bucket.ts";
import type { Mode, SlotKind } from "../core/controls.ts";
import {
  BUDGET,
  canRefuse,
  countsRunning,
  isDaily,
  isMetered,
  isPrepaid,
  isQuota,
  isRouted,
  type Limit,
} from "../core/limit.ts";
import { BLANK_ORG } from "../core/org-record.ts";
import { firstSet, type Terms, termsAt } from "../core/terms.ts";
import type { Units } from "../core/units.ts";
import type { CompiledPolicy } from "./compile.ts";
import { DEFAULT_FAMILY, type Family } from "./families.ts";
import type { CostFunction, Settings } from "./schema.ts";
import { perMethod, samplesOf, type Target } from "./target.ts";

export interface FamilyMatch {
  readonly family: Family;
  readonly cost: number | CostFunction;
  /** `undefined` when no route matched, so the request fell to `default`. */
  readonly route: string | undefined;
}

/** The family that serves a request, or `undefined` when buckets are off or none limits a public route. */
export function familyOf(policy: CompiledPolicy, target: Target, isPublic = false): FamilyMatch | undefined {
  if (target.readings.length === 1 && !isPublic) return matchFamily(policy, target);
  // Nobody knows whether the origin honours a method override, so the tighter of the families serves it.
  return perMethod(target)
    .flatMap((variant) => matchFamily(policy, variant) ?? [])
    .filter(({ route }) => !isPublic || namesPublicRoute(policy, route))
    .sort(byTightness)[0];
}

function matchFamily({ routes, families }: CompiledPolicy, target: Target): FamilyMatch | undefined {
  const entry = routes.families.match(target);
  const family = families.get(entry?.value.family ?? DEFAULT_FAMILY);
  return family && { family, cost: entry?.value.cost ?? 1, route: entry?.route };
}

/** A family limits a public route, by address, only if it names it. A wider route, such as `GET /*`, is meant for keys. */
function namesPublicRoute({ routes }: CompiledPolicy, route: string | undefined): boolean {
  if (route === undefined) return false;
  return !route.trim().endsWith("*") || samplesOf(route).some((sample) => routes.public.match(sample));
}

function byTightness(a: FamilyMatch, b: FamilyMatch): number {
  const [aCost, bCost] = [a, b].map(({ cost }) => (typeof cost === "number" ? cost : 1)) as [number, number];
  return a.family.perMinute / aCost - b.family.perMinute / bCost || a.family.burst / aCost - b.family.burst / bCost;
}

/** The terms of a caller with no overrides of its own. */
export function termsOfTier(policy: CompiledPolicy, tier: string | undefined): Terms {
  return termsAt(policy.rules, NO_OVERRIDES, { ...BLANK_ORG, tier }, 0);
}

/** What decides which limits count a request, besides its route. */
export interface CallKind {
  readonly isMetered: boolean;
  readonly units?: Pick<Units, "amount" | "hasReceipt">;
  readonly isHealth?: boolean;
}

/** Those of a caller's limits that count a request. One with no amount counts nothing, but the budget records usage. */
export function limitsOn({ routes }: CompiledPolicy, terms: Terms, target: Target, call: CallKind): Limit[] {
  const { units, isHealth } = call;
  const counting = terms.limits.filter((limit) => {
    // A spent budget refuses every route of its key.
    if (limit.name === BUDGET) return true;
    if (limit.amount === null && !limit.overage) return false;
    if ((isMetered(limit) && !call.isMetered) || (isRouted(limit) && !units)) return false;
    return !routes.quotas.has(limit.name) || routes.quotas.get(limit.name)?.match(target) !== undefined;
  });
  // What a balance pays for is not owed as well. Nobody buys credit for an end user or an address.
  const isPaid = ({ measure }: Limit): boolean =>
    counting.some(
      (other) =>
        other.measure === measure && isPrepaid(other) && canRefuse(other) && ["key", "org"].includes(other.scope),
    );
  const limits = counting.map((limit) =>
    limit.overage && !isHealth && isPaid(limit) ? { ...limit, overage: { ...limit.overage, usdEach: 0 } } : limit,
  );
  // A customer must be able to see that a quota is spent, and to look without spending it.
  if (isHealth)
    return limits.map((limit) =>
      isQuota(limit) && (isDaily(limit) || countsRunning(limit)) ? { ...limit, each: 0 } : limit,
    );
  if (!units) return limits;
  return limits.map((limit) =>
    isRouted(limit) ? { ...limit, each: units.amount, hasReceipt: units.hasReceipt } : limit,
  );
}

export function bucketLimit(family: Family, { levels }: Terms): BucketLimit {
  const burst = firstSet(levels, ({ families }) => families?.[family.name]?.burst) ?? family.burst;
  const perMinute = firstSet(levels, ({ families }) => families?.[family.name]?.perMinute) ?? family.perMinute;
  // A key's override can be older than a route's cost.
  return { burst: Math.max(burst, family.leastBurst), perMinute };
}

export function familyMode(family: Family, terms: Terms): Mode {
  return terms.mode ?? family.mode;
}

/** What holds for a caller. A setting is taken from the first level that has it, and named values one by one. */
export function inForce<Name extends keyof Amounts>(
  { settings }: CompiledPolicy,
  { levels }: Terms,
  name: Name,
): Amounts[Name] {
  const ofPolicy: Amounts = { models: settings.models, markup: settings.prices?.markup };
  const set = firstSet(levels, (amounts) => amounts[name]);
  if (isBranch(set)) return Object.assign({}, ...levels.map((amounts) => amounts[name]).reverse());
  return set === undefined ? ofPolicy[name] : set;
}

/** The patterns of the models that a caller may ask for; `undefined` if it may ask for any. */
export function allowedModels(policy: CompiledPolicy, terms: Terms): readonly string[] | undefined {
  return inForce(policy, terms, "models") ?? undefined;
}

/** How many slots an organization has, unless it has a number of its own. */
export function slotsPerOrg(policy: CompiledPolicy, kind: SlotKind, terms: Terms): number {
  return sharedSettings(policy, terms)?.[kind]?.perOrg ?? policy.settings[kind]?.perOrg ?? Number.POSITIVE_INFINITY;
}

export function eventTypesPerWebhook(policy: CompiledPolicy, terms: Terms): number {
  const { webhooks } = policy.settings;
  return sharedSettings(policy, terms)?.webhooks?.eventTypes ?? webhooks?.eventTypes ?? Number.POSITIVE_INFINITY;
}

export function slotMode(policy: CompiledPolicy, kind: SlotKind, terms: Terms): Mode {
  return terms.mode ?? policy.settings[kind]?.mode ?? policy.settings.mode;
}

/** The slot that a request takes before its origin is called. */
export function slotOf({ routes }: CompiledPolicy, target: Target): SlotKind | undefined {
  if (routes.webhooks.create.match(target)) return "webhooks";
  return routes.streams.match(target) ? "streams" : undefined;
}

function sharedSettings(policy: CompiledPolicy, { orgTier }: Terms): Settings["tiers"][string] | undefined {
  return orgTier === undefined ? undefined : policy.settings.tiers[orgTier];
}
