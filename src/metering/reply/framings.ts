import type { ReplyShape } from "../apis/definition.ts";
import { BYTE_ORDER_MARK, NO_BYTES } from "../scan/json.ts";
import type { EventReader } from "./event-reader.ts";

/** One way in which a reply's bytes are divided into events. */
export interface Framing {
  /** Returns the bytes to pass on, if they are not simply the chunk. */
  push?(chunk: Uint8Array): Uint8Array | undefined;
  /** Returns anything that was held back. */
  end?(): Uint8Array;
  /** Whether what was passed on ends within an event. */
  isInEvent?(): boolean;
  /** The text that ends the stream with this error, if it can be ended so. */
  frameError?(json: string, isNamed: boolean): string | undefined;
}

const LF = 0x0a;
const EVENT_STREAM_STARTS = ["data:", "event:", "id:", "retry:", ":"];
const LONGEST_START_BYTES = 6;
const BLANKS = new Set([0x09, 0x0a, 0x0d, 0x20, ...BYTE_ORDER_MARK]);

/** One JSON document, which may be Gemini's array of events, or Ollama's lines without their type. */
export function readDocument(reader: EventReader, { isLines }: ReplyShape): Framing {
  return {
    push: (chunk) => void reader.push(chunk, 0, chunk.length),
    isInEvent: () => reader.awaits === undefined,
    frameError(json) {
      const { awaits } = reader;
      if (awaits === "document") return isLines ? `\n${json}\n` : undefined;
      return awaits && `${awaits === "comma" ? "," : ""}${json}]`;
    },
  };
}

export function readLines(reader: EventReader): Framing {
  let isInLine = false;
  return {
    push(chunk): undefined {
      let start = 0;
      for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF, start)) {
        reader.push(chunk, start, end);
        reader.endEvent();
        start = end + 1;
      }
      reader.push(chunk, start, chunk.length);
      if (chunk.length > 0) isInLine = start < chunk.length;
    },
    end() {
      reader.endEvent();
      return NO_BYTES;
    },
    isInEvent: () => isInLine,
    frameError: (json) => `${isInLine ? "\n" : ""}${json}\n`,
  };
}

/** Stands until a reply shows whether it begins like server-sent events. Only a field's unfinished name is held back. */
export function sniff(giveWayTo: (isEventStream: boolean) => Framing): Framing {
  let held = NO_BYTES;
  const push = (chunk: Uint8Array): Uint8Array => {
    const bytes: Uint8Array = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    const first = bytes.findIndex((byte) => !BLANKS.has(byte));
    if (first < 0) return bytes;

    const blanks = bytes.subarray(0, first);
    const rest = first > 0 ? bytes.subarray(first) : bytes;
    const start = String.fromCharCode(...rest.subarray(0, LONGEST_START_BYTES));
    const isEventStream = EVENT_STREAM_STARTS.some((field) => start.startsWith(field));
    if (!isEventStream && EVENT_STREAM_STARTS.some((field) => field.startsWith(start))) {
      held = Uint8Array.from(rest);
      return blanks;
    }
    const passed = giveWayTo(isEventStream).push?.(rest) ?? rest;
    return passed === rest ? bytes : Buffer.concat([blanks, passed]);
  };
  return { push, end: () => held };
}
