import { isSameValue } from "../core/same-value.ts";
import type { Fault } from "./faults.ts";
import { parseRoute, type RoutePattern } from "./route-pattern.ts";
import { type Reading, samplesOf, type Target } from "./target.ts";

export interface RouteEntry<Value> {
  readonly route: string;
  /** Where the policy says so, for error messages. */
  readonly field: string;
  readonly value: Value;
}

export type Row<Value> = RouteEntry<Value> & RoutePattern;

/** What to do about a tie between routes of two different values, unless they may tie. */
type TieAdvice<Value> = (a: Value, b: Value) => string | undefined;

const TIE_ADVICE = "remove one, or make it more specific";

/** Routes, of which the most specific match wins whatever their order. */
export class RouteTable<Value> {
  /** As the policy gives them. */
  readonly entries: readonly RouteEntry<Value>[];
  /** Each route that cannot be read, and each tie that there is advice for. */
  readonly faults: Fault[] = [];
  readonly #rows: Row<Value>[] = [];

  constructor(entries: readonly RouteEntry<Value>[], advise: TieAdvice<Value> = () => TIE_ADVICE) {
    this.entries = entries;
    for (const entry of entries) {
      const patterns = parseRoute(entry.route);
      if (typeof patterns === "string") this.faults.push({ field: entry.field, message: patterns });
      else for (const pattern of patterns) this.#add({ ...entry, ...pattern }, advise);
    }
    this.#rows.sort((a, b) => compareText(b.specificity, a.specificity) || compareText(a.route, b.route));
  }

  /** For limits: the most specific route that any reading of the request matches. */
  match(target: Target): RouteEntry<Value> | undefined {
    // Every request is matched against a dozen tables, of which most policies leave most empty.
    if (this.#rows.length === 0) return undefined;
    const best = this.#find(target.readings);
    const guess = target.suffixless.length > 0 ? this.#find(target.suffixless) : undefined;
    return guess && guess.specificity > (best?.specificity ?? "") ? guess : best;
  }

  /** Whether a route of any method has the request's path. */
  hasPath({ readings, suffixless }: Target): boolean {
    const hasRow = ({ path }: Reading): boolean => this.#rows.some((row) => row.anyCase.test(path));
    return readings.some(hasRow) || suffixless.some(hasRow);
  }

  /** For privileges: a route that the request matches as it is spelled, and in every reading. */
  matchStrictly(target: Target): RouteEntry<Value> | undefined {
    return this.#rows.find((row) => matchesStrictly(row, target));
  }

  /** All such routes, the most specific first. */
  matchAllStrictly(target: Target): Row<Value>[] {
    return this.#rows.filter((row) => matchesStrictly(row, target));
  }

  /** A route that the request matches as it is spelled, whatever else it might be read as. */
  matchAsSpelled({ method, spelledPath }: Target): RouteEntry<Value> | undefined {
    return this.#rows.find((row) => takesMethod(row, method) && row.exactCase.test(spelledPath));
  }

  /** Whether one request can have both `route` and one of these. A route with a pattern does not match its own text. */
  overlaps(route: string): boolean {
    const alone = routeSet([route]);
    const isWithin = (inner: string, table: RouteTable<unknown>): boolean =>
      samplesOf(inner).some((sample) => table.match(sample));
    return isWithin(route, this) || this.entries.some((entry) => entry.route === route || isWithin(entry.route, alone));
  }

  #find(readings: readonly Reading[]): Row<Value> | undefined {
    return this.#rows.find((row) => readings.some((reading) => matches(row, reading)));
  }

  #add(row: Row<Value>, advise: TieAdvice<Value>): void {
    const conflicts = ({ value }: Row<Value>): boolean =>
      !isSameValue(value, row.value) && advise(value, row.value) !== undefined;
    const rival = this.#rows.find((other) => isTie(row, other) && conflicts(other));
    if (rival) {
      const message = `("${row.route}") ties with ${rival.field} ("${rival.route}"); ${advise(rival.value, row.value)}`;
      this.faults.push({ field: row.field, message });
    }
    this.#rows.push(row);
  }
}

/** For routes that say no more than whether they match. */
export function routeSet(routes: readonly string[]): RouteTable<true> {
  return new RouteTable([...new Set(routes)].map((route) => ({ route, field: "", value: true })));
}

function matches(pattern: RoutePattern, { method, path }: Reading): boolean {
  return takesMethod(pattern, method) && pattern.anyCase.test(path);
}

function matchesStrictly(pattern: RoutePattern, { spelledPath, readings }: Target): boolean {
  return pattern.exactCase.test(spelledPath) && readings.every((reading) => matches(pattern, reading));
}

function takesMethod(pattern: RoutePattern, method: string): boolean {
  return pattern.methods?.includes(method) ?? true;
}

export function isTie(a: RoutePattern, b: RoutePattern): boolean {
  return (
    a.specificity === b.specificity &&
    a.anyCase.source.toLowerCase() === b.anyCase.source.toLowerCase() &&
    (a.methods?.some((method) => b.methods?.includes(method)) ?? true)
  );
}

function compareText(a: string, b: string): number {
  return Number(a > b) - Number(a < b);
}
