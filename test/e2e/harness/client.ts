import { type IncomingMessage, type RequestOptions, request } from "node:http";
import { Readable } from "node:stream";

/** Starts `count` tasks at once. */
export function inParallel<Result>(count: number, task: (index: number) => Promise<Result>): Promise<Result[]> {
  return Promise.all(Array.from({ length: count }, (_, index) => task(index)));
}

/** Reads a response to its end, and names it by its problem's code, or else by its status. */
export async function outcome(pending: Response | Promise<Response>): Promise<string | number> {
  const response = await pending;
  const text = await response.text();
  const isProblem = response.headers.get("content-type")?.startsWith("application/problem+json");
  return isProblem ? JSON.parse(text).code : response.status;
}

export function tally(outcomes: (string | number)[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const name of outcomes) counts[name] = (counts[name] ?? 0) + 1;
  return counts;
}

/** Reads on until `marker` has arrived, and leaves the stream open. */
export async function readUntil(response: Response, marker: string): Promise<string> {
  let text = "";
  for await (const chunk of response.body?.values({ preventCancel: true }) ?? []) {
    text += Buffer.from(chunk).toString();
    if (text.includes(marker)) return text;
  }
  throw new Error(`The ${response.status} response ended without ${JSON.stringify(marker)}: ${text}`);
}

/** Unlike `fetch`, this sends the path as written and leaves the reply's bytes as they came. */
export function rawRequest(url: string, options: RequestOptions, body?: Readable): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const outgoing = request(url, options, resolve).on("error", reject);
    if (body) body.pipe(outgoing);
    else outgoing.end();
  });
}

export interface Dialled {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

/** A request on a connection of its own. workerd notices a `reset` at once, but a `close` only when it next writes. */
export interface Connection {
  response: Promise<Response>;
  reset(): void;
  close(): void;
}

export function dial(url: string, { body, ...options }: Dialled): Connection {
  const outgoing = request(url, { ...options, agent: false }).setHeader("connection", "keep-alive");
  const response = new Promise<Response>((resolve, reject) => {
    outgoing.on("error", reject).on("response", (reply) => {
      const init = { status: reply.statusCode, headers: reply.headers as Record<string, string> };
      resolve(new Response(Readable.toWeb(reply) as unknown as ReadableStream, init));
    });
  });
  // A client that leaves before the headers never looks at its response.
  response.catch(() => undefined);
  outgoing.end(body);
  return { response, reset: () => outgoing.socket?.resetAndDestroy(), close: () => outgoing.socket?.destroy() };
}
