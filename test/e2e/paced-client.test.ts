import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { createPacedFetch, WaitTooLongError } from "../../src/client/index.ts";
import { chatReply, closingEvents, textEvent } from "./harness/chat.ts";
import { Runtime } from "./harness/index.ts";
import { startStage } from "./harness/stage.ts";

const FAMILIES = { default: { burst: 10, perMinute: 1200 } };
const QUESTION = { model: "model", max_tokens: 100, messages: [{ role: "user", content: "Hello" }] };

const inParallel = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

async function stageFor(options) {
  const stage = await startStage({ answer: (call) => call.json({}), ...options });
  onTestFinished(() => stage[Symbol.asyncDispose]());
  return stage;
}

/** A paced fetch, and the status of everything that it put on the wire. */
function watchedClient(options = {}) {
  const statuses = [];
  async function watch(input, init) {
    const response = await fetch(input, init);
    statuses.push(response.status);
    return response;
  }
  return { statuses, pacedFetch: createPacedFetch({ fetch: watch, ...options }) };
}

test("parallel calls over two families, many ids and a costly route meet no 429", async () => {
  const families = {
    ...FAMILIES,
    search: { burst: 30, perMinute: 1800, routes: [{ route: "POST /v1/search", cost: 3 }] },
  };
  const stage = await stageFor({ policy: { families, hourly: { limit: 10_000 } } });
  const { statuses, pacedFetch } = watchedClient();
  const { headers } = stage.caller;

  await inParallel(120, async (index) => {
    const response = await (index % 3
      ? pacedFetch(`${stage.url}/v1/items/${index}`, { headers })
      : pacedFetch(new Request(`${stage.url}/v1/search`, { method: "POST", headers, body: "{}" })));
    await response.arrayBuffer();
  });

  expect(statuses).toEqual(Array(120).fill(200));
});

test("a costly route that is first met in a drained bucket meets no 429", async () => {
  const routes = ["GET /v1/items", { route: "GET /v1/search", cost: 8 }];
  const stage = await stageFor({ policy: { families: { reads: { burst: 10, perMinute: 600, routes }, ...FAMILIES } } });
  const { statuses, pacedFetch } = watchedClient();
  const get = async (path) => (await pacedFetch(stage.url + path, { headers: stage.caller.headers })).arrayBuffer();

  await inParallel(14, () => get("/v1/items"));
  await inParallel(8, (index) => get(index % 2 ? "/v1/search" : "/v1/items"));

  expect(statuses).toEqual(Array(22).fill(200));
});

test("each end user's quota is used up, and their other calls fail without being sent", async () => {
  const stage = await stageFor({ policy: { quotas: { each: { per: "user", requests: 4, every: "hour" } } } });
  const { statuses, pacedFetch } = watchedClient();

  const outcomes = await inParallel(14, (index) => {
    const headers = { ...stage.caller.headers, "X-Acme-User": index < 10 ? "ann" : "bob" };
    return pacedFetch(`${stage.url}/v1/items`, { headers }).catch((error) => error);
  });

  expect(statuses).toEqual(Array(8).fill(200));
  expect(outcomes.slice(4, 10).filter((outcome) => outcome instanceof WaitTooLongError)).toHaveLength(6);
});

test("a quota of units is used to its last call, and one refusal fails the rest", async () => {
  const quotas = { credits: { per: "org", units: 50, every: "hour" } };
  const stage = await stageFor({ policy: { units: { default: { each: 5 } }, quotas } });
  const { statuses, pacedFetch } = watchedClient();

  await inParallel(20, () => pacedFetch(`${stage.url}/v1/items`, { headers: stage.caller.headers }).catch(() => {}));

  expect(statuses).toEqual([...Array(10).fill(200), 429]);
});

test("calls under a concurrent quota wait for each other's bodies", async () => {
  const stage = await stageFor({
    policy: { quotas: { running: { per: "org", concurrent: 3 } } },
    answer(call) {
      call.response.write("first ");
      setTimeout(() => call.response.end("last"), 200);
    },
  });
  const { statuses, pacedFetch } = watchedClient();

  await inParallel(12, async () =>
    (await pacedFetch(`${stage.url}/v1/items`, { headers: stage.caller.headers })).text(),
  );

  expect(statuses).toEqual(Array(12).fill(200));
});

test("calls past the hourly limit fail without being sent", async () => {
  const stage = await stageFor({ policy: { hourly: { limit: 5 } } });
  const { statuses, pacedFetch } = watchedClient();

  const outcomes = await inParallel(12, () =>
    pacedFetch(`${stage.url}/v1/items`, { headers: stage.caller.headers }).catch((error) => error),
  );

  expect(statuses).toEqual(Array(5).fill(200));
  expect(outcomes.filter((outcome) => outcome instanceof WaitTooLongError)).toHaveLength(7);
});

test("the OpenAI client is paced, streams, is warned of its budget and does not retry once that is spent", async () => {
  const stage = await stageFor({
    policy: { families: FAMILIES, budget: { tokens: 10_000, routes: ["POST /v1/chat/completions"] } },
    async answer(call) {
      const { stream, model } = JSON.parse(await call.body());
      if (!stream) return call.json(chatReply(model === "large" ? 10_000 : 10));
      call.stream(textEvent("Hi") + closingEvents(10));
      call.response.end();
    },
  });
  const onBudgetWarning = vi.fn();
  const { statuses, pacedFetch } = watchedClient({ onBudgetWarning });
  const { completions } = new OpenAI({ apiKey: stage.caller.key, baseURL: `${stage.url}/v1`, fetch: pacedFetch }).chat;

  const replies = await inParallel(30, () => completions.create(QUESTION));
  expect(replies.map(({ choices }) => choices[0].message.content)).toEqual(Array(30).fill("Hi"));
  const chunks = await Array.fromAsync(await completions.create({ ...QUESTION, stream: true }));
  expect(chunks[0].choices[0].delta.content).toBe("Hi");
  await completions.create({ ...QUESTION, model: "large" });
  await expect(completions.create(QUESTION)).rejects.toMatchObject({ status: 429, code: "budget_exhausted" });

  expect(statuses).toEqual([...Array(32).fill(200), 429]);
  expect(onBudgetWarning.mock.calls).toEqual([[{ usedTokens: 10_310, limitTokens: 10_000 }]]);
});

test("the Anthropic client is paced", async () => {
  const content = [{ type: "text", text: "Hi" }];
  const stage = await stageFor({
    policy: { families: FAMILIES, budget: { routes: ["POST /v1/messages"] } },
    answer: (call) => call.json({ type: "message", content, usage: { input_tokens: 1, output_tokens: 1 } }),
  });
  const { statuses, pacedFetch } = watchedClient();
  const client = new Anthropic({ apiKey: stage.caller.key, authToken: null, baseURL: stage.url, fetch: pacedFetch });

  const replies = await inParallel(30, () => client.messages.create(QUESTION));

  expect(replies.map((reply) => reply.content)).toEqual(Array(30).fill(content));
  expect(statuses).toEqual(Array(30).fill(200));
});

test("in workerd, a slot of a concurrent quota is held until the body ends", async () => {
  let [open, mostOpen] = [0, 0];
  const stage = await stageFor({
    answer(call) {
      mostOpen = Math.max(mostOpen, ++open);
      call.response.writeHead(200, {
        RateLimit: `"running";r=${Math.max(0, 3 - open)}`,
        "RateLimit-Policy": '"running";q=3;qu="concurrent-requests"',
      });
      call.response.write("first ");
      setTimeout(() => call.response.end("last", () => open--), 200);
    },
  });
  const source = `import { createPacedFetch } from "./src/client/index.ts";
    const pacedFetch = createPacedFetch({ maxRetries: 0 });
    export default { fetch: (request, env) => pacedFetch(env.API) };`;
  const runtime = await Runtime.start([{ name: "caller", entry: { source }, vars: { API: stage.origin.url } }]);
  onTestFinished(() => runtime.stop());

  const bodies = await inParallel(9, async () => (await fetch(runtime.urlOf("caller"))).text());

  expect(bodies).toEqual(Array(9).fill("first last"));
  expect([mostOpen, runtime.logs]).toEqual([3, []]);
});

test("in workerd, one paced fetch serves many requests at once", async () => {
  const stage = await stageFor({ policy: { families: FAMILIES } });
  const source = `import { createPacedFetch } from "./src/client/index.ts";
    const pacedFetch = createPacedFetch({ maxRetries: 0 });
    export default {
      fetch: (request, env) => pacedFetch(env.API, { method: "POST", body: "{}", headers: { "X-API-Key": env.KEY } }),
    };`;
  const vars = { API: `${stage.url}/v1/items`, KEY: stage.caller.key };
  const runtime = await Runtime.start([{ name: "caller", entry: { source }, vars }]);
  onTestFinished(() => runtime.stop());

  const statuses = await inParallel(40, async () => {
    const response = await fetch(runtime.urlOf("caller"));
    await response.arrayBuffer();
    return response.status;
  });

  expect(statuses).toEqual(Array(40).fill(200));
  expect(runtime.logs).toEqual([]);
});
