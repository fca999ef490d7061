import type { ByteRange, JsonScalar, JsonSpan } from "../scan/json.ts";
import type { RequestFindings } from "./findings.ts";
import { plainKey, type Watch } from "./watchers.ts";

const SPACE = 0x20;
const COMMA = 0x2c;
const ID_KEY = '"id"';

/** The items that a client runs or writes itself. The provider takes them as they are sent, whatever their id. */
const CLIENTS_ITEM =
  /^(?:(?:function|custom_tool|computer|local_shell|shell|apply_patch|tool_search)_(?:call|call_output|output)|additional_tools)$/;

/** The members that tell what an item is, by their plain keys. */
const TELLING_KEYS = new Map(
  ["id", "type", "status", "role", "content", "encrypted_content"].map((key) => [plainKey(key), key]),
);

/**
 * Watches one item of a Responses call for its id, which counts under any spelling. It is no reference if every parser
 * would find the item's content beside it.
 */
export function watchItemId(found: RequestFindings): Watch {
  if (found.api.ignoresItemIds) return {};
  const values = new Map<string, JsonScalar>();
  let idSpan: JsonSpan | undefined;
  let isAmbiguous = false;
  let hasOtherContent = false;
  const has = (key: string): boolean => values.has(key) && values.get(key) !== null && values.get(key) !== "";

  function kindOfItem(): "reference" | "taken-as-sent" | "whole" {
    const type = String(values.get("type") ?? "message");
    if (isAmbiguous || type === "item_reference") return "reference";
    if (type === "message")
      return has("role") && (has("content") || values.get("content") === "") ? "taken-as-sent" : "reference";
    if (CLIENTS_ITEM.test(type)) return "taken-as-sent";
    // A summary is not the reasoning.
    if (type === "reasoning" || type === "compaction")
      return has("encrypted_content") ? "taken-as-sent" : has("content") ? "whole" : "reference";
    // A search that has not said what it did is still all that a client ever gets of one.
    const isWhole = hasOtherContent || has("content") || has("encrypted_content");
    return isWhole || (type === "web_search_call" && has("status")) ? "whole" : "reference";
  }

  return {
    member: (key) => {
      const name = TELLING_KEYS.get(plainKey(key));
      if (name === undefined) return { onEnd: (_, { kind }) => (hasOtherContent ||= kind !== "literal") };
      isAmbiguous ||= key !== name || values.has(name);
      if (name === "id" && values.has(name)) found.addStoredInput(values.get(name));
      return {
        onValue: (_, value) => values.set(name, value),
        onEnd: name === "id" ? (_, span) => (idSpan = span) : undefined,
      };
    },
    onEnd: () => {
      if (!idSpan) return;
      const kind = kindOfItem();
      if (kind === "reference") found.addStoredInput(values.get("id"));
      if (kind === "whole") found.addWholeItem(values.get("id"), idMemberAround(found.body, idSpan));
    },
  };
}

/** The bytes to cut from valid JSON so that an item loses its id. Undefined if the key is written with escapes. */
function idMemberAround(json: Uint8Array, value: ByteRange): ByteRange | undefined {
  const skipBlanks = (from: number, step: 1 | -1): number => {
    let at = from;
    while ((json[at] as number) <= SPACE) at += step;
    return at;
  };
  const colon = skipBlanks(value.start - 1, -1);
  const start = skipBlanks(colon - 1, -1) + 1 - ID_KEY.length;
  if (String.fromCharCode(...json.subarray(start, start + ID_KEY.length)) !== ID_KEY) return undefined;
  const after = skipBlanks(value.end, 1);
  return json[after] === COMMA ? { start, end: after + 1 } : { start: skipBlanks(start - 1, -1), end: value.end };
}
