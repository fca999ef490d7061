import { type IncomingMessage, type RequestOptions, request } from "node:http";
import type { Readable } from "node:stream";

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
