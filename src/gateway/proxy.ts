import { isAdminPath } from "../admin/mount.ts";
import { SECOND_MS } from "../core/time.ts";
import type { Call, Outcome } from "../middleware/call.ts";
import { mayHaveBody } from "../middleware/preflight.ts";
import { discard } from "../middleware/relay.ts";
import { bodyStream } from "../middleware/request-body.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { originUnreachable, routeNotFound } from "../wire/problems.ts";
import { type Destination, destinationOf } from "./destination.ts";
import { originHeaders } from "./origin-headers.ts";

/** On Cloudflare's network, `fetch` answers with these instead of throwing. */
const NEVER_CONNECTED_STATUSES = [521, 522, 523, 525, 526, 530];
const NO_ANSWER_STATUSES = [520, 524];

const PROBE_DEADLINE_MS = 2 * SECOND_MS;

/** Sends a request on to its origin, and streams the answer back. */
export async function proxy(call: Call): Promise<Response> {
  const destination = isAdminPath(call.target) ? routeNotFound : destinationOf(call);
  if (isProblem(destination)) return refuse(call, destination, "unreached");

  const init = await originRequest(call, destination);
  let response: Response;
  try {
    response = await send(destination, init);
  } catch (error) {
    if (call.departure?.abandoned.aborted) throw error;
    call.gate.reporter.failed(call, "gateway", "closed", error);
    const mayHaveRun = call.idempotent === "first" && (await isListening(destination));
    return refuse(call, originUnreachable, mayHaveRun ? "lost" : "unreached");
  }

  if (NEVER_CONNECTED_STATUSES.includes(response.status)) {
    discard(response.body);
    return refuse(call, originUnreachable, "unreached");
  }
  if (NO_ANSWER_STATUSES.includes(response.status)) call.outcome = "lost";
  return new Response(response.body, response);
}

async function originRequest(call: Call, destination: Destination): Promise<RequestInit> {
  const { request, caller } = call;
  const headers = originHeaders(call, destination);
  const hasBody = mayHaveBody(call);
  if (!hasBody) headers.delete("content-length");
  // Or the runtime adds `no-cache`, to which some servers never answer 304.
  if (caller && !headers.has("cache-control")) headers.set("cache-control", "no-store");
  return {
    method: request.method,
    headers,
    body: hasBody ? (call.body ?? (await bodyStream(call))) : null,
    // Following a redirect would take the secret headers along.
    redirect: "manual",
    // One customer's answer must never come out of the zone's cache for another.
    cache: caller && "no-store",
    signal: call.departure?.abandoned,
  };
}

function send({ service, url }: Destination, init: RequestInit): Promise<Response> {
  return service ? service.fetch(url, init) : fetch(url, init);
}

/**
 * The runtime throws the same error for a refused connection as for one that broke after the request was sent. An origin
 * that takes connections just afterwards probably took that one too.
 */
async function isListening(destination: Destination): Promise<boolean> {
  const signal = AbortSignal.timeout(PROBE_DEADLINE_MS);
  try {
    discard((await send(destination, { method: "OPTIONS", redirect: "manual", signal })).body);
    return true;
  } catch {
    return signal.aborted;
  }
}

function refuse(call: Call, problem: Problem, outcome: Outcome): Response {
  call.outcome = outcome;
  return call.refuse(problem);
}
