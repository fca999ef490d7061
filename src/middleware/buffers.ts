import { Leases, RENEW_EVERY_MS } from "../core/leases.ts";
import { discard } from "./relay.ts";

/** Forwarding or rewriting a body copies it for a moment, so this leaves room for twice as much in 128 MB. */
const ISOLATE_BYTES = 40 * 2 ** 20;

/** Leases, so that the share of a request that the runtime killed comes back. */
const shares = new Leases<number>(new Map());

/** One request's part of the memory that an isolate may spend on bodies. */
export class BufferShare {
  readonly #id = crypto.randomUUID();
  readonly #renewal = setInterval(() => shares.renew(this.#id, Date.now()), RENEW_EVERY_MS);
  readonly #released = Promise.withResolvers<void>();
  #bytes = 0;

  /** The request waits for this, so that a disconnect does not end it before it has given its share back. */
  get released(): Promise<void> {
    return this.#released.promise;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** Takes more of the allowance, unless there is not that much left. */
  grow(moreBytes: number): boolean {
    const nowMs = Date.now();
    let takenBytes = 0;
    for (const bytes of shares.open(nowMs).values()) takenBytes += bytes;
    if (takenBytes + moreBytes > ISOLATE_BYTES) return false;
    this.#bytes += moreBytes;
    return shares.reserve(this.#id, this.#bytes, nowMs);
  }

  release(): void {
    clearInterval(this.#renewal);
    shares.end(this.#id, false, Date.now());
    this.#released.resolve();
  }
}

export type Collected =
  | { readonly bytes: Uint8Array; readonly failure?: undefined }
  | {
      readonly failure: "too-large" | "busy" | "broken";
      /** The whole body still: what was read, then the rest. */
      readonly body: ReadableStream<Uint8Array>;
    };

export interface CollectLimits {
  readonly maxBytes: number;
  /** The body's length, if it is known. It is then refused or provided for before any of it is read. */
  readonly expectedBytes?: number;
  readonly share: BufferShare;
  readonly stop: AbortSignal;
}

/** Reads a body into memory, if it is small enough and there is room. */
export async function collect(body: ReadableStream<Uint8Array>, limits: CollectLimits): Promise<Collected> {
  const { maxBytes, expectedBytes = 0, share, stop } = limits;
  if (expectedBytes > maxBytes) return { failure: "too-large", body };
  if (expectedBytes > 0 && !share.grow(expectedBytes)) return { failure: "busy", body };

  const reader = body.getReader();
  const chunks: Uint8Array[] = [];
  const giveUp = (): void => discard(reader);
  let readBytes = 0;
  let providedBytes = expectedBytes;
  stop.addEventListener("abort", giveUp);
  try {
    while (true) {
      stop.throwIfAborted();
      const { done, value } = await reader.read();
      stop.throwIfAborted();
      if (done) return { bytes: Buffer.concat(chunks) };
      chunks.push(value);
      readBytes += value.length;
      if (readBytes > maxBytes) return { failure: "too-large", body: resumed(chunks, () => reader.read(), giveUp) };
      if (readBytes <= providedBytes) continue;
      // Doubling keeps the bookkeeping to a few steps for a body of any size.
      const moreBytes = Math.min(readBytes * 2, maxBytes) - providedBytes;
      if (!share.grow(moreBytes)) return { failure: "busy", body: resumed(chunks, () => reader.read(), giveUp) };
      providedBytes += moreBytes;
    }
  } catch (error) {
    giveUp();
    return { failure: "broken", body: resumed(chunks, () => Promise.reject(error), giveUp) };
  } finally {
    stop.removeEventListener("abort", giveUp);
  }
}

function resumed(
  chunks: Uint8Array[],
  readRest: () => Promise<ReadableStreamReadResult<Uint8Array>>,
  cancel: () => void,
): ReadableStream<Uint8Array> {
  chunks.reverse();
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const chunk = chunks.pop() ?? (await readRest()).value;
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      cancel,
    },
    { highWaterMark: 0 },
  );
}
