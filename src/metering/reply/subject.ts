import { recordOf } from "../../core/measures.ts";
import { imageTokensOf } from "../models/image-tokens.ts";
import { watchMembers } from "../scan/json.ts";
import type { EventReader } from "./event-reader.ts";
import { countUses } from "./tools-seen.ts";
import {
  type Into,
  type ReplyMembers,
  type ReplyWatch,
  watchName,
  watchServiceTier,
  watchUsage,
} from "./usage-report.ts";

export const MAX_STORED_IDS = 256;
/** Anthropic takes three fallbacks. */
export const MAX_REFUSERS = 8;
/** It bills a refusal that comes before any output only in these categories. */
const BILLED_REFUSALS = ["bio", "frontier_llm", "reasoning_extraction"];

export const own: Into = ({ draft }) => draft.own;
export const aside: Into = ({ draft }) => (draft.aside ??= { figures: {} });
const wrapped: Into = ({ draft }) => (draft.wrapped ??= { figures: {} });

/** The members of an event itself, of the message that it wraps, and of the response or interaction that it wraps. */
export const OWN = subjectMembers(own);
export const MESSAGE = subjectMembers(wrapped);
export const RESPONSE: ReplyMembers = { ...MESSAGE, output: { item: watchItem(wrapped) } };

export const eventType = watchName(({ draft }, type) => (draft.type = type));
/** A member of the answer to a request to count tokens, and the count itself. */
export const counting: ReplyWatch = { onEnd: ({ draft }) => draft.countingMembers++ };
export const tokenCount: ReplyWatch = { ...counting, onValue: ({ draft }) => (draft.hasTokenCount = true) };

function subjectMembers(into: Into): ReplyMembers {
  const fail = (reader: EventReader): boolean => (into(reader).hasFailed = true);
  return {
    id: watchName((reader, id) => (into(reader).id = id)),
    model: watchName((reader, model) => (into(reader).model = model)),
    service_tier: watchServiceTier(into),
    usage: watchUsage(into),
    tool_usage: watchMembers({
      image_gen: watchUsage((reader) => (into(reader).imageTool ??= { figures: {} })),
      web_search: watchUsage(into, { num_requests: "webSearches" }),
    }),
    tools: {
      item: watchRecord(["type", "model"], (reader, { type, model }) => {
        if (type === "image_generation" && model) into(reader).imageModel = model;
      }),
    },
    container: watchMembers({ id: watchStoredId(into) }),
    stop_reason: watchName((reader) => (into(reader).hasStopped = true)),
    status: { onValue: (reader, status) => status === "failed" && fail(reader) },
    error: {
      onEnd: (reader, { kind, start, end, size }) =>
        (kind === "string" ? end - start > '""'.length : size > 0) && fail(reader),
    },
  };
}

export function watchStoredId(into: Into): ReplyWatch {
  return watchName((reader, id) => store(into(reader), id));
}

/** A citation. Other kinds point at files that were there before, and may be another customer's. */
export function watchAnnotation(into: Into): ReplyWatch {
  return watchRecord(["type", "file_id", "container_id"], (reader, { type, file_id, container_id }) => {
    if (type !== "container_file_citation" && type !== "file_path") return;
    if (file_id) store(into(reader), file_id);
    if (container_id) store(into(reader), container_id);
  });
}

/** An item of a response's output. `text` is where it, or a part of its content, has what the model wrote. */
export function watchItem(into: Into, text?: ReplyMembers): ReplyWatch {
  return watchRecord(
    ["type", "quality", "size", "status"],
    (reader, { type, quality, size, status, action = "search" }) => {
      // Opening a page that a search found is free.
      if (type === "web_search_call") countUses(into(reader), "webSearches", action === "search" ? 1 : 0);
      if (type === "file_search_call") countUses(into(reader), "fileSearches");
      if (type === "code_interpreter_call" || type === "shell_call") countUses(into(reader), "codeRuns");
      if (type === "image_generation_call" && status !== "failed")
        countUses(into(reader), "imageTokens", imageTokensOf(quality, size));
    },
    (note) => ({
      ...text,
      id: watchStoredId(into),
      container_id: watchStoredId(into),
      action: watchMembers({ type: note("action") }),
      content: { item: watchMembers({ ...text, annotations: { item: watchAnnotation(into) } }) },
    }),
  );
}

/** An Anthropic content block, or a step of Gemini's Interactions. */
export function watchBlock(text?: ReplyMembers): ReplyWatch {
  return watchRecord(
    ["type", "name"],
    ({ draft: { own } }, { type, name, refuser, category = "" }) => {
      if (type === "server_tool_use" && name === "web_search") countUses(own, "webSearchesAsked");
      if (type === "google_search_call") countUses(own, "webSearches");
      if (refuser && BILLED_REFUSALS.includes(category))
        own.billedRefusers = [refuser, ...(own.billedRefusers ?? [])].slice(0, MAX_REFUSERS);
    },
    (note) => ({
      from: watchMembers({ model: note("refuser") }),
      trigger: watchMembers({ category: note("category") }),
      content: watchMembers({ content: { item: watchMembers({ file_id: watchStoredId(own) }) } }),
      to: watchMembers({ model: watchName(({ draft }, model) => (draft.own.fallbackModel = model)) }),
      ...text,
    }),
  );
}

function store(report: { storedIds?: string[] }, id: string): void {
  const ids = report.storedIds ?? [];
  if (ids.length < MAX_STORED_IDS && !ids.includes(id)) report.storedIds = [...ids, id];
}

/** Gathers the short strings of an object under `names`, and any that its `others` note, until the object ends. */
function watchRecord(
  names: readonly string[],
  onRecord: (reader: EventReader, record: Partial<Record<string, string>>) => void,
  others?: (note: (name: string) => ReplyWatch) => ReplyMembers,
): ReplyWatch {
  const kind = Symbol();
  const note = (name: string): ReplyWatch =>
    watchName(({ draft: { records } }, value) => {
      records[kind] ??= {};
      records[kind][name] = value;
    });
  return {
    ...watchMembers({ ...others?.(note), ...recordOf(names, note) }),
    onEnd(reader) {
      onRecord(reader, reader.draft.records[kind] ?? {});
      reader.draft.records[kind] = undefined;
    },
  };
}
