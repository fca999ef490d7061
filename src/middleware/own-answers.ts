import { remainingTokens } from "../core/budget.ts";
import { DAY_MS, isoTime } from "../core/time.ts";
import type { Standing } from "../objects/key.ts";
import { budgetCheckFailed } from "../wire/problems.ts";
import type { Handler } from "./call.ts";
import type { Gate } from "./gate.ts";

/** Gives the answers that need no origin, now that the request has been counted. */
export function ownAnswers({ policy }: Gate, next: Handler): Handler {
  return async (call, caller) => {
    if (call.answer) return call.answer();
    if (!policy.routes.health.match(call.target)) return next(call, caller);
    return call.standing ? call.own(health(call.standing)) : call.refuse(budgetCheckFailed);
  };
}

function health({ hourly, balance, cycle, atMs }: Standing): Response {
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
  return Response.json(body, { headers: { "Cache-Control": "no-store" } });
}
