import { adminRoutes, createGateway, definePolicy, type HeadgateBindings, type HeadgateEnv, headgate } from "headgate";
import { Hono } from "hono";

const policy = definePolicy({ auth: (c) => ({ id: c.req.path }), hourly: { window: "fixed" } });
export const gateway: ExportedHandler<HeadgateBindings> = createGateway(policy);

export const app = new Hono<HeadgateEnv & { Bindings: HeadgateBindings }>()
  .route("/", adminRoutes(policy))
  .use(headgate(policy))
  .get("/", (c) => {
    const remaining: number | undefined = c.var.headgate.quota.bucket?.remaining;
    // @ts-expect-error A public route has no caller.
    const id: string = c.var.headgate.caller.id;
    // @ts-expect-error Usage is a number.
    c.var.headgate.reportUsage("12");
    return c.json({ id, remaining });
  });

// @ts-expect-error
definePolicy({ familes: {} });
// @ts-expect-error
definePolicy({ families: { reads: { burst: 1, perMinuet: 1 } } });
// @ts-expect-error
definePolicy({ hourly: { window: "rolling" } });
// @ts-expect-error
definePolicy({ hourly: { limit: "1000" } });
// @ts-expect-error
definePolicy({ budget: { routes: [{ route: "POST /v1/chat", api: "opnai-chat" }] } });
// @ts-expect-error
definePolicy({ auth: () => ({ org: "no id" }) });
