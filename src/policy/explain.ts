import type { BucketLimit } from "../core/bucket.ts";
import type { Cap, Mode } from "../core/controls.ts";
import type { HourlyTerms } from "../core/terms.ts";
import { bucketLimit, capMode, capPerOrg, familyMode, familyOf, termsOfTier } from "./allowances.ts";
import type { CompiledPolicy } from "./compile.ts";
import type { MeteredRoute } from "./routes.ts";
import type { Target } from "./target.ts";

/** Which limits a request meets. A public one meets none. */
export interface Explanation {
  readonly isPublic: boolean;
  readonly family?: BucketLimit & {
    readonly name: string;
    readonly cost: number;
    /** The route that matched; none if the request fell to `default`. */
    readonly route: string | undefined;
    readonly mode: Mode;
  };
  readonly hourly?: HourlyTerms;
  readonly budget?: MeteredRoute & { readonly limitTokens: number | null; readonly mode: Mode };
  readonly cap?: { readonly name: Cap; readonly perOrg: number; readonly mode: Mode };
  readonly isIdempotent?: boolean;
  /** Who answers: Headgate itself, the policy's one origin, nobody, or the address or binding of one of `origins`. */
  readonly answeredBy: "headgate" | "origin" | "nobody" | { readonly origin: string };
}

export function explain(policy: CompiledPolicy, target: Target, tier: string | undefined): Explanation {
  const { routes } = policy;
  if (routes.public.matchStrictly(target)) return { isPublic: true, answeredBy: originOf(policy, target) };

  const terms = termsOfTier(policy, tier);
  const match = familyOf(policy, target);
  const isHealth = routes.health.match(target) !== undefined;
  const metered = isHealth ? undefined : routes.metered.match(target)?.value;
  const cap = capOf(policy, target);
  return {
    isPublic: false,
    family: match && {
      ...bucketLimit(policy, match.family, terms),
      name: match.family.name,
      cost: match.cost,
      route: match.route,
      mode: familyMode(match.family, terms),
    },
    hourly: terms.hourly,
    budget: metered && terms.budget && { ...metered, limitTokens: terms.budget.limitTokens, mode: terms.budget.mode },
    cap: cap && { name: cap, perOrg: capPerOrg(policy, cap, terms), mode: capMode(policy, cap, terms) },
    isIdempotent: routes.idempotent.match(target) !== undefined,
    answeredBy: isHealth ? "headgate" : originOf(policy, target),
  };
}

function capOf({ routes }: CompiledPolicy, target: Target): Cap | undefined {
  if (routes.streams.match(target)) return "streams";
  return routes.webhooks.create.match(target) ? "webhooks" : undefined;
}

function originOf({ settings, routes }: CompiledPolicy, target: Target): Explanation["answeredBy"] {
  if (!settings.origins) return "origin";
  const listed = routes.origins.matchStrictly(target)?.value;
  const origin = listed?.url ?? listed?.binding;
  return origin ? { origin } : "nobody";
}
