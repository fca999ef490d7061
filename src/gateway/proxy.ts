import { checkedAsSent } from "../bodies/compression.ts";
import { discard } from "../bodies/source.ts";
import type { Outgoing, Reply } from "../pipeline/origin.ts";
import { preflightTarget } from "../pipeline/preflight.ts";
import { isProblem } from "../wire/problem.ts";
import { badOriginReply, originUnreachable, routeNotFound } from "../wire/problems.ts";
import { type Destination, destinationOf } from "./destination.ts";
import { errorReply } from "./failures.ts";
import { addressesAtGateway } from "./locations.ts";
import { originHeaders } from "./origin-headers.ts";
import { screenEvents } from "./third-party-errors.ts";
import { comesFromProvider } from "./third-party-headers.ts";

/** On Cloudflare's network, `fetch` answers with these instead of throwing. */
const NEVER_CONNECTED_STATUSES = [521, 522, 523, 525, 526, 530];

/** Sends a request on to its origin, and streams the answer back. */
export async function proxy(outgoing: Outgoing): Promise<Reply> {
  const { incoming, signal } = outgoing;
  const destination = destinationOf(outgoing);
  if (destination === routeNotFound) return { outcome: "unreached", problem: routeNotFound };
  if (isProblem(destination)) return { outcome: "unreached", problem: destination, failure: "closed" };
  const unsendable = outgoing.body.isFixed && (await outgoing.body.whyUnsendable());
  if (unsendable) return { outcome: "unreached", problem: unsendable };

  let answer: Response;
  try {
    answer = await send(outgoing, destination);
  } catch (error) {
    if (!signal?.aborted) incoming.journal.failed("gateway", "closed", error);
    // The runtime throws the same error for a refused connection as for one that broke after the request was sent.
    return { outcome: "lost", problem: originUnreachable, failure: "down" };
  }

  const { status, headers } = answer;
  if (NEVER_CONNECTED_STATUSES.includes(status)) {
    discard(answer.body);
    return { outcome: "unreached", problem: originUnreachable, failure: "down" };
  }
  if (status > 599 || (status < 200 && !answer.webSocket)) {
    discard(answer.body);
    return { outcome: "lost", problem: badOriginReply(`with the status ${status}`) };
  }
  const checked = signal ? answer : await checkedAsSent(answer);
  if (!checked) return { outcome: "lost", problem: badOriginReply("that broke off or could not be decoded") };
  const reply: Reply =
    status >= 400
      ? await errorReply(outgoing, destination, checked)
      : { outcome: "answered", response: screenEvents({ incoming, destination, headers }, checked) };
  if (reply.outcome !== "answered") return reply;
  if (outgoing.stated) outgoing.stated.isFinal = true;

  const { thirdParty } = destination;
  const hidden = thirdParty ? [...headers.keys()].filter((name) => !comesFromProvider(name, thirdParty)) : [];
  const moved = addressesAtGateway(headers, destination, incoming.request.url);
  if (hidden.length + moved.length === 0) return reply;
  // The headers of a fetched response are immutable.
  const response = reply.response === answer ? new Response(answer.body, answer) : reply.response;
  for (const [name, value] of moved) response.headers.set(name, value);
  for (const name of hidden) response.headers.delete(name);
  return { ...reply, response };
}

async function send(outgoing: Outgoing, destination: Destination): Promise<Response> {
  const { incoming, caller, signal } = outgoing;
  const { request } = incoming;
  const { url, service } = destination;
  const headers = originHeaders(outgoing, destination);
  // Or the runtime adds `no-cache`, to which some servers never answer 304.
  if (caller && !headers.has("cache-control")) headers.set("cache-control", "no-store");
  const body = preflightTarget(incoming) ? null : await outgoing.body.send();
  if (body === null) headers.delete("content-length");
  const init: RequestInit = {
    headers,
    // Following a redirect would take the secret headers along.
    redirect: "manual",
    // One customer's answer must never come out of the zone's cache for another.
    cache: caller && "no-store",
    // A reply that Headgate will not read stays compressed as it came.
    encodeResponseBody: signal ? "automatic" : "manual",
    signal,
  };

  const fetcher = service ?? globalThis;
  if (body === undefined) return fetcher.fetch(new Request(url, request), init);
  return fetcher.fetch(url, { ...init, method: request.method, body });
}
