import { SECOND_MS } from "../core/time.ts";
import type { Caller } from "../identity/caller.ts";
import type { Wait } from "../objects/ledger/messages.ts";
import type { Incoming } from "../request/incoming.ts";
import { asFailure, ObjectFailure } from "../rpc/failure.ts";
import { type Links, ledgerLink } from "../rpc/links.ts";
import { pause } from "../wire/deadline.ts";
import type { Admission } from "./admit.ts";
import { type LedgerNeed, ledgersFor, type Needs } from "./needs.ts";
import { objectionTo } from "./objections.ts";
import { isOnlyBehindCalls, refuses } from "./verdict.ts";

const MIB = 2 ** 20;

/** A waiting call keeps its body in memory. Together they leave over half of the allowance for bodies to others. */
const ISOLATE_BYTES = 16 * MIB;
const ORG_BYTES = 8 * MIB;

/** A small call counts as this much, which bounds their number: 256 for an organization. */
const LEAST_CALL_BYTES = 32 * 2 ** 10;

/** A waiting call can lose its turn to a new one. After this many it is refused. */
const MOST_TURNS = 8;

/** An object that could not be asked to wait may be restarting. */
const RETRY_MS = SECOND_MS;

/** One call's place among those that wait in this isolate. */
interface Seat {
  readonly id: string;
  readonly org: string;
  readonly bytes: number;
  readonly untilMs: number;
}

/** A call that only running calls are in the way of, and a ledger in which they are. */
interface Blocked extends Pick<Wait, "estimate"> {
  readonly caller: Caller;
  readonly ledger: LedgerNeed;
}

/** The metered calls of one isolate that wait for other calls to end. */
export class WaitingRoom {
  readonly #links: Links;
  readonly #seats = new Set<Seat>();

  constructor(links: Links) {
    this.#links = links;
  }

  /** Has a metered call judged again each time that the calls in its way make room, for as long as it may wait. */
  async afterOthers(
    incoming: Incoming,
    needs: Needs,
    first: Admission | Promise<Admission>,
    judgeAgain: (waitId: string) => Promise<Admission>,
  ): Promise<Admission> {
    let admission = await first;
    let blocked = blockedIn(incoming, needs, admission);
    if (!blocked) return admission;
    const { caller } = blocked;
    const objection = objectionTo(incoming, caller, needs.findings);
    if (objection) return { refusal: objection, caller, verdicts: admission.verdicts };

    const untilMs = Date.now() + (incoming.policy.settings.budget?.waitSeconds ?? 0) * SECOND_MS;
    const seat = this.#enter(caller.org, needs.bodyBytes ?? 0, untilMs);
    if (!seat) return admission;
    for (let turns = 0; blocked && turns < MOST_TURNS && Date.now() < untilMs; turns++) {
      const hasTurn = await this.#awaitRoom(incoming, seat, blocked);
      if (hasTurn) admission = await judgeAgain(seat.id);
      // A ledger that has not judged it again would go on keeping room for it.
      if (!hasTurn || !wasJudgedBy(blocked.ledger, admission))
        incoming.waitUntil(this.#leaveLine(incoming, seat, blocked.ledger));
      if (!hasTurn) break;
      blocked = blockedIn(incoming, needs, admission);
    }
    this.#seats.delete(seat);
    return admission;
  }

  /** Missing if too many are waiting. */
  #enter(org: string, bodyBytes: number, untilMs: number): Seat | undefined {
    const seat = { id: crypto.randomUUID(), org, bytes: Math.max(bodyBytes, LEAST_CALL_BYTES), untilMs };
    let [isolateBytes, orgBytes] = [seat.bytes, seat.bytes];
    for (const other of this.#seats) {
      // A request that the runtime killed never leaves.
      if (other.untilMs < Date.now() && this.#seats.delete(other)) continue;
      isolateBytes += other.bytes;
      if (other.org === org) orgBytes += other.bytes;
    }
    if (isolateBytes > ISOLATE_BYTES || orgBytes > ORG_BYTES) return undefined;
    this.#seats.add(seat);
    return seat;
  }

  /**
   * Waits in one ledger's line until the call is worth judging again, which it also is when its time is up. False if
   * its client has left, or the line is full.
   */
  async #awaitRoom(incoming: Incoming, seat: Seat, { ledger, estimate }: Blocked): Promise<boolean> {
    const { signal } = incoming.request;
    if (signal.aborted) return false;
    const link = ledgerLink(this.#links, ledger.scope);
    const wait: Wait = { id: seat.id, limits: ledger.limits, estimate, longestMs: seat.untilMs - Date.now() };
    const { promise: interrupted, resolve: interrupt } = Promise.withResolvers<boolean>();
    const timer = setTimeout(() => interrupt(true), wait.longestMs);
    signal.addEventListener("abort", () => interrupt(false));

    const listening = link.listen(incoming, ledger.name, (stub) => stub.awaitRoom(wait)).catch(asFailure);
    const answer = await Promise.race([listening, interrupted]);
    if (answer instanceof ObjectFailure) await Promise.race([pause(RETRY_MS), interrupted]);
    clearTimeout(timer);
    return answer !== false && !signal.aborted;
  }

  async #leaveLine(incoming: Incoming, { id }: Seat, { scope, name }: LedgerNeed): Promise<void> {
    await ledgerLink(this.#links, scope)
      .call(incoming, name, (stub) => stub.stopWaiting(id))
      .catch(asFailure);
  }
}

/** Not if its key has been revoked or moved, or the limit lifted. */
function wasJudgedBy({ scope, name }: LedgerNeed, { verdicts }: Admission): boolean {
  return verdicts.some(
    (verdict) => verdict.kind === "ledger" && verdict.standing.scope === scope && verdict.ledger === name,
  );
}

function blockedIn(incoming: Incoming, needs: Needs, { refusal, caller, verdicts }: Admission): Blocked | undefined {
  const first = refusal && isOnlyBehindCalls(verdicts) ? verdicts.find(refuses) : undefined;
  if (!caller || first?.kind !== "ledger" || !first.estimate) return undefined;
  const ledger = ledgersFor(incoming, caller, needs).find(({ scope }) => scope === first.standing.scope);
  return ledger && { caller, ledger, estimate: first.estimate };
}
