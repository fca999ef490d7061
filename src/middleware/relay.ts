import type { Departure } from "./departure.ts";

const MOST_UNREAD_CHUNKS = 64;

/** What a control does with a body that passes through it. */
export interface Tap {
  /** Returns the bytes to send on for a chunk. */
  pass?(chunk: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /** Runs once, however the body ends, and before the client sees it end. May return last bytes to send. */
  end(isComplete: boolean): Promise<Uint8Array | undefined>;
  /** Bytes to send while the origin is silent, if this is a safe moment for them. */
  readonly filler?: { readonly everyMs: number; bytes(): Uint8Array | undefined };
}

/**
 * Passes a body on through `tap`, as fast as the client reads. Once the client has left, the tap goes on seeing it until
 * the request is abandoned. A body that JavaScript does not relay gives no sign of a disconnect at all.
 */
export function relay(source: ReadableStream<Uint8Array>, departure: Departure, tap: Tap): ReadableStream<Uint8Array> {
  const reader = source.getReader();
  let wanted = Promise.withResolvers<void>();
  let isCancelled = false;
  let isSilent = true;

  async function pump(send: (bytes: Uint8Array) => void): Promise<void> {
    while (true) {
      if (!departure.hasLeft) await wanted.promise;
      const { done, value } = await reader.read();
      departure.abandoned.throwIfAborted();
      if (done) return;
      isSilent = false;
      send(tap.pass ? await tap.pass(value) : value);
    }
  }

  async function run(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const send = (bytes: Uint8Array | undefined): void => {
      if (isCancelled || !bytes?.length) return;
      wanted = Promise.withResolvers();
      controller.enqueue(bytes);
      // The client has left. Another control may still be reading, but if nothing is, nothing may pile up.
      isCancelled = (controller.desiredSize ?? 0) < -MOST_UNREAD_CHUNKS;
      if (isCancelled) controller.error(new Error("The client has left."));
    };
    const fillSilence = (): void => {
      if (isSilent && controller.desiredSize === 0) send(tap.filler?.bytes());
      isSilent = true;
    };
    const timer = tap.filler && setInterval(fillSilence, tap.filler.everyMs);
    const [outcome] = await Promise.allSettled([pump(send)]);
    clearInterval(timer);
    send(await tap.end(outcome.status === "fulfilled"));
    if (isCancelled) return;
    // A broken body must not look complete to the client.
    if (outcome.status === "rejected") controller.error(outcome.reason);
    else controller.close();
  }

  departure.onLeft(() => wanted.resolve());
  departure.onAbandoned(() => discard(reader));
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => void run(controller),
      pull: () => wanted.resolve(),
      cancel: () => {
        isCancelled = true;
        departure.leave();
      },
    },
    { highWaterMark: 0 },
  );
}

/** Drops a body, which closes its connection. One that has already broken refuses, and that is as good. */
export function discard(body: { cancel(): Promise<void> } | null): void {
  void body?.cancel().catch(() => undefined);
}
