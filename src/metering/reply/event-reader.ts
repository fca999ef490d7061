import type { ApiDefinition, ApiFit } from "../apis/definition.ts";
import { ALL_APIS, fromAllApis } from "../apis/list.ts";
import { unknownApi } from "../apis/unknown.ts";
import { EventTemplate } from "../scan/event-template.ts";
import { JsonScanner, type JsonSpan } from "../scan/json.ts";
import { Draft, interpret, type ReplyEvent } from "./draft.ts";
import { watchPasses } from "./passes.ts";
import { TextWithoutMedia } from "./text-seen.ts";
import type { ReplyTotals } from "./totals.ts";
import { type ReplyWatch, type UsageLayout, watchServiceTier } from "./usage-report.ts";
import { object } from "./watchers.ts";

const DONE = new TextEncoder().encode("[DONE]");
const BYTES_PER_PLAIN_TOKEN = 3;

const USAGE_NAMES: UsageLayout = Object.assign({}, ...fromAllApis((api) => api.usage));
const USAGE: UsageLayout = { ...USAGE_NAMES, service_tier: watchServiceTier, iterations: watchPasses(USAGE_NAMES) };
const ROOTS = new Map<ApiDefinition, ReplyWatch>();

/** Reads the payloads of a reply into its totals, whatever frames them. One that is not JSON spoils only itself. */
export class EventReader {
  /** It is made from the APIs' definitions, so their watchers cannot import it. */
  readonly usageLayout = USAGE;
  readonly otherText: TextWithoutMedia | undefined;
  draft = new Draft();
  /** The name under which its reasoning first came. */
  reasoningName: string | undefined;
  /** The index of the latest choice, and the output that each has reported for itself. */
  choiceIndex: unknown;
  readonly choiceOutputs = new Map<unknown, number>();

  readonly #api: ApiDefinition;
  readonly #totals: ReplyTotals;
  readonly #isStream: boolean;
  readonly #scanner: JsonScanner<EventReader>;
  readonly #template = new EventTemplate();
  /** Where the payload starts in the bytes being scanned, if they are the first of a streamed event. */
  #payloadStart: number | undefined;
  #payloadBytes = 0;
  #payloadEvents = 0;
  #lastEvent: ReplyEvent | undefined;
  #isScanned = false;
  #startsWithDone = true;
  #isPlainText = true;

  constructor(api: ApiDefinition, totals: ReplyTotals, reply: "document" | "stream") {
    this.#api = api;
    this.#totals = totals;
    this.#isStream = reply === "stream";
    // A known API's document has its output in the usual places or not at all.
    this.otherText = api === unknownApi || this.#isStream ? new TextWithoutMedia(totals.otherText) : undefined;
    this.#scanner = new JsonScanner<EventReader>(rootOf(api), this, undefined, (start, end) => {
      if (this.#payloadStart !== undefined) this.#template.addGap(start, end, false);
    });
  }

  get awaits(): JsonScanner<EventReader>["awaits"] {
    return this.#scanner.awaits;
  }

  /** Once an event has shown a known shape, no output can stand anywhere else. */
  get mayHaveOutputAnywhere(): boolean {
    return this.otherText !== undefined && this.#totals.shape === undefined;
  }

  push(bytes: Uint8Array, start: number, end: number): void {
    if (start === end) return;
    const seenBytes = this.#payloadBytes;
    this.#payloadBytes += end - start;
    for (let at = start, seen = seenBytes; at < end && seen < DONE.length && this.#startsWithDone; at++, seen++) {
      this.#startsWithDone = bytes[at] === DONE[seen];
    }
    const texts = seenBytes === 0 && this.#template.match(bytes, start, end);
    if (texts) {
      for (const text of texts) this.#totals.generatedText.add(bytes, text.start, text.end);
      this.#totals.events++;
      this.#payloadEvents++;
      this.#isPlainText = false;
    } else {
      this.#scan(bytes, start, end, this.#isStream && seenBytes === 0);
    }
  }

  /** Ends a payload, and says whether it held usage and nothing else that a client would miss. */
  endEvent(isNamedError = false): boolean {
    const event = this.#isScanned && this.#scanner.end() && this.#payloadEvents === 1 ? this.#lastEvent : undefined;
    if (isNamedError) this.#totals.fail();
    else if (this.#startsWithDone && this.#payloadBytes >= DONE.length) this.#totals.finish();
    else if (this.#isPlainText) this.#totals.otherText.addPiece(Math.ceil(this.#payloadBytes / BYTES_PER_PLAIN_TOKEN));
    // An event that broke off is forgotten.
    if (this.#isScanned && !event) this.draft = new Draft();
    this.#payloadBytes = 0;
    this.#payloadEvents = 0;
    this.#isScanned = false;
    this.#startsWithDone = true;
    this.#isPlainText = true;
    return event?.usage !== undefined && !event.hasContent && !event.isError && !event.isTerminal && !isNamedError;
  }

  /** A piece of what the model wrote. */
  addText(bytes: Uint8Array, start: number, end: number): void {
    if (end > start) this.draft.hasContent = true;
    this.#totals.generatedText.add(bytes, start, end);
    const offset = this.#payloadStart;
    if (offset !== undefined) this.#template.addGap(start - offset, end - offset, true);
  }

  addEvent({ kind, size }: JsonSpan): void {
    const { draft } = this;
    this.draft = new Draft();
    if (kind !== "object") return;
    this.#lastEvent = interpret(draft, size, this.#api);
    this.#payloadEvents++;
    this.#totals.add(this.#lastEvent);
  }

  endDocument(span: JsonSpan): void {
    this.otherText?.endRun();
    this.addEvent(span);
    this.#isPlainText = span.kind === "literal";
    if (!this.#isStream) this.#totals.close();
  }

  #scan(bytes: Uint8Array, start: number, end: number, beginsEvent: boolean): void {
    this.#isScanned = true;
    this.#template.clear();
    this.#payloadStart = beginsEvent ? start : undefined;
    this.#scanner.push(bytes, start, end);

    const event = beginsEvent && this.#payloadEvents === 1 && this.awaits === "document" ? this.#lastEvent : undefined;
    // Until a reply's shape is known, any of its strings may be its output.
    if (event?.hasContent && !event.usage && this.#totals.shape) this.#template.keep(bytes, start, end);
  }
}

/** The watcher of every reply on a route of this API. It is built once. */
function rootOf(api: ApiDefinition): ReplyWatch {
  const known = ROOTS.get(api);
  if (known) return known;
  const fitOf = (each: ApiDefinition): ApiFit => (each === api ? "own" : api === unknownApi ? "unknown" : "other");
  const arrayEvent = ALL_APIS.find((each) => each.arrayEvent && fitOf(each) !== "other")?.arrayEvent;
  const root: ReplyWatch = {
    ...object(Object.assign({}, ...ALL_APIS.map((each) => each.replyMembers(fitOf(each))))),
    item: arrayEvent && object(arrayEvent, { onEnd: (reader, span) => reader.addEvent(span) }),
    onEnd: (reader, span) => reader.endDocument(span),
  };
  ROOTS.set(api, root);
  return root;
}
