import QuickLRU from "quick-lru";
import type { Tally } from "../core/controls.ts";
import { dayOf } from "../core/cycle.ts";
import { BY_ADDRESS, REGISTRY_NAME } from "../core/names.ts";
import { UNACCEPTED_KEEP_MS } from "../core/retention.ts";
import { isWithin, SECOND_MS } from "../core/time.ts";
import { MOST_UNPRICED, type UnpricedCount, type UnpricedName } from "../core/unpriced.ts";
import type { Runtime } from "../objects/bindings.ts";
import type { PassedOverNews } from "../objects/registry/tallies.ts";
import type { Stub } from "../rpc/link.ts";
import type { Links } from "../rpc/links.ts";
import { pause, within } from "../wire/deadline.ts";

/**
 * Refusals are sent once they pause, and all counts at the latest while the request that sends them still lives.
 * The first refusals of a run or of a model do not wait for a pause, since someone may be asking why already.
 */
const QUIET_MS = SECOND_MS;
const LONGEST_PAUSES = 25;
const SENDER_LIFE_MS = 30 * SECOND_MS;
const CALLERS = 5000;

/** The caller that a request or a refusal is counted against. */
export interface Tallied {
  readonly org: string;
  /** `isUsageKept` is read when the counts are sent, by when the origin may have accepted the caller. */
  readonly account: { readonly id: string; readonly isUsageKept: boolean };
}

/** There can be any number of addresses, so they are counted as one caller. It also carries what concerns no caller. */
export const ADDRESSES: Tallied = { org: "", account: { id: BY_ADDRESS, isUsageKept: true } };

/** What has been counted against one caller, and has yet to be sent. */
class Pending {
  readonly sinceMs = Date.now();
  readonly org: string;
  readonly tallies = new Map<string, Tally>();
  readonly unpriced = new Map<string, UnpricedCount>();
  readonly passedOver = new Map<string, PassedOverNews>();
  /** Resolves once it has more than requests, for which nobody is waiting. */
  readonly woken = Promise.withResolvers<true>();
  requests = 0;
  freeRequests = 0;
  isQuiet = false;
  isUrgent = false;

  constructor(org: string) {
    this.org = org;
  }

  add(tally: Tally): void {
    this.isQuiet = this.tallies.size === 0;
    const name = `${tally.limit} ${tally.isObserved} ${tally.minute} ${tally.allowance?.amount}`;
    this.tallies.set(name, merged(this.tallies.get(name), tally));
    this.#wake(!tally.isObserved);
  }

  countRequest(isFree: boolean): void {
    this.requests++;
    if (isFree) this.freeRequests++;
  }

  countUnpriced(asked: UnpricedName): void {
    const [{ unpriced }, name] = [this, `${asked.provider} ${asked.model}`];
    const refusals = (unpriced.get(name)?.refusals ?? 0) + 1;
    if (refusals > 1 || unpriced.size < MOST_UNPRICED) unpriced.set(name, { ...asked, refusals, lastAtMs: Date.now() });
    this.#wake(true);
  }

  notePassedOver(news: PassedOverNews): void {
    this.passedOver.set(news.origin, news);
    this.#wake(true);
  }

  #wake(isUrgent: boolean): void {
    this.isUrgent ||= isUrgent;
    this.woken.resolve(true);
  }
}

/** Adds up in the isolate what no ledger counts, so that a flood costs one call and not one each. Best effort. */
export class Tallies {
  readonly #links: Links;
  readonly #pending = new QuickLRU<string, Pending>({ maxSize: CALLERS });
  /** The callers whose refusals were sent lately, each with the first models that those were for. */
  readonly #told = new QuickLRU<string, readonly string[]>({ maxSize: CALLERS, maxAge: SENDER_LIFE_MS });

  constructor(links: Links) {
    this.#links = links;
  }

  /** Missing in a deployment that has no ledgers. */
  of(runtime: Runtime, caller: Tallied): Pending | undefined {
    if (!runtime.env.HEADGATE_KEY) return undefined;
    const { account, org } = caller;
    const nowMs = Date.now();
    const open = this.#pending.get(account.id);
    if (open?.org === org && isWithin(open.sinceMs, SENDER_LIFE_MS, nowMs) && dayOf(open.sinceMs) === dayOf(nowMs)) {
      return open;
    }
    const pending = new Pending(org);
    this.#pending.set(account.id, pending);
    runtime.waitUntil(this.#send(runtime, caller, pending));
    return pending;
  }

  async #send(runtime: Runtime, { account, org }: Tallied, pending: Pending): Promise<void> {
    const { id } = account;
    const isWoken = await within(LONGEST_PAUSES * QUIET_MS, pending.woken.promise);
    const passedPauses = Math.max(0, Math.floor((Date.now() - pending.sinceMs) / QUIET_MS));
    for (let pauses = passedPauses; isWoken && pauses < LONGEST_PAUSES; pauses++) {
      await pause(QUIET_MS);
      if (pending.isQuiet || this.#hasNews(id, pending)) break;
      pending.isQuiet = pending.tallies.size > 0;
    }
    if (this.#pending.peek(id) === pending) this.#pending.delete(id);
    const told = new Set([...(this.#told.get(id) ?? []), ...pending.unpriced.keys()]);
    if (pending.isUrgent) this.#told.set(id, [...told].slice(0, MOST_UNPRICED));

    const tallies = [...pending.tallies.values()];
    const { sinceMs, requests, freeRequests, unpriced } = pending;
    const batch = { day: dayOf(sinceMs), org, requests, freeRequests, tallies };
    const observed = tallies.filter((tally) => tally.isObserved);
    const tell = (invoke: (registry: Stub<"HEADGATE_REGISTRY">) => Promise<void>): Promise<void> | undefined =>
      runtime.env.HEADGATE_REGISTRY && this.#links.registry.call(runtime, REGISTRY_NAME, invoke);
    await Promise.allSettled([
      account !== ADDRESSES.account &&
        this.#links.key.call(runtime, id, (key) =>
          key.tally(batch, account.isUsageKept ? undefined : UNACCEPTED_KEEP_MS),
        ),
      observed.length > 0 && account.isUsageKept && tell((registry) => registry.countObserved(id, org, observed)),
      unpriced.size > 0 && tell((registry) => registry.countUnpriced(org, [...unpriced.values()])),
      ...pending.passedOver.values().map((news) => tell((registry) => registry.notePassedOver(news))),
    ]);
  }

  /** A flood of new names soon stops being news. */
  #hasNews(id: string, { isUrgent, unpriced }: Pending): boolean {
    const told = this.#told.get(id);
    if (!told) return isUrgent;
    return told.length < MOST_UNPRICED && unpriced.keys().some((name) => !told.includes(name));
  }
}

function merged(before: Tally | undefined, tally: Tally): Tally {
  if (!before) return tally;
  return {
    ...tally,
    count: before.count + tally.count,
    // A repeat may be refused unread, and then its size is not known.
    neededRoom: Math.max(before.neededRoom ?? 1, tally.neededRoom ?? 1),
    peak: Math.max(before.peak, tally.peak),
    peakBurst: Math.max(before.peakBurst, tally.peakBurst),
  };
}
