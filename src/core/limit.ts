import type { Mode } from "./controls.ts";
import { type Cycle, DEFAULT_RESET_DAY } from "./cycle.ts";
import { MEASURES, type Measure } from "./measures.ts";
import type { Overage } from "./overage.ts";
import { type WindowName, windowNamed } from "./windows.ts";

/** Whose use a limit counts. Each key, organization, end user and address has a ledger of its own. */
export const SCOPES = ["key", "org", "user", "address"] as const;

export type Scope = (typeof SCOPES)[number];

/** The policy's `hourly` and `budget` sections compile to limits with these names. Every other limit is a quota. */
export const HOURLY = "hourly";
export const BUDGET = "budget";

/** So much of one measure in one window. It travels with each call, so a ledger never holds a stale policy. */
export interface Limit {
  readonly name: string;
  readonly scope: Scope;
  readonly measure: Measure;
  /** Calls at once have none. */
  readonly window: WindowName | undefined;
  /** The day of the month on which a `month` starts. */
  readonly resetDay: number;
  /** Those that a change of that day has made irregular. */
  readonly cycles?: readonly Cycle[];
  /** `null` is no limit. */
  readonly amount: number | null;
  readonly overage?: Overage;
  /** What the request at hand takes of it, where that is not the same for every request. */
  readonly each?: number;
  /** It only holds that, until its receipt says what it cost. */
  readonly hasReceipt?: boolean;
  readonly mode: Mode;
  /** A request that it refuses is counted too. */
  readonly countsRefused: boolean;
  /** Tokens that were read from a cache do not count. */
  readonly omitsCacheReads?: boolean;
  /** Its routes leave out some requests that it could count, so it never blocks a whole key. */
  readonly isPartial?: boolean;
  readonly alertPercents: readonly number[];
}

/** As much of a limit as it takes to count against it. */
export type Counter = Pick<
  Limit,
  "name" | "measure" | "window" | "resetDay" | "cycles" | "omitsCacheReads" | "overage"
>;

export function asCounter({ name, measure, window, resetDay, cycles, omitsCacheReads, overage }: Counter): Counter {
  return { name, measure, window, resetDay, cycles, omitsCacheReads, overage };
}

/** What running calls have set aside of one limit. */
export interface Held {
  readonly held: number;
  readonly runningCalls: number;
  /** Open-ended calls that were admitted with less room than they may need. */
  readonly shortHolds: number;
}

export const NOTHING_HELD: Held = { held: 0, runningCalls: 0, shortHolds: 0 };

/** A limit, and how much of it is gone at one moment. The `amount` of a prepaid balance includes its credits. */
export interface Standing extends Limit, Held {
  readonly used: number;
  /** For an amount with overage: how much of the use is owed, at whatever price. It stays through a change of plan. */
  readonly owed?: number;
  /** Set for a prepaid balance that has had a credit: their sum, what is left of it, and the use when the last was added. */
  readonly credits?: { readonly total: number; readonly unspent: number; readonly usedAtTopUp: number };
  /** Set while a call is judged: how many others wait for room in its ledger. */
  readonly waitingCalls?: number;
  /** When a window of whole days began. */
  readonly startedAtMs: number | undefined;
  /** When more becomes available; over the limit, when a request would pass. Never, if there is no such time. */
  readonly resetAtMs: number | undefined;
  /** By the ledger's clock. */
  readonly atMs: number;
}

/** The budget with no amount, for counting against it where no policy is at hand. */
export const BARE_BUDGET: Limit = {
  name: BUDGET,
  scope: "key",
  measure: "tokens",
  window: "month",
  resetDay: DEFAULT_RESET_DAY,
  amount: null,
  mode: "enforce",
  countsRefused: false,
  alertPercents: [],
};

export function isQuota({ name }: Pick<Limit, "name">): boolean {
  return name !== HOURLY && name !== BUDGET;
}

/** How usage, logs and a `Tally` name it. */
export function tallyNameOf(limit: Pick<Limit, "name">): string {
  return isQuota(limit) ? `quota:${limit.name}` : limit.name;
}

/** Whether it counts what model calls cost, which is only known once they end. */
export function isMetered({ measure }: Pick<Limit, "measure">): boolean {
  return MEASURES[measure].counting.kind === "metered";
}

/** Whether it counts what the policy's `units` say that a route costs. */
export function isRouted({ measure }: Pick<Limit, "measure">): boolean {
  return MEASURES[measure].counting.kind === "routed";
}

/** Whether the request at hand holds a share of it, which its receipt replaces. */
export function bearsBill(limit: Limit, isModelCall: boolean): boolean {
  return isMetered(limit) ? isModelCall : limit.hasReceipt === true;
}

/** What the request at hand counts against it as it is admitted. */
export function countedAtOnce({ measure, each, hasReceipt }: Limit): number {
  const { counting } = MEASURES[measure];
  return counting.kind === "metered" || counting.kind === "running" || hasReceipt ? 0 : (each ?? counting.each);
}

export function isDaily({ window }: Pick<Limit, "window">): boolean {
  return windowNamed(window)?.kind === "daily";
}

/** Whether it is part of what a customer pays for, and not there to protect the origin. An error costs nothing of it. */
export function isSold(limit: Pick<Limit, "scope" | "measure" | "window">): boolean {
  return isRouted(limit) || (countsRequests(limit) && isDaily(limit) && limit.scope !== "address");
}

/** Whether every request counts, even the repeat of an idempotent call. */
export function countsRequests({ measure }: Pick<Limit, "measure">): boolean {
  return MEASURES[measure].counting.kind === "admitted";
}

/** Whether a request holds a place while it runs, and is charged nothing. */
export function countsRunning({ measure }: Pick<Limit, "measure">): boolean {
  return MEASURES[measure].counting.kind === "running";
}

export function isPrepaid({ window }: { readonly window: Limit["window"] | null }): boolean {
  return window === "never";
}

export function canRefuse({ mode, amount }: Pick<Limit, "mode" | "amount">): boolean {
  return mode === "enforce" && amount !== null;
}

/** Tokens by the minute say how fast a customer may go, and not how much it may spend. */
export function isPace({ measure, window }: Pick<Limit, "measure" | "window">): boolean {
  return measure === "tokens" && window === "minute";
}

/** Whether it shortens an answer, by a cap or by a cut, rather than be passed. */
export function boundsOutput(limit: Limit): boolean {
  return isMetered(limit) && canRefuse(limit) && !isPace(limit);
}

export function sumOfHeld(one: Held, other: Held, times: 1 | -1 = 1): Held {
  return {
    held: one.held + times * other.held,
    runningCalls: one.runningCalls + times * other.runningCalls,
    shortHolds: one.shortHolds + times * other.shortHolds,
  };
}

export function isSpent({ used, amount }: Standing): boolean {
  return amount !== null && used >= amount;
}

/** What is neither used nor held: infinity without a limit. */
export function roomOf({ amount, used, held }: Standing): number {
  return amount === null ? Number.POSITIVE_INFINITY : Math.max(0, amount - used - held);
}

/** What is not used, whatever is held. */
export function unusedOf({ amount, used }: Standing): number | null {
  return amount === null ? null : Math.max(0, amount - used);
}

/** What a ledger files a limit's counts under. A quota that changes its measure starts from nothing. */
export function counterOf({ name, measure }: Pick<Limit, "name" | "measure">): string {
  return `${name}:${measure}`;
}

export function named<Named extends { readonly name: string }>(all: readonly Named[], name: string): Named | undefined {
  return all.find((candidate) => candidate.name === name);
}
