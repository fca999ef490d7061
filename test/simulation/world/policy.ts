import type { Rate, Rules } from "../history.ts";
import type { Random } from "../platform/random.ts";

/** Numbers small enough that a few minutes of traffic meet every limit. */

export function randomRate(random: Random): Rate {
  return { burst: random.pick([3, 8, 20, 60]), perMinute: random.pick([7, 60, 240, 1200]) };
}

export function randomHourlyLimit(random: Random): number {
  return random.pick([15, 60, 150, 5000, 5000]);
}

export function randomBudget(random: Random): number {
  return random.pick([12_000, 50_000, 150_000, 5_000_000]);
}

/** A later deployment has other numbers, and the same controls on. */
export function randomRules(random: Random, earlier?: Rules): Rules {
  const hasHourly = earlier ? earlier.hourly !== undefined : random.chance(0.8);
  const hasBudget = earlier ? earlier.budget !== undefined : random.chance(hasHourly ? 0.9 : 0.5);
  const roomy = () => ({ burst: random.pick([10, 40]), perMinute: random.pick([120, 900]) });
  const hourly = {
    limit: randomHourlyLimit(random),
    window: random.pick(["sliding", "sliding", "fixed"]),
    countRefused: random.chance(0.25),
  };
  const budget = { tokens: randomBudget(random), onOutage: random.pick(["refuse-metered", "refuse-all"]) };
  return {
    families: { reads: randomRate(random), writes: roomy(), default: roomy() },
    hourly: hasHourly ? hourly : undefined,
    budget: hasBudget ? budget : undefined,
    streams: random.between(1, 4),
    webhooks: random.between(2, 6),
    pro: { reads: randomRate(random), hourlyLimit: 400, tokens: 300_000, streams: 5 },
  };
}

export function policyOf({ families, hourly, budget, streams, webhooks, pro }: Rules): object {
  return {
    brand: "Acme",
    families: {
      reads: { ...families.reads, routes: ["GET /*", { route: "GET /v1/report", cost: 3 }] },
      writes: { ...families.writes, routes: ["POST|DELETE /v1/webhooks/*", "POST /v1/things"] },
      default: families.default,
    },
    hourly,
    budget: budget && { ...budget, routes: [{ route: "POST /v1/chat", api: "openai-chat" }] },
    idempotency: { routes: ["POST /v1/chat"] },
    streams: { perOrg: streams, routes: ["GET /v1/events"] },
    webhooks: { perOrg: webhooks, path: "/v1/webhooks" },
    tiers: {
      pro: {
        families: { reads: pro.reads },
        streams: { perOrg: pro.streams },
        hourly: hourly && { limit: pro.hourlyLimit },
        budget: budget && { tokens: pro.tokens },
      },
    },
  };
}
