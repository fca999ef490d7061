import {
  AMPLE_CAP_TOKENS,
  capFitting,
  costOf,
  type Estimate,
  fullCostOf,
  takesCap,
  USEFUL_CAP_TOKENS,
} from "./estimate.ts";
import { isMetered, isPace, isSpent, roomOf, type Standing, unusedOf } from "./limit.ts";
import { MEASURES } from "./measures.ts";
import { slides } from "./windows.ts";

/** How much of one limit a call gets. That follows from what is left, so other calls can delay it but not shorten it. */

/** A call whose output nothing bounds starts if its prompt and this much fit. */
const LITTLE_OUTPUT_TOKENS = 16;

/** So many calls, running or waiting, that want this share of what is left, are a crowd. */
const CROWD_CALLS = 10;
const CROWD_SHARE = 1 / 3;

/** A call whose model accepts no cap as large as this waits for the crowd instead. */
const LEAST_CROWD_CAP_TOKENS = 8000;

/** What a call holds of one limit while it runs. */
export interface Share {
  readonly amount: number;
  /** It is all the room, and less than the call may need. */
  readonly isShort: boolean;
}

/** The least that must be left of a limit for a request to run at all. */
export function leastWanted(standing: Standing, estimate: Estimate | undefined): number {
  const { counting } = MEASURES[standing.measure];
  if (counting.kind !== "metered") return standing.each ?? counting.each;
  if (!estimate || standing.amount === null) return 1;
  return Math.max(1, promptWith(estimate, standing, leastOutputTokens(standing, standing.amount, estimate)));
}

/** The room that a request waits for: that of its prompt and all the output that it is allowed, or all that is left. */
export function roomWanted(standing: Standing, estimate: Estimate | undefined): number {
  if (!estimate || !isMetered(standing)) return leastWanted(standing, undefined);
  const wanted = promptWith(estimate, standing, outputHeld(standing, estimate, capFor(standing, estimate)));
  return Math.max(1, Math.min(wanted, unusedOf(standing) ?? wanted));
}

/** The cap that a limit needs written into a call, if any. */
export function capFor(standing: Standing, estimate: Estimate | undefined): number | undefined {
  const left = unusedOf(standing);
  if (!estimate || left === null || !isMetered(standing) || isPace(standing) || !takesCap(estimate)) return undefined;
  const { bound, outputTokens, smallestCapTokens, largestCapTokens = outputTokens } = estimate;
  // A cap must also leave room for an answer after the thinking that the request asks for.
  const ampleTokens = Math.max(AMPLE_CAP_TOKENS, 2 * smallestCapTokens);
  const writable = (tokens: number): number => Math.max(smallestCapTokens, Math.min(tokens, largestCapTokens));
  const fittingTokens = capFitting(estimate, standing.measure, left);
  if (fittingTokens < outputTokens) {
    // Where half of what is left is ample, the other half stays free for the customer's other calls.
    return writable(Math.min(fittingTokens, Math.max(ampleTokens, Math.floor(fittingTokens / 2))));
  }
  // A batch of small calls would otherwise queue behind output that none of them will write.
  const { runningCalls, waitingCalls = 0, held, measure } = standing;
  const wanted = held + waitingCalls * fullCostOf(estimate, measure, outputTokens);
  const isCrowded = runningCalls + waitingCalls >= CROWD_CALLS && wanted >= left * CROWD_SHARE;
  const crowdTokens = writable(ampleTokens);
  const isWorthIt = crowdTokens >= LEAST_CROWD_CAP_TOKENS && crowdTokens < outputTokens;
  return bound === "cap-if-tight" && isCrowded && isWorthIt ? crowdTokens : undefined;
}

/** `capTokens` is the cap that is written in, which another limit may have lowered. */
export function heldShareOf(
  standing: Standing,
  estimate: Estimate | undefined,
  capTokens: number | undefined = capFor(standing, estimate),
): Share {
  if (!isMetered(standing) || !estimate)
    return { amount: isMetered(standing) ? 0 : leastWanted(standing, undefined), isShort: false };
  const [wanted, room] = [wholeShareOf(standing, estimate, capTokens), roomOf(standing)];
  return { amount: Math.min(wanted, room), isShort: wanted > room && !isPace(standing) };
}

/** What a metered call would hold if there were room for it. */
export function wholeShareOf(
  standing: Standing,
  estimate: Estimate,
  capTokens: number | undefined = capFor(standing, estimate),
): number {
  const outputTokens = outputHeld(standing, estimate, capTokens);
  return isPace(standing)
    ? promptWith(estimate, standing, outputTokens)
    : fullCostOf(estimate, standing.measure, outputTokens);
}

function leastOutputTokens(standing: Standing, amount: number, estimate: Estimate): number {
  const { bound, outputTokens, smallestCapTokens, largestCapTokens = outputTokens } = estimate;
  const everFittingTokens = capFitting(estimate, standing.measure, amount);
  if (isPace(standing)) return Math.max(0, Math.min(estimate.assumedOutputTokens, everFittingTokens));
  if (bound === "open") return LITTLE_OUTPUT_TOKENS;
  if (bound === "bounded") return outputTokens;
  if (!slides(standing.window) && !isSpent(standing)) return smallestCapTokens;
  // The room comes back, so a call had better wait for it than be cut very short.
  return Math.max(smallestCapTokens, Math.min(USEFUL_CAP_TOKENS, largestCapTokens, everFittingTokens));
}

function outputHeld(standing: Standing, estimate: Estimate, capTokens: number | undefined): number {
  return isPace(standing) ? estimate.assumedOutputTokens : (capTokens ?? estimate.outputTokens);
}

function promptWith(estimate: Estimate, { measure }: Standing, outputTokens: number): number {
  return costOf(estimate, measure, estimate.promptTokens, outputTokens * estimate.choices);
}
