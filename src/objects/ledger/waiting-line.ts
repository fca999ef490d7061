import { isRefusal, judge } from "../../core/judge.ts";
import { counterOf, sumOfHeld } from "../../core/limit.ts";
import { SECOND_MS } from "../../core/time.ts";
import { grantFor } from "./grants.ts";
import { HeldSums, type Hold } from "./holds.ts";
import type { Ledger } from "./ledger.ts";
import type { Wait } from "./messages.ts";

const MOST_WAITING_CALLS = 512;

/** How long a call whose turn has come may take to come back for it. */
const TURN_MS = 2 * SECOND_MS;

interface Waiter {
  readonly wait: Wait;
  readonly wake: (hasWaited: true) => void;
  untilMs: number;
  /** Set once it has been woken: the room that no other waiter is woken for. */
  turn?: Hold["shares"];
}

/**
 * The calls that wait for room in one ledger, in memory alone. They hold nothing, so a call that fits never waits for
 * them. They are woken in order, and only as many as fit. It has no timer: each Worker keeps its own call's time.
 */
export class WaitingLine {
  readonly #waiters = new Map<string, Waiter>();
  /** By the id of its hold, how to tell a call that has lost its client that its room is wanted. */
  readonly #yielding = new Map<string, () => void>();

  get size(): number {
    return this.#waiters.size;
  }

  /** Resolves once the call fits, or no longer can. It is false at once if the line is full. */
  join(wait: Wait, nowMs: number): Promise<boolean> {
    if (this.#waiters.size >= MOST_WAITING_CALLS) return Promise.resolve(false);
    return new Promise((wake) => this.#waiters.set(wait.id, { wait, wake, untilMs: nowMs + wait.longestMs }));
  }

  leave(id: string): void {
    this.#waiters.get(id)?.wake(true);
    this.#waiters.delete(id);
  }

  /** Resolves once another call is behind the running ones, or the hold has ended. */
  untilWanted(holdId: string): Promise<void> {
    return new Promise((resolve) => this.#yielding.set(holdId, resolve));
  }

  noteWanted(): void {
    for (const resolve of this.#yielding.values()) resolve();
    this.#yielding.clear();
  }

  /** Wakes whoever the ledger's latest change concerns. */
  review(ledger: Ledger, nowMs: number): void {
    for (const [holdId, resolve] of this.#yielding) {
      if (!ledger.holds.open(nowMs).has(holdId) && this.#yielding.delete(holdId)) resolve();
    }
    if (this.#waiters.size === 0) return;

    const promised = new HeldSums();
    for (const [id, { untilMs, turn = [] }] of this.#waiters) {
      if (untilMs <= nowMs) this.leave(id);
      else promised.add({ shares: turn, atMs: nowMs }, 1);
    }
    for (const waiter of this.#waiters.values()) {
      if (waiter.turn) continue;
      waiter.turn = turnFor(waiter.wait, ledger, promised, this.size - 1, nowMs);
      if (waiter.turn) {
        promised.add({ shares: waiter.turn, atMs: nowMs }, 1);
        waiter.untilMs = nowMs + TURN_MS;
        waiter.wake(true);
      } else {
        this.noteWanted();
      }
    }
  }
}

/** What a call would hold beside the turns already given: nothing if it can no longer fit. Missing if it must wait on. */
function turnFor(
  wait: Wait,
  ledger: Ledger,
  promised: HeldSums,
  othersInLine: number,
  nowMs: number,
): Hold["shares"] | undefined {
  const verdicts = wait.limits.map((limit) => {
    const { standing: booked, freesAtMs } = ledger.outlook(limit, nowMs);
    const turns = promised.of(counterOf(limit));
    const actual = { ...booked, waitingCalls: othersInLine };
    const standing = { ...booked, ...sumOfHeld(booked, turns), waitingCalls: othersInLine - turns.runningCalls };
    const verdict = judge({ standing, freesAtMs }, wait);
    // It may come back before or after the other turns, and be in a crowd only one way.
    return { ...(verdict.waitMs > 0 ? verdict : judge({ standing: actual, freesAtMs }, wait)), standing };
  });
  const refusals = verdicts.filter(isRefusal);
  if (refusals.length > 0) return refusals.every(({ isBehindCalls }) => isBehindCalls) ? undefined : [];
  const standings = verdicts.map(({ standing }) => standing);
  return grantFor(wait, standings, nowMs).hold?.shares ?? [];
}
