import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
import * as z from "zod/mini";
import { jsonBody } from "./json-body.ts";

const MODEL = "stand-in";
const ANSWER =
  "This is a stand-in, not a language model. It gives this answer to everything and counts a word as a token.";
const WORD_PAUSE_MS = 40;

const outputCap = z.nullish(z.int().check(z.positive()));
const chatRequest = z.object({
  messages: z.array(z.object({ content: z.unknown() }), 'Send { "messages": [{ "role": "user", "content": "Hi" }] }.'),
  max_tokens: outputCap,
  max_completion_tokens: outputCap,
  stream: z.nullish(z.boolean()),
  stream_options: z.nullish(z.object({ include_usage: z.nullish(z.boolean()) })),
});
const queryRequest = z.object({ query: z.string('Send { "query": "your question" }.') });

interface Completion {
  words: string[];
  usage: { prompt_tokens: number; completion_tokens: number; total_tokens: number };
}

const wordsOf = (text: string): string[] => text.match(/\S+\s*/g) ?? [];

function complete(prompt: string, maxTokens?: number): Completion {
  const words = wordsOf(ANSWER).slice(0, maxTokens);
  const promptTokens = wordsOf(prompt).length;
  return {
    words,
    usage: { prompt_tokens: promptTokens, completion_tokens: words.length, total_tokens: promptTokens + words.length },
  };
}

/** The two routes that spend tokens. `/chat` speaks OpenAI's chat completions format. */
export const model = new Hono()
  .post("/query", async (c) => {
    const { words, usage } = complete((await jsonBody(c, queryRequest)).query);
    return c.json({ model: MODEL, answer: words.join(""), usage });
  })
  .post("/chat", async (c) => {
    const request = await jsonBody(c, chatRequest);
    const prompt = request.messages.map(({ content }) => JSON.stringify(content)).join(" ");
    const { words, usage } = complete(prompt, request.max_completion_tokens ?? request.max_tokens ?? undefined);
    const content = words.join("");
    const finish_reason = content === ANSWER ? "stop" : "length";
    const head = { id: `chatcmpl-${crypto.randomUUID()}`, created: Math.floor(Date.now() / 1000), model: MODEL };

    if (!request.stream) {
      const choices = [{ index: 0, message: { role: "assistant", content }, finish_reason }];
      return c.json({ ...head, object: "chat.completion", choices, usage });
    }
    return streamSSE(c, async (stream) => {
      const send = (chunk: object): Promise<void> =>
        stream.writeSSE({ data: JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }) });

      await send({ choices: [{ index: 0, delta: { role: "assistant" }, finish_reason: null }] });
      for (const word of words) {
        await send({ choices: [{ index: 0, delta: { content: word }, finish_reason: null }] });
        await stream.sleep(WORD_PAUSE_MS);
      }
      await send({ choices: [{ index: 0, delta: {}, finish_reason }] });
      if (request.stream_options?.include_usage) await send({ choices: [], usage });
      await stream.writeSSE({ data: "[DONE]" });
    });
  });
