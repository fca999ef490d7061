import { MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { Allowance, type Reply, type Ticket } from "./allowance.ts";
import type { BucketEstimate } from "./bucket-estimate.ts";
import type { Route } from "./identify.ts";
import { WaitTooLongError } from "./wait-too-long-error.ts";

export interface Turn {
  readonly route: Route;
  readonly signal: AbortSignal | null;
  readonly deadlineAtMs: number;
  /** A retry has queued once already, and goes to the front. */
  readonly isRetry: boolean;
}

interface Waiter extends Turn {
  readonly queuedAtMs: number;
  admit(ticket: Ticket): void;
  reject(reason: unknown): void;
}

/** Monotonic, so that setting the system's clock neither stalls calls nor lets a burst go. */
export function clockMs(): number {
  return Math.floor(performance.now());
}

/** Holds one caller's calls until its allowance has room. Routes take turns, and each keeps its calls in order. */
export class Pacer {
  readonly #allowance = new Allowance();
  /** By route name, the route served longest ago first. */
  readonly #lanes = new Map<string, Waiter[]>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #dueAtMs = Number.POSITIVE_INFINITY;
  #isDispatchQueued = false;

  waitForTurn(turn: Turn): Promise<Ticket> {
    return new Promise((resolve, reject) => {
      turn.signal?.throwIfAborted();
      const lane = this.#lanes.get(turn.route.name) ?? [];
      this.#lanes.set(turn.route.name, lane);

      const leave = (reason: unknown): void => {
        lane.splice(lane.indexOf(waiter), 1);
        waiter.reject(reason);
        this.#dispatchSoon();
      };
      const onAbort = (): void => leave(turn.signal?.reason);
      // In a Worker, a timer dies with the request that set it, and a request with no timer or I/O of its own is
      // ended as hung. So each waiter keeps one, which also stands in for the shared timer.
      const watch = (): ReturnType<typeof setTimeout> =>
        setTimeout(onWatch, Math.max(0, Math.min(SECOND_MS, turn.deadlineAtMs - clockMs())));
      const onWatch = (): void => {
        timer = watch();
        if (clockMs() > turn.deadlineAtMs) leave(new WaitTooLongError());
        else if (clockMs() >= this.#dueAtMs) this.#dispatchSoon();
      };
      let timer = watch();
      const ending =
        <T>(finish: (value: T) => void) =>
        (value: T): void => {
          clearTimeout(timer);
          turn.signal?.removeEventListener("abort", onAbort);
          finish(value);
        };

      const waiter: Waiter = { ...turn, queuedAtMs: clockMs(), admit: ending(resolve), reject: ending(reject) };
      turn.signal?.addEventListener("abort", onAbort);
      if (turn.isRetry) lane.unshift(waiter);
      else lane.push(waiter);
      this.#dispatchSoon();
    });
  }

  settle(ticket: Ticket, reply: Reply | undefined): void {
    this.#allowance.settle(ticket, reply, clockMs());
    this.#dispatchSoon();
  }

  /** Calls made in one loop share one pass over the lanes. */
  #dispatchSoon(): void {
    if (this.#isDispatchQueued) return;
    this.#isDispatchQueued = true;
    queueMicrotask(() => {
      this.#isDispatchQueued = false;
      this.#dispatch(clockMs());
    });
  }

  #dispatch(nowMs: number): void {
    const lanesWaiting = new Map<BucketEstimate, number>();
    let soonestMs = Number.POSITIVE_INFINITY;
    // A lane that is served moves to the end of the map, where this loop meets it again.
    for (const [name, lane] of this.#lanes) {
      const waitMs = this.#serve(lane, lanesWaiting, nowMs);
      if (waitMs === 0 || lane.length === 0) this.#lanes.delete(name);
      if (lane.length === 0) continue;
      if (waitMs === 0) this.#lanes.set(name, lane);
      else soonestMs = Math.min(soonestMs, waitMs);
    }

    if (this.#timer !== undefined) clearTimeout(this.#timer);
    this.#dueAtMs = nowMs + soonestMs;
    if (this.#lanes.size > 0) this.#timer = setTimeout(() => this.#dispatchSoon(), Math.min(soonestMs, MINUTE_MS));
  }

  /** Lets the lane's first call go and returns 0, or returns how long to leave the lane alone. */
  #serve(lane: Waiter[], lanesWaiting: Map<BucketEstimate, number>, nowMs: number): number {
    const [first] = lane;
    if (!first) return 0;
    const { route, queuedAtMs } = first;
    const resetMs = this.#allowance.msUntilHourlyReset(nowMs);
    const blockedMs = resetMs || this.#allowance.msUntilInformed(route, queuedAtMs, nowMs);
    if (blockedMs > 0) return this.#rejectLate(lane, () => resetMs, nowMs) ? 0 : blockedMs;

    const draws = this.#allowance.draws(route, queuedAtMs);
    // No overtaking, or cheap calls would never leave enough for a costly one.
    const shortages = [...draws]
      .map(([bucket, estimate]) => ({
        bucket,
        waitMs: lanesWaiting.has(bucket) ? Number.POSITIVE_INFINITY : bucket.msUntilRoom(estimate, lane.length, nowMs),
      }))
      .filter(({ waitMs }) => waitMs > 0);
    if (shortages.length === 0) {
      lane.shift();
      first.admit(this.#allowance.begin(route, draws, nowMs));
      return 0;
    }

    // Of a route that may be in another bucket altogether, only the probe is sure to wait for these.
    const isPlaced = this.#allowance.isPlaced(route, queuedAtMs);
    const leastWaitMs = (place: number): number =>
      Math.min(
        ...[...draws].map(([bucket, estimate]) =>
          bucket.msUntilAdmits(estimate, isPlaced ? (lanesWaiting.get(bucket) ?? 0) + place : 1, nowMs),
        ),
      );
    if (this.#rejectLate(lane, leastWaitMs, nowMs)) return 0;
    for (const { bucket } of shortages) lanesWaiting.set(bucket, (lanesWaiting.get(bucket) ?? 0) + Number(isPlaced));
    return Math.min(...shortages.map(({ waitMs }) => waitMs));
  }

  /** Fails the calls at the back of the lane that cannot go in time, and says whether that was all of them. */
  #rejectLate(lane: Waiter[], waitMsAt: (place: number) => number, nowMs: number): boolean {
    for (let last = lane.at(-1); last; last = lane.at(-1)) {
      const waitMs = waitMsAt(lane.length);
      if (waitMs === 0 || nowMs + waitMs <= last.deadlineAtMs) return false;
      lane.pop();
      last.reject(new WaitTooLongError(waitMs));
    }
    return true;
  }
}
