import type { QueuedEvent } from "../history.ts";
import { microUsdOf } from "../settings.ts";
import { Invocation } from "./invocation.ts";
import type { Platform } from "./platform.ts";

const MOST_MESSAGES = 100;
const MOST_BYTES = 256_000;

const FAULTS = ["error", "error after it took the batch", "no answer", "late delivery", "second delivery"] as const;

interface Message {
  body: Omit<QueuedEvent, "tokens" | "usd" | "units" | "wallMs"> & {
    change: { at: string; tokens: number; usd: number; units?: number };
  };
}

/** The stand-in for `HEADGATE_EVENTS`. */
export class Queue {
  faultRate = 0;
  downUntil = 0;
  readonly #platform: Platform;

  constructor(platform: Platform) {
    this.#platform = platform;
  }

  sendBatch(messages: Message[]): Promise<void> {
    const { scheduler, random, history, injected } = this.#platform;
    const sender = Invocation.current;
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    if (!sender.isAlive) return promise;
    if (messages.length > MOST_MESSAGES || Buffer.byteLength(JSON.stringify(messages)) > MOST_BYTES)
      history.errors.push(`A batch of ${messages.length} events is too large for a queue.`);

    const fault = scheduler.now < this.downUntil || random.chance(this.faultRate) ? random.pick(FAULTS) : undefined;
    if (fault) injected.add(`queue: ${fault}`);
    const events = messages.map(eventOf);
    const tripMs = random.between(1, fault === "late delivery" ? 20_000 : 30);
    if (fault) this.#platform.noteTrouble(scheduler.now + tripMs);
    if (fault === "no answer") return promise;
    if (fault !== "error") scheduler.after(tripMs, () => history.events.push(...events));
    if (fault === "second delivery") history.events.push(...events);
    sender.after(tripMs, () => (fault?.startsWith("error") ? reject(new Error("The queue is down.")) : resolve()));
    return promise;
  }
}

function eventOf({ body: { eventId, keyId, org, reference, change } }: Message): QueuedEvent {
  const { at, tokens, usd, units = 0 } = change;
  return { eventId, keyId, org, reference, wallMs: Date.parse(at), tokens, units, usd: microUsdOf(usd) };
}
