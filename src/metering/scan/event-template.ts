import { type ByteRange, endOfLiteral, endOfString } from "./json.ts";

/** A streamed piece of text is a few hundred bytes. */
const MAX_TEMPLATE_BYTES = 2048;
const QUOTE = 0x22;

/** A value that may differ from event to event. For a string, it lies within the quotes. */
interface Gap extends ByteRange {
  readonly isText: boolean;
}

/**
 * Most events of a stream are the one before with other text in it. An event whose bytes match the last one's, apart
 * from its generated text and from values that nobody reads, has the same meaning, and need not be parsed.
 */
export class EventTemplate {
  #bytes: Uint8Array | undefined;
  #gaps: Gap[] = [];

  /** Forgets the last event, and begins to note the gaps in the next. */
  clear(): void {
    this.#bytes = undefined;
    this.#gaps = [];
  }

  /** Positions count from the start of the event. */
  addGap(start: number, end: number, isText: boolean): void {
    if (end <= MAX_TEMPLATE_BYTES) this.#gaps.push({ start, end, isText });
  }

  /** Keeps the event whose gaps were noted. */
  keep(bytes: Uint8Array, start: number, end: number): void {
    if (end - start <= MAX_TEMPLATE_BYTES) this.#bytes = new Uint8Array(bytes.subarray(start, end));
  }

  /** Where its text lies, if these bytes are a whole event that matches. */
  match(bytes: Uint8Array, start: number, end: number): ByteRange[] | undefined {
    const template = this.#bytes;
    if (!template) return undefined;
    const texts: ByteRange[] = [];
    let from = 0;
    let at = start;
    for (const gap of this.#gaps) {
      if (at + gap.start - from > end) return undefined;
      while (from < gap.start) if (template[from++] !== bytes[at++]) return undefined;
      const isString = template[from - 1] === QUOTE;
      const stop = isString ? endOfString(bytes, at, end) : endOfLiteral(bytes, at, end);
      if (stop === at && !isString) return undefined;
      if (gap.isText) texts.push({ start: at, end: stop });
      at = stop;
      from = gap.end;
    }
    if (end - at !== template.length - from) return undefined;
    while (at < end) if (template[from++] !== bytes[at++]) return undefined;
    return texts;
  }
}
