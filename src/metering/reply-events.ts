import type { LlmApi } from "../core/llm-apis.ts";
import { type JsonScalar, type JsonSpan, type JsonWatcher, watchMembers } from "./json-scan.ts";
import { type Figures, watchFigure, watchGeminiUsage, watchUsage } from "./usage-figures.ts";

/** One JSON object of a reply: a whole document, a streamed event or a line. */
export interface ReplyEvent {
  /** The call's own usage, if the event states any. */
  readonly usage: Figures | undefined;
  /** Anthropic's first event, whose output figure is only a placeholder. */
  readonly isOpening: boolean;
  readonly isTerminal: boolean;
  /** It carries choices, generated text or an error. */
  readonly hasContent: boolean;
  /** It has one of the providers' shapes, so text outside their usual places is framing. */
  readonly isFamiliar: boolean;
}

type OnText = NonNullable<JsonWatcher["onText"]>;

export interface ReplyListener {
  readonly onEvent: (event: ReplyEvent) => void;
  readonly onGeneratedText: OnText;
  readonly onOtherText: OnText;
}

interface ReplyWatch {
  readonly root: JsonWatcher;
  /** Forgets an event that broke off. */
  readonly discardEvent: () => void;
}

type UsagePlace = "usage" | "messageUsage" | "responseUsage" | "resultUsage" | "geminiUsage" | "ollamaUsage";

/** The members of an event so far. They come in any order, so they mean nothing until it ends. */
interface Draft extends Partial<Record<UsagePlace, Figures>> {
  type?: JsonScalar;
  isDone?: boolean;
  hasContent?: boolean;
  hasChoices?: boolean;
}

type Members = Record<string, JsonWatcher | undefined>;

const CLOSING_RESPONSE = /^response\.(?:completed|incomplete|failed)$/;
const PROVIDER_EVENT = /^(?:response\.|message_start$)/;

/** Watches the root of a reply's JSON. Everything is found by its position, so what a model wrote is never usage. */
export function watchReply(api: LlmApi | undefined, listener: ReplyListener): ReplyWatch {
  let draft: Draft = {};
  const into = (place: UsagePlace) => (): Figures => (draft[place] ??= {});
  const ifApi = (owner: LlmApi, watcher: JsonWatcher): JsonWatcher | undefined =>
    api === undefined || api === owner ? watcher : undefined;

  // Only an origin of unknown shape can have its output in places that no provider uses.
  const other = api === undefined ? watchAllText(listener.onOtherText) : undefined;
  const object = (members: Members, onText = other?.onText): JsonWatcher => ({
    member: watchMembers(members, other).member,
    item: other,
    onText,
  });
  const list = (members: Members, onEnd?: JsonWatcher["onEnd"]): JsonWatcher => ({
    member: other?.member,
    item: object(members),
    onText: other?.onText,
    onEnd,
  });

  const onText: OnText = (bytes, start, end) => {
    if (end > start) draft.hasContent = true;
    listener.onGeneratedText(bytes, start, end);
  };
  const onChoices = ({ size }: JsonSpan): void => {
    draft.hasChoices = true;
    if (size > 0) draft.hasContent = true;
  };
  const onEventEnd = ({ kind }: JsonSpan): void => {
    if (kind === "object") listener.onEvent(interpret(draft, api));
    draft = {};
  };

  const text: JsonWatcher = { onText };
  const block: Members = { text, thinking: text, partial_json: text };
  const message = object({
    content: text,
    refusal: text,
    reasoning: text,
    reasoning_content: text,
    thinking: text,
    tool_calls: list({ function: object({ arguments: text }) }),
  });
  const messageUsage = watchUsage(into("messageUsage"));
  const candidates = ifApi("gemini", list({ content: object({ parts: list({ text }) }) }, onChoices));
  const usageMetadata = ifApi("gemini", watchGeminiUsage(into("geminiUsage")));

  const event = object({
    type: { onValue: (type) => (draft.type = type) },
    error: { onEnd: ({ kind }) => (draft.hasContent ||= kind !== "literal") },
    usage: watchUsage(into("usage")),
    choices: list({ text, delta: message, message }, onChoices),
    delta: object(block, onText),
    content: list(block),
    output: list({ arguments: text, content: list(block) }),
    message: { member: (key) => (key === "usage" ? messageUsage : message.member?.(key)), onText: other?.onText },
    response: object({ usage: watchUsage(into("responseUsage")) }, onText),
    thinking: text,
    candidates,
    usageMetadata,
    result: ifApi("workers-ai", object({ response: text, usage: watchUsage(into("resultUsage")) })),
    done: ifApi("ollama", { onValue: (done) => (draft.isDone = done === true) }),
    prompt_eval_count: ifApi("ollama", watchFigure("input", into("ollamaUsage"))),
    eval_count: ifApi("ollama", watchFigure("output", into("ollamaUsage"))),
  });
  const root: JsonWatcher = {
    member: event.member,
    // Without `alt=sse`, Gemini streams one array of events.
    item: ifApi("gemini", { ...object({ candidates, usageMetadata }), onEnd: onEventEnd }),
    onText: event.onText,
    onEnd: onEventEnd,
  };
  return { root, discardEvent: () => (draft = {}) };
}

function watchAllText(onText: OnText): JsonWatcher {
  const watcher: Omit<JsonWatcher, "item"> & { item?: JsonWatcher } = { member: () => watcher, onText };
  watcher.item = watcher;
  return watcher;
}

function interpret(draft: Draft, api: LlmApi | undefined): ReplyEvent {
  const type = String(draft.type);
  const isOpening = type === "message_start";
  const closesResponse = CLOSING_RESPONSE.test(type);
  // Ollama leaves out counts of zero. From an unknown origin, a bare `done` may still be followed by usage.
  const ollamaUsage = draft.ollamaUsage ?? (draft.isDone && api === "ollama" ? { total: 0 } : undefined);
  // In any other event, `message` and `response` can be objects that the model wrote.
  const wrapped = isOpening ? draft.messageUsage : closesResponse ? draft.responseUsage : undefined;
  const usage = wrapped ?? draft.usage ?? draft.geminiUsage ?? ollamaUsage ?? draft.resultUsage;
  const hasContent = draft.hasContent === true;
  return {
    usage,
    isOpening,
    isTerminal: closesResponse || type === "message_stop" || (draft.isDone === true && ollamaUsage !== undefined),
    hasContent,
    isFamiliar: hasContent || draft.hasChoices === true || PROVIDER_EVENT.test(type),
  };
}
