// Plays hours of a quiet key's traffic on a clock of its own, so that its timers, alarms and hibernations are counted too.
import starter from "../../examples/llm/headgate.config.ts";
import * as product from "../../src/index.ts";
import {
  type Counts,
  countedBindings,
  countedClass,
  counts,
  type ObjectClass,
  untilCallsAreAnswered,
} from "./counting.ts";

/** What to play. The request is repeated, each time to a new isolate. */
export interface Play {
  /** Missing for the `llm` starter, whose prices cannot be sent as JSON. */
  readonly policy?: product.Policy;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body?: string;
  readonly isIdempotent?: boolean;
  /** What the origin answers with. */
  readonly reply?: { readonly status?: number; readonly headers?: Record<string, string> };
  readonly everyMs: number;
  readonly uncountedMs: number;
  readonly countedMs: number;
}

interface Played {
  runAlarm(): Promise<void>;
  hibernate(): Promise<void>;
}

type Env = Record<string, DurableObjectNamespace>;

/** Far ahead, so that the runtime runs no alarm by itself. */
let nowMs = Date.UTC(2041, 0, 9);
let lastTimer = 0;
const timers = new Map<unknown, { atMs: number; run(): unknown }>();
const awake = new Map<string, () => Played>();

Date.now = () => nowMs;
Object.assign(globalThis, {
  setTimeout(run: () => void, waitMs: number): number {
    timers.set(++lastTimer, { atMs: nowMs + waitMs, run });
    return lastTimer;
  },
  clearTimeout: (timer: number) => timers.delete(timer),
});

function played(Base: ObjectClass, binding: string): ObjectClass {
  return class extends countedClass(Base) implements Played {
    constructor(ctx: DurableObjectState, env: never) {
      const { storage, id } = ctx;
      const stub = (): Played => (env as Env)[binding]?.getByName(id.name as string) as unknown as Played;
      const setAlarm = storage.setAlarm.bind(storage);
      storage.setAlarm = (atMs, options) => {
        timers.set(String(id), { atMs: Number(atMs), run: () => stub().runAlarm() });
        return setAlarm(atMs, options);
      };
      super(ctx, countedBindings(env) as never);
      awake.set(String(id), stub);
    }

    async runAlarm(): Promise<void> {
      // The runtime would have cleared it, which is not a row to count.
      await Object.getPrototypeOf(this.ctx.storage).deleteAlarm.call(this.ctx.storage);
      await this.alarm?.();
    }

    async hibernate(): Promise<void> {
      await this.ctx.storage.sync();
      this.ctx.abort();
    }
  };
}

export const Bucket = played(product.Bucket, "HEADGATE_BUCKET");
export const Key = played(product.Key, "HEADGATE_KEY");
export const Organization = played(product.Organization, "HEADGATE_ORGANIZATION");
export const Registry = played(product.Registry, "HEADGATE_REGISTRY");
export const Replay = played(product.Replay, "HEADGATE_REPLAY");

/** Runs what falls due, in order. Objects hibernate at the end, as they do between requests this far apart. */
async function pass(durationMs: number): Promise<void> {
  const endMs = nowMs + durationMs;
  for (;;) {
    await untilCallsAreAnswered();
    const [first] = [...timers].sort(([, a], [, b]) => a.atMs - b.atMs);
    if (!first || first[1].atMs > endMs) break;
    timers.delete(first[0]);
    nowMs = Math.max(nowMs, first[1].atMs);
    await first[1].run();
  }
  await Promise.allSettled([...awake.values()].map((stub) => stub().hibernate()));
  awake.clear();
  nowMs = endMs;
}

async function playFor(durationMs: number, play: Play, env: Env, execution: ExecutionContext): Promise<void> {
  const { policy = starter, path, headers, body, isIdempotent, reply, everyMs } = play;
  const ORIGIN = { fetch: async () => Response.json({ usage: { total_tokens: 9 } }, reply) };
  for (let playedMs = 0; playedMs < durationMs; playedMs += everyMs) {
    const request = new Request(`http://bench${path}`, { method: body ? "POST" : "GET", headers, body });
    if (isIdempotent) request.headers.set("Idempotency-Key", crypto.randomUUID());
    const response = await product
      .createGateway(policy)
      .fetch(
        request,
        { ...countedBindings(env), ORIGIN, OPENAI_URL: ORIGIN, OPENAI_API_KEY: "sk-benchmark" },
        execution,
      );
    const text = await response.text();
    if (response.status !== (reply?.status ?? 200) || !response.headers.has("RateLimit"))
      throw new Error(`${response.status}: ${text}`);
    counts.requests++;
    await pass(everyMs);
  }
}

/** Answers a `Play` with the counts before and after its counted part. */
export default {
  async fetch(request: Request, env: Env, execution: ExecutionContext): Promise<Response> {
    const play = await request.json<Play>();
    await playFor(play.uncountedMs, play, env, execution);
    const before: Counts = { ...counts };
    await playFor(play.countedMs, play, env, execution);
    return Response.json([before, counts]);
  },
};
