import { append, type BadCall, callPath, type Isolate, type ObjectClass } from "../history.ts";
import { Host } from "./host.ts";
import { Invocation } from "./invocation.ts";
import type { Platform } from "./platform.ts";
import type { Product } from "./product.ts";

const CLASSES: readonly ObjectClass[] = ["Bucket", "Key", "Organization", "Registry", "Replay"];
const DEADLINE_MS = 1000;

export const FAULTS = [
  "error",
  "overload",
  "slow reply",
  "late reply",
  "lost call",
  "lost reply",
  "commit after the caller gave up",
  "crash before commit",
  "crash after commit",
] as const;

export type Fault = (typeof FAULTS)[number];

/** Carries calls from isolates to objects. It delays, reorders, loses and fails them, and never duplicates one. */
export class Network {
  readonly hosts = new Map<string, Host>();
  /** Every call to these objects meets the fault. */
  readonly outages = new Map<Host, { fault: Fault; until: number }>();
  /** The chance that any other call meets one. */
  faultRate = 0;
  readonly #platform: Platform;
  readonly #product: Product;

  constructor(platform: Platform, product: Product) {
    this.#platform = platform;
    this.#product = product;
  }

  /** The object bindings of an isolate. Without one, they are the operator's, whose calls meet no faults. */
  bindings(isolate?: Isolate): Record<string, unknown> {
    const namespaceOf = (objectClass: ObjectClass) => ({
      getByName: (name: string) => {
        const host = this.host(objectClass, name);
        const methodOf =
          (_: object, method: string) =>
          (...values: unknown[]) =>
            this.#call(isolate, host, method, structuredClone(values));
        return new Proxy({}, { get: methodOf });
      },
    });
    return Object.fromEntries(CLASSES.map((name) => [`HEADGATE_${name.toUpperCase()}`, namespaceOf(name)]));
  }

  host(objectClass: ObjectClass, name: string): Host {
    const address = `${objectClass}/${name}`;
    const host = this.hosts.get(address) ?? new Host(this.#platform, this.#product, objectClass, name);
    this.hosts.set(address, host);
    return host;
  }

  #call(isolate: Isolate | undefined, host: Host, method: string, values: unknown[]): Promise<unknown> {
    const { scheduler, random, injected } = this.#platform;
    const caller = Invocation.current;
    const { promise, resolve, reject } = Promise.withResolvers();
    if (!caller.isAlive) return promise;

    const fault = isolate && this.#faultFor(host);
    if (fault) injected.add(`call: ${fault}`);
    const outMs = fault === "commit after the caller gave up" ? this.#lateMs() : random.between(1, 4);
    let backMs = fault === "slow reply" ? random.between(100, 950) : random.between(1, 4);
    if (fault === "late reply") backMs = this.#lateMs();

    const isLost = fault === "lost call" || fault === "lost reply";
    const timesOut = isLost || outMs + backMs >= DEADLINE_MS;
    const call: BadCall = {
      sentAt: scheduler.now,
      failedAt: scheduler.now + (timesOut ? DEADLINE_MS : outMs + backMs),
      isStruggle: timesOut || fault === "overload",
      isOverload: fault === "overload",
    };
    const path = isolate && callPath(isolate, host.objectClass, host.name);
    if (path && fault) append(this.#platform.history.badCalls, path, call);

    const answer = (settle: () => void) =>
      scheduler.after(backMs, () => {
        if (path && !fault) this.#noteAnswer(path, call, caller.isAlive);
        if (caller.isAlive && !isLost) settle();
      });
    const fail = (flags: object) => answer(() => reject(Object.assign(new Error(`Simulated ${fault}.`), flags)));

    scheduler.after(outMs, async () => {
      if (fault === "lost call") return;
      if (fault === "error") return fail({ retryable: true });
      if (fault === "overload") return fail({ overloaded: true });
      if (fault !== "crash before commit") {
        call.committedAt = scheduler.now;
        const [outcome] = await Promise.allSettled([host.call(method, values)]);
        if (outcome.status === "rejected") return fail({ remote: true });
        if (fault !== "crash after commit") return answer(() => resolve(outcome.value));
      }
      host.restart("crash");
      return fail({ durableObjectReset: true });
    });
    return promise;
  }

  #faultFor(host: Host): Fault | undefined {
    const { scheduler, random } = this.#platform;
    const outage = this.outages.get(host);
    if (outage && scheduler.now < outage.until) return outage.fault;
    return random.chance(this.faultRate) ? random.pick(FAULTS) : undefined;
  }

  #lateMs(): number {
    const { random } = this.#platform;
    return random.between(DEADLINE_MS, random.pick([1500, 5000, 20_000]));
  }

  /** An answer to a request that the runtime has ended is lost too, and the requests that it carried time out. */
  #noteAnswer(path: string, call: BadCall, isHeard: boolean): void {
    const { history, scheduler } = this.#platform;
    if (!isHeard) {
      append(history.badCalls, path, { ...call, failedAt: call.sentAt + 2 * DEADLINE_MS });
      return;
    }
    for (const earlier of history.badCalls.get(path) ?? []) {
      if (earlier.failedAt < call.sentAt) earlier.healedAt ??= scheduler.now;
    }
  }
}
