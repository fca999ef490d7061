import { SECOND_MS } from "../core/time.ts";
import type { ClientWatch } from "./client-watch.ts";
import { RECEIVER_STALL_MS } from "./held-body.ts";
import { type Source, StallTimer } from "./source.ts";

const MOST_UNREAD_CHUNKS = 64;

/** A dead client can take two writes to show, and the first may come after two of these. That stays under 20 s. */
const KEEP_ALIVE_EVERY_MS = 5 * SECOND_MS;
const KEEP_ALIVE = new TextEncoder().encode(": keep-alive\n\n");

/** A blank line, in any of the three line endings. */
const EVENT_END = /(?:\n\r\n|\n\n|\n\r|\r\r\n|\r\r)$/;

/** How a body ended: whole, or with the reason that it did not. */
export type BodyEnd = { readonly isComplete: true } | { readonly isComplete: false; readonly reason: unknown };

/** What is done with a body that passes through. */
export interface Tap {
  /** Returns the bytes to send on for a chunk. */
  pass(chunk: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /**
   * Runs once, however the body ends, and before the client sees it end. It may return last bytes to send. A body that
   * is not complete is broken off for the client, unless there are last bytes, which must then say so.
   */
  end(how: BodyEnd): Promise<Uint8Array | undefined>;
  /** Whether comments may be put between its events. They are what reveals a client that has gone. */
  takesComments(): boolean;
}

/**
 * Passes a body on through `tap`, as fast as the client reads. Once the client has left, the tap goes on seeing it until
 * `source` is stopped. A body that JavaScript does not relay gives no sign of a disconnect at all.
 */
export function relay(source: Source, client: ClientWatch, tap: Tap): ReadableStream<Uint8Array> {
  const clientStall = new StallTimer(() => client.leave());
  let isWanted = false;
  let wakePump: (() => void) | undefined;
  let isStopped = false;
  let isCancelled = false;
  let isSilent = true;
  let lastSent: Uint8Array = KEEP_ALIVE;

  async function pump(send: (bytes: Uint8Array) => void): Promise<void> {
    while (true) {
      clientStall.beginWait(RECEIVER_STALL_MS);
      while (!isWanted && !client.hasLeft && !isStopped) {
        await new Promise<void>((resolve) => {
          wakePump = resolve;
        });
      }
      clientStall.endWait();
      const chunk = await source.read();
      if (!chunk) return;
      isSilent = false;
      send(await tap.pass(chunk));
    }
  }

  async function run(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const send = (bytes: Uint8Array | undefined): void => {
      if (isCancelled || !bytes?.length) return;
      isWanted = false;
      lastSent = bytes.length < 3 ? Buffer.concat([lastSent.subarray(-3), bytes]) : bytes;
      controller.enqueue(bytes);
      // The client has left. The tap may still be reading, but nothing may pile up.
      isCancelled = (controller.desiredSize ?? 0) < -MOST_UNREAD_CHUNKS;
      if (isCancelled) controller.error(new Error("The client has left."));
    };
    const keepAlive = (): void => {
      // A comment inside an event would corrupt it.
      const isSafe = tap.takesComments() && EVENT_END.test(String.fromCharCode(...lastSent.subarray(-3)));
      if (isSilent && isSafe && controller.desiredSize === 0) send(KEEP_ALIVE);
      isSilent = true;
    };
    const timer = setInterval(keepAlive, KEEP_ALIVE_EVERY_MS);
    const [outcome] = await Promise.allSettled([pump(send)]);
    clearInterval(timer);
    clientStall.stop();
    const isComplete = outcome.status === "fulfilled";
    const last = await tap.end(isComplete ? { isComplete } : { isComplete, reason: outcome.reason });
    send(last);
    if (isCancelled) return;
    if (isComplete || last) controller.close();
    else controller.error(outcome.reason);
  }

  client.onLeft(() => wakePump?.());
  source.onStop(() => {
    isStopped = true;
    wakePump?.();
  });
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => void run(controller),
      pull: () => {
        isWanted = true;
        wakePump?.();
      },
      cancel: () => {
        isCancelled = true;
        client.leave();
      },
    },
    { highWaterMark: 0 },
  );
}
