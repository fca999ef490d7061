import { once } from "node:events";
import { readdir } from "node:fs/promises";
import type { Runtime } from "../../test/e2e/harness/index.ts";

/** Of the first attempt. Each later one has twice as long. */
const INSPECTOR_DEADLINE_MS = { "as it is": 1000, "after collection": 5000 };
const INSPECTOR_RETRIES = 5;

export const MEGABYTE = 2 ** 20;

type When = "as it is" | "after collection";

/** What the gateway's isolate holds, in bytes: its JavaScript heap and its buffers. */
export async function heapBytes(runtime: Runtime, when: When, worker: string): Promise<number> {
  // Now and then workerd's inspector never answers a session, and a new one helps.
  const ask = (attempt: number) => askInspector(runtime, when, worker, INSPECTOR_DEADLINE_MS[when] * 2 ** attempt);
  for (let attempt = 0; attempt < INSPECTOR_RETRIES; attempt++) {
    const bytes = await ask(attempt).catch(() => undefined);
    if (bytes !== undefined) return bytes;
  }
  return ask(INSPECTOR_RETRIES);
}

async function askInspector(runtime: Runtime, when: When, worker: string, deadlineMs: number): Promise<number> {
  const signal = AbortSignal.timeout(deadlineMs);
  const socket = new WebSocket(`ws://127.0.0.1:${runtime.inspectorPort}/${worker}`);
  let lastId = 0;
  const ask = (method: string) =>
    new Promise<{ usedSize: number; backingStorageSize?: number }>((resolve, reject) => {
      const id = ++lastId;
      signal.addEventListener("abort", () => reject(new Error(`The inspector did not answer ${method}.`)));
      socket.addEventListener("message", ({ data }) => {
        const reply = JSON.parse(data);
        if (reply.id === id) reply.error ? reject(new Error(reply.error.message)) : resolve(reply.result);
      });
      socket.send(JSON.stringify({ id, method }));
    });
  try {
    await once(socket, "open", { signal });
    // A snapshot begins with a full collection.
    if (when === "after collection") await ask("HeapProfiler.takeHeapSnapshot");
    const { usedSize, backingStorageSize = 0 } = await ask("Runtime.getHeapUsage");
    return usedSize + backingStorageSize;
  } finally {
    socket.close();
  }
}

/** `undefined` on a system without `/proc`. */
export function openFiles({ pid }: Runtime): Promise<number | undefined> {
  return readdir(`/proc/${pid}/fd`).then(
    (files) => files.length,
    () => undefined,
  );
}
