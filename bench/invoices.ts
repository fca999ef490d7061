import { Command } from "commander";
import { type Gateway, startGateway } from "../test/e2e/harness/gateway.ts";
import { timeCli } from "./cli.ts";
import { figure, section } from "./report.ts";

const KEYS_PER_ORG = 2;
const IMPORTED_AT_ONCE = 400;
const CALLS_AT_ONCE = 20;

/** Each call costs 5 units, so an organization owes for 4. */
const policy = {
  brand: "Acme",
  importedKeys: true,
  units: { default: { each: 5 } },
  quotas: { credits: { per: "org", units: 0, every: "month" } },
  tiers: { pro: { quotas: { credits: { included: 6, usdEach: 0.25 } } } },
  outage: { deadlineMs: 10_000 },
};
const originWorker = { source: 'export default { fetch: () => new Response("{}") };' };

const { orgs: sizes } = new Command("npm run bench:invoices --")
  .description("Times `headgate invoice` for all customers on local workerd, and prints Markdown.")
  .option("--orgs <counts...>", "the sizes of the deployments", ["600", "6000"])
  .parse()
  .opts<{ orgs: string[] }>();

/** Every key makes one call. */
async function fill({ admin, url }: Gateway, orgs: number): Promise<void> {
  const keys = Array.from({ length: orgs * KEYS_PER_ORG }, (_, index) => ({
    key: `sk-benchmark-key-${index}`,
    org: `org-${index % orgs}`,
    tier: "pro",
  }));
  for (let start = 0; start < keys.length; start += IMPORTED_AT_ONCE)
    await admin("POST", "/keys/import", { keys: keys.slice(start, start + IMPORTED_AT_ONCE) });
  for (let start = 0; start < keys.length; start += CALLS_AT_ONCE) {
    const calls = keys.slice(start, start + CALLS_AT_ONCE).map(async ({ key }, index) => {
      // One address may present only so many keys that are new to the Worker.
      const headers = {
        authorization: `Bearer ${key}`,
        "cf-connecting-ip": `10.${start >> 16}.${(start >> 8) & 255}.${index}`,
      };
      const response = await fetch(`${url}/v1/items`, { headers });
      const body = await response.text();
      if (!response.ok) throw new Error(body);
    });
    await Promise.all(calls);
  }
}

async function secondsFor(orgs: number): Promise<number> {
  const gateway = await startGateway({ policy, originWorker });
  try {
    await fill(gateway, orgs);
    await gateway.runtime.restart();
    const { seconds, stdout } = await timeCli(gateway, "invoice", "--csv");
    const right = stdout.match(/,pro,true,true,1,0,1$/gm)?.length ?? 0;
    if (right !== orgs) throw new Error(`Only ${right} of ${orgs} invoices are exact and for $1.`);
    return seconds;
  } finally {
    await gateway.stop();
  }
}

const rows = [];
let firstMsEach: number | undefined;
for (const orgs of sizes.map(Number)) {
  const seconds = await secondsFor(orgs);
  const msEach = (seconds * 1000) / orgs;
  firstMsEach ??= msEach;
  rows.push({
    Organizations: figure(orgs),
    Seconds: figure(seconds, 1),
    "Each, ms": figure(msEach, 2),
    "Each, against the first row": figure(msEach / firstMsEach, 2),
  });
}
const note = `Local workerd with storage on disk. An organization has ${KEYS_PER_ORG} keys and owes overage, every object starts cold, and every invoice is checked.`;
console.log(section("An invoice run", note, rows));
