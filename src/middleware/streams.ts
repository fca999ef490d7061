import { SECOND_MS } from "../core/time.ts";
import { tooManyStreams } from "../wire/problems.ts";
import type { Call, Handler } from "./call.ts";
import type { Gate } from "./gate.ts";
import { type Place, takePlace } from "./place.ts";
import { discard, relay, type Tap } from "./relay.ts";
import { relaySocket } from "./relay-socket.ts";
import { isEncoded, isEventStream, uncompressed, withBody } from "./reply-body.ts";

/** A dead client can take two writes to show, and the first may come after two of these. That stays under 20 s. */
const KEEP_ALIVE_EVERY_MS = 5 * SECOND_MS;
const KEEP_ALIVE = new TextEncoder().encode(": keep-alive\n\n");

/** A blank line, in any of the three line endings. */
const EVENT_END = /(?:\n\r\n|\n\n|\n\r|\r\r\n|\r\r)$/;

/** Caps an organization's open event streams. */
export function streamCap({ policy }: Gate, next: Handler): Handler {
  if (!policy.settings.streams) return next;

  return async (call, caller) => {
    // A listed route takes its slot first. Any other request shows what it is only by its answer.
    const answered = policy.routes.streams.match(call.target) ? undefined : await next(call, caller);
    if (answered && !(isGet(call) && answered.ok && isEventStream(answered))) return answered;

    const slot = await takePlace(call, caller, "streams", 0);
    if ("release" in slot) return holdWhileOpen(answered ?? (await next(call, caller)), slot);
    discard(answered?.body ?? null);
    return call.refuse(tooManyStreams(slot.limit));
  };
}

function isGet({ request, target }: Call): boolean {
  return request.method !== "HEAD" && target.readings.some(({ method }) => method === "GET");
}

async function holdWhileOpen(response: Response, slot: Place): Promise<Response> {
  if (response.webSocket) return relaySocket(response, response.webSocket, () => void slot.release());
  const plain = uncompressed(response);
  if (!plain.body || !plain.ok) {
    await slot.release();
    return plain;
  }
  const end = (): Promise<undefined> => slot.release().then(() => undefined);
  const takesComments = isEventStream(plain) && !isEncoded(plain.headers);
  return withBody(plain, relay(plain.body, slot.departure, takesComments ? { ...keepAlive(), end } : { end }));
}

/** Comments for a silent stream, which reveal a client that has gone. One inside an event would corrupt it. */
function keepAlive(): Pick<Tap, "pass" | "filler"> {
  let tail = "\n\n";
  return {
    pass(chunk) {
      tail = (tail + String.fromCharCode(...chunk.subarray(-3))).slice(-3);
      return chunk;
    },
    filler: { everyMs: KEEP_ALIVE_EVERY_MS, bytes: () => (EVENT_END.test(tail) ? KEEP_ALIVE : undefined) },
  };
}
