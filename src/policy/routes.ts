import type { LlmApi } from "../core/llm-apis.ts";
import type { Fault } from "./faults.ts";
import { type RouteEntry, RouteTable } from "./route-table.ts";
import type { Settings } from "./schema.ts";

export interface FamilyRoute {
  readonly family: string;
  readonly cost: number;
}

export interface MeteredRoute {
  readonly api: LlmApi | undefined;
  readonly outputTokens: number;
  readonly enforceCap: boolean;
}

export type OriginSettings = NonNullable<Settings["origins"]>[number];

export type WebhookAction = "create" | "update" | "delete";

/** Every list of routes in a policy, ready to match. The table of a control that is off is empty. */
export interface Routes {
  readonly families: RouteTable<FamilyRoute>;
  readonly public: RouteTable<true>;
  readonly health: RouteTable<true>;
  readonly streams: RouteTable<true>;
  readonly webhooks: RouteTable<WebhookAction>;
  readonly metered: RouteTable<MeteredRoute>;
  readonly idempotent: RouteTable<true>;
  readonly origins: RouteTable<OriginSettings>;
}

export function compileRoutes(settings: Settings, faults: Fault[]): Routes {
  const { families = {}, budget, hourly, health, webhooks, origins = [] } = settings;
  const table = <Value>(entries: readonly RouteEntry<Value>[]): RouteTable<Value> => new RouteTable(entries, faults);
  const list = (field: string, routes: readonly string[] = []): RouteTable<true> =>
    table(entriesOf(field, routes, () => true));

  return {
    families: table(
      Object.entries(families).flatMap(([family, { routes }]) =>
        entriesOf(`families.${family}.routes`, routes, (options) => ({ family, cost: options?.cost ?? 1 })),
      ),
    ),
    public: list("public", settings.public),
    health: table(health && (hourly || budget) ? [{ route: `GET ${health}`, field: "health", value: true }] : []),
    streams: list("streams.routes", settings.streams?.routes),
    webhooks: table(webhooks ? webhookEntries(webhooks.path) : []),
    metered: table(
      budget
        ? entriesOf("budget.routes", budget.routes, (options) => ({
            api: options?.api,
            outputTokens: options?.outputTokens ?? budget.outputTokens,
            enforceCap: options?.enforceCap ?? budget.enforceCap,
          }))
        : [],
    ),
    idempotent: list("idempotency.routes", settings.idempotency?.routes),
    origins: table(
      origins.flatMap((origin, index) => entriesOf(`origins[${index}].routes`, origin.routes, () => origin)),
    ),
  };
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

function webhookEntries(path: string): RouteEntry<WebhookAction>[] {
  const field = "webhooks.path";
  return [
    { field, route: `POST ${path}`, value: "create" },
    { field, route: `POST|PUT|PATCH ${path}/:id`, value: "update" },
    { field, route: `DELETE ${path}/:id`, value: "delete" },
  ];
}
