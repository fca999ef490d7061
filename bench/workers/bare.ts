import { DurableObject } from "cloudflare:workers";
import type { Hono, MiddlewareHandler } from "hono";
import type { Ceiling } from "../loads.ts";
import { appBehind } from "./app.ts";

interface BareEnv {
  BARE: DurableObjectNamespace<Bare>;
  OPENAI_URL: string;
}

/** An object that does the least that a call or a write can. */
export class Bare extends DurableObject<BareEnv> {
  #writes = 0;

  nothing(): void {}

  confirmedRow(): void {
    this.ctx.storage.kv.put("count", ++this.#writes);
  }

  hold(id: string): void {
    this.ctx.storage.kv.put(`hold:${id}`, 0);
    this.confirmedRow();
  }

  post(id: string): void {
    this.ctx.storage.kv.delete(`hold:${id}`);
    this.confirmedRow();
  }

  /** As a key ends a call: its hold's row stays until the other ledger has the receipt. */
  async settle(id: string, other: string): Promise<void> {
    this.ctx.storage.kv.put(`receipt:${id}`, 0);
    this.confirmedRow();
    await this.env.BARE.getByName(other).post(id);
    this.ctx.storage.kv.delete(`hold:${id}`);
  }
}

const CALLS = {
  "Hono alone": [],
  "one empty call": ["nothing"],
  "bare calls and writes": ["nothing", "confirmedRow"],
} as const satisfies Record<Ceiling | "bare calls and writes", unknown>;

/** Makes each call in turn, on an object of its own per caller, and decides nothing. */
export function bareApp(work: keyof typeof CALLS): Hono {
  return appBehind(
    ...CALLS[work].map(
      (method): MiddlewareHandler =>
        async (c, next) => {
          const objects: DurableObjectNamespace<Bare> = c.env.BARE;
          await objects.getByName(`${method} ${c.req.header("Authorization")}`)[method]();
          await next();
        },
    ),
  );
}

type Step = (objects: BareEnv["BARE"], caller: string, id: string) => Promise<unknown> | undefined;

const writeToOrg: Step = (objects, caller) => objects.getByName(`org ${caller}`).confirmedRow();

/** What is done before a call to the provider, and after it. */
const STEPS = {
  "no object": [() => undefined, () => undefined],
  // The least that exact money needs. Its receipt would have to lie with the organization, and it has no rate limit.
  "a hold and its charge": [writeToOrg, writeToOrg],
  "Headgate's calls and writes": [
    (objects, caller, id) =>
      Promise.all([
        objects.getByName(`bucket ${caller}`).nothing(),
        objects.getByName(`key ${caller}`).hold(id),
        objects.getByName(`org ${caller}`).hold(id),
      ]),
    (objects, caller, id) => objects.getByName(`key ${caller}`).settle(id, `org ${caller}`),
  ],
} satisfies Record<string, [Step, Step]>;

/** Holds both bodies, as a meter must, and reads neither. */
export function bareProxy(work: keyof typeof STEPS): ExportedHandler<BareEnv> {
  const [before, after]: Step[] = STEPS[work];
  return {
    async fetch(request, env) {
      const caller = request.headers.get("Authorization") ?? "";
      const id = `${Date.now()} ${crypto.randomUUID()}`;
      const body = await request.arrayBuffer();
      await before(env.BARE, caller, id);
      const response = await fetch(env.OPENAI_URL, { method: "POST", body });
      const reply = await response.arrayBuffer();
      await after(env.BARE, caller, id);
      return new Response(reply, response);
    },
  };
}
