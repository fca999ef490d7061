import { hash } from "node:crypto";
import type { Credential, Kind, Leaving, Plan, Script } from "../history.ts";
import type { Random } from "../platform/random.ts";

/** What clients ask for, what the origin will make of it, and whether they stay for the answer. */

type Request = Omit<Plan, "kind" | "credential">;

const PROMPT = [{ role: "user", content: "where does the river go" }];

export function planOf(random: Random, kind: Kind, credential: Credential): Plan {
  return { kind, credential, ...REQUESTS[kind](random, credential) };
}

/** The same call again, as a client that timed out sends it, or now and then another call under the same key. */
export function retryOf(random: Random, first: Plan): Plan {
  const capTokens = random.chance(0.1) ? 777 : (first.capTokens as number);
  return { ...first, ...chat(random, capTokens, false), idempotencyKey: first.idempotencyKey };
}

/** Junk, or a key that is well formed and was never issued, which does cause a look-up. */
export function unknownCredential(random: Random): Credential {
  const unchecked = `acme_${random.hex(24)}_${random.hex(32)}`;
  return { secret: random.chance(0.5) ? random.hex(20) : unchecked + hash("sha256", unchecked, "hex").slice(0, 8) };
}

const REQUESTS: Record<Kind, (random: Random, credential: Credential) => Request> = {
  read(random) {
    const cost = random.chance(0.1) ? 3 : 1;
    return { ...plain(random), method: "GET", path: cost === 3 ? "/v1/report" : "/v1/things", family: "reads", cost };
  },
  write: (random) => ({ ...plain(random), method: "POST", path: "/v1/things", family: "writes", cost: 1 }),
  health: (random) => ({ ...plain(random), method: "GET", path: "/v1/health", family: "reads", cost: 1 }),
  chat(random) {
    const isStreaming = random.chance(0.4);
    const idempotencyKey = !isStreaming && random.chance(0.5) ? `order-${random.between(1, 150)}` : undefined;
    return { ...chat(random, random.pick([1000, 4000]), isStreaming), idempotencyKey };
  },
  events: (random) => eventStream(random, "/v1/events"),
  feed: (random) => eventStream(random, "/v1/feed"),
  "create-webhook": (random) => ({
    ...webhook(random, 201),
    method: "POST",
    path: "/v1/webhooks",
    body: '{"events":["*"]}',
  }),
  "delete-webhook"(random, { key }) {
    const known = key?.org.endpoints.filter(({ createdBy }) => createdBy.endedAt !== undefined) ?? [];
    const alive = known.filter(({ deletedBy }) => deletedBy.length === 0);
    const id = random.pick(random.chance(0.8) ? alive : known)?.id ?? "wh_none";
    return { ...webhook(random, 204), method: "DELETE", path: `/v1/webhooks/${id}` };
  },
};

function plain(random: Random): Pick<Request, "script" | "leaving"> {
  const script: Script = { behaviour: random.chance(0.01) ? "refuses" : "answers", status: 204, delayMs: 2 };
  return { script, leaving: leaving(random, 0.04, 10) };
}

function chat(random: Random, capTokens: number, isStreaming: boolean): Request {
  const status = Number(random.weighted({ 200: 85, 400: 4, 429: 4, 500: 7 }));
  const stream = { events: random.between(1, 4), gapMs: random.pick([20, 20, 400, 1500, 25_000]) };
  const usageTokens = random.pick([0, capTokens * 2, ...Array.from({ length: 6 }, () => random.between(1, capTokens))]);
  const script: Script = {
    behaviour: random.weighted({ answers: 88, breaks: 5, refuses: 4, "hangs-up": 3 }),
    status,
    delayMs: random.between(1, random.pick([30, 30, 1500, 1500, 5000, 80_000])),
    usageTokens: random.chance(status === 200 ? 0.9 : 0.2) ? usageTokens : undefined,
    stream: isStreaming && status === 200 ? stream : undefined,
  };
  return {
    method: "POST",
    path: "/v1/chat",
    family: "default",
    cost: 1,
    body: JSON.stringify({ messages: PROMPT, max_tokens: capTokens, stream: isStreaming }),
    uploadMs: random.chance(0.1) ? random.between(1, 200) : undefined,
    capTokens,
    script,
    leaving: leaving(random, 0.3, durationOf(script)),
  };
}

function eventStream(random: Random, path: string): Request {
  const isServed = random.chance(0.93);
  const script: Script = {
    behaviour: random.weighted({ answers: 85, breaks: 10, refuses: 5 }),
    status: isServed ? 200 : 503,
    delayMs: random.between(1, 300),
    stream: isServed ? { events: random.between(1, 4), gapMs: random.pick([100, 1000, 3000, 30_000]) } : undefined,
  };
  return { method: "GET", path, family: "reads", cost: 1, script, leaving: leaving(random, 0.6, durationOf(script)) };
}

function webhook(random: Random, success: number): Omit<Request, "method" | "path"> {
  const script: Script = {
    behaviour: random.chance(0.05) ? "refuses" : "answers",
    status: random.chance(0.85) ? success : random.pick([400, 500]),
    delayMs: random.between(1, random.pick([20, 3000])),
  };
  return { family: "writes", cost: 1, script, leaving: leaving(random, 0.2, script.delayMs) };
}

function durationOf({ delayMs, stream }: Script): number {
  return delayMs + (stream ? stream.events * stream.gapMs : 0);
}

/** Admission takes some 20 ms, so a third leave within that, and some just as the reply ends. */
function leaving(random: Random, probability: number, durationMs: number): Leaving | undefined {
  if (!random.chance(probability)) return undefined;
  const afterMs = random.pick([
    random.between(0, 25),
    random.between(0, durationMs),
    durationMs + random.between(0, 30),
  ]);
  return { afterMs, by: random.pick(["signal", "cancel", "both", "silently"]) };
}
