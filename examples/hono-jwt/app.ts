import { adminRoutes, type HeadgateEnv, headgate } from "headgate";
import { Hono } from "hono";
import policy from "./headgate.config.ts";

const app = new Hono<HeadgateEnv>();

// The admin routes have a token of their own, so they come before the middleware.
app.route("/", adminRoutes(policy));
app.use(headgate(policy));

app.get("/status", (c) => c.text("ok"));

app.get("/v1/me", (c) => {
  const { caller, quota } = c.var.headgate;
  return c.json({ caller, requestsLeft: quota.bucket?.remaining, tokensLeft: quota.budget?.remainingTokens });
});

// Where a model would be called, this charges one token a word.
app.post("/v1/word-count", async (c) => {
  const words = (await c.req.text()).match(/\S+/g)?.length ?? 0;
  c.var.headgate.reportUsage(words);
  return c.json({ words });
});

export default app;
export { Bucket, Key, Organization, Registry, Replay } from "headgate";
