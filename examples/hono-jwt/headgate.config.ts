import { definePolicy, type Identity } from "headgate";
import type { Context } from "hono";
import { verify } from "hono/jwt";

/** Reads the caller from a JWT with the claims `sub`, and optionally `org` and `plan`. */
async function identify(c: Context<{ Bindings: { JWT_SECRET?: string } }>): Promise<Identity | null> {
  const secret = c.env.JWT_SECRET;
  // A throw is a 503: the fault is ours, not the caller's.
  if (!secret) throw new Error("The secret JWT_SECRET is not set.");

  const jwt = c.req.header("Authorization")?.match(/^Bearer +(\S+)$/i)?.[1];
  const claims = jwt ? await verify(jwt, secret, "HS256").catch(() => null) : null;
  if (!claims || !isName(claims.sub)) return null;
  const { sub, org, plan } = claims;
  return { id: sub, org: isName(org) ? org : undefined, tier: isName(plan) ? plan : undefined };
}

function isName(claim: unknown): claim is string {
  return typeof claim === "string" && claim !== "";
}

export default definePolicy({
  brand: "Acme",
  auth: identify,
  public: ["GET /status"],
  families: { default: { burst: 10, perMinute: 10 } },
  budget: { tokens: 100_000, routes: ["POST /v1/word-count"], outputTokens: 0 },
  tiers: { pro: { families: { default: { burst: 100, perMinute: 600 } } } },
});
