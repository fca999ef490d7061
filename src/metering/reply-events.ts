import type { LlmApi } from "../core/llm-apis.ts";
import { type JsonScalar, type JsonWatcher, watchMembers } from "./json-scan.ts";
import { type Figures, GEMINI_USAGE, OLLAMA_USAGE, watchFigures, watchUsage } from "./usage-figures.ts";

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

export interface ReplyListener {
  readonly onEvent: (event: ReplyEvent) => void;
  readonly onGeneratedText: NonNullable<JsonWatcher["onText"]>;
  readonly onOtherText: NonNullable<JsonWatcher["onText"]>;
}

interface ReplyWatch {
  readonly root: JsonWatcher;
  /** Forgets an event that broke off. */
  readonly discardEvent: () => void;
}

/** The members of an event so far. They come in any order, so they mean nothing until it ends. */
interface Draft {
  type?: JsonScalar | undefined;
  isDone?: boolean;
  hasContent?: boolean;
  hasChoices?: boolean;
  usage?: Figures;
  messageUsage?: Figures;
  responseUsage?: Figures;
  resultUsage?: Figures;
  geminiUsage?: Figures;
  ollamaUsage?: Figures;
}

type Members = Record<string, JsonWatcher | undefined>;

const CLOSING_RESPONSE = /^response\.(?:completed|incomplete|failed)$/;
const PROVIDER_EVENT = /^(?:response\.|message_start$)/;

/** Watches the root of a reply's JSON. Everything is found by its position, so what a model wrote is never usage. */
export function watchReply(api: LlmApi | undefined, listener: ReplyListener): ReplyWatch {
  let draft: Draft = {};
  const into = (place: keyof Draft & `${string}sage`) => (): Figures => (draft[place] ??= {});
  const ifApi = <T>(owner: LlmApi, watcher: T): T | undefined =>
    api === undefined || api === owner ? watcher : undefined;

  // Only an origin of unknown shape can have its output in places that no provider uses.
  const anyText: JsonWatcher = {
    member: () => anyText,
    get item() {
      return anyText;
    },
    onText: listener.onOtherText,
  };
  const other = api === undefined ? anyText : undefined;
  const object = (members: Members): JsonWatcher => {
    const { member } = watchMembers(members);
    return { ...other, member: (key) => member?.(key) ?? other };
  };
  const list = (members: Members): JsonWatcher => ({ ...other, item: object(members) });

  const text: JsonWatcher = {
    onText: (bytes, start, end) => {
      if (end > start) draft.hasContent = true;
      listener.onGeneratedText(bytes, start, end);
    },
  };
  const message: Members = {
    content: text,
    refusal: text,
    reasoning: text,
    reasoning_content: text,
    thinking: text,
    tool_calls: list({ function: object({ arguments: text }) }),
  };
  const block: Members = { text, thinking: text, partial_json: text };
  const choices = (members: Members): JsonWatcher => ({
    ...list(members),
    onEnd: ({ size }) => {
      draft.hasChoices = true;
      if (size > 0) draft.hasContent = true;
    },
  });
  const gemini: Members = {
    candidates: choices({ content: object({ parts: list({ text }) }) }),
    usageMetadata: watchMembers(watchFigures(GEMINI_USAGE, into("geminiUsage"))),
  };

  const onEnd: JsonWatcher["onEnd"] = ({ kind }) => {
    if (kind === "object") listener.onEvent(interpret(draft, api));
    draft = {};
  };
  const root: JsonWatcher = {
    ...object({
      type: { onValue: (type) => (draft.type = type) },
      error: { onEnd: ({ kind }) => (draft.hasContent ||= kind !== "literal") },
      usage: watchUsage(into("usage")),
      choices: choices({ text, delta: object(message), message: object(message) }),
      delta: { ...object(block), ...text },
      content: list(block),
      output: list({ arguments: text, content: list(block) }),
      message: object({ ...message, usage: watchUsage(into("messageUsage")) }),
      response: { ...object({ usage: watchUsage(into("responseUsage")) }), ...text },
      thinking: text,
      result: ifApi("workers-ai", object({ response: text, usage: watchUsage(into("resultUsage")) })),
      ...ifApi("gemini", gemini),
      ...ifApi("ollama", {
        done: { onValue: (done) => (draft.isDone = done === true) },
        ...watchFigures(OLLAMA_USAGE, into("ollamaUsage")),
      } satisfies Members),
    }),
    // Without `alt=sse`, Gemini streams one array of events.
    item: ifApi("gemini", { ...object(gemini), onEnd }),
    onEnd,
  };
  return { root, discardEvent: () => (draft = {}) };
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
