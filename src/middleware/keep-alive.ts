import { SECOND_MS } from "../core/time.ts";
import type { Tap } from "./relay.ts";

/** A client that has gone can take two writes to show, and the first comes after up to two of these: under 20 s. */
const EVERY_MS = 5 * SECOND_MS;
const COMMENT = new TextEncoder().encode(": keep-alive\n\n");

/** An unfinished event that grows past this is sent on as it comes, with no comments until it ends. */
const MOST_HELD_BYTES = 64 * 2 ** 10;

const LF = 0x0a;
const CR = 0x0d;

/**
 * Comments for a silent event stream, which reveal a client that has gone. One inside an event would corrupt it, so
 * each event is sent when it is whole, which is also the first moment at which a client could use it.
 */
export class KeepAlive {
  #held: Uint8Array[] = [];
  #heldBytes = 0;
  #isInsideEvent = false;
  /** The two bytes before the next chunk. A stream starts as if after a blank line. */
  #before: readonly [number, number] = [LF, LF];

  readonly filler: Tap["filler"] = { everyMs: EVERY_MS, bytes: () => (this.#isInsideEvent ? undefined : COMMENT) };

  pass(chunk: Uint8Array): Uint8Array {
    const wholeBytes = this.#lastEventEnd(chunk);
    const restBytes = chunk.length - wholeBytes + (wholeBytes > 0 ? 0 : this.#heldBytes);
    this.#isInsideEvent = restBytes > MOST_HELD_BYTES || (this.#isInsideEvent && wholeBytes === 0);
    const sentBytes = this.#isInsideEvent ? chunk.length : wholeBytes;
    const bytes = sentBytes > 0 ? this.flush(chunk.subarray(0, sentBytes)) : new Uint8Array();
    if (sentBytes < chunk.length) {
      this.#held.push(chunk.slice(sentBytes));
      this.#heldBytes += chunk.length - sentBytes;
    }
    return bytes;
  }

  /** What was held back, followed by `more`. */
  flush(more: Uint8Array = new Uint8Array()): Uint8Array {
    const bytes = this.#held.length === 0 ? more : Buffer.concat([...this.#held, more]);
    this.#held = [];
    this.#heldBytes = 0;
    return bytes;
  }

  /** The offset just past the chunk's last blank line, in any of the three line endings; 0 if it has none. */
  #lastEventEnd(chunk: Uint8Array): number {
    const before = this.#before;
    const at = (index: number): number => chunk[index] ?? before[index + 2] ?? 0;
    this.#before = [at(chunk.length - 2), at(chunk.length - 1)];
    for (let end = chunk.length; end > 0; end--) {
      const endingBytes = at(end - 1) === LF && at(end - 2) === CR ? 2 : 1;
      if (isLineEnd(at(end - 1)) && isLineEnd(at(end - 1 - endingBytes))) return end;
    }
    return 0;
  }
}

function isLineEnd(byte: number): boolean {
  return byte === LF || byte === CR;
}
