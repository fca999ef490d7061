import { waitUntil } from "cloudflare:workers";
import type { Context } from "hono";
import type { Runtime } from "../objects/bindings.ts";

/** Hono has no execution context under `app.request()`, or when an app passes on only the request and `env`. */
export function waitUntilOf(context: Context): Runtime["waitUntil"] {
  try {
    const { executionCtx } = context;
    return (work) => executionCtx.waitUntil(work);
  } catch {
    return waitUntil;
  }
}

/** Ends a request at once, with its connections and all that it has left to do. Hono's types do not know of this. */
export function abortRequest(context: Context, reason: string): void {
  try {
    (context.executionCtx as unknown as ExecutionContext).abort(new Error(reason));
  } catch {
    // Without an execution context, it lasts until a peer hangs up.
  }
}
