import { EXPOSE_HEADERS_HEADER } from "../wire/limit-headers.ts";
import type { Call } from "./call.ts";
import { relay } from "./relay.ts";

/** Past this, a buffered reply counts against the isolate's allowance until a slow client has taken all of it. */
const SMALL_REPLY_BYTES = 256 * 2 ** 10;

/** Puts the controls' headers on the response that the request ends with, and gives back its memory. */
export function finishResponse(call: Call, response: Response, exposedHeaders: string): Response {
  const finished = withExposed(releasingBuffers(call, response), exposedHeaders);
  const { headers } = finished;
  for (const name in call.headers) {
    const value = call.headers[name];
    if (typeof value === "string") headers.set(name, value);
    else headers.delete(name);
  }
  return finished;
}

function withExposed(response: Response, exposedHeaders: string): Response {
  try {
    response.headers.append(EXPOSE_HEADERS_HEADER, exposedHeaders);
    return response;
  } catch {
    // The headers of a fetched response or a redirect are immutable, and nothing but trying reveals that.
    return withExposed(new Response(response.body, response), exposedHeaders);
  }
}

function releasingBuffers(call: Call, response: Response): Response {
  const { buffers } = call;
  if (!buffers) return response;
  // A refused request can outlive its response by half a minute, and its body must not.
  call.dropBody();
  if (!response.body || call.bufferedReplyBytes <= SMALL_REPLY_BYTES) {
    buffers.release();
    return response;
  }
  const end = async (): Promise<undefined> => void buffers.release();
  return new Response(relay(response.body, call.watchClient(0), { end }), response);
}
