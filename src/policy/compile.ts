import type { Rules } from "../core/terms.ts";
import { Pricer } from "../pricing/pricer.ts";
import { inconsistencies } from "./consistency.ts";
import { compileFamilies, type Family } from "./families.ts";
import { check, describeFault, type Fault } from "./faults.ts";
import { type AddressRange, parseRanges } from "./fields.ts";
import { compileRules } from "./limits.ts";
import { compileRoutes, type Routes, tablesIn } from "./routes.ts";
import { credentialHeadersOf, type Policy, policySchema, type Settings } from "./schema.ts";

/** A valid policy, in the form that requests are checked against. */
export interface CompiledPolicy {
  /** As it was given. */
  readonly written: Policy;
  /** How new the live changes in it are. The file by itself has 0. */
  readonly revision: number;
  readonly settings: Settings;
  readonly routes: Routes;
  /** Empty when buckets are off. */
  readonly families: ReadonlyMap<string, Family>;
  readonly rules: Rules;
  readonly pricer: Pricer | undefined;
  /** In lower case. */
  readonly credentialHeaders: readonly string[];
  readonly credentialParameters: readonly string[];
  readonly exemptRanges: readonly AddressRange[];
}

export class PolicyError extends Error {
  override readonly name = "PolicyError";
  readonly faults: readonly Fault[];

  constructor(faults: readonly Fault[]) {
    super(["The Headgate policy is not valid:", ...faults.map((fault) => `  - ${describeFault(fault)}`)].join("\n"));
    this.faults = faults;
  }
}

/** @throws {PolicyError} with the path and the fix of each field that is wrong. */
export function compilePolicy(policy: unknown): CompiledPolicy {
  const { value: settings, faults: shapeFaults } = check(policySchema, policy);
  if (shapeFaults) throw new PolicyError(shapeFaults);

  const routes = compileRoutes(settings);
  const compiled: CompiledPolicy = {
    written: policy as Policy,
    revision: 0,
    settings,
    routes,
    families: compileFamilies(settings),
    rules: compileRules(settings, routes),
    pricer: settings.prices && new Pricer(settings.prices),
    credentialHeaders: credentialHeadersOf(settings).map((name) => name.toLowerCase()),
    credentialParameters: [settings.credentialQuery ?? []].flat(),
    exemptRanges: parseRanges(settings.address.exempt),
  };
  const faults = [...tablesIn(routes).flatMap((table) => table.faults), ...inconsistencies(compiled)];
  if (faults.length > 0) throw new PolicyError(faults);
  return compiled;
}
