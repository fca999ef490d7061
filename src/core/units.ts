import type { ChargeLine } from "./charge.ts";
import { NO_TOKENS } from "./usage.ts";

/** What one request costs by the policy's `units`. */
export interface Units {
  /** Usage is kept by it. */
  readonly name: string;
  readonly amount: number;
  /** The amount is the most that it can cost, and its reply states the charge. */
  readonly isStated: boolean;
  /** It holds the amount until its receipt replaces that. Otherwise it is counted as it is admitted, like a request. */
  readonly hasReceipt: boolean;
}

/** None, for no units. */
export function unitLines(name: string, units: number): ChargeLine[] {
  return units === 0 ? [] : [{ ...NO_TOKENS, model: name, microUsd: 0, units }];
}

/** Whatever a reply states, the customer is never credited, and never charged more than was held. */
export function chargeable(stated: number, most: number): number {
  return Math.min(Math.max(Math.floor(stated) || 0, 0), most);
}
