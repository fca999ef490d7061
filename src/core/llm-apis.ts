/** The request and reply shapes that a metered route can name as its `api`. */
export const LLM_APIS = ["openai-chat", "openai-responses", "anthropic", "gemini", "workers-ai", "ollama"] as const;

export type LlmApi = (typeof LLM_APIS)[number];
