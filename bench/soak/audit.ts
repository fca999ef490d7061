import { setTimeout as sleep } from "node:timers/promises";
import { figure } from "../report.ts";
import type { Deployment } from "./deployment.ts";
import type { Findings } from "./findings.ts";
import { paced } from "./pace.ts";

const PAGE_KEYS = 100;
const LEASE_MS = 61_000;

/** Time enough to notice a silent disconnect, and too little for expiry to hide a lease that was never released. */
const RELEASE_MS = 25_000;

interface Budget {
  used: number;
  holds: number;
}

/** Once the traffic has stopped, holds the gateway's books against the clients' own. */
export async function audit(deployment: Deployment, killedAtMs: number, perSecond: number, findings: Findings) {
  const { customers, admin, origin, runtime } = deployment;
  await sleep(Math.max(RELEASE_MS, killedAtMs + LEASE_MS - performance.now()));

  const orgs = [...new Set(customers.map(({ org }) => org))];
  let slots = 0;
  await paced({ count: orgs.length, perSecond, atOnce: 4 }, async (index) => {
    const { openStreams } = await admin<{ openStreams: number }>("GET", `/orgs/${orgs[index]}`);
    slots += openStreams;
  });
  findings.add("No stream slot is left", slots === 0, `${slots} in ${figure(orgs.length)} organizations`);
  findings.add("No stream is left open at the origin", origin.openStreams === 0, `${origin.openStreams} are`);
  findings.add("No idempotent call runs twice", origin.reruns === 0, `${origin.reruns} did`);

  const budgets = await readBudgets(deployment, perSecond);
  const books = customers.map((customer) => ({ ...customer, ...(budgets.get(customer.id) as Budget) }));
  const holds = books.reduce((sum, key) => sum + key.holds, 0);
  findings.add("No hold is left", holds === 0, `${holds} on ${figure(budgets.size)} keys`);

  const confirmedTokens = books.reduce((sum, key) => sum + key.confirmedTokens, 0);
  const short = books.filter((key) => key.used < key.confirmedTokens);
  findings.add(
    "No confirmed charge is lost",
    confirmedTokens > 0 && short.length === 0,
    `${short.length} keys short, of ${figure(confirmedTokens)} tokens`,
  );

  // A settlement that was put off, and then died with the runtime, is rightly charged as its hold.
  const deferrals = runtime.logs.filter((line) => line.includes('"failed_deferred"')).join("\n");
  const over = books.filter(
    (key) => key.used > key.confirmedTokens + key.doubtfulTokens && !deferrals.includes(key.id),
  );
  const exact = books.filter((key) => key.used > 0 && key.used === key.confirmedTokens);
  findings.add(
    "No key is overcharged",
    over.length === 0,
    `${over.length} are; ${figure(exact.length)} match to the token`,
  );
}

async function readBudgets({ admin, customers }: Deployment, perSecond: number): Promise<Map<string, Budget>> {
  type Page = { keys: { id: string; budget: Budget }[]; nextCursor: string | null };
  const budgets = new Map<string, Budget>();
  let cursor: string | null = "";
  for (let pages = 0; cursor !== null && pages <= customers.length / PAGE_KEYS; pages++) {
    const asking: Promise<Page> = admin("GET", `/keys?limit=${PAGE_KEYS}&cursor=${cursor}`);
    const [page] = await Promise.all([asking, sleep((PAGE_KEYS / perSecond) * 1000)]);
    for (const { id, budget } of page.keys) budgets.set(id, budget);
    cursor = page.nextCursor;
  }
  return budgets;
}
