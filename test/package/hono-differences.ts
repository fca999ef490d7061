import { headgate } from "headgate";
import { Hono } from "hono";

/** An app that leans on what Hono 4 and 5 do differently: dropping a HEAD's body, and caching a form. */
export default new Hono()
  .post("/v1/webhooks", (c, next) => c.req.formData().then(next))
  .use(headgate({ auth: "passthrough", streams: { perOrg: 1 }, webhooks: {}, outage: { deadlineMs: 10_000 } }))
  .post("/v1/webhooks", async (c) => c.json(await c.req.parseBody()))
  .get("/v1/events", (c) => c.body(new ReadableStream(), 200, { "Content-Type": "text/event-stream" }));

export { Bucket, Key, Organization, Registry, Replay } from "headgate";
