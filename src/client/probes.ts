import QuickLRU from "quick-lru";
import { ARRIVAL_MS } from "./bucket-estimate.ts";
import type { Route } from "./identify.ts";

const MAX_SHAPES = 64;
/** After this many failures in a row the server is down, and calls should not queue to find that out one by one. */
const MAX_FAILURES = 3;

export interface Probe {
  readonly route: Route;
  readonly sentAtMs: number;
}

/**
 * Decides when a call may go to a route that has not answered yet. One call goes ahead, and its answer speaks for the
 * calls of the same shape that waited for it: two hundred unfamiliar paths are more likely one route than two hundred.
 */
export class Probes {
  readonly #byRoute = new Map<string, Probe>();
  readonly #byShape = new Map<string, Probe>();
  readonly #shapeAnsweredAtMs = new QuickLRU<string, number>({ maxSize: MAX_SHAPES });
  #latest: Probe | undefined;
  #failures = 0;

  isSpokenFor(route: Route, queuedAtMs: number): boolean {
    return (this.#shapeAnsweredAtMs.get(route.shape) ?? queuedAtMs) > queuedAtMs;
  }

  /** Infinity means until a probe ends. */
  msUntilClear(route: Route, queuedAtMs: number, nowMs: number): number {
    if (this.#failures >= MAX_FAILURES) return 0;
    // A probe that is out for longer than this is a slow call, and is waited for only when there is nothing else to go by.
    const briefly = (probe: Probe | undefined): number =>
      probe ? Math.max(0, probe.sentAtMs + ARRIVAL_MS - nowMs) : 0;

    if (this.isSpokenFor(route, queuedAtMs)) return briefly(this.#byRoute.get(route.name));
    if (this.#byRoute.has(route.name)) return Number.POSITIVE_INFINITY;
    if (this.#shapeAnsweredAtMs.has(route.shape)) return briefly(this.#byShape.get(route.shape));
    if (this.#byShape.has(route.shape)) return Number.POSITIVE_INFINITY;
    return this.#shapeAnsweredAtMs.size === 0 ? briefly(this.#latest) : 0;
  }

  begin(probe: Probe): void {
    if (!this.#byRoute.has(probe.route.name)) this.#byRoute.set(probe.route.name, probe);
    if (!this.#byShape.has(probe.route.shape)) this.#byShape.set(probe.route.shape, probe);
    this.#latest = probe;
  }

  end(probe: Probe): void {
    if (this.#byRoute.get(probe.route.name) === probe) this.#byRoute.delete(probe.route.name);
    if (this.#byShape.get(probe.route.shape) === probe) this.#byShape.delete(probe.route.shape);
    if (this.#latest === probe) this.#latest = undefined;
  }

  recordAnswer(route: Route, nowMs: number): void {
    this.#shapeAnsweredAtMs.set(route.shape, nowMs);
    this.#failures = 0;
  }

  recordFailure(): void {
    this.#failures++;
  }
}
