/** Bytes in memory are handed on as copies of this size: a view would keep all of them alive while a receiver stalls. */
export const SLICE_BYTES = 64 * 2 ** 10;

/** Most bodies are small, and every buffer brings the next garbage collection nearer. */
const FIRST_READ_BYTES = 2 * 2 ** 10;
const LATER_READ_BYTES = 32 * 2 ** 10;

/** A transfer made no progress for as long as it was allowed. */
export class Stalled extends Error {
  override readonly name = "Stalled";
}

/** Calls `onStall` once a wait has lasted too long. One timer serves many waits, since a stream has one per chunk. */
export class StallTimer {
  readonly #onStall: () => void;
  #wait: { readonly dueAtMs: number; readonly limitMs: number } | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(onStall: () => void) {
    this.#onStall = onStall;
  }

  /** To be due sooner than the last wait was, `stop` first. */
  beginWait(limitMs: number): void {
    this.#wait = { dueAtMs: Date.now() + limitMs, limitMs };
    this.#timer ??= setTimeout(() => this.#check(), limitMs);
  }

  endWait(): void {
    this.#wait = undefined;
  }

  stop(): void {
    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #check(): void {
    this.#timer = undefined;
    if (!this.#wait) return;
    const leftMs = Math.min(this.#wait.dueAtMs - Date.now(), this.#wait.limitMs);
    if (leftMs > 0) this.#timer = setTimeout(() => this.#check(), leftMs);
    else this.#onStall();
  }
}

type ChunkReader = Pick<ReadableStreamDefaultReader<Uint8Array>, "read" | "cancel">;

/** The runtime's default reader makes a new 4 KiB for each read: too much for one event, and too little for a backlog. */
function chunkReader(body: ReadableStream<Uint8Array>): ChunkReader {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = body.getReader({ mode: "byob" });
  } catch {
    // A stream that a handler made may take no buffer, and nothing but trying reveals that.
    return body.getReader();
  }
  let buffer = new ArrayBuffer(FIRST_READ_BYTES);
  return {
    cancel: () => reader.cancel(),
    async read() {
      const { done, value } = await reader.read(new Uint8Array(buffer));
      if (done) return { done, value: undefined };
      const isOutgrown = value.length === FIRST_READ_BYTES && value.buffer.byteLength === FIRST_READ_BYTES;
      buffer = isOutgrown ? new ArrayBuffer(LATER_READ_BYTES) : value.buffer;
      return { done, value: value.slice() };
    },
  };
}

/** A body that is being read. Unlike a bare reader, it can be interrupted, times out, and takes bytes back. */
export class Source {
  readonly #reader: ChunkReader;
  readonly #stall = new StallTimer(() => this.stop(new Stalled("Nothing arrived in time.")));
  readonly #unread: Uint8Array[] = [];
  #silenceMs: number;
  #deadlineAtMs = Number.POSITIVE_INFINITY;
  /** A read of the body whose chunk nobody has had yet. */
  #arriving: Promise<ReadableStreamReadResult<Uint8Array>> | undefined;
  #stopped: { readonly reason: unknown } | undefined;
  #failRead: ((reason: unknown) => void) | undefined;
  #onStop: (() => void) | undefined;

  constructor(body: ReadableStream<Uint8Array>, silenceMs: number) {
    this.#reader = chunkReader(body);
    this.#silenceMs = silenceMs;
  }

  /** The next chunk, or `undefined` at the end. Rejects if the body breaks or is stopped. */
  read(): Promise<Uint8Array | undefined> {
    if (this.#unread.length > 0) return Promise.resolve(takeSlice(this.#unread));
    if (this.#stopped) return Promise.reject(this.#stopped.reason);
    return new Promise((resolve, reject) => {
      this.#failRead = reject;
      this.#stall.beginWait(Math.min(this.#silenceMs, this.#deadlineAtMs - Date.now()));
      this.peek().then(
        ({ value }) => {
          if (this.#failRead !== reject) return;
          this.#arriving = undefined;
          if (value) this.#stall.endWait();
          else this.#stall.stop();
          resolve(value);
        },
        (error: unknown) => this.stop(error),
      );
    });
  }

  /** Waits for the body's next chunk, and leaves it to be read. */
  peek(): Promise<ReadableStreamReadResult<Uint8Array>> {
    this.#arriving ??= this.#reader.read();
    return this.#arriving;
  }

  /** From now on it may be silent for `silenceMs` at a time, and must end within `totalMs`. */
  allow(silenceMs: number, totalMs: number = Number.POSITIVE_INFINITY): void {
    this.#silenceMs = silenceMs;
    this.#deadlineAtMs = Date.now() + totalMs;
    this.#stall.stop();
  }

  /** Fails the read under way. The body stays open, and the next read loses nothing. */
  interrupt(reason: unknown): void {
    this.#failRead?.(reason);
    this.#failRead = undefined;
  }

  /** Puts bytes back, to be read first. */
  unread(...chunks: readonly Uint8Array[]): void {
    this.#unread.unshift(...chunks.filter(({ length }) => length > 0));
  }

  /** Drops the bytes that were put back, and tells whether there were any. */
  forgetUnread(): boolean {
    return this.#unread.splice(0).length > 0;
  }

  /** Drops the rest, which closes its connection. Reads then reject with the first `reason` given. */
  stop(reason: unknown): void {
    if (this.#stopped) return;
    this.#stopped = { reason };
    this.#stall.stop();
    this.#failRead?.(reason);
    this.#onStop?.();
    discard(this.#reader);
  }

  /** The rest as a stream, perhaps by way of a `read` that changes it. Cancelling that stops this. */
  toStream(read = (): Promise<Uint8Array | undefined> => this.read()): ReadableStream<Uint8Array> {
    return streamOf(read, (reason) => this.stop(reason));
  }

  onStop(listener: () => void): void {
    this.#onStop = listener;
    if (this.#stopped) listener();
  }
}

/** A stream that calls `read` only when its receiver wants a chunk, and ends at `undefined`. */
export function streamOf(
  read: () => Promise<Uint8Array | undefined>,
  cancel: (reason: unknown) => void,
): ReadableStream<Uint8Array> {
  const pull = async (controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> => {
    const chunk = await read();
    if (chunk) controller.enqueue(chunk);
    else controller.close();
  };
  return new ReadableStream<Uint8Array>({ pull, cancel }, { highWaterMark: 0 });
}

/** Without this, a stream is sent in chunks, which some origins refuse. */
export function withLength(stream: ReadableStream<Uint8Array>, bytes: number | undefined): ReadableStream<Uint8Array> {
  return bytes === undefined ? stream : stream.pipeThrough(new FixedLengthStream(bytes));
}

/** Takes the first chunk out of `chunks`, or the first slice of a large one. */
export function takeSlice(chunks: Uint8Array[]): Uint8Array | undefined {
  const chunk = chunks.shift();
  if (chunk && chunk.length > SLICE_BYTES) chunks.unshift(chunk.subarray(SLICE_BYTES));
  return chunk && new Uint8Array(chunk.subarray(0, SLICE_BYTES));
}

/** Drops a body, which closes its connection. One that has already broken refuses, and that is as good. */
export function discard(body: { cancel(): Promise<void> } | null): void {
  void body?.cancel().catch(() => undefined);
}
