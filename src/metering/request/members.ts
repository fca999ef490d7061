import { fromAllApis } from "../apis/list.ts";
import { plainTier } from "../reply/usage-report.ts";
import { addInline, attachment, type MediaKind } from "./attachments.ts";
import { UNLIMITED_TOOL_CALLS, type UserPlace } from "./findings.ts";
import { inputItems, media, parts } from "./parts.ts";
import { RESOURCES, storedThing, tools } from "./tools.ts";
import {
  both,
  cacheControl,
  members,
  oneOrMany,
  otherModel,
  outsideInput,
  scalar,
  spanOf,
  storedId,
  type Watch,
  whenSet,
} from "./watchers.ts";

const mainModel = scalar((found, model) => found.addModel(model, "main"));
const previousResponse = scalar((found, id) => found.addPreviousResponse(id));
const toolPreamble = whenSet((found) => (found.hasToolPreamble = true));
const modalities = oneOrMany(scalar((found, name) => (found.hasAudioOutput ||= /^audio$/i.test(String(name)))));
const nestedRequest: Watch = { open: () => requestMembers };

// Edits that only clear old content call no model.
const compaction = oneOrMany(members({ type: outsideInputIf((type) => !type.startsWith("clear_")) }));

// Numbers in the array are the tokens of a single prompt.
const promptBatch: Watch = { item: { onEnd: (found, { kind }) => kind !== "literal" && found.batchedPrompts++ } };
const storedPrompt = members({ id: storedId, variables: { member: () => parts } });

function endUser(place: UserPlace): Watch {
  return scalar((found, name, span) => found.addUser(place, name, span));
}

function outsideInputIf(test: (text: string) => boolean): Watch {
  return scalar((found, value) => (found.hasOutsideInput ||= value !== null && test(String(value))));
}

function search(name: string): Watch {
  return whenSet((found) => found.addProviderTool(UNLIMITED_TOOL_CALLS, name));
}

/** Workers AI also takes a file as an array of its bytes. */
function rawMedia(kind: MediaKind): Watch {
  const bytes = spanOf("array", (found, span) => addInline(found, kind, span));
  return both(media(kind), bytes);
}

/** The members of a request's root, in every API at once: compatible servers borrow freely from one another. */
export const requestMembers: Watch = members({
  model: mainModel,
  agent: both(mainModel, outsideInput),
  models: both(oneOrMany(otherModel), outsideInput),

  messages: parts,
  contents: parts,
  content: parts,
  system: parts,
  system_instruction: parts,
  input: inputItems,
  items: inputItems,
  prompt: both(promptBatch, storedPrompt),
  images: { item: media("image") },
  image: rawMedia("image"),
  mask: rawMedia("image"),
  audio: rawMedia("audio"),
  file_url: attachment("document"),
  document: parts,
  requests: { item: nestedRequest },
  generate_content_request: nestedRequest,
  extra_body: both(nestedRequest, members({ google: nestedRequest })),

  tools,
  functions: toolPreamble,
  response_format: toolPreamble,
  output_format: toolPreamble,
  output_config: members({ format: toolPreamble }),
  web_search_options: search("web_search_options"),
  search_parameters: search("search_parameters"),
  enable_search: search("enable_search"),
  plugins: search("plugins"),
  data_sources: outsideInput,
  multi_agent: outsideInput,
  reasoning: members({ mode: outsideInputIf((mode) => mode === "pro") }),
  compaction: outsideInput,
  context_management: both(compaction, members({ edits: compaction })),

  ...RESOURCES,
  previous_response_id: previousResponse,
  previous_interaction_id: previousResponse,
  conversation: storedThing,
  thread: members({ previous_message_id: storedId }),
  cached_content: storedId,
  input_file_id: storedId,
  training_file: storedId,
  validation_file: storedId,
  assistant_id: storedId,
  agent_id: storedId,
  preset: storedId,
  continuation_token: outsideInput,
  resumption: members({ token: outsideInput }),

  safety_identifier: endUser("safety_identifier"),
  user: endUser("user"),
  metadata: members({ user_id: endUser("metadata.user_id") }),

  service_tier: scalar((found, tier) =>
    found.addTerm("serviceTier", typeof tier === "string" ? plainTier(tier) : tier),
  ),
  cache_control: cacheControl,
  prompt_cache_key: scalar((found, key) => (found.cacheKey = typeof key === "string" ? key : undefined)),
  prompt_cache_options: cacheControl,
  modalities,
  response_modalities: modalities,
  generation_config: members({ response_modalities: modalities }),
  ...Object.fromEntries(fromAllApis((api) => Object.entries(api.requestMembers ?? {}))),
});
