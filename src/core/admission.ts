import { type Balance, type Estimate, fittingCapTokens, isSpent } from "./budget.ts";
import type { Terms } from "./terms.ts";

/** What a request asks of its key. A `repeat` only collects the answer to an earlier idempotent call. */
export type Ask =
  | { readonly kind: "request" | "repeat" }
  | { readonly kind: "metered"; readonly holdId: string; readonly estimate: Estimate };

export type KeyControl = "budget" | "hourly";

export interface Decision {
  readonly refusedBy: KeyControl | undefined;
  /** The limits that would have refused, were they enforced. */
  readonly observedBy: readonly KeyControl[];
  readonly takesSlot: boolean;
  /** For an admitted metered call, the output cap that its hold covers. */
  readonly capTokens: number | undefined;
}

/** Judges the budget and the hourly limit together, so that a refusal by one spends nothing of the other. */
export function decide(terms: Terms, hourlyUsed: number, balance: Balance, ask: Ask): Decision {
  const capTokens = ask.kind === "metered" ? fittingCapTokens(balance, ask.estimate) : undefined;

  // The budget comes first, because waiting for the hour to pass would not help.
  const exceeded: KeyControl[] = [];
  if (ask.kind === "metered" ? capTokens === undefined : ask.kind === "request" && isSpent(balance)) {
    exceeded.push("budget");
  }
  if (terms.hourly && hourlyUsed >= terms.hourly.limit) exceeded.push("hourly");

  const refusedBy = exceeded.find((control) => terms[control]?.mode === "enforce");
  if (refusedBy) {
    const takesSlot = refusedBy === "hourly" && terms.hourly?.countRefused === true;
    return { refusedBy, observedBy: [], takesSlot, capTokens: undefined };
  }
  // An observed budget must not shorten anyone's output either.
  const isFullCap = ask.kind === "metered" && terms.budget?.mode === "observe";
  return {
    refusedBy,
    observedBy: exceeded,
    takesSlot: true,
    capTokens: isFullCap ? ask.estimate.capTokens : capTokens,
  };
}
