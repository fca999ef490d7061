import { isWithin, SECOND_MS } from "../core/time.ts";
import type { ObjectBinding, Runtime } from "../objects/bindings.ts";
import { ObjectFailure } from "./failure.ts";
import type { Link, Stub } from "./link.ts";

/** A request carries others' calls only so far: it has a subrequest limit, and 30 s of life after its response. */
const CALLS_PER_SENDER = 16;
const SENDING_MS = 5 * SECOND_MS;

/** An item waits for the call in flight and then for its own, each of which may take a whole deadline. */
const DEADLINES_UNTIL_ABANDONED = 2.5;

interface Waiter<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (failure: unknown) => void;
}

interface Lane<Item, Result> {
  waiting: Waiter<Item, Result>[];
  /** The sender has taken its last batch, so the next request to arrive takes over. */
  isClosed: boolean;
  activeAtMs: number;
  drained?: Promise<void>;
}

/**
 * Keeps one call in flight per object. Items that arrive meanwhile go together in the next call, and a lone item goes
 * at once. The request that opens a lane sends for all, under `waitUntil`, so that its client may leave.
 */
export class Batcher<Binding extends ObjectBinding, Item, Result> {
  readonly #link: Link<Binding>;
  readonly #send: (stub: Stub<Binding>, items: Item[]) => Promise<readonly Result[]>;
  readonly #lanes = new Map<string, Lane<Item, Result>>();

  /** `send` gives one result for each item, in order. */
  constructor(link: Link<Binding>, send: (stub: Stub<Binding>, items: Item[]) => Promise<readonly Result[]>) {
    this.#link = link;
    this.#send = send;
  }

  /** @throws {ObjectFailure} */
  submit(runtime: Runtime, name: string, item: Item): Promise<Result> {
    const { promise, resolve, reject } = Promise.withResolvers<Result>();
    const waiter = { item, resolve, reject };
    const current = this.#liveLane(name);
    const lane = current && !current.isClosed ? current : this.#openLane(name);
    lane.waiting.push(waiter);
    if (lane !== current) {
      lane.drained = this.#drain(runtime, name, lane, current?.drained);
      runtime.waitUntil(lane.drained);
    }
    if (!current) return promise;

    // Each call has its own deadline, from when it is sent. This timer only notices a sender that the runtime killed, and
    // tells the runtime that this request is not hung. It is cheaper to let it end with the request than to clear it.
    setTimeout(() => {
      lane.waiting = lane.waiting.filter((other) => other !== waiter);
      reject(new ObjectFailure("The request that carried this call is gone.", true));
    }, DEADLINES_UNTIL_ABANDONED * this.#link.deadlineMs);
    return promise;
  }

  /** A sender that the runtime killed, as for its CPU time, leaves a lane that nobody drains. */
  #liveLane(name: string): Lane<Item, Result> | undefined {
    const lane = this.#lanes.get(name);
    return lane && isWithin(lane.activeAtMs, 2 * this.#link.deadlineMs, Date.now()) ? lane : undefined;
  }

  #openLane(name: string): Lane<Item, Result> {
    const lane = { waiting: [], isClosed: false, activeAtMs: Date.now() };
    this.#lanes.set(name, lane);
    return lane;
  }

  async #drain(runtime: Runtime, name: string, lane: Lane<Item, Result>, previous?: Promise<void>): Promise<void> {
    const openedAtMs = lane.activeAtMs;
    if (previous) await previous;
    for (let calls = 1; lane.waiting.length > 0; calls++) {
      const batch = lane.waiting;
      const items = batch.map((waiter) => waiter.item);
      lane.waiting = [];
      lane.activeAtMs = Date.now();
      lane.isClosed = calls >= CALLS_PER_SENDER || !isWithin(openedAtMs, SENDING_MS, lane.activeAtMs);
      try {
        const results = await this.#link.call(runtime, name, (stub) => this.#send(stub, items));
        for (const [index, waiter] of batch.entries()) waiter.resolve(results[index] as Result);
      } catch (failure) {
        for (const waiter of batch) waiter.reject(failure);
      }
    }
    if (this.#lanes.get(name) === lane) this.#lanes.delete(name);
  }
}
