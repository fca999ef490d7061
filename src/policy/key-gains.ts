import { isDaily, isMetered, isPrepaid, type Limit } from "../core/limit.ts";
import type { CompiledPolicy } from "./compile.ts";
import { samplesOf } from "./target.ts";

/** Those of a key's `limits`, of a day or longer, that a second key would get round. */
export function limitsGainedByKeys(policy: CompiledPolicy, limits: readonly Limit[]): Limit[] {
  const ofOrg = limits.filter(({ scope }) => scope === "org");
  return limits.filter((limit) => {
    if (limit.scope !== "key" || !isDaily(limit)) return false;
    // Each key would have its own included amount, whatever else limits it.
    if (limit.overage?.included) return true;
    return limit.amount !== null && !ofOrg.some((shared) => holdsToo(policy, shared, limit));
  });
}

function holdsToo({ settings, routes }: CompiledPolicy, shared: Limit, own: Limit): boolean {
  const isSet = shared.amount !== null || shared.overage !== undefined;
  const isEnforced = shared.mode === "enforce" || own.mode === "observe";
  // Tokens and dollars both bound the same calls.
  const countsTheSame = shared.measure === own.measure || (isMetered(shared) && isMetered(own));
  const lasts = isPrepaid(own) ? isPrepaid(shared) : isDaily(shared);
  const ownSamples = settings.quotas[own.name]?.routes?.flatMap(samplesOf);
  const hasItsRoutes = !shared.isPartial || ownSamples?.every((one) => routes.quotas.get(shared.name)?.match(one));
  return isSet && isEnforced && countsTheSame && lasts && Boolean(hasItsRoutes);
}
