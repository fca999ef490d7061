/** So far above the prompt's few tokens that a hold is this, to within one percent. */
export const OUTPUT_CAP = 10_000;

export const CHAT_BUDGET = { routes: [{ route: "POST /v1/chat", api: "openai-chat" }] };

/** The method, headers and body of a short OpenAI-style chat call. */
export function chatCall(fields: object = {}, headers: Record<string, string> = {}) {
  return {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify({ messages: [{ role: "user", content: "Hello" }], max_tokens: OUTPUT_CAP, ...fields }),
  };
}

const usage = (total: number) => ({ prompt_tokens: 1, completion_tokens: total - 1, total_tokens: total });
const chunk = (fields: object) => `data: ${JSON.stringify({ object: "chat.completion.chunk", ...fields })}\n\n`;

export function chatReply(totalTokens: number): object {
  const choices = [{ index: 0, message: { role: "assistant", content: "Hi" }, finish_reason: "stop" }];
  return { object: "chat.completion", choices, usage: usage(totalTokens) };
}

export function textEvent(content: string): string {
  return chunk({ choices: [{ index: 0, delta: { content } }] });
}

export function closingEvents(totalTokens: number): string {
  return `${chunk({ choices: [], usage: usage(totalTokens) })}data: [DONE]\n\n`;
}
