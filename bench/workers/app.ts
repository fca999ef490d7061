import { Hono, type MiddlewareHandler } from "hono";

/** The handler that every subject serves, behind that subject's middleware. */
export function appBehind(...middleware: MiddlewareHandler[]): Hono {
  const app = new Hono();
  for (const handler of middleware) app.use(handler);
  return app.get("/v1/things", (c) => c.json({ ok: true }));
}
