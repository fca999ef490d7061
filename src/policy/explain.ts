import type { BucketLimit } from "../core/bucket.ts";
import type { Mode, SlotKind } from "../core/controls.ts";
import { BUDGET, HOURLY, isRouted, named } from "../core/limit.ts";
import { type StatedLimit, statedLimit } from "../core/limit-text.ts";
import type { Units } from "../core/units.ts";
import { modelInPath } from "../metering/apis/list.ts";
import {
  allowedModels,
  bucketLimit,
  familyMode,
  familyOf,
  limitsOn,
  slotMode,
  slotOf,
  slotsPerOrg,
  termsOfTier,
} from "./allowances.ts";
import type { CompiledPolicy } from "./compile.ts";
import { listsModels, modelRouteOf, sellersOf } from "./model-route.ts";
import { type Origin, rewriteFor, rewritten } from "./origin.ts";
import { unknownModelCap } from "./output-bound.ts";
import type { MeteredRoute } from "./routes.ts";
import type { Settings } from "./schema.ts";
import { scopesFor } from "./scopes.ts";
import { decodePath, type Target } from "./target.ts";
import { unitKindOf } from "./units.ts";

/** Which limits a request meets. A public one meets only those that go by its address. */
export interface Explanation {
  /** The entry of `closed` that refuses it, before any of the rest applies. */
  readonly closedBy?: string;
  readonly isPublic: boolean;
  /** A key with scopes needs one of these. Missing if it needs none. */
  readonly scopes?: readonly string[];
  readonly family?: BucketLimit & {
    readonly name: string;
    /** `null` if a function of the policy works it out for each request. */
    readonly cost: number | null;
    /** The route that matched; none if the request fell to `default`. */
    readonly route: string | undefined;
    readonly mode: Mode;
  };
  /** The amount is `null` if a function of the policy works it out for each request. */
  readonly units?: Omit<Units, "amount"> & { readonly amount: number | null };
  readonly hourly?: Required<NonNullable<Settings["hourly"]>>;
  readonly budget?: MeteredRoute & {
    readonly outputTokens: number;
    readonly limitTokens: number | null;
    readonly mode: Mode;
  };
  /** The hourly limit, the budget and the quotas that count it or can refuse it. */
  readonly limits: readonly StatedLimit[];
  /** What the policy says of the route, if it is metered. */
  readonly metered?: MeteredRoute;
  /** The models that it may ask for, if not any. */
  readonly models?: readonly string[];
  readonly cap?: { readonly name: SlotKind; readonly perOrg: number; readonly mode: Mode };
  readonly isIdempotent?: boolean;
  /** Who answers: Headgate itself, the policy's one origin, nobody, or entries of `origins`, with the first one's address or binding. */
  readonly answeredBy:
    | "headgate"
    | "origin"
    | "nobody"
    | { readonly origin: string; readonly tried: readonly TriedOrigin[] };
}

export interface TriedOrigin {
  readonly name: string;
  readonly models: readonly string[] | undefined;
  /** What it is sent, if it rewrites paths. */
  readonly path: string | undefined;
}

export function explain(policy: CompiledPolicy, target: Target, tier: string | undefined, model?: string): Explanation {
  const { routes, settings } = policy;
  const isPublic = routes.public.matchStrictly(target) !== undefined;
  const terms = termsOfTier(policy, isPublic ? undefined : tier);
  const match = familyOf(policy, target, isPublic);
  const isHealth = !isPublic && routes.health.match(target) !== undefined;
  const metered = isHealth ? undefined : routes.metered.match(target)?.value;
  const kind = isHealth ? undefined : unitKindOf(settings, routes, target);
  const call = { isMetered: metered !== undefined, units: kind && { ...kind, amount: 1 }, isHealth };
  const limits = limitsOn(policy, terms, target, call).filter(({ scope }) => !isPublic || scope === "address");
  const [hourly, budget] = [named(limits, HOURLY), named(limits, BUDGET)];
  const slot = isPublic ? undefined : slotOf(policy, target);
  return {
    closedBy: routes.closed.match(target)?.route,
    isPublic,
    scopes: isPublic ? undefined : scopesFor(policy, target),
    family: match && {
      ...bucketLimit(match.family, terms),
      name: match.family.name,
      cost: typeof match.cost === "number" ? match.cost : null,
      route: match.route,
      mode: familyMode(match.family, terms),
    },
    units:
      kind && (!isPublic || limits.some(isRouted))
        ? { ...kind, amount: typeof kind.amount === "number" ? kind.amount : null }
        : undefined,
    hourly: hourly && settings.hourly && { ...settings.hourly, limit: hourly.amount ?? 0, mode: hourly.mode },
    budget: metered &&
      budget && {
        ...metered,
        outputTokens: unknownModelCap(metered),
        limitTokens: budget.amount,
        mode: budget.mode,
      },
    limits: limits
      .filter(({ amount, overage, each }) => each !== 0 && (amount !== null || overage || metered))
      .map(statedLimit),
    metered,
    models: metered && allowedModels(policy, terms),
    cap: slot && { name: slot, perOrg: slotsPerOrg(policy, slot, terms), mode: slotMode(policy, slot, terms) },
    isIdempotent: isPublic ? undefined : routes.idempotent.match(target) !== undefined,
    answeredBy: isHealth ? "headgate" : originsOf(policy, target, model),
  };
}

function originsOf(policy: CompiledPolicy, target: Target, model: string | undefined): Explanation["answeredBy"] {
  if (!policy.settings.origins) return "origin";
  const origins = originsTried(policy, target, model ?? modelInPath(decodePath(target.path)));
  const origin = origins[0]?.url ?? origins[0]?.binding;
  if (!origin) return "nobody";
  const tried = origins.map(({ name, models, rewrite }) => ({
    name,
    models,
    path: rewrite && rewritten(target.path, rewriteFor({ rewrite }, target.path)),
  }));
  return { origin, tried };
}

/** Without a model, all that could serve one. */
function originsTried(policy: CompiledPolicy, target: Target, model?: string): readonly Origin[] {
  const { routes } = policy;
  const route = modelRouteOf(routes, target);
  if (listsModels(target)) return routes.origins.partsOfList(target).flat();
  if (model === undefined)
    return route.isByModel
      ? route.allOrigins.filter((origin) => origin.models || route.origins.includes(origin))
      : route.origins;
  return sellersOf(policy, route.isByModel ? modelRouteOf(routes, target, undefined, [model]) : route, [model]);
}
