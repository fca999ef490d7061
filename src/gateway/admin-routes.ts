import { Hono, type MiddlewareHandler } from "hono";
import { AdminServices } from "../admin/admin-request.ts";
import { createAdminApi } from "../admin/api.ts";
import { createConsole } from "../console/console.tsx";
import type { Policy } from "../policy/schema.ts";
import { createPortal } from "../portal/portal.tsx";
import { LivePolicy } from "../rpc/live-policy.ts";
import { guardConsole } from "../wire/console-guard.ts";

/**
 * The admin API, the console and the customers' page, for an app that uses the middleware. Mount them before it, at the root.
 *
 * @throws {PolicyError} if the policy is not valid.
 *
 * @example
 * app.route("/", adminRoutes(policy));
 * app.use(headgate(policy));
 */
export function adminRoutes(policy: Policy): Hono {
  const live = new LivePolicy(policy, true);
  const routes = createAdminRoutes(live);
  const { admin, portal } = live.file.settings;
  return admin.hostname ? routes : routes.use(guardOtherRoutes(portal !== undefined));
}

/** An app may have routes that the middleware does not cover, and they share the console's web origin too. */
function guardOtherRoutes(hasPortal: boolean): MiddlewareHandler {
  return async (c, next) => {
    await next();
    const guarded = guardConsole(c.req.url, c.res, hasPortal);
    if (guarded === c.res) return;
    // Or Hono would lay the old response's headers over these.
    c.res = undefined;
    c.res = guarded;
  };
}

export function createAdminRoutes(live: LivePolicy): Hono {
  const services = new AdminServices(live);
  const routes = new Hono().route("/", createAdminApi(services));
  // Before the console, which its own hostname must not show.
  if (live.file.settings.portal) routes.route("/", createPortal(services));
  return routes.route("/", createConsole(services));
}
