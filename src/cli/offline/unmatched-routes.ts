import type { CompiledPolicy } from "../../policy/compile.ts";
import { routeSet } from "../../policy/route-table.ts";
import { tablesIn } from "../../policy/routes.ts";
import { healthPathOf } from "../../policy/schema.ts";
import { parseTarget, type Target } from "../../policy/target.ts";
import { ANY_VALUE, type DocumentedOperation } from "./openapi.ts";

export interface UnmatchedRoute {
  readonly field: string;
  readonly route: string;
}

/** The routes that the policy names and no operation meets. Each is probably a typo that removes a limit. */
export function unmatchedRoutes(policy: CompiledPolicy, operations: readonly DocumentedOperation[]): UnmatchedRoute[] {
  const { routes, settings, written } = policy;
  const targets = targetsOf(operations, healthPathOf(settings));
  const entries = tablesIn(routes).flatMap((table) => {
    const isPrivilege = [routes.public, routes.origins, ...routes.scopes.values()].some((other) => other === table);
    return table.entries.map(({ field, route }) => ({ field, route, isMet: isMet(route, targets, isPrivilege) }));
  });

  // One field can stand for several routes, as `webhooks.path` does, and an API need not have them all.
  return [...Map.groupBy(entries, ({ field }) => field)].flatMap(([field, own]) =>
    own[0] && isWritten(field, written) && !own.some(({ isMet }) => isMet) ? { field, route: own[0].route } : [],
  );
}

/** Documents leave out preflights, and the health check is Headgate's own. */
function targetsOf(operations: readonly DocumentedOperation[], healthPath: string | undefined): Target[] {
  const documented = operations.flatMap(({ method, knownPaths }) =>
    knownPaths.flatMap((path) => [parseTarget(method, path), parseTarget("OPTIONS", path)]),
  );
  return healthPath ? [...documented, parseTarget("GET", healthPath)] : documented;
}

/** Each route is tried alone, because one that a more specific route outranks is still no typo. */
function isMet(route: string, targets: readonly Target[], isPrivilege: boolean): boolean {
  // A parameter's pattern cannot be faulted where the document gives no value to try it on.
  const alone = routeSet([route.replace(/\/:\w+\{/g, `$&[^/]*${ANY_VALUE}[^/]*|`)]);
  return targets.some((target) => (isPrivilege ? alone.matchAsSpelled(target) : alone.match(target)));
}

/** Whether a field such as `streams.routes[0]` is in the policy itself, and not filled in as a default. */
function isWritten(field: string, written: unknown): boolean {
  // A scope's name may have dots in it, and no scope is a default.
  if (field.startsWith("scopes.")) return true;
  const steps = field.match(/[^.[\]]+/g) ?? [];
  return steps.reduce((parent, step) => Object(parent)[step], written) !== undefined;
}
