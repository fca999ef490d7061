import { tooManyStreams } from "../wire/problems.ts";
import type { Handler } from "./call.ts";
import type { Gate } from "./gate.ts";
import { KeepAlive } from "./keep-alive.ts";
import { type Place, takePlace } from "./place.ts";
import { discard, relay } from "./relay.ts";
import { relaySocket } from "./relay-socket.ts";
import { isEventStream, uncompressed, withBody } from "./reply-body.ts";

/** Caps an organization's open event streams. */
export function streamCap({ policy }: Gate, next: Handler): Handler {
  if (!policy.settings.streams) return next;

  return async (call, caller) => {
    // A listed route takes its slot first. Any other request shows what it is only by its answer.
    const answered = policy.routes.streams.match(call.target) ? undefined : await next(call, caller);
    if (answered && !(call.request.method === "GET" && answered.ok && isEventStream(answered))) return answered;

    const slot = await takePlace(call, caller, "streams", 0);
    if ("release" in slot) return holdWhileOpen(answered ?? (await next(call, caller)), slot);
    discard(answered?.body ?? null);
    return call.refuse(tooManyStreams(slot.limit));
  };
}

async function holdWhileOpen(response: Response, slot: Place): Promise<Response> {
  if (response.webSocket) return relaySocket(response, response.webSocket, () => void slot.release());
  const plain = uncompressed(response);
  if (!plain.body || !plain.ok) {
    await slot.release();
    return plain;
  }
  const takesComments = isEventStream(plain) && (plain.headers.get("content-encoding") ?? "identity") === "identity";
  const keepAlive = takesComments ? new KeepAlive() : undefined;
  const body = relay(plain.body, slot.departure, {
    pass: (chunk) => keepAlive?.pass(chunk) ?? chunk,
    filler: keepAlive?.filler,
    async end() {
      await slot.release();
      return keepAlive?.flush();
    },
  });
  return withBody(plain, body);
}
