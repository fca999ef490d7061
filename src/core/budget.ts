/** What a metered call may spend, judged before it is made. */
export interface Estimate {
  readonly promptTokens: number;
  /** The output cap of each choice. */
  readonly capTokens: number;
  readonly choices: number;
  /** Equals `capTokens`, unless the cap is Headgate's own to write in and so can be lowered to fit. */
  readonly smallestCapTokens: number;
}

export interface Balance {
  readonly usedTokens: number;
  readonly heldTokens: number;
  /** `null` is no budget. */
  readonly limitTokens: number | null;
}

export function tokensOf(estimate: Estimate, capTokens: number): number {
  return Math.min(estimate.promptTokens + capTokens * estimate.choices, Number.MAX_SAFE_INTEGER);
}

/** Keeps a total an exact, non-negative integer whatever is added to it. */
export function addTokens(totalTokens: number, changeTokens: number): number {
  return Math.min(Math.max(0, totalTokens + changeTokens), Number.MAX_SAFE_INTEGER);
}

export function isSpent({ usedTokens, limitTokens }: Balance): boolean {
  return limitTokens !== null && usedTokens >= limitTokens;
}

export function remainingTokens({ usedTokens, limitTokens }: Balance): number | null {
  return limitTokens === null ? null : Math.max(0, limitTokens - usedTokens);
}

/** The largest cap, up to the estimate's own, under which the call fits; `undefined` if none does. */
export function fittingCapTokens(balance: Balance, estimate: Estimate): number | undefined {
  if (balance.limitTokens === null) return estimate.capTokens;
  if (isSpent(balance)) return undefined;
  const outputRoomTokens = balance.limitTokens - balance.usedTokens - balance.heldTokens - estimate.promptTokens;
  const capTokens = Math.min(estimate.capTokens, Math.floor(outputRoomTokens / estimate.choices));
  return capTokens >= estimate.smallestCapTokens ? capTokens : undefined;
}

/** Which of `percents` of the budget have been used. */
export function reachedPercents({ usedTokens, limitTokens }: Balance, percents: readonly number[]): number[] {
  return limitTokens === null ? [] : percents.filter((percent) => usedTokens * 100 >= limitTokens * percent);
}
