import type { EventReader } from "../reply/event-reader.ts";
import { aside, OWN } from "../reply/subject.ts";
import { type ReplyMembers, type UsageLayout, watchFigure, watchUsage } from "../reply/usage-report.ts";
import { CHAT_MESSAGE, choicesOf, object, text } from "../reply/watchers.ts";
import { type BodySetting, settingAt } from "../request/settings.ts";
import { watchMembers } from "../scan/json.ts";
import type { ApiDefinition } from "./definition.ts";

/** The names of llama.cpp and of Hugging Face's servers. */
const LOCAL_CAPS: BodySetting = [["n_predict", "max_new_tokens"]];
/** DeepSeek, Mistral, and Ollama in its cloud or on its own port, ignore or refuse `max_completion_tokens`. */
const MAX_TOKENS_HOSTS =
  /^\s*https?:\/\/(?:(?:[\w-]+\.)*(?:deepseek\.com|mistral\.ai|ollama\.com)|[^/]+:11434)(?:\/|\s*$)/i;
const MAX_CHOICES = 128;

const INPUT_DETAILS: UsageLayout = {
  cached_tokens: "cacheReadWithin",
  cache_write_tokens: "cacheWriteWithin",
  cache_creation_tokens: "cacheWriteWithin",
  cache_creation_input_tokens: "cacheWriteWithin",
  cache_write_tokens_details: { ttl_12h_tokens: "halfDayCacheWrite" },
  audio_tokens: "audioInput",
  image_tokens: "imageInput",
  video_tokens: "videoInput",
  cached_tokens_details: { audio_tokens: "audioCacheRead", image_tokens: "imageCacheRead" },
};
const OUTPUT_DETAILS: UsageLayout = { audio_tokens: "audioOutput", image_tokens: "imageOutput" };

const CHOICE: ReplyMembers = {
  text,
  delta: object(CHAT_MESSAGE),
  message: object(CHAT_MESSAGE),
  finish_reason: { onValue: ({ draft }, reason) => (draft.own.hasFailed ||= reason === "error") },
  index: { onValue: (reader, index) => (reader.choiceIndex = index) },
  usage: watchUsage((reader) => (reader.draft.choice = aside(reader))),
};

/** OpenAI's chat completions and embeddings, and the servers that follow them. */
export const openAiChat: ApiDefinition = {
  seller: "openai",
  paths: [
    [/\/(?:chat|v1|beta|fim|deployments\/[^/]+)\/completions$/],
    [/\/(?:v1|openai|deployments\/[^/]+)\/embeddings$/, "embeds"],
  ],
  modelInPath: /\/openai\/deployments\/([^/]+)\//,
  modelList: { path: /\/(?:v\d\w*|openai)\/models$/, list: "data", name: "id" },
  signs: { route: /\s\/v1\/(?:chat\/completions|responses|embeddings)\b/ },
  sentHeaders: ["openai-beta"],
  returnedHeaders: ["apim-request-id", "openai-version", "openai-model", "x-openai-model"],
  accountHeaders: ["openai-organization", "openai-project"],
  dialect: {
    // Reasoning models refuse `max_tokens`.
    caps: [[["max_completion_tokens", "max_tokens"]], LOCAL_CAPS],
    choices: [[["n", "best_of"]]],
    reportsStreamedUsageOnRequest: true,
  },
  variants: [
    {
      applies: (path, traits) => traits.obeysOnlyMaxTokens || /(?<!\/chat)\/completions\/?$/.test(path),
      caps: [settingAt("max_tokens"), settingAt("max_completion_tokens"), LOCAL_CAPS],
    },
  ],
  capFieldAt: (address) => (typeof address === "string" && MAX_TOKENS_HOSTS.test(address) ? "max_tokens" : undefined),
  usage: {
    total_tokens: "total",
    prompt_tokens: "input",
    input_tokens: "input",
    completion_tokens: "output",
    output_tokens: "output",
    prompt_tokens_details: INPUT_DETAILS,
    input_tokens_details: INPUT_DETAILS,
    input_token_details: INPUT_DETAILS,
    prompt_token_details: INPUT_DETAILS,
    completion_tokens_details: OUTPUT_DETAILS,
    output_tokens_details: OUTPUT_DETAILS,
    seconds: "audioSeconds",
    prompt_audio_seconds: "audioSeconds",
    cached_tokens: "cacheReadWithin",
    num_cached_tokens: "cacheReadWithin",
    prompt_cache_hit_tokens: "cacheReadWithin",
    num_search_queries: "webSearches",
    server_tool_use_details: { web_search_requests: "webSearches" },
    server_side_tool_usage_details: { web_search_calls: "webSearches", file_search_calls: "fileSearches" },
    // What the call cost: OpenRouter and Vercel, Perplexity in an object, DeepInfra, and xAI
    cost: (into) => ({ ...watchFigure("usd", into), ...watchUsage(into, { total_cost: "usd" }) }),
    cost_details: { upstream_inference_cost: "upstreamUsd" },
    market_cost: "upstreamUsd",
    estimated_cost: "usd",
    cost_in_usd_ticks: "usdTicks",
    is_byok: (into) => ({ onValue: (reader, isOwnKey) => (into(reader).isOwnKey = isOwnKey === true) }),
  },
  replyMembers: () => ({
    choices: choicesOf(openAiChat.shape, object(CHOICE, { onEnd: addUpChoices })),
    x_groq: watchMembers({ usage: watchUsage(aside), error: OWN.error }),
  }),
  shape: {
    errorEvent: ({ type, code, message }) => ({ error: { type, code, message, param: null } }),
    namesErrorEvent: false,
  },
};

/** Moonshot and others put a stream's usage in each choice. All of them repeat the prompt, and each has its own output. */
function addUpChoices({ draft, choiceIndex, choiceOutputs }: EventReader): void {
  const figures = draft.choice?.figures;
  draft.choice = undefined;
  if (figures?.output === undefined) return;
  if (choiceOutputs.size < MAX_CHOICES || choiceOutputs.has(choiceIndex))
    choiceOutputs.set(choiceIndex, figures.output);
  if (choiceOutputs.size === 1) return;
  figures.output = [...choiceOutputs.values()].reduce((sum, tokens) => sum + tokens);
  figures.total = undefined;
}
