import type { Call } from "../middleware/call.ts";
import { preflightTarget } from "../middleware/preflight.ts";
import type { OriginSettings } from "../policy/routes.ts";
import type { Problem } from "../wire/problem.ts";
import { misconfigured, routeNotFound } from "../wire/problems.ts";

/** Where a request goes. Nothing in the request has a say in the host. */
export interface Destination {
  readonly url: string;
  /** A service binding, if it does not go over the network. */
  readonly service: Fetcher | undefined;
  readonly secretHeaders: readonly (readonly [name: string, value: string])[];
  /** It is sent the operator's secrets, so it must not be sent the customer's too. */
  readonly isThirdParty: boolean;
  readonly getsProof: boolean;
}

export function destinationOf(call: Call): Destination | Problem {
  const { settings, routes } = call.gate.policy;
  if (!settings.origins) {
    const place = locate(call, call.env.ORIGIN_URL || call.env.ORIGIN);
    return place
      ? { ...place, secretHeaders: [], isThirdParty: false, getsProof: true }
      : misconfigured(
          'Headgate has no origin. Add to wrangler.toml: [vars] ORIGIN_URL = "https://origin.example.com", or a service binding named ORIGIN.',
        );
  }
  const origin = routes.origins.matchStrictly(preflightTarget(call) ?? call.target)?.value;
  return origin ? listedDestination(call, origin) : routeNotFound;
}

function listedDestination(call: Call, origin: OriginSettings): Destination | Problem {
  const env = call.env as Readonly<Record<string, unknown>>;
  const place = locate(call, (origin.binding && env[origin.binding]) || origin.url);
  if (!place) return misconfigured(`${origin.binding} must be a service binding, or a variable with a URL.`);

  const secretHeaders: [string, string][] = [];
  for (const [name, { secret, prefix = "" }] of call.caller ? Object.entries(origin.headers) : []) {
    const value = env[secret];
    if (typeof value !== "string" || !/^\s*[\x20-\x7e]+\s*$/.test(value)) {
      return misconfigured(
        `The secret ${secret} is not set, or cannot go in a header. Run: wrangler secret put ${secret}`,
      );
    }
    secretHeaders.push([name, prefix + value.trim()]);
  }
  const isThirdParty = Object.keys(origin.headers).length > 0;
  return { ...place, secretHeaders, isThirdParty, getsProof: origin.proof ?? !isThirdParty };
}

function locate({ request, target }: Call, origin: unknown): Pick<Destination, "url" | "service"> | undefined {
  if (typeof origin === "object" && origin !== null) return { url: request.url, service: origin as Fetcher };
  const base = typeof origin === "string" ? URL.parse(origin) : null;
  if (!base || !/^https?:$/.test(base.protocol)) return undefined;
  // Joined as text: resolved as a URL, the path `//host` would name a host.
  return { url: base.origin + base.pathname.replace(/\/$/, "") + target.path + target.query, service: undefined };
}
