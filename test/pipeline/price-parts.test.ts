import { brotliCompressSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { Hono } from "hono";
import { describe, expect, it } from "vitest";
import { createGateway, headgate } from "../../src/index.ts";
import { compilePolicy } from "../../src/policy/compile.ts";
import { policyWarnings } from "../../src/policy/warnings.ts";
import { listPrices } from "../../src/prices.ts";
import { wav } from "../metering/audio-files.ts";
import { useStoppedClock } from "../support/clock.ts";
import { captureLogs, openGateway } from "../support/gateway.ts";

useStoppedClock();

const CHAT = "/v1/chat/completions";
const MESSAGES = "/v1/messages";
const RESPONSES = "/v1/responses";
const SPEECH = "/v1/audio/speech";
const TRANSCRIPTIONS = "/v1/audio/transcriptions";
const IMAGES = "/v1/images/generations";
const GEMINI = "/v1beta/models/gemini-2.5-flash:generateContent";

const policyWith = (prices = {}) => ({
  budget: { tokens: null, routes: ["POST /*"] },
  prices: { list: listPrices, ...prices },
  quotas: { spend: { per: "org", usd: 100, every: "month" } },
});

/** Makes one call, and gives its charge in dollars or the reason for its refusal. */
async function charged(path, request, reply, prices = {}) {
  const origin = () => (reply instanceof Response ? reply : Response.json(reply));
  const { createKey, admin, background } = openGateway(policyWith(prices), { origin });
  const key = await createKey();
  const response = await key.fetch(
    path,
    request instanceof FormData ? { method: "POST", body: request } : { json: request },
  );
  const text = new TextDecoder().decode(await response.arrayBuffer());
  if (response.status !== 200) return `${response.status} ${JSON.parse(text).detail}`;
  await Promise.all(background);
  return (await admin("GET", `/orgs/${key.org}`)).body.quotas.spend.used;
}

const typed = (type, body) => new Response(body, { headers: { "content-type": type } });
const tokens = (more = {}) => ({ usage: { input_tokens: 1000, output_tokens: 100, ...more } });
const refusal = (model, part) => `400 The model "${model}" has no price here for ${part}.`;

function upload(model, file) {
  const form = new FormData();
  form.set("model", model);
  form.set("response_format", "srt");
  form.set("file", new Blob([file]), "talk");
  return form;
}

describe("a reply with no usage is charged by the size of its request", () => {
  it.each([
    ["tts-1", "Hello world", 0.000165],
    ["tts-1-hd", 'é"😀', 0.00009],
    ["tts-1", "a".repeat(4000), 0.06],
  ])("speech from %s (%#)", async (model, input, usd) => {
    expect(await charged(SPEECH, { model, input }, typed("audio/mpeg", "sound"))).toBe(usd);
  });

  it("speech by the token, near OpenAI's own $0.015 a minute, unless its stream reports usage", async () => {
    const speak = (input, reply = typed("audio/mpeg", "sound")) =>
      charged(SPEECH, { model: "gpt-4o-mini-tts", input }, reply);
    expect(await speak("Hello world")).toBeLessThan(0.0005);
    expect(await speak("Hello you ".repeat(90))).toBeCloseTo(0.015, 3);
    const done = `data: ${JSON.stringify({ type: "speech.audio.done", ...tokens() })}\n\n`;
    expect(await speak("Hello you ".repeat(90), typed("text/event-stream", done))).toBe(0.0018);
  });

  it.each([
    ["ten seconds", wav(10), 0.001],
    ["two minutes", wav(120), 0.012],
    ["a minute in a format with no header", new Uint8Array(960_000), 0.006],
  ])("a transcript of %s", async (_, file, usd) => {
    expect(await charged(TRANSCRIPTIONS, upload("whisper-1", file), typed("text/plain", "1\nHello"))).toBe(usd);
  });

  it.each([[{ usage: { type: "duration", seconds: 30 } }], [{ task: "transcribe", duration: 30 }]])(
    "but by the length in %j",
    async (reply) => expect(await charged(TRANSCRIPTIONS, upload("whisper-1", wav(1)), reply)).toBe(0.003),
  );

  it("or is refused, if it has no size", async () => {
    expect(
      await charged(TRANSCRIPTIONS, { model: "whisper-1", url: "https://example.com/a.mp3", seconds: 1 }, {}),
    ).toMatch(/^400 .* does not hold its recording/);
  });

  it("images by their number, quality and size", async () => {
    const request = { model: "gpt-image-1.5", prompt: "", n: 2, quality: "medium", size: "1024x1536" };
    expect(await charged(IMAGES, request, { data: [] })).toBeCloseTo((2 * 1584 * 32) / 1e6, 2);
    expect(await charged(IMAGES, request, tokens())).toBe(0.0082);
  });
});

describe("an Anthropic fallback", () => {
  const request = { model: "claude-fable-5", max_tokens: 2000, fallbacks: [{ model: "claude-opus-4-8" }] };
  const answer = { input_tokens: 100_000, output_tokens: 2000 };
  const replyAfter = (outputTokens, category) => ({
    model: "claude-opus-4-8",
    content: [
      { type: "fallback", from: { model: "claude-fable-5" }, to: { model: "claude-opus-4-8" }, trigger: { category } },
    ],
    usage: {
      ...answer,
      iterations: [
        { type: "message", model: "claude-fable-5", input_tokens: 100_000, output_tokens: outputTokens },
        { type: "message", model: "claude-opus-4-8", input_tokens: 40_000, output_tokens: 500 },
        { type: "fallback_message", model: "claude-opus-4-8", input_tokens: 60_000, output_tokens: 1500 },
      ],
    },
  });

  it.each([
    [2000, "cyber", 1.65],
    [0, "cyber", 0.55],
    [0, "bio", 1.55],
  ])("after %d tokens were declined as %s costs %d", async (outputTokens, category, usd) => {
    expect(await charged(MESSAGES, request, replyAfter(outputTokens, category))).toBe(usd);
  });
});

describe("a tier, a region, a lifetime, a tool or a medium", () => {
  const geminiUsage = (more = {}) => ({
    usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 100, ...more },
  });
  const written = (more = {}) => tokens({ input_tokens_details: { cache_write_tokens: 1000, ...more } });
  const halfDay = { model: "gpt-6-sol", prompt_cache_options: { ttl: "12h" } };
  const ran = (type, more = {}) => ({ ...tokens(), output: [{ type, ...more }] });
  const using = (model, tool) => ({ model, tools: [tool] });

  it.each([
    ["ultrafast", RESPONSES, { model: "gpt-6-astra", service_tier: "ultrafast" }, tokens(), 0.09],
    ["Gemini's priority", GEMINI, { serviceTier: "SERVICE_TIER_PRIORITY" }, geminiUsage(), 0.00099],
    ["a downgrade", GEMINI, { service_tier: "priority" }, geminiUsage({ serviceTier: "standard" }), 0.00055],
    [
      "Gemini's flex, with its cache",
      GEMINI,
      { service_tier: "flex" },
      geminiUsage({ cachedContentTokenCount: 1000 }),
      0.000155,
    ],
    ["the US", MESSAGES, { model: "claude-opus-5-5", inference_geo: "us" }, tokens(), 0.0066],
    [
      "the US by the workspace's default",
      MESSAGES,
      { model: "claude-opus-5-5" },
      tokens({ inference_geo: "us" }),
      0.0066,
    ],
    [
      "fast mode in the US",
      MESSAGES,
      { model: "claude-opus-5-5", speed: "fast", inference_geo: "us" },
      tokens(),
      0.0132,
    ],
    [
      "writes of two lifetimes",
      RESPONSES,
      halfDay,
      written({ cache_write_tokens_details: { ttl_12h_tokens: 400 } }),
      0.0045,
    ],
    ["writes whose lifetime is not reported", RESPONSES, halfDay, written(), 0.006],
    ["half an hour's writes", RESPONSES, { ...halfDay, prompt_cache_options: { ttl: "30m" } }, written(), 0.0035],
    [
      "a search that the list has no fee for",
      RESPONSES,
      using("gpt-5.3-codex", { type: "web_search" }),
      ran("web_search_call"),
      0.01315,
    ],
    ["a preview search", RESPONSES, using("gpt-4o", { type: "web_search_preview" }), ran("web_search_call"), 0.0285],
    [
      "a container",
      RESPONSES,
      using("gpt-5", { type: "code_interpreter", container: { type: "auto", memory_limit: "4g" } }),
      ran("code_interpreter_call"),
      0.12225,
    ],
    ["a container that was not used", RESPONSES, using("gpt-5", { type: "code_interpreter" }), tokens(), 0.00225],
    [
      "a hosted shell",
      RESPONSES,
      using("gpt-5", { type: "shell", environment: { type: "container_auto" } }),
      ran("shell_call"),
      0.03225,
    ],
    [
      "the client's shell",
      RESPONSES,
      using("gpt-5", { type: "shell", environment: { type: "local" } }),
      ran("shell_call"),
      0.00225,
    ],
    [
      "a tool's image that is not counted",
      RESPONSES,
      using("gpt-5", { type: "image_generation" }),
      ran("image_generation_call", { quality: "medium" }),
      0.04449,
    ],
  ])("is charged its published rate: %s", async (_, path, request, reply, usd) => {
    expect(await charged(path, request, reply)).toBe(usd);
  });

  it.each([
    [RESPONSES, { model: "gpt-5.5", service_tier: "ultrafast" }, 'the service tier "ultrafast"'],
    [CHAT, { model: "gpt-5-nano", service_tier: "constructor" }, 'the service tier "constructor"'],
    [MESSAGES, { model: "claude-haiku-4-5", speed: "fast" }, 'the service tier "fast"'],
    [MESSAGES, { model: "claude-opus-5-5", inference_geo: "eu" }, 'the region "eu"'],
    [MESSAGES, { model: "claude-opus-5-5", system: [{ cache_control: { ttl: "24h" } }] }, 'the cache lifetime "24h"'],
    [RESPONSES, using("gpt-5", { type: "satellite" }), 'the tool "satellite"'],
    [CHAT, { model: "gpt-4o-audio-preview", modalities: ["audio"] }, "audio output"],
  ])("or is refused by name: %s %j", async (path, request, part) => {
    expect(await charged(path, request, tokens())).toBe(refusal(request.model, part));
  });

  it("is found behind a free tool", async () => {
    const tools = [{ urlContext: {}, googleMaps: {} }];
    expect(await charged(GEMINI, { tools }, {})).toBe(refusal("gemini-2.5-flash", 'the tool "googleMaps"'));
  });

  it.each([
    [
      MESSAGES,
      {
        model: "claude-opus-5-5",
        service_tier: "auto",
        fallbacks: "default",
        system: [{ cache_control: { type: "ephemeral", ttl: "1h" } }],
        tools: [
          { name: "Bash" },
          { type: "web_search_20260209" },
          { type: "tool_search_tool_regex_20251119" },
          { type: "wait_20261101" },
        ],
      },
    ],
    [
      MESSAGES,
      { model: "claude-opus-5-5", speed: "fast", tools: [{ type: "advisor_20260301", model: "claude-fable-5" }] },
    ],
    [
      RESPONSES,
      {
        model: "gpt-5.3-codex",
        service_tier: "priority",
        prompt_cache_key: "a",
        prompt_cache_retention: "24h",
        tools: ["web_search", "custom", "namespace", "tool_search", "local_shell", "image_generation"].map((type) => ({
          type,
        })),
      },
    ],
    [GEMINI, { tools: [{ functionDeclarations: [] }, { googleSearch: {} }, { urlContext: {} }] }],
  ])("does not stop a coding agent at %s (%#)", async (path, request) => {
    expect(await charged(path, request, tokens())).toBeGreaterThan(0);
  });
});

describe("a cost that the reply states", () => {
  const stating = (usage, prices = {}) =>
    charged(CHAT, { model: "gpt-5-mini" }, tokens(usage), { markup: 2, ...prices });

  it.each([
    [{ cost: 0.00524, is_byok: false, cost_details: { upstream_inference_cost: 0.005 } }, 0.01048],
    [{ cost: 0.001, is_byok: true, cost_details: { upstream_inference_cost: 0.02 } }, 0.042],
    [{ cost: 0, is_byok: true, market_cost: 0.02 }, 0.04],
    [{ cost: { request_cost: 0.005, total_cost: 0.006 } }, 0.012],
    [{ cost_in_usd_ticks: 25_000_000_000 }, 5],
    [{ estimated_cost: 1e-5 }, 0.00002],
    [{ cost: 0 }, 0],
  ])("in %j is its list price", async (usage, usd) => expect(await stating(usage)).toBe(usd));

  it.each([[{ cost: -1 }], [{ cost: "0" }], [{ cost: null }], [{ cost: 1e30 }], [{ cost: 0, is_byok: true }]])(
    "is passed over in %j",
    async (usage) => expect(await stating(usage)).toBe(0.0009),
  );

  it("gives way to the operator's own rates, but not to a bare `like`", async () => {
    expect(await stating({ cost: 1 }, { models: { "gpt-5-mini": { input: 1, output: 1 } } })).toBe(0.0011);
    expect(await stating({ cost: 1 }, { models: { "gpt-5-mini": { like: "gpt-5" } } })).toBe(2);
  });
});

describe("an own price", () => {
  const own = (price) => ({ markup: 1.2, models: { mine: price } });

  it.each([
    [{ like: "claude-opus-5-5" }, {}, 0.0072],
    [{ like: "claude-opus-5-5", output: 20 }, {}, 0.0068],
    [{ like: "claude-opus-5-5", output: 20 }, { speed: "fast" }, 0.0136],
    [{ like: "gpt-5-mini", input: 1 }, { service_tier: "priority" }, 0.002232],
    [{ like: "llama-3.3-70b-versatile" }, {}, 0.000803],
    [{ input: 1, output: 2 }, { service_tier: "any", inference_geo: "eu", tools: [{ type: "any" }] }, 0.0012],
    [{ input: 1, output: 2, perCall: 0.01 }, {}, 0.0112],
  ])("of %j for %j is %d, under the reply's dated name too", async (price, request, usd) => {
    const reply = { model: "mine-20270115", ...tokens() };
    expect(await charged(MESSAGES, { model: "mine", ...request }, reply, own(price))).toBe(usd);
  });

  it.each([
    [{ perCall: 0.04 }, "/v1/render", {}, 0.04],
    [{ perCharacter: 0.00002 }, "/v1/translate", { text: "Hello" }, 0.0001],
    [{ perSecond: 0.1 }, "/v1/videos", { seconds: "8" }, 0.8],
    [{ perImage: 0.04 }, IMAGES, { n: 3 }, 0.12],
  ])("of %j needs no usage", async (price, path, request, usd) => {
    expect(await charged(path, { model: "mine", ...request }, { done: "yes" }, own(price))).toBe(usd);
  });

  it.each([
    [own({ like: "claude-opus-9" }), /mine.like must be a model on the price list of .*, such as "claude-opus-5-5"/],
    [{ ...own({ like: "gpt-5" }), list: undefined }, "mine.like needs a list"],
    [own({}), "mine.input is missing"],
    [own({ input: 1, perCall: 1 }), "mine.output is missing"],
    [own({ perSecond: -1 }), "mine.perSecond must be"],
  ])("that is wrong fails at start (%#)", (prices, message) => {
    expect(() => createGateway(policyWith(prices))).toThrow(message);
  });

  it("gets a warning if it lacks a rate for the cache", () => {
    const models = {
      a: { input: 1, output: 2 },
      b: { input: 1, output: 2, cacheRead: 0 },
      c: { like: "gpt-5" },
      d: { perCall: 1 },
    };
    expect(policyWarnings(compilePolicy(policyWith({ models }))).map(({ field }) => field)).toEqual([
      "prices.models.a",
    ]);
  });

  it.each([
    [MESSAGES, "claude-opus-6-20270301", '"claude-opus-6": { like: "claude-opus-5-5" }'],
    [MESSAGES, "claude-mythos-5-2", '"claude-mythos-5-2": { like: "claude-opus-5-5" }'],
    [RESPONSES, "gpt-6.2-sol", '"gpt-6.2-sol": { like: "gpt-6.1-sol" }'],
    [RESPONSES, 'x"},evil:{', '"x\\"},evil:{": { input: <dollars>, output: <dollars> }'],
    [RESPONSES, "two\nlines", undefined],
  ])("is offered in the log when %s refuses %j", async (path, model, line) => {
    const logs = captureLogs();
    await charged(path, { model }, {});
    const fixes = logs.filter(({ event }) => event === "model_not_priced").map(({ fix }) => fix);
    expect(fixes).toEqual([line && `Add to prices.models: ${line}`]);
  });
});

describe.each(["the gateway", "the middleware"])("%s reads the usage of a reply in", (form) => {
  const reply = JSON.stringify({ usage: { prompt_tokens: 30, completion_tokens: 12 } });

  it.each([
    ["GZIP", gzipSync(reply)],
    ["x-gzip", gzipSync(reply)],
    ["Br", brotliCompressSync(reply)],
    ["zstd", zstdCompressSync(reply)],
    ["identity, gzip", gzipSync(reply)],
    ["Deflate, gzip", gzipSync(deflateSync(reply))],
    ["Identity", reply],
  ])("%s", async (encoding, bytes) => {
    const policy = { budget: { routes: [`POST ${CHAT}`] } };
    const origin = () =>
      new Response(bytes, { headers: { "content-type": "application/json", "content-encoding": encoding } });
    const gateway = openGateway(policy, { origin });
    const key = await gateway.createKey();
    const app = new Hono().use(headgate(policy)).all("*", origin);
    const client = form === "the gateway" ? key : openGateway(undefined, { app }).clientFor(key.key);
    expect(await (await client.fetch(CHAT, { json: { max_tokens: 100 } })).text()).toBe(reply);
    expect((await gateway.admin("GET", `/keys/${key.id}/usage`)).body.days).toMatchObject([{ tokens: 42 }]);
  });
});

it.each([
  ["corrupt", Buffer.from("not deflated at all")],
  ["cut short", deflateSync("{}".padEnd(1000)).subarray(0, -6)],
])("a deflated reply that is %s gets a 502", async (_how, bytes) => {
  const headers = { "content-type": "application/json", "content-encoding": "deflate" };
  const origin = () => new Response(bytes, { headers });
  const key = await openGateway({ budget: { routes: [`POST ${CHAT}`] } }, { origin }).createKey();
  const response = await key.fetch(CHAT, { json: { max_tokens: 100 } });
  expect([response.status, (await response.json()).code]).toEqual([502, "bad_origin_reply"]);
});
