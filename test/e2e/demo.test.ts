import { beforeAll, expect, test } from "vitest";
import { inParallel, outcome, readUntil, tally } from "./harness/client.ts";
import { type Gateway, startGateway } from "./harness/index.ts";

// The shipped policy in front of the demo API, which here runs as a Worker.
const entry = {
  source: `import policy from "./headgate.config.ts";
    import { createGateway } from "./src/index.ts";
    export { Bucket, Key, Organization, Registry, Replay } from "./src/index.ts";
    export default createGateway({ ...policy, outage: { deadlineMs: 10_000 } });`,
};
let gateway: Gateway;

beforeAll(async () => {
  gateway = await startGateway({ entry, originWorker: { source: 'export { api as default } from "./demo/api.ts";' } });
  return gateway.stop;
});

async function newCaller() {
  const { headers } = await gateway.createKey();
  return (method, path, body?) => fetch(gateway.url + path, { method, headers, body: JSON.stringify(body) });
}

test.each([
  ["GET /v1/exports", 300],
  ["GET /v1/exports/exp_1", 300],
  ["POST /v1/graph", 120],
  ["POST /v1/proposals", 120],
  ["POST /v1/settings", 120],
  ["POST /v1/connectors", 120],
  ["POST /v1/jobs/job_1/cancel", 120],
  ["POST /v1/ingest", 60],
  ["POST /v1/ingest/batch", 60],
  ["POST /v1/import", 60],
  ["POST /v1/import/transcript", 60],
  ["POST /v1/sessions", 600],
  ["POST /v1/search", 120],
  ["POST /v1/exports", 30],
  ["GET /v1/exports/exp_1/download", 30],
  ["POST /v1/feedback", 120],
])("%s is served, at %i a minute", async (route, perMinute) => {
  const response = await (await newCaller())(...route.split(" "));

  expect(response.ok).toBe(true);
  expect(response.headers.get("RateLimit-Policy")).toContain(`q=${perMinute};`);
});

test("the event stream is live", async () => {
  const response = await (await newCaller())("GET", "/v1/events");

  expect(await readUntil(response, "id: 2")).toContain("event: tick");
  await response.body.cancel();
});

test("webhook endpoints are created, listed, changed and deleted, within the cap", async () => {
  const send = await newCaller();
  const create = () => outcome(send("POST", "/v1/webhooks", { url: "https://hooks.example/in", events: ["*"] }));
  expect(tally(await inParallel(21, create))).toEqual({ 201: 20, webhook_limit_reached: 1 });

  const { data } = await (await send("GET", "/v1/webhooks")).json();
  const path = `/v1/webhooks/${data[0].id}`;
  expect(data).toHaveLength(20);
  expect(await (await send("PATCH", path, { events: ["a"] })).json()).toEqual({ ...data[0], events: ["a"] });
  expect(await outcome((await newCaller())("DELETE", path))).toBe(404);
  expect(await outcome(send("DELETE", path))).toBe(204);
  expect(await create()).toBe(201);
});

test("the stand-in model's usage is what gets charged, plain or streamed", async () => {
  const send = await newCaller();
  const used = async () => (await (await send("GET", "/v1/health")).json()).budget.used;
  const messages = [{ role: "user", content: "Who are you?" }];

  const { usage, answer } = await (await send("POST", "/v1/query", { query: "Who are you?" })).json();
  expect(answer).toContain("stand-in");
  expect(await used()).toBe(usage.total_tokens);

  expect(await (await send("POST", "/v1/chat", { messages, stream: true })).text()).not.toContain("total_tokens");
  expect(await used()).toBe(2 * usage.total_tokens);

  expect(await outcome(send("POST", "/v1/chat", { messages: "Hi" }))).toBe(400);
  expect(await used()).toBe(2 * usage.total_tokens);
});
