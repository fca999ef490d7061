import type { Policy } from "./schema.ts";

export { PolicyError } from "./compile.ts";
export type { AuthLookup, CostFunction, Identity, Policy, Refusal } from "./schema.ts";

/**
 * Gives a policy its types. It is validated when `headgate()` or `createGateway()` receives it.
 *
 * @example
 * export default definePolicy({ brand: "Acme", families: { default: { burst: 60, perMinute: 120 } } });
 */
export function definePolicy(policy: Policy): Policy {
  return policy;
}
