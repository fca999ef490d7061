import type { QuotaReport } from "../core/limit-text.ts";

/** Who made the request. */
export interface AdmittedCaller {
  readonly id: string;
  readonly org: string;
  readonly tier: string | undefined;
  /** The organization's end user, if the request names one. */
  readonly user?: string;
}

/** What the caller has left after this request. A control that is off, or that failed open, is missing. */
export interface Quota {
  bucket?: { readonly family: string; readonly remaining: number; readonly burst: number; readonly perMinute: number };
  hourly?: { readonly limit: number; readonly remaining: number; readonly resetAtMs: number };
  /** Before this call's own charge. The limit and the remainder are `null` for a key without a budget. */
  budget?: {
    readonly usedTokens: number;
    readonly limitTokens: number | null;
    readonly remainingTokens: number | null;
  };
  /** The policy's quotas that apply to this request, by name. */
  quotas?: Readonly<Record<string, QuotaReport>>;
}

export interface HeadgateContext {
  /** `undefined` on a public route and a CORS preflight. */
  readonly caller: AdmittedCaller | undefined;
  /** The key's scopes; `undefined` if it may call everything, or there is no caller. */
  readonly scopes: readonly string[] | undefined;
  /** The key's, over its organization's. */
  readonly metadata: Readonly<Record<string, string>>;
  /** The client's, if Cloudflare reports one. */
  readonly address: string | undefined;
  readonly quota: Readonly<Quota>;
  /**
   * States what this metered call cost, in place of any usage in its reply. Call it before the reply ends.
   * A figure that is not a whole number from 0 to 1,000,000,000 is ignored.
   */
  reportUsage(tokens: number): void;
  /** States this metered call's price in dollars, in place of the one worked out from its usage. */
  reportPrice(usd: number): void;
  /** States the units that this call cost, on a route with `most`. A handler that streams may do so until its reply ends. */
  reportUnits(units: number): void;
}

/**
 * Types `c.var.headgate`.
 *
 * @example
 * const app = new Hono<HeadgateEnv>().use(headgate(policy));
 * app.get("/v1/me", (c) => c.json(c.var.headgate.caller));
 */
export interface HeadgateEnv {
  Variables: { headgate: HeadgateContext };
}
