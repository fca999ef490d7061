import type { Medium } from "../../core/usage.ts";
import { isLastingLimit } from "../../wire/problem.ts";
import { counting, eventType, OWN, RESPONSE, tokenCount, watchBlock } from "../reply/subject.ts";
import { countUses } from "../reply/tools-seen.ts";
import type { MediumFigure, UsageFigure } from "../reply/usage-figures.ts";
import { type ReplyWatch, type UsageWatch, watchName, watchServiceTier } from "../reply/usage-report.ts";
import { allText, BLOCK, choicesOf, list, object, orOther, other, text } from "../reply/watchers.ts";
import { settingAt } from "../request/settings.ts";
import { type JsonScalar, watchMembers } from "../scan/json.ts";
import { isTokenCount } from "../token-count.ts";
import type { ApiDefinition, ReplyShape } from "./definition.ts";

const CONFIG = ["generationConfig", "generation_config"];

const MEDIUM_OF_MODALITY: ReadonlyMap<string, Medium> = new Map([
  ["audio", "audio"],
  ["image", "image"],
  ["document", "image"],
  ["video", "video"],
]);

const STATUS_NAMES: Readonly<Record<number, string>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  402: "RESOURCE_EXHAUSTED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  504: "DEADLINE_EXCEEDED",
};

/** Gemini CLI retries a 429 for minutes and shows nothing, unless it is given a wait that is too long for that. */
const UNKNOWN_LONG_WAIT_SECONDS = 3600;

const shape: ReplyShape = {
  errorEvent: ({ status, code, message }) => ({ error: { ...googleError(status, code), message } }),
  namesErrorEvent: false,
};
const interactionShape: ReplyShape = {
  errorEvent: ({ code, message }) => ({ event_type: "error", error: { code, message } }),
  namesErrorEvent: true,
};

// Google does not bill an empty query.
const query: ReplyWatch = { onValue: ({ draft }, words) => countUses(draft.own, "webSearches", Number(words !== "")) };
const parts = list({ text, functionCall: object({ args: allText }), executableCode: object({ code: text }) });
const candidate = object({
  content: object({ parts }),
  groundingMetadata: watchMembers({ webSearchQueries: { item: query }, imageSearchQueries: { item: query } }),
});
const GENERATED = { candidates: choicesOf(shape, candidate), usageMetadata: OWN.usage };

/** Gemini's `generateContent`, and its Interactions. */
export const gemini: ApiDefinition = {
  seller: "google",
  paths: [
    [/:(?:stream)?generatecontent$|\/v1(?:alpha|beta)\d*\/interactions$/],
    [/:(?:batch)?embedcontents?$/, "embeds"],
    [/:(?:count|compute)tokens$/, "counts-tokens"],
    [/:(?:batchgeneratecontent|asyncbatchembedcontent)$|\/batchpredictionjobs$/, "creates-batch"],
  ],
  modelInPath: /\/models\/([^/]+):\w+\/?$|\/(tunedModels\/[^/:]+):/,
  modelList: { path: /\/v\d\w*\/models$/, list: "models", name: "name" },
  signs: { route: /generateContent/i, header: "x-goog-api-key" },
  sentHeaders: ["api-revision"],
  dialect: {
    caps: [[CONFIG, ["maxOutputTokens", "max_output_tokens"]]],
    choices: [[CONFIG, ["candidateCount", "candidate_count"]]],
  },
  variants: [
    { applies: (path) => /:streamgeneratecontent\/?$/.test(path), streams: "always" },
    { applies: (path) => /\/interactions\/?$/.test(path), caps: [settingAt("generation_config.max_output_tokens")] },
  ],
  ignoresItemIds: true,
  usage: {
    totalTokenCount: "total",
    promptTokenCount: "input",
    toolUsePromptTokenCount: "toolInput",
    cachedContentTokenCount: "cacheReadWithin",
    candidatesTokenCount: "output",
    thoughtsTokenCount: "thoughts",
    promptTokensDetails: byModality("Input"),
    toolUsePromptTokensDetails: byModality("ToolInput"),
    cacheTokensDetails: byModality("CacheRead"),
    candidatesTokensDetails: byModality("Output"),
    serviceTier: watchServiceTier,
    trafficType: watchServiceTier,
    // Interactions
    total_input_tokens: "input",
    total_tool_use_tokens: "toolInput",
    total_cached_tokens: "cacheReadWithin",
    total_output_tokens: "output",
    total_thought_tokens: "thoughts",
    input_tokens_by_modality: byModality("Input"),
    tool_use_tokens_by_modality: byModality("ToolInput"),
    cached_tokens_by_modality: byModality("CacheRead"),
    output_tokens_by_modality: byModality("Output"),
    grounding_tool_count: byLabel((type) => (type === "google_search" ? "webSearches" : undefined)),
  },
  replyMembers: (fit) => ({
    ...(fit !== "other" && GENERATED),
    modelVersion: OWN.model,
    // Interactions
    event_type: eventType,
    interaction: object(RESPONSE),
    steps: { ...other, item: orOther(watchBlock({ content: list(BLOCK), arguments: allText })) },
    step: orOther(watchBlock()),
    // The answer to a request to count tokens
    totalTokens: tokenCount,
    promptTokensDetails: counting,
    cacheTokensDetails: counting,
    cachedContentTokenCount: counting,
    totalBillableCharacters: counting,
  }),
  // Without `alt=sse`, a stream is one array of these.
  arrayEvent: { ...GENERATED, modelVersion: OWN.model, error: OWN.error },
  eventRoles: { "step.start": "piece", "interaction.complete": "closing", "interaction.completed": "closing" },
  shapeOfType: (type) => (type.startsWith("interaction.") ? interactionShape : undefined),
  storedObjects: ["interaction"],
  shape,
  reword(refusal) {
    const waitSeconds = refusal.retryAfterSeconds ?? (isLastingLimit(refusal) ? UNKNOWN_LONG_WAIT_SECONDS : 0);
    return { ...refusal, errorMembers: googleError(refusal.status, refusal.code, waitSeconds) };
  },
};

function byModality(figure: MediumFigure): UsageWatch {
  return byLabel((modality) => {
    const medium = MEDIUM_OF_MODALITY.get(modality);
    return medium && `${medium}${figure}`;
  });
}

/** Reads a list of labelled counts, such as `[{ "modality": "AUDIO", "tokenCount": 9 }]`. */
function byLabel(figureOf: (label: string) => UsageFigure | undefined): UsageWatch {
  const watchCount: UsageWatch = (into) => {
    let figure: UsageFigure | undefined;
    let amount: JsonScalar;
    const label = watchName((_, name) => (figure = figureOf(name.toLowerCase())));
    const count: ReplyWatch = { onValue: (_, value) => (amount = value) };
    return {
      ...watchMembers({ modality: label, type: label, tokenCount: count, tokens: count, count }),
      onEnd(reader) {
        if (figure && isTokenCount(amount)) into(reader).figures[figure] = (into(reader).figures[figure] ?? 0) + amount;
      },
    };
  };
  return (into) => ({ item: { open: () => watchCount(into) } });
}

/** The members of `error` that Google's clients read, besides its message. `reason` is Headgate's own code. */
function googleError(status: number, reason: string, waitSeconds = 0): object {
  const details = [
    { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason },
    ...(waitSeconds ? [{ "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${waitSeconds}s` }] : []),
  ];
  return { code: status, status: STATUS_NAMES[status] ?? (status > 500 ? "UNAVAILABLE" : "UNKNOWN"), details };
}
