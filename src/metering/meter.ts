import type { ApiDefinition, StreamError } from "./apis/definition.ts";
import { apiNamed, type LlmApi } from "./apis/list.ts";
import { EventReader } from "./reply/event-reader.ts";
import { EventStream } from "./reply/event-stream.ts";
import { type Framing, readDocument, readLines, sniff } from "./reply/framings.ts";
import { ReplyTotals, type UsageReading } from "./reply/totals.ts";
import { NO_BYTES } from "./scan/json.ts";

export type { UsageReading };

interface MeterOptions {
  readonly contentType: string | null;
  readonly api: LlmApi | undefined;
  readonly hidesUsageEvent: boolean;
}

/** A reply may echo a whole request, or carry a tool's images, without any output. */
const UNCOUNTED_BYTES = 16 * 2 ** 20;
/** Beyond that, even the largest image takes fewer bytes than this for each of its tokens. */
const MOST_BYTES_PER_TOKEN = 64 * 2 ** 10;

/** Reads a reply's usage as its bytes go by, in constant memory. */
export class ReplyMeter {
  readonly #totals = new ReplyTotals();
  readonly #api: ApiDefinition;
  #framing: Framing;
  #bytes = 0;
  /** Kept until more comes, since a bill asks for it several times. */
  #reading: UsageReading | undefined;

  constructor(options: MeterOptions) {
    this.#api = apiNamed(options.api);
    this.#framing = this.#chooseFraming(options);
  }

  /** A terminal marker was seen, so the reading will not change. */
  get isFinished(): boolean {
    return this.#totals.isFinished;
  }

  /** The reply is server-sent events, by its type or else by its first bytes. */
  get isEventStream(): boolean {
    return this.#framing instanceof EventStream;
  }

  /** Whether what has been passed on ends between two events, so that an error event would follow cleanly. */
  get isBetweenEvents(): boolean {
    return !this.#framing.isInEvent?.();
  }

  /** As in the reading, but cheap to ask for. */
  get outputTokensSeen(): number {
    return this.#totals.outputTokensSeen;
  }

  /** The output so far is at least this, which grows without bound in any endless stream. */
  get leastOutputTokens(): number {
    return Math.max(this.#totals.leastOutputTokens, Math.floor((this.#bytes - UNCOUNTED_BYTES) / MOST_BYTES_PER_TOKEN));
  }

  /** Returns the bytes to pass on: the same chunk, unless a usage event is to be hidden. Never throws. */
  push(chunk: Uint8Array): Uint8Array {
    this.#bytes += chunk.length;
    this.#reading = undefined;
    return this.#framing.push?.(chunk) ?? chunk;
  }

  /** The reply ended normally. Returns anything that was held back. */
  end(): Uint8Array {
    const rest = this.#framing.end?.() ?? NO_BYTES;
    this.#totals.close();
    this.#reading = undefined;
    return rest;
  }

  reading(): UsageReading {
    this.#reading ??= this.#totals.reading();
    return this.#reading;
  }

  /** Bytes that end the stream with its API's own error event, or undefined if it can only be broken off. */
  errorEvent(error: StreamError): Uint8Array | undefined {
    const { shape = this.#api.shape, events } = this.#totals;
    const text = this.#framing.frameError?.(JSON.stringify(shape.errorEvent(error, events)), shape.namesErrorEvent);
    return text === undefined ? undefined : new TextEncoder().encode(text);
  }

  #chooseFraming({ contentType, api, hidesUsageEvent }: MeterOptions): Framing {
    const type = contentType?.split(";")[0]?.trim().toLowerCase() ?? "";
    const reader = (reply: "document" | "stream"): EventReader => new EventReader(this.#api, this.#totals, reply);
    const events = (): Framing => new EventStream(reader("stream"), hidesUsageEvent);
    if (type === "text/event-stream") return events();
    if (/(?:ndjson|jsonl|jsonlines)$/.test(type)) return readLines(reader("stream"));

    const mayBeJson = type === "" || type.endsWith("json") || api !== undefined;
    if (mayBeJson || type === "application/octet-stream") {
      const whole = (): Framing => (mayBeJson ? readDocument(reader("document"), this.#api.shape) : {});
      return sniff((isEventStream) => (this.#framing = isEventStream ? events() : whole()));
    }
    // Plain text may be the model's own words, so it is never searched for usage.
    if (!type.startsWith("text/")) return {};
    return { push: (chunk) => void this.#totals.generatedText.add(chunk, 0, chunk.length) };
  }
}
