import type { BufferShare, Purpose } from "./buffers.ts";
import { discard } from "./relay.ts";

export type Collected =
  | { readonly bytes: Uint8Array; readonly failure?: undefined }
  | {
      readonly failure: "too-large" | "busy" | "broken";
      /** The whole body still: what was read, then the rest. */
      readonly body: ReadableStream<Uint8Array>;
    };

interface CollectLimits {
  readonly purpose: Purpose;
  readonly maxBytes: number;
  /** The body's length, if it is known. It is then refused or provided for before any of it is read. */
  readonly expectedBytes?: number;
  readonly share: BufferShare;
  readonly stop: AbortSignal;
}

/** Reads a body into memory, if it is small enough and there is room. */
export async function collect(body: ReadableStream<Uint8Array>, limits: CollectLimits): Promise<Collected> {
  const { purpose, maxBytes, expectedBytes = 0, share, stop } = limits;
  if (expectedBytes > maxBytes) return { failure: "too-large", body };
  if (expectedBytes > 0 && !share.grow(expectedBytes, purpose)) return { failure: "busy", body };

  const reader = body.getReader();
  const giveUp = (): void => discard(reader);
  // Chunks are copied, not kept: one of a single byte can pin a block of 4 KiB.
  let buffer = new Uint8Array(expectedBytes);
  let readBytes = 0;
  stop.addEventListener("abort", giveUp);
  try {
    while (true) {
      stop.throwIfAborted();
      const { done, value } = await reader.read();
      stop.throwIfAborted();
      if (done) return { bytes: buffer.subarray(0, readBytes) };

      const neededBytes = readBytes + value.length;
      if (neededBytes > buffer.length) {
        const nextBytes = Math.min(Math.max(neededBytes, buffer.length * 2), maxBytes);
        if (neededBytes > maxBytes || !share.grow(nextBytes - buffer.length, purpose)) {
          const whole = resumed([buffer.subarray(0, readBytes), value], () => reader.read(), giveUp);
          return { failure: neededBytes > maxBytes ? "too-large" : "busy", body: whole };
        }
        buffer = new Uint8Array(buffer.buffer.transferToFixedLength(nextBytes));
      }
      buffer.set(value, readBytes);
      readBytes = neededBytes;
    }
  } catch (error) {
    giveUp();
    return { failure: "broken", body: resumed([buffer.subarray(0, readBytes)], () => Promise.reject(error), giveUp) };
  } finally {
    stop.removeEventListener("abort", giveUp);
  }
}

function resumed(
  chunks: readonly Uint8Array[],
  readRest: () => Promise<ReadableStreamReadResult<Uint8Array>>,
  cancel: () => void,
): ReadableStream<Uint8Array> {
  const unsent = chunks.filter((chunk) => chunk.length > 0);
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const chunk = unsent.shift() ?? (await readRest()).value;
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      cancel,
    },
    { highWaterMark: 0 },
  );
}
