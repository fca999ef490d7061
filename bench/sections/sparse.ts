import shipped from "../../headgate.config.ts";
import type { QuotaAmount } from "../../src/core/overage.ts";
import { HOUR_MS, SECOND_MS } from "../../src/core/time.ts";
import type { Policy } from "../../src/policy/schema.ts";
import { CLASSES } from "../../test/e2e/harness/gateway.ts";
import { Runtime } from "../../test/e2e/harness/runtime.ts";
import { costColumns, section } from "../report.ts";
import { adminOf, gatewayWorker } from "../subjects.ts";
import type { Counts } from "../workers/counting.ts";
import type { Play } from "../workers/sparse.ts";

/** By the time counting starts, old counts and replies are being deleted as fast as new ones come. */
const TIMES = { everyMs: 30 * SECOND_MS, uncountedMs: 1.25 * HOUR_MS, countedMs: 2 * HOUR_MS };

const everyControl: Policy = { ...shipped, idempotency: { ...shipped.idempotency, hours: 1 } };
const { auth, families } = shipped;
const quotas: Policy["quotas"] = { monthly: { per: "org", requests: 100_000, every: "month" } };
const byRequest = { policy: { auth, families, quotas }, path: "/v1/things" };
const byUnit = (cost: { each: number } | { most: number }, units: QuotaAmount = 100_000): typeof byRequest => ({
  ...byRequest,
  policy: { auth, families, units: { default: cost }, quotas: { monthly: { per: "org", units, every: "month" } } },
});
const chat = { policy: everyControl, path: "/v1/chat", body: '{"messages":[],"max_tokens":100}' };

/** `key` has the fields that the key is issued with. */
type Case = Omit<Play, keyof typeof TIMES | "headers"> & { key?: Record<string, unknown> };

const CASES: Record<string, Case> = {
  "A GET, with every control on": { policy: everyControl, path: "/v1/things" },
  "A metered call": chat,
  "A metered call under the `llm` starter": {
    path: "/v1/chat/completions",
    body: '{"model":"gpt-5-mini","messages":[],"max_tokens":100}',
  },
  "An idempotent metered call": { ...chat, isIdempotent: true },
  "A GET, with families and an organization's quota": byRequest,
  "The same, by a key with scopes and address ranges": {
    ...byRequest,
    policy: { ...byRequest.policy, scopes: { read: ["GET /*"] } },
    key: { scopes: ["read"], addresses: ["2001:db8::/32", "192.0.2.0/24"] },
  },
  "A GET with fixed units": byUnit({ each: 5 }),
  "A GET with fixed units, past the included amount": byUnit(
    { each: 5 },
    { included: 1, limit: 100_000, usdEach: 0.001 },
  ),
  "A GET whose reply states its units": { ...byUnit({ most: 100 }), reply: { headers: { "X-Headgate-Units": "5" } } },
  "A GET with fixed units that gets a 500": { ...byUnit({ each: 5 }), reply: { status: 500 } },
  "A GET, with families alone": { policy: { auth, families }, path: "/v1/things" },
};

async function count({ key, ...request }: Case): Promise<[Counts, Counts]> {
  const player = { name: "player", entry: { file: "bench/workers/sparse.ts" }, objects: CLASSES };
  const runtime = await Runtime.start([player, gatewayWorker("player", request.policy?.scopes)]);
  try {
    const { headers } = await adminOf(runtime).createKey(key);
    const play: Play = { ...request, ...TIMES, headers: { ...headers, "CF-Connecting-IP": "192.0.2.7" } };
    const response = await fetch(runtime.urlOf("player"), { method: "POST", body: JSON.stringify(play) });
    if (!response.ok) throw new Error(runtime.logs.slice(-10).join("\n"));
    return await response.json();
  } finally {
    await runtime.stop();
  }
}

export async function sparse(): Promise<string> {
  const rows: Record<string, string>[] = [];
  for (const [name, request] of Object.entries(CASES))
    rows.push({ Request: name, ...costColumns(...(await count(request))) });
  const note =
    "One managed key makes a request every 30 s, each to a new isolate, and objects hibernate in between. " +
    "Two hours are counted on a simulated clock, with the alarms, deletions and usage reports that fall in them.";
  return section("A sparse key", note, rows);
}
