import { remainingTokens } from "../core/budget.ts";
import { remainingSlots } from "../core/window.ts";
import type { Standing } from "../objects/key.ts";
import {
  budgetHeaderNames,
  HOURLY_HEADERS,
  withholdHeaders,
  writeBudgetHeaders,
  writeHourlyHeaders,
} from "../wire/limit-headers.ts";
import type { Handler } from "./call.ts";
import type { Quota } from "./context.ts";
import { type Account, isFresh } from "./directory.ts";
import type { Gate } from "./gate.ts";

/** Puts the key's hourly and budget headers on every authenticated response, whichever control made it. */
export function standingHeaders({ policy }: Gate, next: Handler): Handler {
  const { hourly, budget, brand } = policy.settings;
  if (!hourly && !budget) return next;
  const names = budgetHeaderNames(brand);

  return async (call, caller) => {
    const response = await next(call, caller);
    // A request that its bucket refused never asked the key.
    const standing = call.standing === undefined ? recentStanding(caller.account) : call.standing;
    if (standing?.hourly) writeHourlyHeaders(call.headers, standing.hourly);
    else if (hourly) withholdHeaders(call.headers, HOURLY_HEADERS);
    if (budget && standing) writeBudgetHeaders(call.headers, names, standing.balance);
    else if (budget) withholdHeaders(call.headers, [names.used, names.limit]);
    return response;
  };
}

export function quotaOf({ hourly, balance }: Standing, hasBudgetControl: boolean): Quota {
  const { usedTokens, limitTokens } = balance;
  return {
    ...(hourly && {
      hourly: { limit: hourly.limit, remaining: remainingSlots(hourly), resetAtMs: hourly.resetAtMs },
    }),
    ...(hasBudgetControl && { budget: { usedTokens, limitTokens, remainingTokens: remainingTokens(balance) } }),
  };
}

/** Keeps a settlement's result for the refusals that do not ask the key. */
export function noteUsedTokens(account: Account, usedTokens: number): void {
  const { verdict } = account;
  if (verdict && !verdict.denial) account.verdict = { ...verdict, standing: withUsed(verdict.standing, usedTokens) };
}

export function withUsed(standing: Standing, usedTokens: number): Standing {
  return { ...standing, balance: { ...standing.balance, usedTokens } };
}

function recentStanding(account: Account): Standing | undefined {
  return account.verdict?.denial || !isFresh(account, Date.now()) ? undefined : account.verdict?.standing;
}
