import { UNITS_PER_REQUEST } from "./bucket.ts";
import { MINUTE_MS } from "./time.ts";

/** What a caller asks of a bucket, admitted or not. An observed limit is sized from it. */
export interface Demand {
  /** How far below full a bucket of unlimited size would be. */
  readonly debtUnits: number;
  readonly requestsThisMinute: number;
  readonly atMs: number;
}

export function addDemand(before: Demand | undefined, perMinute: number, cost: number, nowMs: number): Demand {
  const { debtUnits, requestsThisMinute, atMs } = before ?? { debtUnits: 0, requestsThisMinute: 0, atMs: nowMs };
  const isSameMinute = Math.floor(atMs / MINUTE_MS) === Math.floor(nowMs / MINUTE_MS);
  return {
    debtUnits: Math.max(0, debtUnits - Math.max(0, nowMs - atMs) * perMinute) + cost * UNITS_PER_REQUEST,
    requestsThisMinute: (isSameMinute ? requestsThisMinute : 0) + cost,
    atMs: nowMs,
  };
}

export function neededBurst(demand: Demand): number {
  return Math.ceil(demand.debtUnits / UNITS_PER_REQUEST);
}
