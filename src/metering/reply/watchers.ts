import type { ReplyShape } from "../apis/definition.ts";
import { watchMembers } from "../scan/json.ts";
import { own, watchStoredId } from "./subject.ts";
import type { ReplyMembers, ReplyWatch } from "./usage-report.ts";

/** A string that the model wrote, and a value in which it wrote every string. */
export const text: ReplyWatch = { onText: (reader, bytes, start, end) => reader.addText(bytes, start, end) };
export const allText = throughout(text);

/** The strings that stand where no provider puts its output. */
export const other = throughout({
  onText: ({ otherText }, bytes, start, end) => otherText?.add(bytes, start, end),
  onEnd: ({ otherText }) => otherText?.endRun(),
});

export const BLOCK: ReplyMembers = { text, thinking: allText, partial_json: text, input: allText, arguments: allText };

const call = object({ arguments: allText });
export const CHAT_MESSAGE: ReplyMembers = {
  content: list(BLOCK, text),
  refusal: text,
  reasoning: reasoning("reasoning"),
  reasoning_content: reasoning("reasoning_content"),
  thinking: text,
  tool_calls: list({ function: call, custom: object(BLOCK) }),
  function_call: call,
  audio: watchMembers({ id: watchStoredId(own), transcript: text }),
};

/** Takes all that `known` does not watch for other text. */
export function orOther(known: ReplyWatch): ReplyWatch {
  return {
    ...other,
    ...known,
    member: (key, reader) => known.member?.(key, reader) ?? (reader.mayHaveOutputAnywhere ? other : undefined),
  };
}

export function object(members: ReplyMembers, more?: ReplyWatch): ReplyWatch {
  return orOther({ ...more, ...watchMembers(members) });
}

export function list(members: ReplyMembers, more?: ReplyWatch): ReplyWatch {
  return { ...other, ...more, item: object(members) };
}

/** The list of choices, which gives away the reply's shape. */
export function choicesOf(shape: ReplyShape, item: ReplyWatch): ReplyWatch {
  return {
    ...other,
    item,
    onEnd: ({ draft }, { size }) => {
      draft.shape = shape;
      if (size > 0) draft.hasContent = true;
    },
  };
}

/** Some servers send their reasoning twice, under both names. */
function reasoning(name: string): ReplyWatch {
  return {
    onText: (reader, bytes, start, end) => {
      if (end > start) reader.reasoningName ??= name;
      if (reader.reasoningName === name) reader.addText(bytes, start, end);
    },
  };
}

function throughout(strings: ReplyWatch): ReplyWatch {
  const watcher: Omit<ReplyWatch, "item"> & { item?: ReplyWatch } = { ...strings, member: () => watcher };
  watcher.item = watcher;
  return watcher;
}
