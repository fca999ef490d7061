import { MINUTE_MS } from "../core/time.ts";
import { type MemoryShare, SMALL_BODY_BYTES } from "./memory.ts";
import { SLICE_BYTES, Stalled, StallTimer, takeSlice } from "./source.ts";

/** How long a receiver may take no bytes at all. */
export const RECEIVER_STALL_MS = MINUTE_MS;

/** A body in memory, which gives its memory back as soon as it has been sent on. */
export class HeldBody {
  readonly #share: MemoryShare;
  #parts: Uint8Array[];

  constructor(bytes: Uint8Array, share: MemoryShare) {
    this.#parts = [bytes];
    this.#share = share;
    share.isEvictable = false;
  }

  /** Keep no reference to these across an `await`, or they outlive their share. */
  get bytes(): Uint8Array {
    return this.#parts.length === 1 ? (this.#parts[0] as Uint8Array) : Buffer.concat(this.#parts);
  }

  get length(): number {
    return this.#parts.reduce((sum, part) => sum + part.length, 0);
  }

  /** Puts `parts` in the body's place. Fails if they are larger by more than there is memory for. */
  replace(parts: Uint8Array[]): boolean {
    const moreBytes = parts.reduce((sum, part) => sum + part.length, -this.length);
    if (moreBytes > SLICE_BYTES && !this.#share.grow(moreBytes)) return false;
    this.#parts = parts;
    return true;
  }

  /** Hands the body over, once. A large one goes slice by slice, as its receiver takes them. */
  send(receiver: "client" | "origin"): Uint8Array | ReadableStream<Uint8Array> {
    if (this.length > SMALL_BODY_BYTES) return this.#sliced(receiver);
    const { bytes } = this;
    this.release();
    return bytes;
  }

  release(): void {
    this.#parts = [];
    this.#share.release();
  }

  #sliced(receiver: "client" | "origin"): ReadableStream<Uint8Array> {
    let stall: StallTimer | undefined;
    const end = (): void => {
      stall?.stop();
      this.release();
    };
    const start = (controller: ReadableStreamDefaultController<Uint8Array>): void => {
      // An origin's silence has a timeout of its own.
      if (receiver === "origin") return;
      const drop = (): void => {
        end();
        controller.error(new Stalled("The client did not take its reply."));
      };
      this.#share.isEvictable = true;
      void this.#share.evicted.then(drop);
      stall = new StallTimer(RECEIVER_STALL_MS, drop);
      stall.beginWait();
    };
    const pull = (controller: ReadableStreamDefaultController<Uint8Array>): void => {
      const slice = takeSlice(this.#parts);
      if (!slice) throw new Error("The body was given up before it was sent.");
      controller.enqueue(slice);
      stall?.beginWait();
      if (this.#parts.length > 0) return;
      end();
      controller.close();
    };
    return new ReadableStream<Uint8Array>({ start, pull, cancel: end }, { highWaterMark: 0 });
  }
}
