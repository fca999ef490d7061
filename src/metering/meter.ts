import type { LlmApi } from "../core/llm-apis.ts";
import { EventFilter } from "./event-filter.ts";
import { EventReader } from "./event-reader.ts";
import { SseScanner } from "./sse-scan.ts";
import { type UsageReading, UsageTotals } from "./totals.ts";

/** Reads a reply's usage as its bytes go by, in constant memory. */
export interface Meter {
  /** Returns the bytes to pass on: the same chunk, unless a usage event is to be hidden. Never throws. */
  push(chunk: Uint8Array): Uint8Array;
  /** The reply ended normally. Returns anything that was held back. */
  end(): Uint8Array;
  /** A terminal marker was seen, so the reading is final. */
  readonly isFinished: boolean;
  reading(): UsageReading;
}

interface MeterOptions {
  readonly contentType: string | null;
  readonly api: LlmApi | undefined;
  readonly hidesUsageEvent: boolean;
}

type Framing = Pick<Meter, "push" | "end">;

const LF = 0x0a;

export function createMeter(options: MeterOptions): Meter {
  const totals = new UsageTotals();
  const framing = chooseFraming(options, totals);
  return {
    push: framing.push,
    end() {
      const rest = framing.end();
      totals.close();
      return rest;
    },
    get isFinished() {
      return totals.isFinished;
    },
    reading: () => totals.reading(),
  };
}

function chooseFraming({ contentType, api, hidesUsageEvent }: MeterOptions, totals: UsageTotals): Framing {
  const type = contentType?.split(";")[0]?.trim().toLowerCase() ?? "";
  if (type === "text/event-stream") return readEventStream(new EventReader(api, totals, "stream"), hidesUsageEvent);
  if (/(?:ndjson|jsonl|jsonlines)$/.test(type)) return readLines(new EventReader(api, totals, "stream"));
  if (type === "" || type.endsWith("json") || api !== undefined)
    return readDocument(new EventReader(api, totals, "document"));
  // Plain text may be the model's own words, so it is never searched for usage.
  return passThrough((chunk) => type.startsWith("text/") && totals.generatedText.addText(chunk, 0, chunk.length));
}

function passThrough(read: (chunk: Uint8Array) => void, end?: () => void): Framing {
  return {
    push(chunk) {
      read(chunk);
      return chunk;
    },
    end() {
      end?.();
      return new Uint8Array();
    },
  };
}

function readDocument(reader: EventReader): Framing {
  return passThrough((chunk) => reader.push(chunk, 0, chunk.length));
}

function readLines(reader: EventReader): Framing {
  const read = (chunk: Uint8Array): void => {
    let start = 0;
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
      reader.push(chunk, start, end);
      reader.endEvent();
      start = end + 1;
    }
    reader.push(chunk, start, chunk.length);
  };
  return passThrough(read, () => reader.endEvent());
}

function readEventStream(reader: EventReader, hidesUsageEvent: boolean): Framing {
  const filter = hidesUsageEvent ? new EventFilter() : undefined;
  let isUsageOnly = false;
  const scanner = new SseScanner({
    onData: (bytes, start, end) => reader.push(bytes, start, end),
    onEvent: () => (isUsageOnly = reader.endEvent()),
    onBoundary: (end, ofEvent) => filter?.cut(end, ofEvent && isUsageOnly),
  });
  if (!filter) {
    return passThrough(
      (chunk) => scanner.push(chunk),
      () => scanner.end(),
    );
  }
  return {
    push(chunk) {
      filter.begin(chunk);
      scanner.push(chunk);
      return filter.take();
    },
    end() {
      filter.begin(new Uint8Array());
      filter.cut(0, scanner.end() && isUsageOnly);
      return filter.take();
    },
  };
}
