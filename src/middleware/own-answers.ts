import { remainingTokens } from "../core/budget.ts";
import { DAY_MS, isoTime } from "../core/time.ts";
import type { Standing } from "../objects/key.ts";
import { budgetCheckFailed } from "../wire/problems.ts";
import type { Call, Handler } from "./call.ts";
import type { Gate } from "./gate.ts";

/** Gives the answers that need no origin, now that the request has been counted. */
export function ownAnswers({ policy }: Gate, next: Handler): Handler {
  return (call, caller) => {
    if (call.answer) return call.answer();
    if (!policy.routes.health.match(call.target)) return next(call, caller);
    return call.standing ? health(call, call.standing) : call.refuse(budgetCheckFailed);
  };
}

function health(call: Call, { hourly, balance, cycle, atMs }: Standing): Response {
  const body = {
    status: "ok",
    key: { rate_limit_per_hour: hourly?.limit ?? null, monthly_token_budget: balance.limitTokens },
    budget: {
      used: balance.usedTokens,
      limit: balance.limitTokens,
      remaining: remainingTokens(balance),
      cycle_started_at: isoTime(cycle.startDay * DAY_MS),
    },
    timestamp: isoTime(atMs),
  };
  return call.answerOpenly(JSON.stringify(body), 200, {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",
  });
}
