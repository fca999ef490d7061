import QuickLRU from "quick-lru";
import { isWithin, SECOND_MS } from "../core/time.ts";
import type { ObjectBinding, ObjectClasses, Runtime } from "./bindings.ts";
import { ObjectFailure, withDeadline } from "./deadline.ts";

const TIMEOUTS_TO_TRIP = 2;
const PROBE_EVERY_MS = SECOND_MS;

/** After this long without a failure, an object gets a fair try again from all who ask. */
const STRUGGLES_FOR_MS = 10 * SECOND_MS;
const TROUBLED_OBJECTS = 5000;

/** The request that probes a struggling object waits this share of the deadline; the probe itself gets all of it. */
const PROBE_WAIT_SHARE = 0.25;

type Remote<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...values: infer Values) => infer Result
    ? (...values: Values) => Promise<Awaited<Result>>
    : never;
};

/** Objects only take and return plain data, so this needs none of the runtime's types for stubs within results. */
export type Stub<Binding extends ObjectBinding> = Remote<ObjectClasses[Binding]>;

interface Trouble {
  /** In a row. */
  readonly timeouts: number;
  readonly failedAtMs: number;
  probedAtMs: number;
}

/**
 * The one way to call the objects of a class: under a deadline, and with a breaker for each object, so that a lasting
 * outage costs no request the whole deadline and one object's trouble never touches another.
 */
export class Link<Binding extends ObjectBinding> {
  readonly deadlineMs: number;
  readonly #binding: Binding;
  readonly #troubles = new QuickLRU<string, Trouble>({ maxSize: TROUBLED_OBJECTS });

  constructor(binding: Binding, deadlineMs: number) {
    this.#binding = binding;
    this.deadlineMs = deadlineMs;
  }

  /** @throws {ObjectFailure} */
  call<Result>(runtime: Runtime, name: string, invoke: (stub: Stub<Binding>) => Promise<Result>): Promise<Result> {
    const trouble = this.#troubles.get(name);
    if (
      !trouble ||
      trouble.timeouts < TIMEOUTS_TO_TRIP ||
      !isWithin(trouble.failedAtMs, STRUGGLES_FOR_MS, Date.now())
    ) {
      return this.#attempt(runtime, name, invoke);
    }

    const struggling = (): ObjectFailure => new ObjectFailure("The object is overloaded or keeps timing out.", true);
    if (isWithin(trouble.probedAtMs, PROBE_EVERY_MS, Date.now())) return Promise.reject(struggling());
    trouble.probedAtMs = Date.now();
    const probe = this.#attempt(runtime, name, invoke);
    runtime.waitUntil(Promise.allSettled([probe]));
    return withDeadline(probe, this.deadlineMs * PROBE_WAIT_SHARE, struggling);
  }

  async #attempt<Result>(
    runtime: Runtime,
    name: string,
    invoke: (stub: Stub<Binding>) => Promise<Result>,
  ): Promise<Result> {
    try {
      // A stub dies with its object, so each call gets a new one.
      const namespace = runtime.env[this.#binding] as unknown as { getByName(name: string): Stub<Binding> };
      const result = await withDeadline(invoke(namespace.getByName(name)), this.deadlineMs, () => this.#timedOut(name));
      this.#troubles.delete(name);
      return result;
    } catch (error) {
      throw error instanceof ObjectFailure ? error : this.#failed(name, error);
    }
  }

  #timedOut(name: string): ObjectFailure {
    const timeouts = (this.#troubles.get(name)?.timeouts ?? 0) + 1;
    this.#troubles.set(name, { timeouts, failedAtMs: Date.now(), probedAtMs: Date.now() });
    return new ObjectFailure(`The object gave no answer in ${this.deadlineMs} ms.`, timeouts >= TIMEOUTS_TO_TRIP);
  }

  #failed(name: string, error: unknown): ObjectFailure {
    const isOverloaded = (error as { overloaded?: unknown } | null)?.overloaded === true;
    // Any other error comes quickly, so trying again costs the next request nothing.
    if (isOverloaded)
      this.#troubles.set(name, { timeouts: TIMEOUTS_TO_TRIP, failedAtMs: Date.now(), probedAtMs: Date.now() });
    else this.#troubles.delete(name);
    return new ObjectFailure(String(error), isOverloaded);
  }
}
