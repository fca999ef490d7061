import { compileOrigin } from "./origin.ts";
import { OriginTable } from "./origin-table.ts";
import { type RouteEntry, RouteTable, routeSet } from "./route-table.ts";
import { type CostFunction, healthPathOf, type Settings } from "./schema.ts";

export interface FamilyRoute {
  readonly family: string;
  readonly cost: number | CostFunction;
}

/** A route's own settings over the budget's. */
export type MeteredRoute = Omit<Exclude<NonNullable<Settings["budget"]>["routes"][number], string>, "route">;

/** Every list of routes in a policy, ready to match. The table of a control that is off is empty. */
export interface Routes {
  readonly families: RouteTable<FamilyRoute>;
  readonly public: RouteTable<true>;
  readonly closed: RouteTable<true>;
  readonly scopes: ReadonlyMap<string, RouteTable<true>>;
  readonly health: RouteTable<true>;
  readonly streams: RouteTable<true>;
  /** Apart, because one request can read as more than one of them. */
  readonly webhooks: Readonly<Record<"create" | "update" | "delete", RouteTable<true>>>;
  readonly metered: RouteTable<MeteredRoute>;
  /** The name of a kind of unit. */
  readonly units: RouteTable<string>;
  /** By name, for the quotas that list routes. */
  readonly quotas: ReadonlyMap<string, RouteTable<true>>;
  readonly idempotent: RouteTable<true>;
  readonly origins: OriginTable;
}

export function compileRoutes(settings: Settings): Routes {
  const { families = {}, scopes = {}, units = {}, quotas, budget, webhooks, origins = [] } = settings;
  const healthPath = healthPathOf(settings);
  const familyEntries = Object.entries(families).flatMap(([family, { routes }]) =>
    entriesOf(`families.${family}.routes`, routes, (options) => ({ family, cost: options?.cost ?? 1 })),
  );
  const metered = new RouteTable(
    entriesOf("budget.routes", budget?.routes ?? [], (options) => ({
      api: options?.api,
      outputTokens: options?.outputTokens ?? budget?.outputTokens,
      enforceCap: options?.enforceCap ?? budget?.enforceCap,
      capField: options?.capField ?? budget?.capField,
      askUsage: options?.askUsage ?? budget?.askUsage,
      model: options?.model ?? budget?.model,
    })),
  );
  const originEntries = origins
    .map((origin) => compileOrigin(origin, metered))
    .flatMap((origin, index) => entriesOf(`origins[${index}].routes`, origin.routes, () => origin));
  const routedQuotas = Object.entries(quotas).filter(([, { routes }]) => routes);

  return {
    families: new RouteTable(familyEntries),
    public: list("public", settings.public),
    closed: list("closed", settings.closed),
    scopes: new Map(Object.entries(scopes).map(([name, routes]) => [name, list(`scopes.${name}`, routes)])),
    health: one("health", healthPath && `GET ${healthPath}`),
    streams: list("streams.routes", settings.streams?.routes),
    webhooks: {
      create: one("webhooks.path", webhooks && `POST ${webhooks.path}`),
      update: one("webhooks.path", webhooks && `POST|PUT|PATCH ${webhooks.path}/:id`),
      delete: one("webhooks.path", webhooks && `DELETE ${webhooks.path}/:id`),
    },
    metered,
    units: new RouteTable(
      Object.entries(units).flatMap(([name, { routes }]) => entriesOf(`units.${name}.routes`, routes, () => name)),
    ),
    quotas: new Map(routedQuotas.map(([name, { routes }]) => [name, list(`quotas.${name}.routes`, routes)])),
    idempotent: list("idempotency.routes", settings.idempotency?.routes),
    origins: new OriginTable(originEntries),
  };
}

/** All the tables in `Routes`. */
export function tablesIn(value: unknown): RouteTable<unknown>[] {
  if (value instanceof RouteTable) return [value];
  if (typeof value !== "object" || value === null) return [];
  return (value instanceof Map ? [...value.values()] : Object.values(value)).flatMap(tablesIn);
}

/** Every route that the policy names, for whatever purpose. */
export function allRoutes(routes: Routes): RouteTable<true> {
  return routeSet(tablesIn(routes).flatMap(({ entries }) => entries.map(({ route }) => route)));
}

function list(field: string, routes: readonly string[] = []): RouteTable<true> {
  return new RouteTable(entriesOf(field, routes, () => true));
}

function one(field: string, route: string | undefined): RouteTable<true> {
  return new RouteTable(route ? [{ field, route, value: true }] : []);
}

function entriesOf<Options extends { readonly route: string }, Value>(
  field: string,
  routes: readonly (string | Options)[],
  toValue: (options: Options | undefined) => Value,
): RouteEntry<Value>[] {
  return routes.map((item, index) => ({
    field: `${field}[${index}]`,
    route: typeof item === "string" ? item : item.route,
    value: toValue(typeof item === "string" ? undefined : item),
  }));
}
