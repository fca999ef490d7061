import type { Exchange } from "../history.ts";
import { Invocation } from "../platform/invocation.ts";

const WORDS = "and so the river went on down to the sea ";

type Visit = NonNullable<Exchange["origin"]>;

/** The service binding behind the gateway. It does what each request's script says, and records what it did. */
export const origin = {
  fetch(_url: string, init: RequestInit): Promise<Response> {
    const invocation = Invocation.current;
    const exchange = invocation.exchange as Exchange;
    const { scheduler, history, injected } = invocation.platform;
    const { behaviour, delayMs } = exchange.script;
    const { promise, resolve, reject } = Promise.withResolvers<Response>();
    const dropAfter = (waitMs: number) => invocation.after(waitMs, () => reject(new Error("Network connection lost.")));
    const isProbe = init.method === "OPTIONS";
    if (behaviour !== "answers" && !isProbe) injected.add(`origin: ${behaviour}`);

    if (behaviour === "refuses") {
      dropAfter(2);
    } else if (isProbe) {
      invocation.after(2, () => resolve(new Response(null, { status: 204 })));
    } else if (invocation.isAlive) {
      if (exchange.origin) history.errors.push(`Request ${exchange.id} reached the origin twice.`);
      const visit: Visit = { reachedAt: scheduler.now, textBytes: 0 };
      exchange.origin = visit;
      init.signal?.addEventListener("abort", () => {
        visit.closedAt ??= scheduler.now;
        reject(init.signal?.reason);
      });
      act(exchange);
      if (behaviour === "hangs-up") dropAfter(delayMs);
      else invocation.after(delayMs, () => visit.closedAt === undefined && resolve(reply(invocation, exchange, visit)));
    }
    return promise;
  },
};

function act(exchange: Exchange): void {
  const { kind, script, credential, path } = exchange;
  const endpoints = credential.key?.org.endpoints;
  if (script.status >= 300) return;
  if (kind === "create-webhook") endpoints?.push({ id: `wh_${exchange.id}`, createdBy: exchange, deletedBy: [] });
  if (kind === "delete-webhook") endpoints?.find(({ id }) => path.endsWith(`/${id}`))?.deletedBy.push(exchange);
}

function reply(invocation: Invocation, exchange: Exchange, visit: Visit): Response {
  const { now } = invocation.platform.scheduler;
  const { status, stream, usageTokens, behaviour } = exchange.script;
  const usage = usageTokens === undefined ? undefined : usageOf(usageTokens);
  const respond = (body: BodyInit, type: string) => new Response(body, { status, headers: { "content-type": type } });
  const event = (fields: object) => `data: ${JSON.stringify(fields)}\n\n`;
  visit.answeredAt = now;

  if (stream) {
    const texts = Array.from({ length: stream.events }, () => event({ choices: [{ delta: { content: WORDS } }] }));
    const closing = `${usage ? event({ choices: [], usage }) : ""}data: [DONE]\n\n`;
    return respond(trickle(invocation, exchange, visit, texts, closing), "text/event-stream");
  }
  if (status === 204) {
    visit.completedAt = now;
    return new Response(null, { status });
  }
  const chat = { id: `run_${exchange.id}`, choices: [{ message: { content: WORDS } }], usage };
  visit.body = JSON.stringify(exchange.kind === "chat" ? chat : { id: `wh_${exchange.id}` });
  if (behaviour === "breaks") {
    return respond(trickle(invocation, exchange, visit, [visit.body.slice(0, 12)], ""), "application/json");
  }
  Object.assign(visit, { completedAt: now, usageAt: usage && now, textBytes: WORDS.length });
  return respond(visit.body, "application/json");
}

function usageOf(tokens: number): object {
  const promptTokens = Math.floor(tokens / 4);
  return { prompt_tokens: promptTokens, completion_tokens: tokens - promptTokens, total_tokens: tokens };
}

/** Sends `texts` one by one, and then `closing`, or breaks instead. */
function trickle(invocation: Invocation, { script }: Exchange, visit: Visit, texts: string[], closing: string) {
  const { scheduler } = invocation.platform;
  const gapMs = script.stream?.gapMs ?? 20;
  const sendNext = (controller: ReadableStreamDefaultController<Uint8Array>): void => {
    if (visit.closedAt !== undefined) return;
    const text = texts.shift();
    if (text !== undefined) {
      visit.textBytes += WORDS.length;
      controller.enqueue(Buffer.from(text));
      invocation.after(gapMs, () => sendNext(controller));
    } else if (script.behaviour === "breaks") {
      visit.closedAt = scheduler.now;
      controller.error(new Error("Network connection lost."));
    } else {
      visit.completedAt = scheduler.now;
      if (script.usageTokens !== undefined) visit.usageAt = scheduler.now;
      controller.enqueue(Buffer.from(closing));
      controller.close();
    }
  };
  return new ReadableStream<Uint8Array>({
    start: (controller) => void invocation.after(1, () => sendNext(controller)),
    cancel: () => {
      visit.closedAt ??= scheduler.now;
    },
  });
}
