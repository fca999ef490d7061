import { type ByteRange, NO_BYTES } from "./json.ts";

/** A usage event is a few hundred bytes. Anything that outgrows this is some other event, and flows freely. */
const MAX_HELD_BYTES = 8192;

/** Removes whole events from a stream. It holds back only the start of an unfinished one, which no client can use yet. */
export class EventFilter {
  #held = NO_BYTES;
  /** Positions count from the start of what is held, which the current chunk follows. */
  #eventStart = 0;
  readonly #removed: ByteRange[] = [];
  #isRemoving = false;

  /** Decides the fate of the bytes from the last cut up to this place in the current chunk. */
  cut(at: number, isUnwanted: boolean): void {
    const start = this.#eventStart;
    const end = this.#held.length + at;
    // A single byte is the LF that completes the previous cut's CRLF, and shares its fate.
    this.#isRemoving = isUnwanted && (end - start === 1 ? this.#isRemoving : end - start <= MAX_HELD_BYTES);
    if (this.#isRemoving) this.#removed.push({ start, end });
    this.#eventStart = end;
  }

  /** The bytes to pass on for a chunk, once it has been cut. */
  take(chunk: Uint8Array): Uint8Array {
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, chunk]) : chunk;
    const end = bytes.length - this.#eventStart > MAX_HELD_BYTES ? bytes.length : this.#eventStart;
    this.#held = end < bytes.length ? new Uint8Array(bytes.subarray(end)) : NO_BYTES;
    this.#eventStart -= end;
    const finished = end < bytes.length ? bytes.subarray(0, end) : bytes;
    if (this.#removed.length === 0) return finished;
    const removed = this.#removed.splice(0);
    const between = removed.map((event, index) => finished.subarray(event.end, removed[index + 1]?.start));
    return Buffer.concat([finished.subarray(0, removed[0]?.start), ...between]);
  }
}
