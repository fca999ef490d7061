import { EventFilter } from "../scan/event-filter.ts";
import { BYTE_ORDER_MARK, NO_BYTES } from "../scan/json.ts";
import type { EventReader } from "./event-reader.ts";
import type { Framing } from "./framings.ts";

const LF = 0x0a;
const CR = 0x0d;
const SPACE = 0x20;
const LF_LF = 0x0a0a;
const CR_CR = 0x0d0d;
const CRLF_CRLF = 0x0d0a0d0a;
const MARK = String.fromCharCode(...BYTE_ORDER_MARK);
const DATA_FIELD = "data:";
const ERROR_NAME = /^event: *error *$/;
const MAX_HEAD_BYTES = 32;
const NEWLINE = Uint8Array.of(LF);

/** Splits server-sent events as they arrive and keeps none of their data, since one event can be the whole reply. */
export class EventStream implements Framing {
  readonly #reader: EventReader;
  readonly #filter: EventFilter | undefined;
  /** Enough of the current line to tell what it is. */
  #head = "";
  #isInData = false;
  #hasFields = false;
  #hasData = false;
  #isNamedError = false;
  #isAfterCr = false;
  /** The last line ending closed an event that held only usage. */
  #hasEndedUsage = false;
  /** The last four bytes that were passed on, packed into one number. */
  #tail = LF_LF;

  constructor(reader: EventReader, hidesUsageEvent: boolean) {
    this.#reader = reader;
    this.#filter = hidesUsageEvent ? new EventFilter() : undefined;
  }

  push(chunk: Uint8Array): Uint8Array {
    this.#split(chunk);
    const passed = this.#filter?.take(chunk) ?? chunk;
    for (let at = Math.max(0, passed.length - 4); at < passed.length; at++)
      this.#tail = (this.#tail << 8) | (passed[at] as number);
    return passed;
  }

  /** The last event may lack its blank line. */
  end(): Uint8Array {
    const isUsage = this.#hasData && this.#reader.endEvent(this.#isNamedError);
    this.#filter?.cut(0, isUsage);
    return this.#filter?.take(NO_BYTES) ?? NO_BYTES;
  }

  isInEvent(): boolean {
    const lastTwo = this.#tail & 0xffff;
    return lastTwo !== LF_LF && lastTwo !== CR_CR && this.#tail !== CRLF_CRLF;
  }

  frameError(json: string, isNamed: boolean): string {
    return `${this.isInEvent() ? "\n\n" : ""}${isNamed ? "event: error\n" : ""}data: ${json}\n\n`;
  }

  #split(chunk: Uint8Array): void {
    // Remembered, so that a kind of line ending which the chunk lacks is searched for only once.
    let [nextLf, nextCr] = [-1, -1];
    for (let start = 0; start < chunk.length; ) {
      if (nextLf < start) nextLf = indexOrEnd(chunk, LF, start);
      if (nextCr < start) nextCr = indexOrEnd(chunk, CR, start);
      const end = Math.min(nextLf, nextCr);
      const completesCrlf = this.#isAfterCr && chunk[start] === LF;
      this.#isAfterCr = chunk[end] === CR;
      this.#readLine(chunk, start, end);
      if (end === chunk.length) return;
      if (!completesCrlf) this.#endLine();
      start = end + 1;
      // The LF of a CRLF that ends an event is cut on its own, as it may come in a later chunk.
      if (!this.#hasFields) this.#filter?.cut(start, this.#hasEndedUsage);
    }
  }

  #readLine(chunk: Uint8Array, start: number, end: number): void {
    let at = start;
    while (at < end && this.#head !== DATA_FIELD && this.#head.length < MAX_HEAD_BYTES) {
      this.#head += String.fromCharCode(chunk[at++] as number);
      if (this.#head === MARK) this.#head = "";
      if (this.#head !== DATA_FIELD) continue;
      if (this.#hasData) this.#reader.push(NEWLINE, 0, 1);
      this.#hasData = true;
    }
    if (at === end || this.#head !== DATA_FIELD) return;
    if (!this.#isInData && chunk[at] === SPACE) at++;
    this.#isInData = true;
    this.#reader.push(chunk, at, end);
  }

  #endLine(): void {
    const isBlank = this.#head === "";
    this.#hasEndedUsage = isBlank && this.#hasData && this.#reader.endEvent(this.#isNamedError);
    if (isBlank) {
      this.#hasFields = false;
      this.#hasData = false;
      this.#isNamedError = false;
    } else {
      this.#hasFields ||= !this.#head.startsWith(":");
      this.#isNamedError ||= ERROR_NAME.test(this.#head);
    }
    this.#head = "";
    this.#isInData = false;
  }
}

function indexOrEnd(chunk: Uint8Array, byte: number, from: number): number {
  const index = chunk.indexOf(byte, from);
  return index < 0 ? chunk.length : index;
}
