import QuickLRU from "quick-lru";
import { isAdminPath } from "../admin/mount.ts";
import type { Outgoing } from "../pipeline/origin.ts";
import { type Origin, type Rewrite, rewriteFor, rewritten } from "../policy/origin.ts";
import { isThirdParty } from "../policy/schema.ts";
import { withoutCredentials } from "../wire/credentials.ts";
import type { Problem } from "../wire/problem.ts";
import { misconfigured, routeNotFound } from "../wire/problems.ts";

/** Where a request goes. Nothing in the request has a say in the host. */
export interface Destination {
  readonly url: string;
  /** What is put before a request's path; missing for a service binding that is called by the client's own URL. */
  readonly baseUrl: string | undefined;
  readonly rewrite: Rewrite | undefined;
  /** A service binding, if it does not go over the network. */
  readonly service: Fetcher | undefined;
  readonly secretHeaders: readonly (readonly [name: string, value: string])[];
  /** The secrets in those headers, which no error may show. None if the origin is the operator's own. */
  readonly secrets: readonly string[];
  /** Set if it is the operator's account at a third party, which must not learn of the customer, nor the customer of it. */
  readonly thirdParty: Origin | undefined;
  /** That third party sells models, and this request uses the operator's account there. */
  readonly isProvider: boolean;
  readonly getsCredential: boolean;
  readonly getsProof: boolean;
}

const NO_ORIGIN =
  'Headgate has no origin. Add to wrangler.toml: [vars] ORIGIN_URL = "https://origin.example.com", or a service binding named ORIGIN.';

/** By address, so that no request has to parse one. */
const baseUrls = new QuickLRU<unknown, string>({ maxSize: 100 });

/** Without an entry of `origins`, it is the operator's one origin. */
export function destinationOf({ incoming, origin, caller }: Outgoing): Destination | Problem {
  const { policy, request, target } = incoming;
  if (isAdminPath(target) || (policy.settings.origins && !origin)) return routeNotFound;
  const env = incoming.env as Readonly<Record<string, unknown>>;
  const address = origin ? (origin.binding && env[origin.binding]) || origin.url : env.ORIGIN_URL || env.ORIGIN;
  const service = typeof address === "object" && address !== null ? (address as Fetcher) : undefined;
  const base = service
    ? request.url.replace(/^(\w+:\/\/[^/]*).*/s, "$1")
    : (baseUrls.get(address) ?? parseBaseUrl(address));
  if (base === undefined)
    return misconfigured(origin ? `${origin.binding} must be a service binding, or a variable with a URL.` : NO_ORIGIN);

  const secretHeaders: [string, string][] = [];
  const secretValues: string[] = [];
  for (const [name, { secret, prefix = "" }] of origin && caller ? Object.entries(origin.headers) : []) {
    const value = env[secret];
    if (typeof value !== "string" || !/^\s*[\x20-\x7e]+\s*$/.test(value)) {
      return misconfigured(
        `The secret ${secret} is not set, or cannot go in a header. Run: wrangler secret put ${secret}`,
      );
    }
    secretHeaders.push([name, prefix + value.trim()]);
    secretValues.push(value.trim());
  }
  const thirdParty = origin && isThirdParty(origin) ? origin : undefined;
  const getsProof = origin?.proof ?? !thirdParty;
  // An origin that gets the proof is the operator's own, so its refusals are about the customer.
  const secrets = getsProof ? [] : secretValues;
  const isProvider = secrets.length > 0 && (origin?.servesModels || policy.routes.metered.match(target) !== undefined);
  const getsCredential = !thirdParty && (policy.settings.forwardCredential || policy.settings.auth !== "managed");

  const rewrite = origin?.rewrite && rewriteFor(origin, target.path);
  const query = getsCredential ? target.query : withoutCredentials(target.query, policy);
  // Joined as text: resolved as a URL, the path `//host` would name a host.
  const url = base + rewritten(target.path, rewrite) + query;
  const baseUrl = service && !rewrite ? undefined : base;
  return { url, baseUrl, rewrite, service, secretHeaders, secrets, thirdParty, isProvider, getsCredential, getsProof };
}

function parseBaseUrl(address: unknown): string | undefined {
  const url = typeof address === "string" ? URL.parse(address) : null;
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  const baseUrl = url.origin + url.pathname.replace(/\/$/, "");
  baseUrls.set(address, baseUrl);
  return baseUrl;
}
