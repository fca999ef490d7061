import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { totalTokens } from "../../src/core/usage.ts";
import { LLM_APIS } from "../../src/metering/apis/list.ts";
import { ReplyMeter } from "../../src/metering/meter.ts";
import { isTokenCount } from "../../src/metering/token-count.ts";
import { chunkSizes, decode, encode, noiseWith, SEEDED, split } from "./bytes.ts";
import {
  delta,
  event,
  gemini,
  JSON_TYPE,
  lines,
  meterAfter,
  NDJSON,
  SSE,
  sse,
  start,
  usage,
  usageChunk,
} from "./replies.ts";

const finalTokens = ({ usage, isFinal }) => (isFinal ? totalTokens(usage) : undefined);

function run(options, chunks) {
  const meter = new ReplyMeter({ api: undefined, hidesUsageEvent: false, ...options });
  const passed = Buffer.concat([...chunks.map((chunk) => meter.push(chunk)), meter.end()]);
  return { passed, isFinished: meter.isFinished, reportedTokens: finalTokens(meter.reading()), ...meter.reading() };
}

const reported = (contentType, text, api?) => run({ contentType, api }, [encode(text)]).reportedTokens;

describe("a whole reply", () => {
  const json = JSON.stringify;
  const anthropic = {
    input_tokens: 10,
    cache_creation_input_tokens: 5,
    cache_read_input_tokens: 15,
    output_tokens: 12,
  };
  const passes = [
    { input_tokens: 30, output_tokens: 2, type: "compaction" },
    { type: "message", input_tokens: 7, output_tokens: 3 },
  ];

  it.each([
    ["a plain total", undefined, JSON_TYPE, json({ usage: { total_tokens: 42 } })],
    ["a plain streamed total", undefined, SSE, sse({ done: true }, { usage: { total_tokens: 42 } })],
    ["chat", "openai-chat", JSON_TYPE, json({ choices: [{ message: { content: "é" } }], usage: usage(30, 12) })],
    ["streamed chat", "openai-chat", SSE, sse(delta('漢字 😀 "\\'), usageChunk, "[DONE]")],
    ["running totals", "openai-chat", SSE, sse(...[1, 12].map((n) => delta("a", { usage: usage(30, n) })), "[DONE]")],
    ["Responses", "openai-responses", JSON_TYPE, json({ usage: { input_tokens: 30, total_tokens: 42 } })],
    [
      "streamed Responses",
      "openai-responses",
      SSE,
      sse({ response: { usage: { total_tokens: 42 } }, type: "response.incomplete" }),
    ],
    ["cache tokens", "anthropic", JSON_TYPE, json({ usage: anthropic })],
    ["compaction", "anthropic", JSON_TYPE, json({ usage: { input_tokens: 7, output_tokens: 3, iterations: passes } })],
    [
      "input that moves to the cache",
      "anthropic",
      SSE,
      sse(
        start({ input_tokens: 25, cache_creation_input_tokens: 5 }),
        { type: "message_delta", usage: { ...anthropic, cache_creation_input_tokens: null } },
        { type: "message_stop" },
      ),
    ],
    [
      "an opening total",
      "anthropic",
      SSE,
      sse(start({ input_tokens: 30, total_tokens: 31 }), { type: "message_delta", usage: { output_tokens: 12 } }),
    ],
    [
      "a message that is whole from its start",
      "anthropic",
      SSE,
      sse({ type: "message_start", message: { stop_reason: "tool_use", usage: anthropic } }, { type: "message_stop" }),
    ],
    ["Gemini", "gemini", JSON_TYPE, json(gemini(42))],
    ["Gemini's events", "gemini", SSE, sse(gemini(31), gemini(42))],
    ["Gemini's array", "gemini", JSON_TYPE, json([gemini(31), gemini(42)], null, 2)],
    ["Workers AI", "workers-ai", JSON_TYPE, json({ result: { response: "hi", usage: usage(30, 12) } })],
    [
      "increments, zeros and a total",
      "workers-ai",
      SSE,
      sse(delta("a", { usage: usage(0, 1) }), { usage: usage(0, 0) }, { response: "", usage: usage(30, 12) }, "[DONE]"),
    ],
    ["Ollama", "ollama", NDJSON, lines({ response: "hi" }, { done: true, prompt_eval_count: 30, eval_count: 12 })],
    ["a line after a broken one", undefined, NDJSON, `{"usage":{"total_tokens":1},"a\n${json(usageChunk)}`],
    ["Groq's stream", "openai-chat", SSE, sse(delta("a", { x_groq: { usage: usage(30, 12) } }), "[DONE]")],
    [
      "an interaction",
      "gemini",
      SSE,
      sse({ interaction: { usage: { total_tokens: 42 } }, event_type: "interaction.completed" }),
    ],
    ["audio by duration", "openai-chat", JSON_TYPE, json({ text: "hi", usage: { type: "duration", seconds: 1.3 } })],
    ["events with no type", "openai-chat", null, `\n: hi\n\n${sse(delta("a"), usageChunk)}`],
    ["events that claim to be JSON", "openai-chat", JSON_TYPE, `event: usage\n${sse(usageChunk)}`],
    ["events that claim to be bytes", "openai-chat", "application/octet-stream", sse(usageChunk)],
    ["an unterminated event", undefined, SSE, `data:${json(usageChunk)}`],
    ["an event of several lines", undefined, SSE, ': hi\nid: 1\ndata: {"usage":\ndata: {"total_tokens":42}}\n\n'],
    ["a byte order mark", undefined, SSE, `\ufeff${sse(usageChunk)}`],
  ])("reports %s, with its API named or not, however it is framed and split", async (_, api, contentType, text) => {
    const endings = fc.constantFrom("\n", "\r\n", ...(contentType === NDJSON ? [] : ["\r"]));
    await fc.assert(
      fc.property(fc.constantFrom(api, undefined), endings, chunkSizes, (api, ending, sizes) => {
        const bytes = encode(text.replaceAll("\n", ending));
        const result = run({ contentType, api }, split(bytes, sizes));
        expect(result.reportedTokens).toBe(42);
        expect(result.passed.equals(bytes)).toBe(true);
        expect(result).toEqual(run({ contentType, api }, [bytes]));
      }),
      { ...SEEDED, numRuns: 60 },
    );
  });

  it("reports zero", () => {
    expect(reported(JSON_TYPE, json({ usage: usage(0, 0) }))).toBe(0);
    expect(reported(NDJSON, lines({ done: true }), "ollama")).toBe(0);
  });

  it("reports zero for a count of tokens that comes with nothing else", () => {
    expect(reported(JSON_TYPE, json({ input_tokens: 19 }))).toBe(0);
    expect(reported(JSON_TYPE, json({ totalTokens: 5, promptTokensDetails: [] }))).toBe(0);
    expect(reported(JSON_TYPE, json({ input_tokens: 19, answer: "hi" }))).toBeUndefined();
  });

  it.each(["-1", "1.5", "1e10", '"42"', "true", "{}", "NaN"])("does not believe a figure of %s", (figure) => {
    expect(reported(JSON_TYPE, `{"usage":{"total_tokens":${figure}}}`)).toBeUndefined();
    expect(reported(JSON_TYPE, `{"usage":{"input_tokens":${figure},"output_tokens":5}}`)).toBeUndefined();
  });

  it.each([
    ["text", JSON_TYPE, json(delta(json(usageChunk)))],
    ["text that holds an event", SSE, sse(delta(`\n\n${sse(usageChunk)}`))],
    ["tool arguments", JSON_TYPE, json({ content: [{ type: "tool_use", input: usageChunk }] })],
    ["structured output", JSON_TYPE, json({ response: usageChunk, message: usageChunk })],
    ["rows", JSON_TYPE, json([usageChunk])],
    ["a comment", SSE, `: ${sse(usageChunk)}`],
    ["plain text", "text/plain", json(usageChunk)],
    ["plain text that looks like events", "text/plain", sse(usageChunk)],
    ["a cut document", JSON_TYPE, json(usageChunk).slice(0, -1)],
    ["an opening placeholder", SSE, sse(start({ input_tokens: 30 }), { type: "error", error: {} })],
  ])("finds no report in %s", (_, contentType, text) => expect(reported(contentType, text)).toBeUndefined());
});

describe("a cut stream", () => {
  const WORDS = "one two ".repeat(50);

  it.each([
    ["chat", sse(delta(WORDS))],
    ["tool calls", sse({ choices: [{ delta: { tool_calls: [{ function: { arguments: WORDS } }] } }] })],
    ["Anthropic", sse({ type: "content_block_delta", delta: { type: "text_delta", text: WORDS } })],
    ["Responses", sse({ type: "response.output_text.delta", delta: WORDS }, { type: "response.done", text: WORDS })],
    ["an unknown shape", sse({ piece: [{ words: WORDS }] })],
    ["half an event", sse(delta(WORDS)).split('"}')[0]],
  ])("counts the text of %s, not its framing", (_, text) => {
    expect(meterAfter(SSE, text).reading()).toMatchObject({ usage: undefined, outputTokensSeen: 100 });
  });

  it("counts events of plain text", () => {
    expect(meterAfter(SSE, sse("abc de", "fgh")).reading().outputTokensSeen).toBe(3);
  });

  it("knows the prompt that Anthropic reported", () => {
    const text = sse(start({ input_tokens: 10, cache_read_input_tokens: 20 }));
    expect(meterAfter(SSE, text).reading()).toMatchObject({
      usage: [{ inputTokens: 10, cacheReadTokens: 20, outputTokens: 0 }],
      isFinal: false,
      outputTokensSeen: 0,
    });
  });

  it("takes a running total as output seen", () => {
    expect(meterAfter(SSE, sse(gemini(530))).reading()).toMatchObject({
      usage: [{ inputTokens: 30, outputTokens: 500 }],
      isFinal: false,
      outputTokensSeen: 500,
    });
  });

  it("reports a closing usage event, but not zeros or a preview", () => {
    const reportAfter = (...events) => finalTokens(meterAfter(SSE, sse(...events)).reading());
    expect(reportAfter(delta("a"), usageChunk)).toBe(42);
    expect(reportAfter(delta("a"), { choices: [], usage: usage(0, 0) })).toBeUndefined();
    expect(reportAfter(usageChunk, delta("a"))).toBeUndefined();
  });
});

describe("a terminal marker", () => {
  it.each([
    [SSE, sse("[DONE]")],
    [SSE, sse({ type: "message_stop" })],
    [SSE, sse({ type: "response.completed" })],
    [NDJSON, lines({ done: true, eval_count: 1 })],
  ])("finishes %s at %j, for good", (contentType, text) => {
    const meter = meterAfter(contentType, text);
    const reading = meter.reading();
    expect(meter.isFinished).toBe(true);
    meter.push(encode(sse(usageChunk, "[DONE]") + lines(usageChunk)));
    meter.end();
    expect(meter.reading()).toEqual(reading);
  });

  it("is not found in text", () => {
    expect(meterAfter(SSE, sse(delta("[DONE]"), delta('{"type":"message_stop"}'))).isFinished).toBe(false);
  });
});

describe("hiding the usage event", () => {
  const options = { contentType: SSE, api: "openai-chat", hidesUsageEvent: true };

  it("removes that event and no other byte, however the stream is framed and split", async () => {
    const others = fc.array(
      fc.oneof(
        fc.string({ unit: "grapheme" }).map((text) => event(delta(text))),
        fc.constantFrom(
          ": ping\n",
          "\n",
          "event: ping\n\n",
          event({ choices: [], prompt_filter_results: [] }),
          event(delta("", { usage: usage(1, 1) })),
          event({ error: { message: "overloaded" }, usage: usage(1, 1) }),
          event(delta("long ".repeat(2000))),
        ),
      ),
      { maxLength: 5 },
    );
    const endings = fc.constantFrom("\n", "\r", "\r\n");
    const tails = fc.constantFrom("", sse("[DONE]"), "data: [DONE]");
    await fc.assert(
      fc.property(others, tails, endings, chunkSizes, (events, tail, ending, sizes) => {
        const frame = (middle) => [...events, middle, tail].join("").replaceAll("\n", ending);
        const result = run(options, split(encode(frame(`id: 7\n${event(usageChunk)}`)), sizes));
        expect([result.passed.toString(), result.reportedTokens]).toEqual([frame(""), 42]);
      }),
      SEEDED,
    );
  });

  it("passes each whole event and comment at once, without a copy", () => {
    const meter = new ReplyMeter(options);
    for (const chunk of [": ping\n", sse(delta("a")), sse(delta("b"), delta("c"))].map(encode)) {
      expect(meter.push(chunk)).toBe(chunk);
    }
  });

  it("does not wait for the end of a large event", () => {
    const text = `data: {"choices":[{"delta":{"content":"${"a".repeat(9000)}`;
    const meter = new ReplyMeter(options);
    expect(decode(split(encode(text), [1000]).map((chunk) => meter.push(chunk)))).toBe(text);
  });
});

it("meters arbitrary bytes soundly, and alike however they are split", async () => {
  const noise = noiseWith([
    ...["data:", "data: ", "\n", "\r", "\r\n", "\n\n", "\ufeff", "[DONE]", '"usage":', '"response":', "-1", "\\u6f22"],
    ...[usageChunk, delta("é"), start({ input_tokens: 3 })].flatMap((data) => [JSON.stringify(data), event(data)]),
  ]);
  const meters = fc.record({
    contentType: fc.constantFrom(SSE, SSE, NDJSON, JSON_TYPE, "text/plain", "audio/mpeg", null),
    api: fc.constantFrom(undefined, ...LLM_APIS),
    hidesUsageEvent: fc.boolean(),
  });
  await fc.assert(
    fc.property(meters, noise, chunkSizes, (options, bytes, sizes) => {
      const result = run(options, split(bytes, sizes));
      expect(result).toEqual(run(options, [bytes]));
      expect([totalTokens(result.usage ?? []), result.outputTokensSeen].every(isTokenCount)).toBe(true);
      if (!options.hidesUsageEvent) expect(result.passed.equals(bytes)).toBe(true);
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

it("reads events that repeat their shape as it would one byte at a time", async () => {
  const text = fc.oneof(fc.string({ unit: "grapheme", maxLength: 4 }), fc.constantFrom("", "\\", '"},"usage":{"x":"'));
  const unread = fc.oneof(text, fc.nat(), fc.constant(null), fc.constant({}));
  const rare = (usual, ...others) => fc.oneof({ weight: 6, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));
  const chunk = fc.record({
    model: rare("one", "two"),
    created: unread,
    choices: fc.tuple(
      fc.record({ delta: fc.record({ content: text, reasoning: rare("", "hm") }), finish_reason: rare(null, "error") }),
    ),
    usage: rare(null, usage(3, 4), usage(3, 5)),
    obfuscation: unread,
  });
  const events = fc.array(fc.tuple(chunk, rare("", "}", JSON.stringify(usageChunk))), { size: "medium" });
  await fc.assert(
    fc.property(events, (events) => {
      const bytes = encode(sse(...events.map(([data, rest]) => JSON.stringify(data) + rest)));
      const options = { contentType: SSE, hidesUsageEvent: true };
      expect(run(options, [bytes])).toEqual(run(options, split(bytes, [1])));
    }),
    SEEDED,
  );
});

it("keeps nothing of an item whose event broke off", () => {
  const done = { type: "response.output_item.done", item: { id: "msg_1" } };
  const meter = meterAfter(SSE, sse('{"item":{"type":"web_search_call",', done), "openai-responses");
  expect(meter.reading().webSearchesSeen).toBe(0);
});

it("reads replies that arrive together as it reads each alone", () => {
  const options = { contentType: SSE, api: "openai-responses", hidesUsageEvent: false } as const;
  const replies = ["web_search_call", "file_search_call"].map((type, at) => {
    const response = { output: [{ type, id: `item_${at}` }], usage: usage(30, at) };
    return encode(sse({ type: "response.completed", response }));
  });
  const meters = replies.map(() => new ReplyMeter(options));
  for (let at = 0; replies.some(({ length }) => at < length); at++)
    for (const [index, meter] of meters.entries()) meter.push(replies[index].subarray(at, at + 1));
  const readings = meters.map((meter) => meter.reading());
  expect(readings).toEqual(replies.map((reply) => meterAfter(SSE, decode([reply]), options.api).reading()));
  expect(readings.map(({ webSearchesSeen }) => webSearchesSeen)).toEqual([1, 0]);
});
