import type { MiddlewareHandler } from "hono";
import { isCount } from "../metering/token-count.ts";
import { compilePolicy } from "../policy/compile.ts";
import type { Policy } from "../policy/schema.ts";
import type { Call } from "./call.ts";
import type { HeadgateContext, HeadgateEnv } from "./context.ts";
import { createPipeline } from "./pipeline.ts";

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
    // Hono would copy the handler's headers onto its replacement, those that a control removed included.
    if (c.finalized) c.res = undefined;
    c.res = response;
  };
}

async function runHandlers(call: Call): Promise<Response> {
  const { context: c, request, body, departure } = call;
  if (body || departure) {
    const headers = new Headers(request.headers);
    if (body) headers.set("content-length", String(body.length));
    // The handlers' signal allows for a control's grace, so that they can finish a call whose result is to be kept.
    c.req.raw = new Request(request, { headers, body: body ?? unreadBody(request), signal: departure?.abandoned });
    if (body) c.req.bodyCache = {};
  }
  c.set("headgate", contextOf(call));
  await call.next();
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
      if (isCount(tokens)) call.statedTokens = tokens;
    },
  };
}
