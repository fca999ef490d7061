import type { IncomingMessage, ServerResponse } from "node:http";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { chatReply, closingEvents, textEvent } from "../../test/e2e/harness/chat.ts";

const EVENT_EVERY_MS = 250;

/** The API behind the gateway. Each request's query says how to answer it. */
export class SoakOrigin {
  openStreams = 0;
  /** Idempotent calls that ran again. */
  reruns = 0;
  readonly #ran = new Set<string>();

  readonly handle = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const query = new URL(request.url ?? "", "http://origin").searchParams;
    const [tokens, events, delayMs] = ["tokens", "events", "delayMs"].map((name) => Number(query.get(name)));
    this.#countRun(request.headers["idempotency-key"]);
    const [upload] = await Promise.allSettled([finished(request.resume())]);
    if (upload.status === "rejected") return;
    if (delayMs) await sleep(delayMs);
    if (!events) {
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(chatReply(tokens || 1)));
      return;
    }

    this.openStreams++;
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (let sent = 0; sent < events && !response.destroyed; sent++) {
      response.write(textEvent("word "));
      await sleep(EVENT_EVERY_MS);
    }
    if (query.has("breaks")) response.destroy();
    else response.end(closingEvents(tokens || 1));
    this.openStreams--;
  };

  #countRun(idempotencyKey: string | string[] | undefined): void {
    if (typeof idempotencyKey !== "string") return;
    if (this.#ran.has(idempotencyKey)) this.reruns++;
    this.#ran.add(idempotencyKey);
  }
}
