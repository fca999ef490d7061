import type { Admitted } from "../admission/admit.ts";
import type { Findings } from "../admission/objections.ts";
import type { Services } from "../admission/services.ts";
import type { ClientWatch } from "../bodies/client-watch.ts";
import { collect } from "../bodies/collect.ts";
import { failsAtOnce, uncompressed } from "../bodies/compression.ts";
import { HeldBody } from "../bodies/held-body.ts";
import { MemoryShare } from "../bodies/memory.ts";
import { type BodyEnd, relay } from "../bodies/relay.ts";
import { SocketRelay } from "../bodies/relay-socket.ts";
import { isEncoded, isEventStream, isJson, withBody } from "../bodies/reply-body.ts";
import { Source, Stalled } from "../bodies/source.ts";
import { DAY_MS, SECOND_MS } from "../core/time.ts";
import { watchAccess } from "../identity/access-watch.ts";
import type { Caller } from "../identity/caller.ts";
import type { ReplyMeter } from "../metering/meter.ts";
import type { Incoming } from "../request/incoming.ts";
import { abortRequest } from "../rpc/execution.ts";
import type { CallEnding } from "../settlement/ending.ts";
import type { Holdings } from "../settlement/holdings.ts";
import { StreamGuard } from "../settlement/stream-guard.ts";
import { isProblem, type Problem, sdkError } from "../wire/problem.ts";
import { badOriginReply, busy, originTimeout } from "../wire/problems.ts";
import { filterModels } from "./model-list.ts";
import type { Reply } from "./origin.ts";

/** A metered JSON reply up to this size is read before it is sent, so that its own headers can include its charge. */
const METERED_REPLY_BYTES = 16 * 2 ** 20;

/** Enough for a webhook endpoint, or for a provider's list of models. */
const INSPECTED_REPLY_BYTES = 4 * 2 ** 20;

/** An admitted request whose origin has answered. */
export interface Delivery {
  readonly services: Services;
  readonly incoming: Incoming;
  readonly admitted: Admitted;
  readonly findings: Findings;
  readonly holdings: Holdings;
  readonly client: ClientWatch;
  /** Set if the reply is a list of models, of which the caller may see only these. */
  readonly modelPatterns: readonly string[] | undefined;
}

/** Passes the origin's reply on: whole, if something must see all of it first, and otherwise as it comes. */
export async function deliver(delivery: Delivery, answer: Response): Promise<Reply> {
  const { incoming, admitted, holdings, client } = delivery;
  if (answer.webSocket)
    return { outcome: "answered", response: await deliverSocket(delivery, answer, answer.webSocket) };
  const plain = uncompressed(answer);
  const response = new Response(null, plain);
  const meter = holdings.watch(response);
  if (!plain.body) {
    await holdings.end(endingOf(delivery, response), { response, bytes: new Uint8Array() });
    return { outcome: "answered", response };
  }

  const source = new Source(plain.body, incoming.policy.settings.originTimeoutSeconds * SECOND_MS);
  client.onAbandoned(() => source.stop(new Error("The client has left.")));
  const maxBytes = bytesToRead(delivery, response);
  const isCorrupt = plain !== answer && (await failsAtOnce(source.peek()));
  if (maxBytes === 0 && !isCorrupt) return deliverStream(delivery, response, source, meter);

  const share = new MemoryShare(admitted.caller.org, incoming);
  const collected = await collect(source, share, maxBytes);
  if (collected instanceof HeldBody) return deliverWhole(delivery, response, collected, meter);
  if ((collected.failure === "too-large" || collected.failure === "busy") && !delivery.modelPatterns)
    return deliverStream(delivery, response, source, meter, share);

  share.release();
  source.stop(new Error("The reply cannot be used."));
  await meterWhatArrived(source, meter);
  const reason = collected.failure === "broken" ? collected.error : undefined;
  await holdings.end(endingOf(delivery, response, { isComplete: false, reason }), { response, bytes: undefined });
  const problem = collected.failure === "broken" ? brokenReply(incoming, collected.error) : busy;
  return { outcome: "lost", problem: client.hasLeft ? undefined : problem };
}

/** A stopped source still gives what it had read. The usage may be in that. */
async function meterWhatArrived(source: Source, meter: ReplyMeter | undefined): Promise<void> {
  const next = (): Promise<Uint8Array | undefined> => source.read().catch(() => undefined);
  for (let chunk = await next(); chunk; chunk = await next()) meter?.push(chunk);
}

function bytesToRead({ incoming, admitted, findings, holdings, modelPatterns }: Delivery, response: Response): number {
  if (isEventStream(response)) return 0;
  // Gemini streams one JSON array, so the type alone does not tell.
  const isDocument = isJson(response) && !(findings.plan?.isStreaming && response.ok);
  const isInspected = response.ok && (modelPatterns !== undefined || admitted.slot?.kind === "webhooks");
  return Math.max(
    holdings.metered && isDocument ? METERED_REPLY_BYTES : 0,
    isInspected ? INSPECTED_REPLY_BYTES : 0,
    admitted.claim ? (incoming.policy.settings.idempotency?.maxReplyBytes ?? 0) : 0,
  );
}

async function deliverWhole(
  delivery: Delivery,
  response: Response,
  body: HeldBody,
  meter: ReplyMeter | undefined,
): Promise<Reply> {
  const { holdings, modelPatterns } = delivery;
  meter?.push(body.bytes);
  meter?.end();
  if (modelPatterns && response.ok) {
    body.replace([filterModels(body.bytes, modelPatterns)]);
    response.headers.delete("etag");
    response.headers.set("cache-control", "private, no-cache");
  }
  await holdings.end(endingOf(delivery, response), { response, bytes: body.bytes });
  return { outcome: "answered", response: withBody(response, body.send("client")) };
}

/** `share` is the memory of a first part that was read in vain. */
async function deliverStream(
  delivery: Delivery,
  response: Response,
  source: Source,
  meter: ReplyMeter | undefined,
  share?: MemoryShare,
): Promise<Reply> {
  const { services, incoming, admitted, findings, holdings, client } = delivery;
  const { metered } = holdings;
  await holdings.endAnswer(endingOf(delivery, response), { response, bytes: undefined });
  // An error is no stream, and must not keep a slot for as long as its client leaves it unread.
  if (!metered && !response.ok) await holdings.endReply(endingOf(delivery, response));

  const isGuarded = response.ok && (findings.plan?.isStreaming || !isJson(response));
  const guard =
    metered && meter && isGuarded
      ? new StreamGuard(services, incoming, admitted, { metered, meter, source })
      : undefined;
  const isEndless = !metered && (holdings.hasStreamSlot || isEventStream(response));
  const stopWatching = isEndless
    ? watchAccess(services.directory, incoming, admitted.caller, (problem) => source.stop(problem))
    : undefined;
  let isSettled = false;
  const settleIfReported = (bytes: Uint8Array): Uint8Array | Promise<Uint8Array> => {
    // Many clients stop reading at the closing event, and send their next request at once.
    if (isSettled || !meter?.isFinished || !(meter.reading().isFinal || meter.reading().hasFailed)) return bytes;
    isSettled = true;
    return (metered?.settle(endingOf(delivery, response)) ?? Promise.resolve()).then(() => bytes);
  };
  const pass = (chunk: Uint8Array): Uint8Array | Promise<Uint8Array> => {
    const bytes = guard ? guard.pass(chunk) : (meter?.push(chunk) ?? chunk);
    metered?.noteProgress();
    return bytes instanceof Promise ? bytes.then(settleIfReported) : settleIfReported(bytes);
  };
  const end = async (how: BodyEnd): Promise<Uint8Array | undefined> => {
    guard?.stop();
    stopWatching?.();
    share?.release();
    const last = how.isComplete ? meter?.end() : errorEventFor(incoming, meter, how.reason);
    await holdings.endReply(endingOf(delivery, response, how));
    return last;
  };
  const takesComments = (): boolean =>
    !isEncoded(response.headers) && (meter?.isEventStream ?? isEventStream(response));
  return { outcome: "answered", response: withBody(response, relay(source, client, { pass, end, takesComments })) };
}

async function deliverSocket(delivery: Delivery, upgrade: Response, socket: WebSocket): Promise<Response> {
  const { services, incoming, admitted, holdings } = delivery;
  const { caller } = admitted;
  const ending = endingOf(delivery, upgrade);
  const headers = new Headers(upgrade.headers);
  holdings.watchUpgrade(headers);
  await holdings.endAnswer(ending);
  const stopWatching = watchAccess(services.directory, incoming, caller, (problem) => relayed.cut(problem));
  const relayed = new SocketRelay(socket, new MemoryShare(caller.org, incoming), {
    onEnd(cause) {
      stopWatching();
      if (cause) noteCut(incoming, cause);
      return holdings.endReply(ending);
    },
    abort: () => abortRequest(incoming.context, "A WebSocket's receiver stopped reading."),
  });
  return new Response(null, { status: 101, headers, webSocket: relayed.handedOver });
}

/** An event stream that no limit counts. Nothing is added to it, and it may be silent, but it ends with its key. */
export function untilDenied({ directory }: Services, incoming: Incoming, caller: Caller, answer: Response): Response {
  const plain = uncompressed(answer);
  if (!plain.body) return answer;
  const source = new Source(plain.body, DAY_MS);
  const stopWatching = watchAccess(directory, incoming, caller, (problem) => {
    noteCut(incoming, problem);
    source.stop(problem);
  });
  source.onStop(stopWatching);
  const read = async (): Promise<Uint8Array | undefined> => {
    const chunk = await source.read();
    if (!chunk) stopWatching();
    return chunk;
  };
  return withBody(plain, source.toStream(read));
}

function endingOf({ client }: Delivery, { status }: Response, end: BodyEnd = { isComplete: true }): CallEnding {
  if (end.isComplete) return { outcome: "answered", status };
  if (end.reason instanceof Stalled) return { outcome: "timed-out", status };
  return { outcome: client.abandoned.aborted || isProblem(end.reason) ? "dropped" : "lost", status };
}

/** A stream that Headgate ends gets its API's own error event. One that broke by itself stays broken. */
function errorEventFor(incoming: Incoming, meter: ReplyMeter | undefined, reason: unknown): Uint8Array | undefined {
  const problem = isProblem(reason) ? reason : reason instanceof Stalled ? brokenReply(incoming, reason) : undefined;
  if (!problem) return undefined;
  noteCut(incoming, problem);
  return meter?.errorEvent({ ...sdkError(problem), status: problem.status });
}

function noteCut({ journal }: Incoming, { limitedBy, code }: Problem): void {
  journal.note("info", { event: "stream_cut", control: limitedBy, code });
}

function brokenReply({ policy }: Incoming, error: unknown): Problem {
  if (error instanceof Stalled) return originTimeout(policy.settings.originTimeoutSeconds);
  return badOriginReply("that broke off or could not be decoded");
}
