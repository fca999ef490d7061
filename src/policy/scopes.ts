import type { Terms } from "../core/terms.ts";
import { inForce } from "./allowances.ts";
import type { CompiledPolicy } from "./compile.ts";
import { perMethod, type Target } from "./target.ts";

/** A caller's scopes, less any that have left the policy. `undefined` if it may call everything. */
export function scopesOf(policy: CompiledPolicy, terms: Terms): string[] | undefined {
  return inForce(policy, terms, "scopes")?.filter((name) => policy.routes.scopes.has(name));
}

/** Nobody knows whether the origin honours a method override, so each method needs a scope. Any key may see its own limits. */
export function scopesAllow({ routes }: CompiledPolicy, scopes: readonly string[], target: Target): boolean {
  const isAllowed = (variant: Target): boolean =>
    scopes.some((name) => routes.scopes.get(name)?.matchStrictly(variant));
  return perMethod(target).every(isAllowed) || routes.health.matchStrictly(target) !== undefined;
}

/** The scopes of which any one allows a request. `undefined` if it needs none. */
export function scopesFor(policy: CompiledPolicy, target: Target): string[] | undefined {
  if (!policy.settings.scopes || scopesAllow(policy, [], target)) return undefined;
  return [...policy.routes.scopes.keys()].filter((name) => scopesAllow(policy, [name], target));
}
