import { Counts } from "../counts.ts";
import { type BadCall, callPath, type Exchange, type History, type Key, type ObjectClass } from "../history.ts";
import { Clock, MINUTE_MS, SECOND_MS } from "./clock.ts";
import { type Terms, termsBetween } from "./terms.ts";

/** Any change holds within this. */
export const CHANGE_MS = 5 * SECOND_MS;
/** A key that an isolate verified passes for this long while its object is down. */
export const TRUST_MS = MINUTE_MS;
/** What a dead Worker held is freed within this. */
export const LEASE_MS = MINUTE_MS;
/** How long after a timeout or an overload an isolate may still take an object to be down. */
const BREAKER_MS = 10 * SECOND_MS;

/** A request of an issued key, with what follows from its record. */
export interface Judged extends Exchange {
  key: Key;
  /** By when its bucket and its key had spoken. */
  decidedAt: number;
  /** By when it had its response, or had been ended without one. */
  answeredAt: number;
  endedAt: number;
  lowestWallMs: number;
  highestWallMs: number;
  /** The control that refused it, if one did. */
  refusedBy: string | undefined;
  /** It was ended before it had a response or reached the origin, so nobody knows how far it got. */
  isUnknown: boolean;
  passedBucket: boolean;
  passedKey: boolean;
  /** Calls from its isolate to its bucket, and to its key, that failed while it was being decided. */
  bucketFaults: BadCall[];
  keyFaults: BadCall[];
  /** The numbers that its isolate may have known, and those that its key's object may have applied. */
  cachedTerms: Terms[];
  keyTerms: Terms[];
}

export interface Violation {
  check: string;
  detail: string;
  exchange?: Exchange;
}

/**
 * What the checks share. The model runs none of the product's code: it goes through lists of what happened, and where
 * the order of two events cannot be known, it accepts either. A failure excuses only the requests that met it: those
 * from the same isolate, to the same object, at the same time.
 */
export class Model {
  readonly history: History;
  readonly clock: Clock;
  readonly requests: Judged[];
  readonly checked = new Counts();
  readonly violations: Violation[] = [];

  constructor(history: History) {
    this.history = history;
    this.clock = new Clock(history);
    this.requests = history.exchanges.filter(({ credential }) => credential.key).map((one) => this.#judged(one));
  }

  expect(check: string, holds: unknown, exchange?: Exchange, detail: () => string = () => ""): void {
    this.checked.add(check);
    if (!holds) this.violations.push({ check, detail: detail(), exchange });
  }

  groups(nameOf: (request: Judged) => unknown): Judged[][] {
    return [...Map.groupBy(this.requests, nameOf).values()];
  }

  /** The failed calls from a request's isolate to its object of a class that can bear on a span of time. */
  faults(exchange: Exchange, objectClass: ObjectClass, from: number, to: number): BadCall[] {
    const { id, org } = exchange.credential.key as Key;
    const name = objectClass === "Bucket" ? `${exchange.family}:${id}` : objectClass === "Organization" ? org.name : id;
    return (this.history.badCalls.get(callPath(exchange.isolate, objectClass, name)) ?? []).filter((call) => {
      if (call.sentAt > to) return false;
      if (call.failedAt >= from) return true;
      const isUnhealed = call.isStruggle && (call.healedAt ?? from) >= from;
      return isUnhealed && this.clock.leastElapsed(call.failedAt, from, to) <= BREAKER_MS;
    });
  }

  /** Whether anything went wrong between a request and an object, or with its isolate, at any time of its life. */
  wasDisturbed(request: Judged, objectClass: ObjectClass): boolean {
    return request.wasKilled || this.faults(request, objectClass, request.startedAt, request.endedAt).length > 0;
  }

  /** News that an object missed is lost only if the isolate goes before it has had the chance to tell it again. */
  mayLoseNews(request: Judged, objectClass: ObjectClass): boolean {
    const calmAt = this.history.calmAt.find((at) => at >= request.startedAt) as number;
    return this.wasDisturbed(request, objectClass) && (request.isolate.goneAt ?? calmAt) < calmAt;
  }

  #judged(exchange: Exchange): Judged {
    const { clock } = this;
    const { startedAt, origin, response, endedAt = Number.POSITIVE_INFINITY } = exchange;
    const answeredAt = response?.at ?? endedAt;
    const decidedAt = origin?.reachedAt ?? answeredAt;
    const isUnknown = !origin && !response;
    const refusedBy = response?.limitedBy;
    const passedBucket = !isUnknown && refusedBy !== "auth" && refusedBy !== "family";

    const keyFaults = this.faults(exchange, "Key", startedAt, decidedAt);
    const changedSince = clock.ago({ startedAt, decidedAt }, CHANGE_MS);
    const keySince = keyFaults.length > 0 ? clock.ago({ startedAt, decidedAt }, TRUST_MS) : changedSince;
    // An organization that cannot be asked leaves its keys under the settings that were last heard.
    const orgSince = this.faults(exchange, "Organization", changedSince, decidedAt).length > 0 ? 0 : changedSince;
    return {
      ...exchange,
      key: exchange.credential.key as Key,
      decidedAt,
      answeredAt,
      endedAt,
      lowestWallMs: clock.lowest(startedAt, decidedAt),
      highestWallMs: clock.highest(decidedAt),
      refusedBy,
      isUnknown,
      passedBucket,
      passedKey: passedBucket && refusedBy !== "hourly" && refusedBy !== "budget",
      bucketFaults: this.faults(exchange, "Bucket", startedAt, decidedAt),
      keyFaults,
      cachedTerms: termsBetween(exchange, keySince, orgSince, decidedAt),
      keyTerms: termsBetween(exchange, startedAt, orgSince, decidedAt),
    };
  }
}

/** The last moment at which a request can have changed an object: a call may commit after its caller gave up. */
export function lastEffectAt({ decidedAt }: Judged, faults: BadCall[]): number {
  return Math.max(decidedAt, ...faults.map(({ committedAt = 0 }) => committedAt));
}

export function numberIn({ response }: Exchange, header: string): number | undefined {
  const value = response?.headers.get(header);
  return value ? Number(value) : undefined;
}
