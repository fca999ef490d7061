import { MINUTE_MS } from "../core/time.ts";
import { type MemoryShare, SMALL_BODY_BYTES } from "./memory.ts";
import { SLICE_BYTES, Stalled, StallTimer, takeSlice } from "./source.ts";

/** How long a receiver may take no bytes at all. */
export const RECEIVER_STALL_MS = MINUTE_MS;

/** A body in memory, which gives its memory back as soon as it has been sent on, unless it is kept. */
export class HeldBody {
  readonly #share: MemoryShare;
  /** What is left to send. Emptying it breaks off a sending. */
  #parts: Uint8Array[];
  #kept: Uint8Array[] | undefined;
  #isLost = false;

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

  /** It gave way before all of it was sent. */
  get isLost(): boolean {
    return this.#isLost;
  }

  /** From now until the last of it has been sent on, it gives way to lighter owners. */
  allowEviction(): void {
    this.#share.isEvictable = true;
    void this.#share.evicted.then(() => {
      this.#isLost = this.length > 0;
      this.release();
    });
  }

  /** Puts `parts` in the body's place. Fails if they are larger by more than there is memory for. */
  replace(parts: Uint8Array[]): boolean {
    const moreBytes = parts.reduce((sum, part) => sum + part.length, -this.length);
    if (moreBytes > SLICE_BYTES && !this.#share.grow(moreBytes)) return false;
    this.#parts = parts;
    return true;
  }

  /** Has its bytes outlast the next sending, whatever replaces them for that. */
  keep(): void {
    // A small body is sent whole, and so is joined only once.
    if (this.length <= SMALL_BODY_BYTES) this.#parts = [this.bytes];
    this.#kept = [...this.#parts];
  }

  /** Puts back the bytes that were kept. Fails if they had to give way. */
  rewind(): boolean {
    if (!this.#kept) return false;
    // An origin that answered early may still be reading.
    this.#parts.length = 0;
    this.#parts = this.#kept;
    this.#kept = undefined;
    this.#share.isSpare = false;
    return true;
  }

  /** Hands the body over, once. A large one goes slice by slice, as its receiver takes them. */
  send(receiver: "client" | "origin"): Uint8Array | ReadableStream<Uint8Array> {
    if (this.length > SMALL_BODY_BYTES) return this.#sliced(receiver);
    const { bytes } = this;
    this.#endSending();
    return bytes;
  }

  release(): void {
    this.#kept = undefined;
    this.#endSending();
  }

  #endSending(): void {
    this.#parts.length = 0;
    if (this.#kept) this.#share.isSpare = true;
    else this.#share.release();
  }

  #sliced(receiver: "client" | "origin"): ReadableStream<Uint8Array> {
    const parts = this.#parts;
    // An origin's silence has a timeout of its own.
    const stall = receiver === "client" ? new StallTimer(() => this.release()) : undefined;
    if (stall) this.allowEviction();
    stall?.beginWait(RECEIVER_STALL_MS);
    const end = (): void => {
      stall?.stop();
      if (parts === this.#parts) this.#endSending();
    };
    const pull = (controller: ReadableStreamDefaultController<Uint8Array>): void => {
      const slice = takeSlice(parts);
      if (parts.length === 0) end();
      else stall?.beginWait(RECEIVER_STALL_MS);
      if (!slice) throw new Stalled("The body was given up before it was taken.");
      controller.enqueue(slice);
      if (parts.length === 0) controller.close();
    };
    return new ReadableStream<Uint8Array>({ pull, cancel: end }, { highWaterMark: 0 });
  }
}
