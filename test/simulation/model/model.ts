import { type Addresses, addressesOf } from "../addresses.ts";
import { Counts } from "../counts.ts";
import type { Address, Adjustment, BadCall, Exchange, History, Key, Lease, Listen, Restart } from "../history.ts";
import { Clock, MINUTE_MS, SECOND_MS } from "./clock.ts";
import { noteKeyTiers } from "./key-tiers.ts";
import { LiveNews } from "./live-news.ts";
import { Versions } from "./live-versions.ts";
import { isBilled, unitsOf } from "./sold.ts";
import { type Period, type Terms, termsDuring } from "./terms.ts";

export const FOREVER = Number.POSITIVE_INFINITY;

/** Any change holds within this. */
export const CHANGE_MS = 5 * SECOND_MS;
/** A key that an isolate verified passes for this long while its object is down. */
export const TRUST_MS = MINUTE_MS;
/** What a dead Worker held is freed within this. */
export const LEASE_MS = MINUTE_MS;
/** How long after a timeout or an overload an isolate may still take an object to be down. */
const BREAKER_MS = 10 * SECOND_MS;
/** In a flood, an isolate may refuse on what it heard this long ago. */
const FLOOD_MS = SECOND_MS;
/** A call that a dying Worker sent has landed within this. */
const IN_FLIGHT_MS = 5;

/** Problems that come after admission. */
export const ORIGIN_PROBLEMS = ["origin_unreachable", "origin_timeout", "bad_origin_reply"];
const CLIENT_CLOSED_REQUEST = 499;

/**
 * One turn of a request at its limits. A call that waits for room has several, and each but the last is judged as a
 * request of its own that was refused.
 */
interface Turn extends Exchange {
  /** How many came before it. */
  turn: number;
  /** The wait that followed it. */
  wait: Listen | undefined;
}

/** A request of an issued key, with what follows from its record. */
export interface Judged extends Turn {
  key: Key;
  objects: Addresses;
  /** By when its limits had spoken. */
  decidedAt: number;
  /** By when it had its response, or had been ended without one. */
  answeredAt: number;
  endedAt: number;
  /** `unknown` if nothing shows how far it got. */
  outcome: "admitted" | "refused" | "unknown";
  isReplay: boolean;
  /** The control that refused it, or for a quota its name. */
  refusedBy: string | undefined;
  /** The earliest moment at which a limit can have given the verdict that it got. */
  judgedSince: number;
  /** How old its isolate's knowledge may have been, and the terms that stood in that time. */
  period: Period;
  terms: Terms[];
  /** Those on which a refusal may rest. An operator's raise holds from the next request. */
  refusalTerms: Terms[];
  /** Also with the older live settings under which it may have asked its limits, before it was judged again. */
  askingPeriod: Period;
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
  readonly versions: Versions;
  readonly news: LiveNews;
  readonly requests: Judged[];
  /** Those of the key that moves. Their organization is not known, so only the check of the books has them. */
  readonly roaming: Judged[];
  readonly checked = new Counts();
  readonly violations: Violation[] = [];

  constructor(history: History) {
    this.history = history;
    this.clock = new Clock(history);
    this.versions = new Versions(history);
    this.news = new LiveNews(this);
    noteKeyTiers(this);
    const all = history.exchanges
      .filter(({ credential }) => credential.key)
      .flatMap(turnsOf)
      .map((one) => this.#judged(one))
      .sort((a, b) => a.startedAt - b.startedAt);
    this.requests = all.filter(({ key }) => !key.isRoaming);
    this.roaming = all.filter(({ key }) => key.isRoaming);
    for (const ofKey of this.groups(({ key, isolate }) => `${key.id} ${isolate.id}`)) this.#allowForFloods(ofKey);
  }

  expect(check: string, holds: unknown, exchange?: Exchange, detail?: () => string): void {
    this.checked.add(check);
    if (!holds) this.violations.push({ check, detail: detail?.() ?? "", exchange });
  }

  groups(nameOf: (request: Judged) => unknown): Judged[][] {
    return [...Map.groupBy(this.requests, nameOf).values()];
  }

  /** The failed calls from a request's isolate to an object that can bear on a span of time, by default its admission. */
  faults(
    request: Pick<Judged, "isolate" | "startedAt" | "decidedAt">,
    object: Address | undefined,
    from: number = request.startedAt,
    to: number = request.decidedAt,
  ): BadCall[] {
    const calls = object && this.history.badCalls.get(object)?.get(request.isolate);
    return (calls ?? []).filter((call) => {
      if (call.sentAt > to) return false;
      if (call.failedAt >= from) return true;
      const isUnhealed = call.isStruggle && (call.healedAt ?? from) >= from;
      return isUnhealed && this.clock.leastElapsed(call.failedAt, from, to) <= BREAKER_MS;
    });
  }

  metFault(request: Judged, object: Address | undefined, from?: number, to?: number): boolean {
    return this.faults(request, object, from, to).length > 0;
  }

  restartsOf(object: Address, from = 0, to = FOREVER): Restart[] {
    return (this.history.restarts.get(object) ?? []).filter(({ at }) => at >= from && at <= to);
  }

  /** How many of a request's give-backs to an object may have been lost: one for each fault, restart or death. */
  lostGiveBacks(request: Judged, object: Address): number {
    const restarts = this.restartsOf(object, request.startedAt, request.decidedAt);
    return this.faults(request, object).length + restarts.length + Number(request.outcome === "unknown");
  }

  /** The last moment at which a request's admission can have changed an object: a call may commit after its caller gave up. */
  lastEffectAt(request: Judged, object: Address): number {
    const landedAt = request.decidedAt + (request.outcome === "unknown" ? IN_FLIGHT_MS : 0);
    return Math.max(landedAt, ...this.faults(request, object).map(({ committedAt = 0 }) => committedAt));
  }

  /** Whether anything went wrong between a request and an object, or with its isolate, at any time of its life. */
  wasDisturbed(request: Judged, object: Address): boolean {
    if (request.wasKilled || this.metFault(request, object, request.startedAt, request.endedAt)) return true;
    return this.mayBePostedLate(request, object);
  }

  /** A call's charge reaches its other ledgers through its key, so whatever goes wrong there bears on them too. */
  mayBePostedLate(request: Judged, ledger: Address): boolean {
    const { objects, startedAt, endedAt, terms } = request;
    if (!hasReceipt(request) || request.outcome === "refused" || ledger === objects.key) return false;
    if (!Object.values(terms[0].limits).some((limit) => isBilled(request, limit) && objects[limit.scope] === ledger))
      return false;
    return (
      this.metFault(request, objects.key, startedAt, endedAt) ||
      (this.history.badPostings.get(objects.key) ?? []).some(({ from }) => from >= startedAt && from <= endedAt)
    );
  }

  /** When an adjustment was made. If its call ran across midnight, only its event says on which day. */
  wallMsOf({ from, to, reference }: Adjustment): number {
    const toldWallMs = this.history.events.find((event) => event.reference === reference)?.wallMs ?? 0;
    return Math.min(Math.max(toldWallMs, this.clock.lowest(from, to)), this.clock.highest(to));
  }

  /** When all that was owed at some moment has surely arrived. */
  calmAfter(at: number): number {
    return this.history.calmAt.find((calmAt) => calmAt >= at) as number;
  }

  /** News that an object missed is lost only if the isolate goes before it has had the chance to tell it again. */
  mayLoseNews(request: Judged, object: Address): boolean {
    const calmAt = this.calmAfter(request.startedAt);
    return this.wasDisturbed(request, object) && (request.isolate.goneAt ?? calmAt) < calmAt;
  }

  periodOf(from: number, until: number): Period {
    const [lowestWallMs, highestWallMs] = [this.clock.lowest(from, until), this.clock.highest(until)];
    const [live, versions] = [this.versions, this.versions.during(from, until)];
    return { keySince: from, orgSince: from, until, lowestWallMs, highestWallMs, live, versions };
  }

  #judged(exchange: Turn): Judged {
    const { startedAt, isolate, origin, response, wait, endedAt = FOREVER } = exchange;
    const key = exchange.credential.key as Key;
    const objects = addressesOf(key, exchange);
    const answeredAt = response?.at ?? wait?.sentAt ?? endedAt;
    const decidedAt = origin?.reachedAt ?? wait?.sentAt ?? answeredAt;
    const admission = { isolate, startedAt, decidedAt };

    const changedSince = this.clock.ago(admission, CHANGE_MS);
    const isDown = (object: Address, from: number) => this.faults(admission, object, from).length > 0;
    // A record that cannot be read leaves a caller under what was last heard: a managed key, for a minute only.
    const isKeyDown = isDown(objects.key, isolate.rules.auth === "managed" ? startedAt : changedSince);
    const trustedSince = isolate.rules.auth === "managed" ? this.clock.ago(admission, TRUST_MS) : 0;
    const isOrgDown = isDown(objects.org, changedSince);
    const now = { ...this.periodOf(startedAt, decidedAt), versions: this.news.versionsOf(admission) };
    const period = {
      ...now,
      keySince: isKeyDown ? trustedSince : changedSince,
      orgSince: isOrgDown ? 0 : changedSince,
    };
    const terms = termsDuring(key, isolate.rules, period);
    const isCurrent = isKeyDown || isOrgDown || terms.length === 1;
    return {
      ...exchange,
      key,
      objects,
      decidedAt,
      answeredAt,
      endedAt,
      outcome: outcomeOf(exchange),
      isReplay: response?.headers.has("idempotent-replayed") ?? false,
      refusedBy: response?.quota ?? response?.limitedBy,
      judgedSince: startedAt,
      period,
      terms,
      refusalTerms: isCurrent ? terms : termsDuring(key, isolate.rules, now),
      askingPeriod: { ...period, versions: [this.news.heardBy(isolate, startedAt), period.versions[1]] },
    };
  }

  /** A refusal that comes within a second of another may be from the isolate's memory. */
  #allowForFloods(requests: Judged[]): void {
    const refused = requests.filter(({ outcome }) => outcome !== "admitted");
    let lastDecidedAt = -FOREVER;
    for (const [index, request] of refused.entries()) {
      const since = this.clock.ago(request, FLOOD_MS);
      const next = refused[index + 1];
      const isNear = lastDecidedAt >= since || (next?.decidedAt >= since && next.startedAt <= request.decidedAt);
      lastDecidedAt = Math.max(lastDecidedAt, request.decidedAt);
      if (!isNear) continue;
      request.judgedSince = since;
      const period = { ...request.period, lowestWallMs: this.clock.lowest(since, request.decidedAt) };
      request.refusalTerms = termsDuring(request.key, request.isolate.rules, period);
    }
  }
}

function turnsOf(exchange: Exchange): Turn[] {
  const { startedAt, uploadMs, waits, leases } = exchange;
  const starts = [startedAt, ...waits.flatMap(({ resumedAt }) => resumedAt ?? [])];
  return starts.map((at, turn) => ({
    ...exchange,
    ...(turn < starts.length - 1 && { attempts: undefined, origin: undefined, response: undefined }),
    startedAt: at,
    uploadMs: turn === 0 ? uploadMs : undefined,
    leases: leases.filter((lease) => lease.turn === turn),
    turn,
    wait: waits[turn],
  }));
}

function outcomeOf({ kind, origin, response, wait }: Turn): Judged["outcome"] {
  if (origin) return "admitted";
  if (wait) return "refused";
  if (!response || response.status === CLIENT_CLOSED_REQUEST) return "unknown";
  // The health route reads its figures after it has been admitted.
  if (kind === "health" && response.code === "budget_check_failed") return "unknown";
  return response.code && !ORIGIN_PROBLEMS.includes(response.code) ? "refused" : "admitted";
}

export function leasesOf({ leases }: Exchange, kind: Lease["kind"], object?: Address): Lease[] {
  return leases.filter((lease) => lease.kind === kind && (object ?? lease.object) === lease.object);
}

/** A lapsed receipt stays as it is if it was refunded whole, or by more than its call then ends with. */
export function isFrozen(request: Judged, { id }: Lease): boolean {
  return request.key.refunds.some(({ receipt }) => {
    if (receipt.id !== id || !receipt.isLapsed) return false;
    const refundedUsd = receipt.refunds.reduce((sum, { cost }) => sum + cost.usd, 0);
    const end = leasesOf(request, "hold", request.objects.key).find((own) => own.id === id)?.ends[0];
    return refundedUsd === receipt.cost.usd || refundedUsd > (end?.charge?.usd ?? 0);
  });
}

export function hasReceipt(exchange: Exchange): boolean {
  return isMeteredCall(exchange) || unitsOf(exchange)?.hasReceipt === true;
}

export function isMeteredCall({ call, isolate }: Exchange): boolean {
  return call !== undefined && isolate.rules.budget !== undefined;
}
