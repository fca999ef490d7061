import { SECOND_MS } from "../core/time.ts";
import { pause } from "../wire/deadline.ts";
import type { Source } from "./source.ts";

/** The runtime reads on by itself for twice as much. */
export const SELF_DRAINING_BYTES = 32 * 2 ** 10;

const DRAIN_MS = 30 * SECOND_MS;
const DRAIN_BYTES = 100 * 2 ** 20;

/** A refusal is free, so at full speed one client could keep the isolate busy with what it throws away. */
const BYTES_PER_PAUSE = 2 ** 20;
const PAUSE_MS = 50;

/** A client that has stopped sending is reading its refusal. */
const SILENCE_MS = 2 * SECOND_MS;

/**
 * Reads a refused upload on, within bounds, and keeps none of it. The runtime hangs up on an upload whose answer has
 * ended, and a client that is still sending would see a broken pipe in place of that answer.
 */
export async function drain(source: Source): Promise<void> {
  source.allow(SILENCE_MS, DRAIN_MS);
  for (let drainedBytes = 0; drainedBytes <= DRAIN_BYTES; ) {
    const chunk = await source.read().catch(() => undefined);
    if (!chunk) break;
    drainedBytes += chunk.length;
    if (drainedBytes % BYTES_PER_PAUSE < chunk.length) await pause(PAUSE_MS);
  }
  source.stop(new Error("The upload was refused."));
}

/** The runtime's own bodies are byte streams. One that a script made has no pipe to break, and may never come. */
export function isFromConnection(body: ReadableStream): boolean {
  try {
    body.getReader({ mode: "byob" }).releaseLock();
    return true;
  } catch {
    return false;
  }
}
