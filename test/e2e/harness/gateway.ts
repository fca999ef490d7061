import { randomBytes } from "node:crypto";
import type { Entry } from "./bundle.ts";
import { Runtime, type RuntimeOptions, type WorkerSpec } from "./runtime.ts";

const CLASSES = {
  HEADGATE_BUCKET: "Bucket",
  HEADGATE_KEY: "Key",
  HEADGATE_ORGANIZATION: "Organization",
  HEADGATE_REGISTRY: "Registry",
  HEADGATE_REPLAY: "Replay",
};

type Binding = keyof typeof CLASSES;

export interface GatewayOptions extends RuntimeOptions {
  /** A policy that JSON can carry. One with a function in it needs an `entry`. */
  policy?: object;
  /** Used without a `policy`. The default is the shipped gateway. */
  entry?: Entry;
  /** Such as `ORIGIN_URL`. `ADMIN_TOKEN` is random unless given. */
  vars?: Record<string, string>;
  /** All five by default. The address throttle is never bound. */
  bindings?: Binding[];
  /** A Worker to bind as the service `ORIGIN`. */
  originWorker?: Entry;
  /** How many copies of the gateway share the objects, each on its own port. */
  isolates?: number;
}

export interface Gateway {
  /** Kills, restarts, logs and the inspector. The Workers are named `gateway-0`, `gateway-1` and so on. */
  runtime: Runtime;
  /** The first of `urls`. */
  url: string;
  urls: string[];
  adminToken: string;
  /** Calls the admin API at a path such as `/keys`. Returns its JSON, and throws unless the status is 2xx. */
  admin<Reply = Record<string, unknown>>(method: string, path: string, body?: unknown): Promise<Reply>;
  /** Issues a key, in an organization of its own unless `fields` names one. */
  createKey(fields?: Record<string, unknown>): Promise<TestKey>;
  stop(): Promise<void>;
}

export interface TestKey {
  id: string;
  key: string;
  org: string;
  headers: { authorization: string };
}

/**
 * @example
 * const origin = await serveFetch(() => Response.json({ ok: true }));
 * const gateway = await startGateway({ policy, vars: { ORIGIN_URL: origin.url } });
 * const { headers } = await gateway.createKey({ hourlyLimit: 5 });
 * await fetch(`${gateway.url}/v1/things`, { headers });
 */
export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  const { policy, originWorker, isolates = 1, bindings = Object.keys(CLASSES) as Binding[] } = options;
  const entry = policy ? entryFor(policy) : (options.entry ?? { file: "src/worker.ts" });
  const vars = { ADMIN_TOKEN: randomBytes(32).toString("base64url"), ...options.vars };
  const copies = Array.from(
    { length: isolates },
    (_, index): WorkerSpec => ({
      name: `gateway-${index}`,
      entry,
      vars,
      objects: Object.fromEntries(bindings.map((binding) => [binding, CLASSES[binding]])),
      objectsIn: "gateway-0",
      services: originWorker && { ORIGIN: "origin" },
    }),
  );
  const origins = originWorker ? [{ name: "origin", entry: originWorker }] : [];
  const runtime = await Runtime.start([...copies, ...origins], options);
  const url = runtime.urlOf("gateway-0");

  async function admin<Reply>(method: string, path: string, body?: unknown): Promise<Reply> {
    const response = await fetch(`${url}/_headgate/api${path}`, {
      method,
      headers: { authorization: `Bearer ${vars.ADMIN_TOKEN}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text && JSON.parse(text);
  }

  async function createKey(fields: Record<string, unknown> = {}): Promise<TestKey> {
    const request = { name: "Test key", org: `org-${randomBytes(6).toString("hex")}`, ...fields };
    const { id, key } = await admin<{ id: string; key: string }>("POST", "/keys", request);
    return { id, key, org: request.org, headers: { authorization: `Bearer ${key}` } };
  }

  const urls = copies.map(({ name }) => runtime.urlOf(name));
  return { runtime, url, urls, adminToken: vars.ADMIN_TOKEN, admin, createKey, stop: () => runtime.stop() };
}

function entryFor(policy: object): Entry {
  return {
    source: `import { createGateway } from "./src/index.ts";
      export { ${Object.values(CLASSES).join(", ")} } from "./src/index.ts";
      export default createGateway(${JSON.stringify(policy)});`,
  };
}
