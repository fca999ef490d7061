import {
  inJurisdiction,
  type ObjectBinding,
  type ObjectClasses,
  type Placement,
  type Runtime,
} from "../objects/bindings.ts";
import { Breaker } from "./breaker.ts";
import { ObjectFailure } from "./failure.ts";
import type { ObjectNotice } from "./outbox.ts";

type Remote<Methods> = {
  [Name in keyof Methods]: Methods[Name] extends (...values: infer Values) => infer Result
    ? (...values: Values) => Promise<Awaited<Result>>
    : never;
};

/** Objects only take and return plain data, so this needs none of the runtime's types for stubs within results. */
export type Stub<Binding extends ObjectBinding> = Remote<ObjectClasses[Binding]>;

/** The one way to call the objects of a class: under a deadline, and behind a breaker. */
export class Link<Binding extends ObjectBinding> {
  readonly deadlineMs: number;
  readonly #binding: Binding;
  readonly #placement: Placement;
  readonly #breaker: Breaker;

  constructor(binding: Binding, deadlineMs: number, placement: Placement) {
    this.deadlineMs = deadlineMs;
    this.#binding = binding;
    this.#placement = placement;
    this.#breaker = new Breaker(deadlineMs);
  }

  /** @throws {ObjectFailure} */
  call<Result>(runtime: Runtime, name: string, invoke: (stub: Stub<Binding>) => Promise<Result>): Promise<Result> {
    return this.#breaker.call(runtime, name, () => invoke(this.#stub(runtime, name)));
  }

  /** A call that the object answers only when it has news, so its caller keeps the time. @throws {ObjectFailure} */
  async listen<Result>(
    runtime: Runtime,
    name: string,
    invoke: (stub: Stub<Binding>) => Promise<Result>,
  ): Promise<Result> {
    try {
      return await invoke(this.#stub(runtime, name));
    } catch (error) {
      throw new ObjectFailure(String(error), false);
    }
  }

  /** A call to be made later. Made here, it holds on to its arguments alone, and not to the request and its bodies. */
  notice<Method extends keyof Stub<Binding>>(
    name: string,
    method: Method,
    ...values: Stub<Binding>[Method] extends (...values: infer Values) => unknown ? Values : never
  ): ObjectNotice {
    return (runtime) =>
      this.call(runtime, name, (stub) => (stub[method] as (...values: unknown[]) => Promise<unknown>)(...values));
  }

  /** A stub dies with its object, so each call gets a new one. */
  #stub({ env }: Runtime, name: string): Stub<Binding> {
    const { jurisdiction, locationHint } = this.#placement;
    const namespace = inJurisdiction(env[this.#binding] as NonNullable<Runtime["env"][ObjectBinding]>, jurisdiction);
    return namespace.getByName(name, locationHint && { locationHint }) as unknown as Stub<Binding>;
  }
}
