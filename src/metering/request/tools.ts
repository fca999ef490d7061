import type { JsonScalar } from "../scan/json.ts";
import { isTokenCount } from "../token-count.ts";
import { attachment } from "./attachments.ts";
import { type RequestFindings, UNLIMITED_TOOL_CALLS } from "./findings.ts";
import {
  both,
  cacheControl,
  members,
  oneOrMany,
  otherModel,
  plainKey,
  scalar,
  storedId,
  type Watch,
  whenSet,
} from "./watchers.ts";

/** The tools that the client runs, by type, and the tokens of the definition that the provider supplies for each. */
const CLIENT_TOOLS: readonly (readonly [RegExp, number])[] = [
  [/^(?:function|custom|namespace)$/, 0],
  [/^(?:(?:bash|wait)_\d+|local_shell|apply_patch)$/, 500],
  [/^(?:(?:text_editor|memory|computer)_\d+|computer(?:_use_preview)?)$/, 2000],
  [/^(?:computer|browser)_toolset_\d+$/, 8000],
];
/** The provider's tools that cost only tokens. Anthropic's code execution has free hours, and reports no time. */
const UNBILLED_TOOL =
  /^(?:toolsearch|mcp|advisor|webfetch|urlcontext|codeexecution|computeruse|programmatic|videoread|clock)/;
/** OpenAI's containers are billed by their memory, such as `4g`. */
const USUAL_CONTAINER_GB = 1;
const LARGEST_CONTAINER_GB = 64;
const MAX_MEMBERS = 16;
/** All that a tool with no type or name can hold and still be the client's. */
const FUNCTION_KEYS = new Set(["function", "function_declarations", "cache_control"].map(plainKey));

/** Named by its id, or by an object that has it. */
export const storedThing: Watch = both(storedId, members({ id: storedId }));
const nested = oneOrMany({ open: () => toolResources });

/** One tool or a list of them. A tool of a type that is not known to be the client's is taken for the provider's. */
export const tools: Watch = oneOrMany({ open: (found) => both(toolMembers, watchToolKind(found)) });

/** The members under which any API names the stored things that a tool works on. */
export const RESOURCES: Readonly<Record<string, Watch>> = {
  file_id: storedId,
  file_ids: storedId,
  container_id: storedId,
  vector_store_ids: storedId,
  file_search_store_names: storedId,
  library_ids: storedId,
  collection_ids: storedId,
  datastore: storedId,
  rag_corpus: storedId,
  rag_corpora: storedId,
  // The provider's own skills, such as `pdf`, belong to no account.
  skill_id: scalar((found, id) => /^[a-z-]+$/.test(String(id ?? 0)) || found.addStoredInput(id)),
  container: both(storedThing, nested),
  environment: nested,
  skills: nested,
  attachments: nested,
  tool_resources: nested,
  code_interpreter: nested,
  file_search: nested,
  retrieval: nested,
  vertex_ai_search: nested,
  vertex_rag_store: nested,
  rag_resources: nested,
};

const toolResources: Watch = members(RESOURCES);
const toolMembers: Watch = members({
  ...RESOURCES,
  model: otherModel,
  // OpenRouter's own tools take their settings here. In a function's schema, these names are not at the top.
  parameters: members({ model: otherModel, analysis_models: oneOrMany(otherModel) }),
  input_image_mask: members({ file_id: storedId, image_url: attachment("image") }),
  cache_control: cacheControl,
  caching: cacheControl,
  tools,
});

function watchToolKind(found: RequestFindings): Watch {
  let isLabelled = false;
  let providerTool: string | undefined;
  const geminiTools = new Set<string>();
  let isHosted = false;
  let memoryGb = USUAL_CONTAINER_GB;
  let maxUses: number | undefined;

  function onType(type: JsonScalar): void {
    if (type === null) return;
    isLabelled = true;
    const definitionTokens = CLIENT_TOOLS.find(([pattern]) => pattern.test(String(type)))?.[1];
    if (definitionTokens === undefined) providerTool = dearerOf(providerTool, String(type));
    else found.prompt.addTokens(definitionTokens);
  }

  function onMaxUses(uses: JsonScalar): void {
    maxUses = Math.max(maxUses ?? 0, isTokenCount(uses) ? uses : UNLIMITED_TOOL_CALLS);
  }

  function watchContainer(): Watch {
    return members({
      type: scalar((_, type) => (isHosted ||= type !== "local")),
      memory_limit: scalar((_, limit) => (memoryGb = Math.max(memoryGb, gigabytesOf(limit)))),
    });
  }

  function addTool(tool: string): void {
    const kind = plainKey(tool);
    const isContainer = kind === "codeinterpreter" || (kind === "shell" && isHosted);
    if (isContainer) found.containerGb += memoryGb;
    // Any other shell runs on the client's machine.
    if (isUnbilled(tool) || (kind === "shell" && !isHosted)) found.addProviderTool(0);
    else found.addProviderTool(isContainer ? 0 : (maxUses ?? UNLIMITED_TOOL_CALLS), tool);
  }

  return {
    member: (key) => {
      const name = plainKey(key);
      if (name === "container" || name === "environment") return watchContainer();
      if (name === "type") return { onValue: (_, type) => onType(type) };
      if (key === found.api.toolUseLimit) return { onValue: (_, uses) => onMaxUses(uses) };
      if (key === "name") isLabelled = true;
      // Gemini's tools have no type: each is a member, such as `googleSearch`.
      if (FUNCTION_KEYS.has(name)) return undefined;
      return whenSet(() => geminiTools.add(geminiTools.size < MAX_MEMBERS ? key : "?"));
    },
    onEnd: () => {
      found.hasToolPreamble = true;
      for (const tool of isLabelled ? [providerTool] : geminiTools) if (tool !== undefined) addTool(tool);
    },
  };
}

function dearerOf(tool: string | undefined, other: string): string {
  return tool === undefined || isUnbilled(tool) ? other : tool;
}

/** OpenRouter puts its name before those of its own tools. */
function isUnbilled(tool: string): boolean {
  return UNBILLED_TOOL.test(plainKey(tool).replace(/^openrouter:/, ""));
}

function gigabytesOf(limit: JsonScalar): number {
  if (limit === null) return USUAL_CONTAINER_GB;
  return Number(/^(\d\d?)g$/.exec(String(limit))?.[1] ?? LARGEST_CONTAINER_GB);
}
