import type { ApiDefinition, EventRole, ReplyShape } from "../apis/definition.ts";
import { fromAllApis } from "../apis/list.ts";
import { hasCounts } from "./usage-figures.ts";
import type { Report } from "./usage-report.ts";

/** One JSON object of a reply: a whole document, a streamed event or a line. */
export interface ReplyEvent {
  /** What it says of the call: the event itself, or the message, response or interaction that it wraps. */
  readonly subject: Report;
  /** The part of it that has its usage. */
  readonly usage: Report | undefined;
  readonly isTerminal: boolean;
  readonly isError: boolean;
  /** It carries choices or generated text. */
  readonly hasContent: boolean;
  readonly shape: ReplyShape | undefined;
  readonly responseId: string | undefined;
  readonly role: EventRole | undefined;
}

/** The members of an event so far. They come in any order, so they mean nothing until it ends. */
export class Draft {
  readonly own: Report = { figures: {} };
  /** From `message`, `response` or `interaction`. */
  wrapped: Report | undefined;
  /** From a choice, `x_groq`, `result`, `meta` or `delta`. */
  aside: Report | undefined;
  type = "";
  object = "";
  shape: ReplyShape | undefined;
  /** A transcription in `verbose_json` names its task, and gives its length beside it. */
  isTranscript = false;
  transcript: Report | undefined;
  /** It says that it is the last event, if the reply is of this shape. */
  closes: ReplyShape | undefined;
  hasContent = false;
  hasTokenCount = false;
  /** How many of its members belong in the answer to a request to count tokens. */
  countingMembers = 0;
  /** What the objects that are being read within it have held so far: a choice, a pass, and each kind of record. */
  choice: Report | undefined;
  pass: Report | undefined;
  readonly records: Record<symbol, Record<string, string> | undefined> = {};
}

const FREE: Report = { figures: { total: 0 } };
const STORED_OBJECTS = fromAllApis((api) => api.storedObjects);
const EVENT_ROLES = new Map(fromAllApis((api) => Object.entries(api.eventRoles ?? {})));
const SHAPES_OF_TYPE = fromAllApis((api) => api.shapeOfType);

export function interpret(draft: Draft, members: number, api: ApiDefinition): ReplyEvent {
  const { own, type, closes } = draft;
  const shapeByType = SHAPES_OF_TYPE.find((shapeOf) => shapeOf(type))?.(type);
  // In any other event, `message` and `response` can be objects that the model wrote.
  const wrapped = shapeByType && draft.wrapped;
  const subject = wrapped ?? own;
  const role = EVENT_ROLES.get(type);
  const isOpening = role === "opening";
  const isClosing = role === "closing" || role === "failing";

  const reports = [(isOpening || isClosing) && wrapped, own, draft.aside, draft.isTranscript && draft.transcript];
  // Ollama leaves out counts of zero. From an unknown origin, a bare `done` may still be followed by usage.
  const isFree = closes === api.shape || (draft.hasTokenCount && draft.countingMembers === members);
  const usage = reports.find((report) => report && hasCounts(report.figures)) || (isFree ? FREE : undefined);
  const saysDone = closes !== undefined && (closes === api.shape || closes === draft.shape);

  const isStored = wrapped ? !isOpening : STORED_OBJECTS.includes(draft.object);
  return {
    subject,
    usage,
    isTerminal: isClosing || (saysDone && usage !== undefined),
    isError: subject.hasFailed === true || type === "error" || role === "failing" || draft.object === "error",
    hasContent: draft.hasContent,
    shape: shapeByType ?? draft.shape,
    responseId: isStored ? subject.id : undefined,
    // A message can be whole from its start, when it only passes on a tool call that code made.
    role: isOpening && subject.hasStopped ? undefined : role,
  };
}
