import type { JsonScalar, JsonSpan } from "../scan/json.ts";
import { addInline, attachment, kindOf, type MediaKind } from "./attachments.ts";
import type { RequestFindings } from "./findings.ts";
import { watchItemId } from "./item-ids.ts";
import { RESOURCES, tools } from "./tools.ts";
import {
  both,
  cacheControl,
  members,
  oneOrMany,
  outsideInput,
  plainKey,
  scalar,
  spanOf,
  storedId,
  type Watch,
} from "./watchers.ts";

/** Gemini's longest answer. A signature can be far longer than the thought in it, since it also holds images. */
const MAX_THOUGHT_TOKENS = 65_536;
/** Anthropic's instructions for citing a document, and the marks that it puts in the text. */
const CITATION_TOKENS = 700;

/**
 * A message, a part of one, or a list of either, in any API. Attachments are known by their position, never by their
 * looks, because a data URL in a message's text or a tool's arguments is read by the model as text.
 */
export const parts: Watch = oneOrMany({ open: () => both(partMembers, watchBlob()) });

/** The `input` of Responses and of Gemini's Interactions. */
export const inputItems: Watch = both(parts, oneOrMany({ open: watchItemId }));

/** An attachment given as a string, or as an object that holds the string. */
export function media(kind: MediaKind): Watch {
  const url = attachment(kind);
  return both(url, members({ url, data: url, image_url: url, file_id: storedId }));
}

function sealedText(maxTokens: number): Watch {
  return spanOf("string", (found, span) => found.prompt.addSealedText(span, maxTokens));
}

const heardAudio = scalar((found) => (found.hasAudioInput = true));

const partMembers: Watch = members({
  ...RESOURCES,
  content: parts,
  parts,
  output: parts,
  file: parts,
  inline_data: parts,
  function_response: members({ parts }),
  source: both(parts, members({ url: attachment("document") })),
  // A function's result is free-form unless it is a list.
  result: { item: parts },
  images: { item: media("image") },
  image_url: media("image"),
  input_audio: media("audio"),
  audio_url: media("audio"),
  video_url: media("document"),
  document_url: media("document"),
  file_url: attachment("document"),
  file_uri: attachment("document"),
  uri: attachment("document"),
  // OpenAI's is a data URL. Gemini's is an object that refers to an upload.
  file_data: both(attachment("document"), parts),
  audio: members({ id: both(storedId, heardAudio) }),
  approval_request_id: storedId,
  encrypted_content: sealedText(Number.POSITIVE_INFINITY),
  signature: sealedText(Number.POSITIVE_INFINITY),
  thought_signature: sealedText(MAX_THOUGHT_TOKENS),
  citations: members({ enabled: scalar((found, isOn) => isOn && found.prompt.addTokens(CITATION_TOKENS)) }),
  cache_control: cacheControl,
  prompt_cache_breakpoint: cacheControl,
  tools,
  tool: members({ definition: tools }),
  tool_changes: parts,
  mcp_server_name: outsideInput,
});

/** An object's `data` or `result` is an attachment only if the members beside it say so: it can also be text. */
function watchBlob(): Watch {
  let data: JsonSpan | undefined;
  let kind: MediaKind | undefined;
  let isDisputed = false;

  function onKind(found: RequestFindings, next: MediaKind): void {
    isDisputed ||= kind !== undefined && kind !== next;
    kind = next;
    if (next === "audio") found.hasAudioInput = true;
  }

  function onType(found: RequestFindings, type: JsonScalar): void {
    if (type === "text" || type === "image" || type === "audio") onKind(found, type);
    if (type === "document" || type === "video") onKind(found, "document");
    if (type === "image_generation_call") onKind(found, "image");
    if (type === "compaction_trigger") found.hasOutsideInput = true;
  }

  return {
    member: (key) => {
      const name = plainKey(key);
      if (name === "data" || name === "result") return { onEnd: (_, span) => (data = span) };
      if (name === "type") return { onValue: onType };
      if (name !== "mimetype" && name !== "mediatype") return undefined;
      return { onValue: (found, type) => onKind(found, kindOf(String(type))) };
    },
    onEnd: (found) => {
      if (data?.kind !== "string" || kind === undefined) return;
      if (isDisputed) found.hasOutsideInput = true;
      else addInline(found, kind, data);
    },
  };
}
