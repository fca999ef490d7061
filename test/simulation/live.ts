import type { Address, Isolate, Span } from "./history.ts";
import type { Rules } from "./settings.ts";

/** The record of the live settings: what the operator asked for, what was saved, and how it travelled. */

/** Values of a policy by their paths, such as `families.reads.burst`. Dollars are whole micro-dollars. */
export type Values = Record<string, unknown>;

export const INHERIT = "inherit";

/** The path of the tier itself. Some files lack it, and then the operator makes it. */
export const TIER = "tiers.pro";

export const CONTINENTS = ["NA", "EU"] as const;

export const REGISTRY: Address = "Registry/registry";
export const SPARE_COPY = copyAt("Organization", "spare");

export interface LiveEdit extends Span {
  values: Values;
  untilWallMs?: number;
  /** The revision of the edit that it undoes, whose `values` it has. */
  undoes?: number;
  /** The deployment that served it. */
  rules: Rules;
}

/** What the admin API gave as the values in force. */
export interface ShownSettings extends Span {
  values: Values;
  revision: number;
  isEverywhere: boolean;
  rules: Rules;
}

/** One write of the Registry's. */
export interface Save {
  at: number;
  /** When its Worker sent it, which may be long before. */
  wallMs: number;
  revision: number;
  /** The paths whose changes a deployment ended. An operator's edit has none. */
  ended?: string[];
}

/** A call that the Registry made to a copy. */
export interface Sending {
  copy: Address;
  at: number;
  revision: number;
  hasFault: boolean;
}

/** A call that a Worker made to a copy. */
export interface Reading {
  /** Missing for the admin API's. */
  isolate: Isolate | undefined;
  copy: Address;
  sentAt: number;
  knownRevision: number;
  hasFault: boolean;
  answer?: { at: number; revision: number };
}

export class LiveHistory {
  readonly deployments: { at: number; rules: Rules }[] = [];
  readonly edits: LiveEdit[] = [];
  readonly shown: ShownSettings[] = [];
  readonly saves: Save[] = [];
  readonly sendings: Sending[] = [];
  readonly arrivals: Omit<Sending, "hasFault">[] = [];
  readonly readings: Reading[] = [];
  /** When the Registry's alarm was due, and was kept waiting. */
  readonly lateAlarms: Span[] = [];
}

export function copyOn(continent: string): Address {
  return copyAt("Key", continent);
}

export function isCopy(address: Address): boolean {
  return address.includes("/#settings:");
}

export function isUnder(path: string, outer: string): boolean {
  return `${path}.`.startsWith(`${outer}.`);
}

/** All that the operator may change, with the value that `rules` give it. */
export function valuesOf(rules: Rules): Values {
  const { families, hourly, budget, quotas, ownPrices, markup } = rules;
  const pro = rules.hasPro ? rules.pro : undefined;
  const values: Values = {
    closed: rules.closed,
    "streams.perOrg": rules.streams,
    "webhooks.perOrg": rules.webhooks,
    [`${TIER}.families.reads.burst`]: pro?.reads.burst,
    [`${TIER}.families.reads.perMinute`]: pro?.reads.perMinute,
    [`${TIER}.streams.perOrg`]: pro?.streams,
    ...(hourly && { "hourly.limit": hourly.limit, [`${TIER}.hourly.limit`]: pro?.hourlyLimit }),
    ...(budget && { "budget.tokens": budget.tokens, [`${TIER}.budget.tokens`]: pro?.tokens }),
    ...(budget && { "prices.models.small": ownPrices.small, "prices.models.large": ownPrices.large }),
    ...(markup && { "prices.markup": markup }),
  };
  for (const [name, { burst, perMinute }] of Object.entries(families)) {
    values[`families.${name}.burst`] = burst;
    values[`families.${name}.perMinute`] = perMinute;
  }
  for (const { name, measure, amount, proAmount } of quotas) {
    values[`quotas.${name}.${measure}`] = amount;
    values[`${TIER}.quotas.${name}`] = pro && proAmount;
  }
  return values;
}

/** The rules that have these values. What the tier does not set is the policy's. */
export function rulesWith(file: Rules, values: Values): Rules {
  const at = <Value>(path: string) => values[path] as Value;
  const ofTier = (path: string) => at<number>(`${TIER}.${path}`) ?? at<number>(path);
  const rateOf = (name: string, numberAt: (path: string) => number = at) => ({
    burst: numberAt(`families.${name}.burst`),
    perMinute: numberAt(`families.${name}.perMinute`),
  });
  return {
    ...file,
    closed: at("closed"),
    families: { reads: rateOf("reads"), writes: rateOf("writes"), default: rateOf("default") },
    hourly: file.hourly && { ...file.hourly, limit: at("hourly.limit") },
    budget: file.budget && { ...file.budget, tokens: at("budget.tokens") },
    ownPrices: { small: at("prices.models.small"), large: at("prices.models.large") },
    markup: at("prices.markup"),
    quotas: file.quotas.map((quota) => ({
      ...quota,
      amount: at(`quotas.${quota.name}.${quota.measure}`),
      proAmount: at(`${TIER}.quotas.${quota.name}`),
    })),
    streams: at("streams.perOrg"),
    webhooks: at("webhooks.perOrg"),
    pro: {
      reads: rateOf("reads", ofTier),
      hourlyLimit: ofTier("hourly.limit"),
      tokens: ofTier("budget.tokens"),
      streams: ofTier("streams.perOrg"),
    },
  };
}

function copyAt(objectClass: "Key" | "Organization", place: string): Address {
  return `${objectClass}/${`#settings:${place}`.padEnd(257)}`;
}
