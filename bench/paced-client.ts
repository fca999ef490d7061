// 200 parallel calls against a gateway in workerd: through the paced client, then through a plain retry loop.
import { setTimeout as sleep } from "node:timers/promises";
import { createPacedFetch } from "../src/client/index.ts";
import { MINUTE_MS, SECOND_MS } from "../src/core/time.ts";
import { startStage } from "../test/e2e/harness/stage.ts";

const CALLS = 200;
const LIMIT = { burst: 50, perMinute: 600 };
/** The burst goes at once, and each further call needs one request's refill. */
const LEAST_MS = ((CALLS - LIMIT.burst) * MINUTE_MS) / LIMIT.perMinute;

const CLIENTS: Record<string, (transport: typeof fetch) => typeof fetch> = {
  "paced client": (transport) => createPacedFetch({ fetch: transport }),
  "plain retry loop": (transport) => async (input, init) => {
    for (;;) {
      const response = await transport(input, init);
      if (response.status !== 429) return response;
      await response.arrayBuffer();
      await sleep(Number(response.headers.get("Retry-After")) * SECOND_MS);
    }
  },
};

await using stage = await startStage({
  policy: { families: { default: LIMIT }, hourly: { limit: 100_000 } },
  answer: (call) => call.json({ ok: true }),
});
// Loads the gateway's code, so that the side that runs first does not pay for that.
await (await stage.send("/v1/items/0")).arrayBuffer();

console.log(`${CALLS} parallel calls, burst ${LIMIT.burst}, ${LIMIT.perMinute} a minute: at least ${LEAST_MS} ms.`);
const rows: Record<string, object> = {};
for (const [name, wrap] of Object.entries(CLIENTS)) {
  const { headers } = await stage.createKey();
  let refusals = 0;
  const client = wrap(async (input, init) => {
    const response = await fetch(input, init);
    if (response.status === 429) refusals++;
    return response;
  });

  const startMs = performance.now();
  await Promise.all(
    Array.from({ length: CALLS }, async (_, id) => {
      const response = await client(`${stage.url}/v1/items/${id}`, { headers });
      const body = await response.text();
      if (!response.ok) throw new Error(`A call of the ${name} ended with ${response.status}: ${body}`);
    }),
  );
  const tookMs = performance.now() - startMs;
  rows[name] = { "429s": refusals, ms: Math.round(tookMs), "times the least": Number((tookMs / LEAST_MS).toFixed(3)) };
}
console.table(rows);
