import { allowsModel } from "../core/models.ts";
import type { OriginTrace } from "../core/names.ts";
import { fromAllApis } from "../metering/apis/list.ts";
import { hostOf, type Origin } from "./origin.ts";
import { isTie, type RouteEntry, RouteTable, type Row } from "./route-table.ts";
import { decodePath, type Target } from "./target.ts";

const APIS = fromAllApis((api) => api.signs);

/** The origins by route. Several may list one: for different APIs, for different models, or to be tried in turn. */
export class OriginTable extends RouteTable<Origin> {
  /** In the policy's order. An entry that is there twice counts once. */
  readonly all: readonly Origin[];

  constructor(entries: readonly RouteEntry<Origin>[]) {
    super(entries, (a, b) => (areMistakable(a, b) ? "remove one, or give each a `name` of its own" : undefined));
    this.all = [...new Map(entries.map(({ value }) => [JSON.stringify(value), value])).values()];
  }

  /** If a model can decide where a request goes: every entry that has its route, however loosely. */
  byModel(target: Target): Origin[] | undefined {
    const rows = this.all.some(({ models }) => models) ? this.matchAllStrictly(target) : undefined;
    return rows?.some(({ value }) => value.models) ? this.#inOrder(rows) : undefined;
  }

  /**
   * The entries that serve a request, in the order in which to try them. `models` are those that a call names. An entry
   * that names them too serves it by any of its routes, and another only by the most specific route that there is.
   */
  serving(target: Target, headers?: Headers, models?: readonly string[]): Origin[] {
    const listed = this.matchAllStrictly(target);
    if (listed.length < 2 && !listed[0]?.value.models) return listed.map(({ value }) => value);
    const named = models ?? modelAskedAbout(target);
    const rows = named ? listed.filter(({ value }) => servesAll(value, named)) : listed;
    const best = mostSpecific(rows);
    const origins = this.#inOrder(rows.filter((row) => best.includes(row) || (named && row.value.models)));
    return ofClientsApi(named ? origins : generalFirst(origins), target, headers);
  }

  /** For a list of models: the entries that have each part of it, the main part first. */
  partsOfList(target: Target, headers?: Headers): Origin[][] {
    const byModels = Map.groupBy(this.matchAllStrictly(target), ({ value }) => value.models?.join());
    const origins = generalFirst(this.#inOrder([...byModels.values()].flatMap(mostSpecific)));
    return [...Map.groupBy(ofClientsApi(origins, target, headers), ({ models }) => models?.join()).values()];
  }

  traceOf(origin: Origin): OriginTrace {
    const host = hostOf(origin);
    return [origin.name, host, this.#atHost(host).findIndex(({ name }) => name === origin.name)];
  }

  /** What an entry is called now. One that is gone keeps its name. */
  nameNow([name, host, place]: OriginTrace): string {
    return this.all.some((origin) => origin.name === name) ? name : (this.#atHost(host)[place]?.name ?? name);
  }

  #atHost(host: string): Origin[] {
    return this.all.filter((origin) => hostOf(origin) === host);
  }

  #inOrder(rows: readonly Row<Origin>[]): Origin[] {
    return this.all.filter((origin) => rows.some(({ value }) => value === origin));
  }
}

/** The model of `GET /v1/models/:id`. */
export function modelAskedAbout({ method, path }: Target): [string] | undefined {
  const name = method === "GET" ? /^(?:\/[\w-]+)?\/v\d\w*\/models\/(.+?)\/?$/i.exec(decodePath(path))?.[1] : undefined;
  return name === undefined ? undefined : [name];
}

/** An entry that has no price for a call would give it away, so it is left out if another has one. */
export function pricedAmong<Choice>(
  choices: readonly Choice[],
  hasPrice: (choice: Choice) => boolean,
): readonly Choice[] {
  const priced = choices.filter(hasPrice);
  return priced.length > 0 ? priced : choices;
}

/** Only `*` serves a call that names no model. */
function servesAll({ models: patterns }: Origin, models: readonly string[]): boolean {
  return !patterns || (models.length > 0 ? models : [""]).every((model) => allowsModel(patterns, model));
}

function mostSpecific(rows: readonly Row<Origin>[]): Row<Origin>[] {
  return rows.filter((row) => isTie(row, rows[0] ?? row));
}

export function generalFirst(origins: readonly Origin[]): Origin[] {
  return origins.toSorted((a, b) => Number(servesAll(b, [])) - Number(servesAll(a, [])));
}

/** On a path that APIs have in common, leaves out those of another API than the client's, or else than the first's. */
function ofClientsApi(origins: Origin[], { method, path }: Target, headers: Headers | undefined): Origin[] {
  if (origins.length < 2 || APIS.some(({ route }) => route.test(`${method} ${path}`))) return origins;
  const served = origins.flatMap(apisOf);
  const spoken =
    APIS.find(({ header }) => header && headers && sends(headers, header)) ?? APIS.find(({ header }) => !header);
  const chosen = served.find((api) => api === spoken) ?? served[0];
  return origins.filter((origin) => apisOf(origin).length === 0 || apisOf(origin).some((api) => api === chosen));
}

/** They can serve one call, and no receipt or stored id would tell which did. */
function areMistakable(a: Origin, b: Origin): boolean {
  const [ofA, ofB] = [apisOf(a), apisOf(b)];
  const shareApi = ofA.length === 0 || ofB.length === 0 || ofA.some((api) => ofB.includes(api));
  const covers = (one: Origin, { models = ["*"] }: Origin): boolean => models.some((model) => servesAll(one, [model]));
  return a.name === b.name && shareApi && (covers(a, b) || covers(b, a));
}

function apisOf({ routes }: Origin): typeof APIS {
  return APIS.filter((api) => routes.some((route) => api.route.test(route)));
}

/** A browser's preflight only names the headers that its request will have. */
function sends(headers: Headers, name: string): boolean {
  return headers.has(name) || (headers.get("access-control-request-headers") ?? "").includes(name);
}
