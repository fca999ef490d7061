import type { MiddlewareHandler } from "hono";
import { isTokenCount } from "../metering/token-count.ts";
import { compilePolicy } from "../policy/compile.ts";
import type { Policy } from "../policy/schema.ts";
import { METHOD_OVERRIDE_HEADERS } from "../policy/target.ts";
import type { Call } from "./call.ts";
import type { HeadgateContext, HeadgateEnv } from "./context.ts";
import { createPipeline } from "./pipeline.ts";
import { preflightTarget } from "./preflight.ts";

/**
 * Hono middleware that applies a policy to the handlers after it.
 *
 * @throws {PolicyError} if the policy is not valid.
 *
 * @example
 * const app = new Hono<HeadgateEnv>();
 * app.use(headgate({ auth: "passthrough", families: { default: { burst: 60, perMinute: 120 } } }));
 * app.get("/v1/me", (c) => c.json(c.var.headgate.quota));
 */
export function headgate(policy: Policy): MiddlewareHandler<HeadgateEnv> {
  const pipeline = createPipeline(compilePolicy(policy), runHandlers);

  return async function headgate(c, next) {
    const response = await pipeline(c, next);
    if (c.finalized && c.res === response) return;
    // Or Hono would lay the old response's headers over these, those that a control removed included.
    c.res = undefined;
    c.res = response;
  };
}

async function runHandlers(call: Call): Promise<Response> {
  const { context: c, request, body, departure } = call;
  if (preflightTarget(call) && request.body) {
    c.req.raw = new Request(request.url, { method: request.method, headers: request.headers });
    c.req.bodyCache = {};
  } else if (body || departure || METHOD_OVERRIDE_HEADERS.some((name) => request.headers.has(name))) {
    const headers = new Headers(request.headers);
    for (const name of METHOD_OVERRIDE_HEADERS) headers.delete(name);
    if (body) headers.set("content-length", String(body.length));
    // The handlers' signal allows for a control's grace, so that they can finish a call whose result is to be kept.
    c.req.raw = new Request(request, { headers, body: body ?? unreadBody(request), signal: departure?.abandoned });
    // A parsed form stays: Hono 4 has kept none of its bytes.
    const { formData } = c.req.bodyCache;
    if (body) c.req.bodyCache = formData ? { formData } : {};
  }
  c.set("headgate", contextOf(call));
  await call.next();
  if (!c.finalized) throw new Error("Context is not finalized. Did a handler forget to return a Response?");
  return c.res;
}

/** One that earlier middleware has read is still in Hono's cache. */
function unreadBody(request: Request): ReadableStream | null {
  return request.bodyUsed ? null : request.body;
}

function contextOf(call: Call): HeadgateContext {
  const { caller, quota } = call;
  return {
    caller: caller && { id: caller.account.id, org: caller.org, tier: caller.terms.tier },
    quota,
    reportUsage(tokens) {
      if (isTokenCount(tokens)) call.statedTokens = tokens;
    },
  };
}
