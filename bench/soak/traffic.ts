import { randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { chatCall, OUTPUT_CAP } from "../../test/e2e/harness/chat.ts";
import { inParallel } from "../../test/e2e/harness/client.ts";
import type { Customer, Deployment } from "./deployment.ts";

const REQUEST_DEADLINE_MS = 30_000;
const FLOOD_LANES = 10;
const FLOOD_ROUNDS = 20;

/** Above any hold or usage of these calls. */
const MOST_CALL_TOKENS = OUTPUT_CAP + 200;

interface Sending extends RequestInit {
  headers?: Record<string, string>;
  /** The client drops the connection after this. */
  leaveAfterMs?: number;
  /** The origin will break its reply off. */
  mayBreak?: boolean;
}

/** The clients: what they send, and what they make of the answers. */
export class Traffic {
  /** By problem code or status, or by how the connection ended. */
  readonly outcomes = new Map<string, number>();
  /** Odd while the runtime is down. */
  #incarnation = 0;
  #back: Promise<void> = Promise.resolve();
  readonly #deployment: Deployment;

  constructor(deployment: Deployment) {
    this.#deployment = deployment;
  }

  /** Kills the runtime under whatever is in flight, and starts it again. */
  killRuntime(): Promise<void> {
    this.#incarnation++;
    this.#back = this.#deployment.runtime.restart().then(() => void this.#incarnation++);
    return this.#back;
  }

  /** One client does one thing. The numbers are thousandths. */
  async act(): Promise<unknown> {
    await this.#back;
    const { customers } = this.#deployment;
    const customer = customers[randomInt(customers.length)];
    const roll = randomInt(1000);
    if (roll < 3) return this.#flood(customer);
    if (roll < 8) return inParallel(8, () => this.#listen(customer));
    if (roll < 70) return this.#listen(customer);
    if (roll < 130) return this.#chatIdempotently(customer);
    if (roll < 230) return this.#chatStreaming(customer);
    if (roll < 330) return this.#chat(customer, `tokens=${randomInt(2, OUTPUT_CAP)}`, chatCall());
    if (roll < 350) return this.#send(customer, "/v1/things", { headers: { authorization: `Bearer ${randomUUID()}` } });
    return this.#send(customer, "/v1/things");
  }

  #flood(customer: Customer): Promise<unknown> {
    return inParallel(FLOOD_LANES, async () => {
      for (let round = 0; round < FLOOD_ROUNDS; round++) await this.#send(customer, "/v1/search", { method: "POST" });
    });
  }

  #listen(customer: Customer): Promise<unknown> {
    const mayBreak = randomInt(5) === 0;
    // A stream that its client will drop would run for ten minutes, so only the gateway can end it.
    const leaveAfterMs = !mayBreak && randomInt(3) > 0 ? randomInt(1, 4000) : undefined;
    const query = `events=${leaveAfterMs ? 2400 : randomInt(1, 12)}${mayBreak ? "&breaks" : ""}`;
    return this.#send(customer, `/v1/events?${query}`, { leaveAfterMs, mayBreak });
  }

  #chatStreaming(customer: Customer): Promise<unknown> {
    const mayBreak = randomInt(10) === 0;
    const leaveAfterMs = randomInt(4) === 0 ? randomInt(1, 1000) : undefined;
    const query = `tokens=${randomInt(2, OUTPUT_CAP)}&events=${randomInt(1, 12)}${mayBreak ? "&breaks" : ""}`;
    return this.#chat(customer, query, { ...chatCall({ stream: true }), leaveAfterMs, mayBreak });
  }

  async #chat(customer: Customer, query: string, sending: Sending): Promise<void> {
    const outcome = await this.#send(customer, `/v1/chat?${query}`, sending);
    if (outcome === "200") customer.confirmedTokens += Number(new URLSearchParams(query).get("tokens"));
    else customer.doubtfulTokens += MOST_CALL_TOKENS;
  }

  /** A client that may time out, and then sends the same call twice more. It must be charged once. */
  async #chatIdempotently(customer: Customer): Promise<void> {
    const tokens = randomInt(2, OUTPUT_CAP);
    const call = chatCall({}, { "idempotency-key": randomUUID() });
    const outcomes: string[] = [];
    for (const leaveAfterMs of [randomInt(1, 600), undefined, undefined]) {
      await this.#back;
      outcomes.push(await this.#send(customer, `/v1/chat?tokens=${tokens}&delayMs=300`, { ...call, leaveAfterMs }));
      await sleep(randomInt(400));
    }
    if (outcomes.includes("200") || outcomes.includes("replayed")) customer.confirmedTokens += tokens;
    if (
      outcomes.some((outcome) => /killed|_failed$|unavailable$/.test(outcome)) ||
      !/^(?:200|replayed)$/.test(outcomes[2])
    ) {
      customer.doubtfulTokens += outcomes.length * MOST_CALL_TOKENS;
    }
  }

  async #send(customer: Customer, path: string, sending: Sending = {}): Promise<string> {
    const { leaveAfterMs, mayBreak, ...init } = sending;
    const incarnation = this.#incarnation;
    const signal = AbortSignal.timeout(leaveAfterMs ?? REQUEST_DEADLINE_MS);
    let outcome: string;
    try {
      const headers = { ...customer.headers, ...init.headers };
      const response = await fetch(this.#deployment.url + path, { ...init, headers, signal });
      outcome = nameOf(response, await response.text());
      if (outcome === "200" && mayBreak) outcome = "broken by the origin, but shown as whole";
    } catch {
      if (incarnation % 2 === 1 || incarnation !== this.#incarnation) outcome = "runtime killed";
      else if (signal.aborted) outcome = leaveAfterMs ? "dropped by its client" : "unanswered";
      else outcome = mayBreak ? "broken by the origin" : "connection lost";
    }
    this.outcomes.set(outcome, (this.outcomes.get(outcome) ?? 0) + 1);
    return outcome;
  }
}

function nameOf({ status, headers }: Response, text: string): string {
  if (headers.get("content-type") === "application/problem+json") return `${status} ${JSON.parse(text).code}`;
  return headers.has("idempotent-replayed") ? "replayed" : String(status);
}
