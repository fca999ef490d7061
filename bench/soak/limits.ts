import { type IncomingMessage, request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { inParallel, tally } from "../../test/e2e/harness/client.ts";
import { figure, section } from "../report.ts";
import type { Deployment } from "./deployment.ts";
import type { Findings } from "./findings.ts";
import { MEGABYTE } from "./gauges.ts";

const AT_ONCE = 20;
const QUICK_MS = 3000;
const DEADLINE_MS = 30_000;
const BLOCK = Buffer.alloc(64 * 1024, " ");

interface Excess {
  name: string;
  method?: string;
  path: string;
  isAdmin?: boolean;
  headers?: Record<string, string>;
  json?: unknown;
  /** Blank bytes to send. With a greater `content-length`, the client then waits, so only a refusal can end it. */
  blankBytes?: number;
  /** The first is due to a lone request. Several at once may also fill the isolate's allowance for buffers. */
  refusals: string[];
}

const listOf = (length: number) => Array.from({ length }, (_, index) => `item-${index}`);
const declaring = (bytes: number) => ({ headers: { "content-length": String(bytes) }, blankBytes: BLOCK.length });

const EXCESSES: Excess[] = [
  {
    name: "Metered body over 16 MiB, declared",
    path: "/v1/chat",
    ...declaring(16 * MEGABYTE + 1),
    refusals: ["request_too_large"],
  },
  {
    name: "Metered body over 16 MiB, chunked",
    path: "/v1/chat",
    blankBytes: 16 * MEGABYTE + 1,
    refusals: ["request_too_large", "busy"],
  },
  {
    name: "Webhook body over 16 MiB",
    path: "/v1/webhooks",
    ...declaring(16 * MEGABYTE + 1),
    refusals: ["request_too_large"],
  },
  {
    name: "Over 20 event types",
    path: "/v1/webhooks",
    json: { events: listOf(50_000) },
    refusals: ["too_many_event_types"],
  },
  {
    name: "Credential over 8,192 characters",
    path: "/v1/search",
    headers: { authorization: `Bearer ${"k".repeat(8193)}` },
    refusals: ["invalid_api_key"],
  },
  {
    name: "Admin body over 1 MiB",
    path: "/keys",
    isAdmin: true,
    ...declaring(MEGABYTE + 1),
    refusals: ["request_too_large"],
  },
  {
    name: "Import of over 500 keys",
    path: "/keys/import",
    isAdmin: true,
    json: { keys: listOf(501) },
    refusals: ["invalid_request"],
  },
  {
    name: "List of over 10,000 webhook ids",
    method: "PUT",
    path: "/orgs/org-0/webhooks",
    isAdmin: true,
    json: { ids: listOf(10_001) },
    refusals: ["invalid_request"],
  },
];

/** Sends input past each stated limit, alone and then twenty at once. */
export async function exceedLimits(deployment: Deployment, findings: Findings): Promise<string> {
  const rows: Record<string, string>[] = [];
  const failed: string[] = [];
  for (const excess of EXCESSES) {
    const { headers } = await deployment.createKey();
    const alone = await send(deployment, excess, headers);
    const together = await inParallel(AT_ONCE, () => send(deployment, excess, headers));
    const slowestMs = Math.max(...together.map(({ ms }) => ms));
    const areRefused =
      alone.code === excess.refusals[0] && together.every(({ code }) => excess.refusals.includes(code));
    if (!areRefused || Math.max(alone.ms, slowestMs) > QUICK_MS) failed.push(excess.name);
    const counts = Object.entries(tally(together.map(({ code }) => code)));
    rows.push({
      Input: excess.name,
      Alone: alone.code,
      "Alone, ms": figure(alone.ms),
      "Twenty at once": counts.map(([code, count]) => `${count} ${code}`).join(", "),
      "Slowest, ms": figure(slowestMs),
    });
  }
  findings.add(
    "Input past a limit is refused within 3 s",
    failed.length === 0,
    failed.join("; ") || `all ${rows.length} kinds`,
  );
  return section("Input past the limits", "Times include the upload.", rows);
}

async function send({ url, adminToken }: Deployment, excess: Excess, keyHeaders: Record<string, string>) {
  const startedMs = performance.now();
  const credential = excess.isAdmin ? { authorization: `Bearer ${adminToken}` } : keyHeaders;
  const outgoing = request(url + (excess.isAdmin ? "/_headgate/api" : "") + excess.path, {
    method: excess.method ?? "POST",
    headers: { "content-type": "application/json", ...credential, ...excess.headers },
    agent: false,
    signal: AbortSignal.timeout(DEADLINE_MS),
  });
  const answer = new Promise<IncomingMessage>((resolve, reject) =>
    outgoing.on("response", resolve).on("error", reject),
  );
  if (excess.blankBytes) Readable.from(blocks(excess.blankBytes)).pipe(outgoing, { end: false });
  else outgoing.end(JSON.stringify(excess.json));
  const code: string = await answer
    .then(async (response) => JSON.parse(await text(response)).code ?? String(response.statusCode))
    .catch((error) => error.code ?? error.name);
  outgoing.destroy();
  return { code, ms: performance.now() - startedMs };
}

function* blocks(bytes: number): Generator<Buffer> {
  for (let left = bytes; left > 0; left -= BLOCK.length) yield BLOCK.subarray(0, left);
}
