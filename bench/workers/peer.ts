import { DurableObjectStore } from "@hono-rate-limiter/cloudflare";
import type { Hono, MiddlewareHandler } from "hono";
import { rateLimiter } from "hono-rate-limiter";
import type { Load } from "../loads.ts";
import { appBehind } from "./app.ts";

export { DurableObjectRateLimiter } from "@hono-rate-limiter/cloudflare";

export function peerApp({ burst }: Load): Hono {
  // Its README builds the limiter anew for each request. Building it once is the peer at its best.
  let limiter: MiddlewareHandler | undefined;
  return appBehind((c, next) => {
    limiter ??= rateLimiter({
      windowMs: 60_000,
      limit: burst,
      standardHeaders: "draft-7",
      keyGenerator: ({ req }) => req.header("Authorization") ?? "",
      store: new DurableObjectStore({ namespace: c.env.PEER }),
    });
    return limiter(c, next);
  });
}
