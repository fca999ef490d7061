import type { BudgetReading } from "../wire/read-limit-headers.ts";

const WARNING_SHARE = 0.8;

/** Picks out the reading with which a budget passes 80%. */
export class BudgetWatch {
  #warnedAtLimitTokens: number | undefined;

  isNewWarning({ usedTokens, limitTokens }: BudgetReading): boolean {
    // A late reply can show a little less than the one before it. Only a new cycle shows far less.
    if (usedTokens < (limitTokens * WARNING_SHARE) / 2) this.#warnedAtLimitTokens = undefined;
    if (usedTokens < limitTokens * WARNING_SHARE || this.#warnedAtLimitTokens === limitTokens) return false;
    this.#warnedAtLimitTokens = limitTokens;
    return true;
  }
}
