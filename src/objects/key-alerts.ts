import type { Cycle } from "../core/cycle.ts";
import { DAY_MS, HOUR_MS, SECOND_MS } from "../core/time.ts";
import { signedAlertRequest } from "../wire/alert.ts";
import { log } from "../wire/log.ts";
import type { Bindings } from "./bindings.ts";
import type { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";

const FIRST_RETRY_MS = 5 * SECOND_MS;
const LONGEST_RETRY_MS = HOUR_MS;
const GIVE_UP_AFTER_MS = DAY_MS;
const RECEIVER_DEADLINE_MS = 10 * SECOND_MS;

interface Delivery {
  /** The same on every attempt, so that a receiver can tell a repeat. */
  readonly messageId: string;
  readonly body: string;
  readonly attempts: number;
  readonly dueAtMs: number;
  readonly giveUpAtMs: number;
}

/** Stays after its delivery until the cycle is over, so that it is raised only once. */
interface Alert {
  readonly forgetAtMs: number;
  readonly delivery?: Delivery;
}

/** One key's budget alerts, from when they are raised until they are delivered. */
export class Alerts {
  readonly #alerts: StoredMap<Alert>;

  constructor(store: Store) {
    this.#alerts = new StoredMap(store, "alert:");
  }

  raiseOnce(cycle: Cycle, percent: number, nowMs: number, makeBody: () => string): void {
    const name = `${cycle.startDay}:${percent}`;
    if (this.#alerts.get(name)) return;
    const giveUpAtMs = nowMs + GIVE_UP_AFTER_MS;
    this.#alerts.set(name, {
      forgetAtMs: cycle.endDay * DAY_MS + GIVE_UP_AFTER_MS,
      delivery: { messageId: `msg_${crypto.randomUUID()}`, body: makeBody(), attempts: 0, dueAtMs: nowMs, giveUpAtMs },
    });
  }

  /** When there is next something to do: infinity if there are no alerts. */
  get dueAtMs(): number {
    return Math.min(...[...this.#alerts].map(([, alert]) => alert.delivery?.dueAtMs ?? alert.forgetAtMs));
  }

  async deliverDue(env: Bindings, keyId: string): Promise<void> {
    // As text, 100 would sort before 80.
    const inOrder = [...this.#alerts].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    for (const [name, { forgetAtMs, delivery }] of inOrder) {
      if (!delivery && forgetAtMs <= Date.now()) this.#alerts.delete(name);
      if (!delivery || delivery.dueAtMs > Date.now()) continue;

      const error = await post(env, delivery);
      const retry = error === undefined ? undefined : nextAttempt(delivery, Date.now());
      this.#alerts.set(name, { forgetAtMs, delivery: retry });
      if (error !== undefined) log("error", { event: retry ? "alert_failed" : "alert_abandoned", keyId, error });
    }
  }
}

/** Returns what went wrong, if anything did. */
async function post(env: Bindings, { messageId, body }: Delivery): Promise<string | undefined> {
  // Not `AbortSignal.timeout`, whose timer cannot be cleared and would keep the object awake and billed.
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), RECEIVER_DEADLINE_MS);
  try {
    const request = signedAlertRequest({ url: env.ALERT_URL, secret: env.ALERT_SECRET }, messageId, body, Date.now());
    const response = await fetch(request, { signal: deadline.signal });
    await response.body?.cancel();
    return response.ok ? undefined : `The receiver answered ${response.status}.`;
  } catch (error) {
    return String(error);
  } finally {
    clearTimeout(timer);
  }
}

function nextAttempt(failed: Delivery, nowMs: number): Delivery | undefined {
  if (nowMs >= failed.giveUpAtMs) return undefined;
  const waitMs = Math.min(FIRST_RETRY_MS * 2 ** failed.attempts, LONGEST_RETRY_MS);
  return { ...failed, attempts: failed.attempts + 1, dueAtMs: Math.min(nowMs + waitMs, failed.giveUpAtMs) };
}
