import { aside, counting, eventType, MESSAGE, OWN, RESPONSE, tokenCount } from "../reply/subject.ts";
import { type ReplyWatch, type UsageLayout, watchFigure, watchName, watchUsage } from "../reply/usage-report.ts";
import { BLOCK, CHAT_MESSAGE, object, text } from "../reply/watchers.ts";
import { watchMembers } from "../scan/json.ts";
import { anthropic } from "./anthropic.ts";
import type { ApiDefinition } from "./definition.ts";

/** Cohere's. */
const BILLED_UNITS: UsageLayout = { input_tokens: "input", output_tokens: "output" };

const textDelta: ReplyWatch = {
  onText: (reader, bytes, start, end) => reader.draft.type.endsWith("audio.delta") || reader.addText(bytes, start, end),
};

/** For a route of no known API. It also has what several APIs share, and what is read of providers with no definition. */
export const unknownApi: ApiDefinition = {
  paths: [
    [/\/(?:(?:v1|openai)\/batches|v1\/batch\/jobs)$/, "creates-batch"],
    [/\/(?:v1|codex)\/alpha\/search$/, "searches"],
    [/\/embeddings$/, "embeds"],
    [/\/messages\/count_tokens$/, "counts-tokens"],
  ],
  dialect: { caps: [] },
  usage: {
    billed_units: BILLED_UNITS,
    // Bedrock's Converse
    totalTokens: "total",
    inputTokens: "input",
    outputTokens: "output",
    cacheReadInputTokens: "cacheReadBeside",
    cacheWriteInputTokens: "cacheWriteBeside",
  },
  replyMembers: () => ({
    ...OWN,
    type: eventType,
    object: { ...counting, ...watchName(({ draft }, name) => (draft.object = name)) },
    input_tokens: tokenCount,
    delta: object(
      { ...BLOCK, content: watchMembers({ text }), container: OWN.container, usage: watchUsage(aside) },
      textDelta,
    ),
    message: object({ ...MESSAGE, ...CHAT_MESSAGE }),
    response: object(RESPONSE, text),
    meta: object({ billed_units: watchUsage(aside, BILLED_UNITS) }),
    // A transcription
    task: watchName(({ draft }, task) => (draft.isTranscript = task === "transcribe" || task === "translate")),
    duration: watchFigure("audioSeconds", ({ draft }) => (draft.transcript ??= { figures: {} })),
  }),
  shape: anthropic.shape,
};
