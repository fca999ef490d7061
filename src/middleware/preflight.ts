import { parseTarget, type Target } from "../policy/target.ts";
import type { Call } from "./call.ts";

/** If this is a CORS preflight, the request that it asks about. */
export function preflightTarget({ request, target }: Call): Target | undefined {
  if (target.method !== "OPTIONS" || !request.headers.has("origin")) return undefined;
  const method = request.headers.get("access-control-request-method");
  return method ? parseTarget(method, request.url) : undefined;
}

/** A preflight needs no key, so it must not be able to carry a call. */
export function mayHaveBody(call: Call): boolean {
  return call.target.method !== "GET" && !preflightTarget(call);
}

/** The origin does not know the health route, so it cannot answer for it. */
export function healthPreflight(call: Call): Response {
  const headers = {
    "Access-Control-Allow-Methods": "GET",
    "Access-Control-Allow-Headers": call.request.headers.get("access-control-request-headers") ?? "",
    "Access-Control-Max-Age": "7200",
  };
  return call.answerOpenly(null, 204, headers);
}
