export const TOKENS_PER_STREAM = 500;

function event(fields: object): Uint8Array {
  const chunk = { id: "chatcmpl-1", object: "chat.completion.chunk", created: 1, model: "stand-in", ...fields };
  return new TextEncoder().encode(`data: ${JSON.stringify(chunk)}\n\n`);
}

const word = event({ choices: [{ index: 0, delta: { content: " word" }, finish_reason: null }], usage: null });

/** An OpenAI-style reply with one event per token. */
export const CHAT_EVENTS: Uint8Array[] = [
  ...Array(TOKENS_PER_STREAM).fill(word),
  event({
    choices: [],
    usage: { prompt_tokens: 0, completion_tokens: TOKENS_PER_STREAM, total_tokens: TOKENS_PER_STREAM },
  }),
  new TextEncoder().encode("data: [DONE]\n\n"),
];
