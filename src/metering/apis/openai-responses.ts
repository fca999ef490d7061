import { isLastingLimit, sdkError } from "../../wire/problem.ts";
import { own, watchAnnotation, watchItem } from "../reply/subject.ts";
import { BLOCK, other } from "../reply/watchers.ts";
import { settingAt } from "../request/settings.ts";
import type { ApiDefinition } from "./definition.ts";

export const openAiResponses: ApiDefinition = {
  seller: "openai",
  paths: [
    [/(?:^|\/v1|\/openai|\/codex|\/deployments\/[^/]+)\/responses(?:\/compact)?$/],
    [/\/responses\/input_tokens$/, "counts-tokens"],
  ],
  // Codex's are named one by one, because with its `x-codex-exclude` a client could have usage left out of a reply.
  sentHeaders: [
    ...["originator", "version", "session-id", "thread-id", "x-codex-turn-state", "x-codex-beta-features"],
    ...["x-openai-subagent", "x-openai-internal-codex-responses-lite"],
  ],
  returnedHeaders: ["x-reasoning-included", "x-codex-turn-state", "x-models-etag"],
  dialect: { caps: [settingAt("max_output_tokens")], smallestCapTokens: 16 },
  variants: [{ applies: (path) => /\/responses\/compact\/?$/.test(path), caps: [] }],
  toolCallLimit: settingAt("max_tool_calls"),
  replyMembers: () => ({
    output: { ...other, item: { ...other, ...watchItem(own, BLOCK) } },
    item: watchItem(own),
    annotation: watchAnnotation(own),
  }),
  eventRoles: {
    "response.output_item.added": "begun",
    "response.output_item.done": "piece",
    "response.completed": "closing",
    "response.incomplete": "closing",
    "response.failed": "failing",
  },
  shapeOfType: (type) => (type.startsWith("response.") ? openAiResponses.shape : undefined),
  storedObjects: ["response", "response.compaction"],
  shape: {
    errorEvent({ type, code, message }, sequenceNumber) {
      const error = { type, code, message, param: null };
      // The documented event is flat, but OpenAI sends the nested one, and clients read either.
      return { ...error, type: "error", sequence_number: sequenceNumber, error };
    },
    namesErrorEvent: true,
  },
  reword(refusal) {
    if (!isLastingLimit(refusal)) return refusal;
    // Codex shows nothing of a 429's body. It puts this in a sentence of its own.
    const headers = {
      "x-codex-promo-message": sdkError(refusal).message.replace(/\.$|[^ -~]/g, ""),
      ...refusal.headers,
    };
    // With any other type, Codex sleeps through the whole of Retry-After, though that be weeks.
    return { ...refusal, headers, errorMembers: { type: "usage_limit_reached" } };
  },
};
