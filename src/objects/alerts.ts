import { dayOf } from "../core/cycle.ts";
import { counterOf, isQuota, isSpent, type Standing } from "../core/limit.ts";
import { DAY_MS, HOUR_MS, SECOND_MS } from "../core/time.ts";
import { alertBody, type LedgerOwner, signedAlertRequest, type Threshold } from "../wire/alert.ts";
import type { Bindings } from "./bindings.ts";
import type { AlertCause } from "./ledger/messages.ts";
import type { Debt } from "./sender.ts";
import type { Store } from "./store.ts";
import { StoredMap } from "./stored-map.ts";
import { NEVER } from "./stored-object.ts";

const GIVE_UP_AFTER_MS = DAY_MS;
const RECEIVER_DEADLINE_MS = 10 * SECOND_MS;

/** A new reset day can lengthen the cycle in which an alert was raised. */
const LONGEST_MONTH_MS = 62 * DAY_MS;

interface Delivery {
  /** The same on every attempt, so that a receiver can tell a repeat. */
  readonly messageId: string;
  readonly body: string;
  readonly giveUpAtMs: number;
}

/** Stays after its delivery until its window is over, so that it is raised only once. */
interface Alert {
  readonly forgetAtMs: number;
  readonly delivery?: Delivery;
  /** The most that its limit has been since it was raised. */
  readonly amount?: number;
  /** Set once the limit has grown: the use at which it is raised again. */
  readonly armedAt?: number;
}

type Change = (owner: LedgerOwner) => void;

/** One ledger's alerts, from when they are raised until they are delivered. */
export class Alerts implements Debt {
  readonly failure = "alert_failed";
  readonly retries = { firstMs: 5 * SECOND_MS, longestMs: HOUR_MS };
  readonly #alerts: StoredMap<Alert>;
  readonly #env: Bindings;
  readonly #onAbandoned: (error: string) => void;

  constructor(store: Store, env: Bindings, onAbandoned: (error: string) => void) {
    this.#env = env;
    this.#onAbandoned = onAbandoned;
    this.#alerts = new StoredMap(store, "alert:");
  }

  /** Whether `review` would change anything. */
  hasNews(cause: AlertCause): boolean {
    return this.#changesBy(cause).length > 0;
  }

  /** Raises the alerts that are due, and arms again those whose limit has grown. */
  review(cause: AlertCause, owner: LedgerOwner): void {
    for (const change of this.#changesBy(cause)) change(owner);
  }

  #changesBy({ standing, isRefused }: AlertCause): Change[] {
    if (isRefused) return this.#ofRefusal(standing);
    const { overage, amount } = standing;
    return [...this.#ofShares(standing, "included", overage?.included), ...this.#ofShares(standing, "limit", amount)];
  }

  #ofShares(standing: Standing, of: Threshold, amount: number | null | undefined): Change[] {
    const { used, startedAtMs } = standing;
    if (!amount || startedAtMs === undefined) return [];
    return standing.alertPercents.flatMap((percent): Change | [] => {
      const name = alertName(standing, of === "limit" ? percent : `${of}:${percent}`);
      const alert = this.#alerts.get(name);
      if (alert && amount > (alert.amount ?? 0)) {
        // An alert with no amount is from before they were kept, so nothing says that the limit grew.
        const armedAt = alert.amount === undefined ? undefined : nextThreshold(used, amount, percent);
        return () => this.#alerts.set(name, { ...alert, amount, armedAt });
      }
      if (used < (alert ? (alert.armedAt ?? NEVER) : (amount * percent) / 100)) return [];
      return (owner) =>
        this.#raise(name, standing, alertBody(owner, standing, percent, { of }), alert?.amount ?? amount);
    });
  }

  /** A customer can be refused long before it has used everything. That is told once, and again after a raise or a credit. */
  #ofRefusal(standing: Standing): Change[] {
    const { amount, used, alertPercents } = standing;
    const name = alertName(standing, "refused");
    const isToldAsSpent = isSpent(standing) && this.#alerts.get(alertName(standing, 100)) !== undefined;
    if (amount === null || alertPercents.length === 0 || isToldAsSpent) return [];
    if (amount <= (this.#alerts.get(name)?.amount ?? -1)) return [];
    const percent = used < amount ? Math.floor((100 * used) / amount) : 100;
    return [(owner) => this.#raise(name, standing, alertBody(owner, standing, percent, { refused: true }), amount)];
  }

  #raise(
    name: string,
    { atMs, window, startedAtMs = 0, resetAtMs = NEVER }: Standing,
    body: string,
    amount: number,
  ): void {
    const giveUpAtMs = atMs + GIVE_UP_AFTER_MS;
    const latestEndMs = window === "month" ? startedAtMs + LONGEST_MONTH_MS : resetAtMs;
    this.#alerts.set(name, {
      forgetAtMs: latestEndMs + GIVE_UP_AFTER_MS,
      amount,
      delivery: { messageId: `msg_${crypto.randomUUID()}`, body, giveUpAtMs },
    });
  }

  /** When the latest of those that wait was raised. */
  dueAtMs(): number {
    const giveUpTimesMs = [...this.#alerts].flatMap(([, { delivery }]) => delivery?.giveUpAtMs ?? []);
    return giveUpTimesMs.length > 0 ? Math.max(...giveUpTimesMs) - GIVE_UP_AFTER_MS : NEVER;
  }

  async send(): Promise<void> {
    let failure: string | undefined;
    // As text, 100 would sort before 80.
    const inOrder = [...this.#alerts].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    for (const [name, { delivery }] of inOrder) {
      const error = delivery && (await post(this.#env, delivery));
      // Other calls ran during the post, and may have armed or raised this alert again.
      const alert = this.#alerts.get(name);
      if (!delivery || alert?.delivery !== delivery) continue;
      if (error === undefined || Date.now() >= delivery.giveUpAtMs) {
        this.#alerts.set(name, { ...alert, delivery: undefined });
        if (error !== undefined) this.#onAbandoned(error);
      } else {
        failure = error;
      }
    }
    if (failure !== undefined) throw failure;
  }

  /** Forgets the alerts whose window is over, and returns when to do so again. */
  sweep(nowMs: number): number {
    let nextMs = NEVER;
    for (const [name, { forgetAtMs, delivery }] of this.#alerts) {
      if (forgetAtMs > nowMs) nextMs = Math.min(nextMs, forgetAtMs);
      else if (!delivery) this.#alerts.delete(name);
    }
    return nextMs;
  }
}

function alertName(standing: Standing, occasion: number | string): string {
  return `${isQuota(standing) ? `${counterOf(standing)}:` : ""}${dayOf(standing.startedAtMs ?? 0)}:${occasion}`;
}

/** A balance that was topped up many times is always past its share, so there the share is of what is left. */
function nextThreshold(used: number, amount: number, percent: number): number {
  const threshold = (amount * percent) / 100;
  return used < threshold ? threshold : used + Math.max(1, ((amount - used) * percent) / 100);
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
