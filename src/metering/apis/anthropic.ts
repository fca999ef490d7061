import { counting, watchBlock } from "../reply/subject.ts";
import { plainTier, watchName } from "../reply/usage-report.ts";
import { BLOCK, orOther, other } from "../reply/watchers.ts";
import { settingAt } from "../request/settings.ts";
import { both, members, otherModel, outsideInput, scalar, type Watch } from "../request/watchers.ts";
import type { JsonScalar } from "../scan/json.ts";
import { isTokenCount } from "../token-count.ts";
import type { ApiDefinition } from "./definition.ts";

// Here it is `fast` or `standard`. That of speech is a number.
const speed = scalar((found, value) => {
  const isTier = typeof value === "string" && (value === "fast" || found.api === anthropic);
  if (isTier) found.addTerm("serviceTier", plainTier(value));
});

function watchFallback(): Watch {
  let model: JsonScalar = null;
  let capTokens: number | undefined;
  const lastModel = scalar((_, name) => (model = name));
  const { member } = members({
    model: both(otherModel, lastModel),
    max_tokens: scalar((_, cap) => (capTokens = isTokenCount(cap) ? Math.max(capTokens ?? 0, cap) : capTokens)),
    speed,
  });
  return { member, onEnd: (found) => found.addFallback(model, capTokens) };
}

const defaultFallback = scalar((found, choice) => choice === "default" && found.addFallback(null));

export const anthropic: ApiDefinition = {
  seller: "anthropic",
  paths: [
    [/\/v1\/messages$/],
    [/\/v1\/messages\/count_tokens$|\/models\/count-tokens:rawpredict$/, "counts-tokens"],
    [/\/v1\/messages\/batches$/, "creates-batch"],
    [/\/anthropic\/models\/[^/]+:(?:stream)?rawpredict$/],
  ],
  signs: { route: /\s\/v1\/messages\b/, header: "anthropic-version" },
  // Anthropic adds features as new headers, and asks gateways to pass all but those that select a part of the account.
  sentHeaders: [/^anthropic-(?!.*(?:workspace|profile|organization))/],
  accountHeaders: ["anthropic-organization-id", "anthropic-workspace-id"],
  dialect: { caps: [settingAt("max_tokens")], obeysZeroCap: true },
  requestMembers: {
    fallbacks: both({ ...defaultFallback, item: { ...otherModel, open: watchFallback } }, outsideInput),
    speed,
    inference_geo: scalar((found, region) => found.addTerm("region", region)),
    mcp_servers: outsideInput,
  },
  usualModel: "claude",
  toolUseLimit: "max_uses",
  usage: {
    cache_read_input_tokens: "cacheReadBeside",
    cache_creation_input_tokens: "cacheWriteBeside",
    cache_creation: { ephemeral_1h_input_tokens: "hourCacheWrite" },
    server_tool_use: { web_search_requests: "webSearches" },
    speed: (into) => watchName((reader, name) => (into(reader).speed = name.toLowerCase())),
    // `not_available` names no region, so the one that the call was sent to stands.
    inference_geo: (into) =>
      watchName((reader, name) => {
        if (name !== "not_available") into(reader).region = name.toLowerCase();
      }),
  },
  replyMembers: () => ({
    content: { ...other, item: orOther(watchBlock(BLOCK)) },
    content_block: watchBlock(),
    context_management: counting,
  }),
  eventRoles: { message_start: "opening", content_block_start: "piece", message_stop: "closing" },
  shapeOfType: (type) => (type === "message_start" ? anthropic.shape : undefined),
  shape: {
    errorEvent: ({ type, code, message }) => ({ type: "error", error: { type, code, message } }),
    namesErrorEvent: true,
  },
  // Its clients read an error only under this type.
  reword: (refusal) => ({ ...refusal, members: { type: "error", ...refusal.members } }),
};
