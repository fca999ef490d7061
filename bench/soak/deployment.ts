import { randomBytes } from "node:crypto";
import { type AdminClient, adminClient, type TestKey } from "../../test/e2e/harness/admin.ts";
import { CLASSES } from "../../test/e2e/harness/gateway.ts";
import { Runtime, serveNode } from "../../test/e2e/harness/index.ts";
import { SoakOrigin } from "./origin.ts";
import { paced } from "./pace.ts";

const KEYS_PER_ORG = 20;

export interface Customer extends TestKey {
  /** The usage of the calls that it read to their end. */
  confirmedTokens: number;
  /** The most that its other calls can have cost. */
  doubtfulTokens: number;
}

export interface Deployment extends AdminClient, AsyncDisposable {
  runtime: Runtime;
  url: string;
  adminToken: string;
  origin: SoakOrigin;
  customers: Customer[];
}

/** The shipped gateway and policy. The objects run in a Worker of their own, so the gateway's heap is its own. */
export async function deploy(): Promise<Deployment> {
  await using unfinished = new AsyncDisposableStack();
  const origin = new SoakOrigin();
  const server = await serveNode(origin.handle);
  unfinished.defer(server.stop);
  const adminToken = randomBytes(32).toString("base64url");
  const worker = { entry: { file: "src/worker.ts" }, objects: CLASSES, objectsIn: "objects" };
  const runtime = await Runtime.start(
    [
      { ...worker, name: "gateway", vars: { ORIGIN_URL: server.url, ADMIN_TOKEN: adminToken } },
      { ...worker, name: "objects" },
    ],
    { inspector: true },
  );
  unfinished.defer(() => runtime.stop());
  const started = unfinished.move();
  const url = runtime.urlOf("gateway");
  const admin = adminClient(url, adminToken);
  return {
    runtime,
    url,
    adminToken,
    origin,
    customers: [],
    ...admin,
    [Symbol.asyncDispose]: () => started.disposeAsync(),
  };
}

/** Issues keys until there are `total`, and returns the new ones. */
export async function addCustomers(deployment: Deployment, total: number, perSecond: number): Promise<Customer[]> {
  const { customers, admin, createKey } = deployment;
  const before = customers.length;
  // Two weeks off, so that no budget cycle ends during the run.
  const resetDay = ((new Date().getUTCDate() + 13) % 28) + 1;
  await paced({ count: total - before, perSecond, atOnce: 4 }, async (offset) => {
    const index = before + offset;
    const org = `org-${Math.floor(index / KEYS_PER_ORG)}`;
    if (index % KEYS_PER_ORG === 0) await admin("PATCH", `/orgs/${org}`, { resetDay });
    customers.push({ ...(await createKey({ org })), confirmedTokens: 0, doubtfulTokens: 0 });
  });
  return customers.slice(before);
}
