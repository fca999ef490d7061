import type { Credential, Key, KeySettings, Org, OrgSettings, Rules, Span } from "../history.ts";
import { Invocation } from "../platform/invocation.ts";
import type { Network } from "../platform/network.ts";
import type { Platform } from "../platform/platform.ts";
import type { Product, Worker } from "../platform/product.ts";
import type { Fleet } from "./fleet.ts";
import { policyOf, randomBudget, randomHourlyLimit, randomRate } from "./policy.ts";

const ADMIN_TOKEN = "simulated-admin-token-0123456789abcdef";
const DAY_MS = 86_400_000;

/** Makes changes through the real admin API, one at a time, and notes when each was asked for and confirmed. */
export class Operator {
  /** The current credential of each customer. */
  readonly current: Credential[] = [];
  /** Revoked, rotated out, or due to expire. Clients go on using them. */
  readonly former: Credential[] = [];
  calls = 0;
  readonly #platform: Platform;
  readonly #product: Product;
  readonly #fleet: Fleet;
  readonly #workers = new Map<Rules, Worker>();
  readonly #env: object;
  #queue: Promise<void> = Promise.resolve();

  constructor(platform: Platform, product: Product, network: Network, fleet: Fleet) {
    this.#platform = platform;
    this.#product = product;
    this.#fleet = fleet;
    this.#env = { ...network.bindings(), ADMIN_TOKEN };
  }

  async setUp(): Promise<void> {
    const { history, random } = this.#platform;
    for (const name of ["north", "south"]) {
      const org: Org = { name, versions: [{ from: 0, to: 0, settings: {} }], endpoints: [] };
      history.orgs.push(org);
      if (random.chance(0.5)) await this.#changeOrg(org);
      for (let count = random.between(1, 3); count > 0; count--) this.current.push(await this.#issue(org));
    }
  }

  changeSomething(): void {
    const { random, injected } = this.#platform;
    this.#queue = this.#queue.then(async () => {
      const customer = random.between(0, this.current.length - 1);
      const key = this.current[customer].key as Key;
      const changes = {
        "key's limits": () => this.#changeKey(key),
        "organization's settings": () => this.#changeOrg(key.org),
        reset: () => this.#reset(key),
        revocation: () => this.#revoke(customer, key),
        rotation: () => this.#rotate(customer, key),
        expiry: () => this.#expire(customer, key),
      };
      const weights = {
        "key's limits": 8,
        "organization's settings": 4,
        reset: 3,
        revocation: 3,
        rotation: 1,
        expiry: 1,
      };
      const name = random.weighted(weights);
      injected.add(`policy: ${name}`);
      await changes[name]();
    });
  }

  changeRate(key: Key): void {
    const { random, injected } = this.#platform;
    this.#queue = this.#queue.then(async () => {
      if (key.revoked) return;
      injected.add("policy: new rate during a flood");
      await this.#patchKey(key, { families: { reads: randomRate(random) } });
    });
  }

  revokeIfCurrent(credential: Credential): void {
    this.#queue = this.#queue.then(async () => {
      const customer = this.current.indexOf(credential);
      if (customer >= 0) await this.#revoke(customer, credential.key as Key);
    });
  }

  async readBooks(): Promise<void> {
    await this.#queue;
    const { keys, orgs } = this.#platform.history;
    for (const key of keys) {
      const { days } = (await this.#ask("GET", `/keys/${key.id}/usage`)).reply;
      key.finalUsage = new Map(days.map(({ date, tokens }) => [Date.parse(date) / DAY_MS, tokens]));
    }
    for (const org of orgs) org.finalWebhookIds = (await this.#ask("GET", `/orgs/${org.name}`)).reply.webhookIds;
  }

  async #issue(org: Org): Promise<Credential> {
    const { reply, span, rules } = await this.#ask("POST", "/keys", { name: "Customer", org: org.name });
    const key: Key = { id: reply.id, org, versions: [{ ...span, rules, settings: {} }], resets: [] };
    this.#platform.history.keys.push(key);
    return { secret: reply.key, key };
  }

  async #changeKey(key: Key): Promise<void> {
    const { random } = this.#platform;
    const { hourly, budget } = this.#fleet.rules;
    const patches: KeySettings[] = [
      { families: { reads: random.chance(0.8) ? randomRate(random) : null } },
      { tier: random.pick(["pro", null]) },
    ];
    if (hourly) patches.push({ hourlyLimit: random.chance(0.8) ? randomHourlyLimit(random) : null });
    if (budget)
      patches.push({ tokenBudget: random.pick([randomBudget(random), randomBudget(random), null, "inherit"]) });
    await this.#patchKey(key, random.pick(patches));
  }

  async #patchKey(key: Key, patch: KeySettings): Promise<void> {
    const { span, rules } = await this.#ask("PATCH", `/keys/${key.id}`, patch);
    key.versions.push({ ...span, rules, settings: { ...key.versions.at(-1)?.settings, ...patch } });
  }

  async #changeOrg(org: Org): Promise<void> {
    const { random } = this.#platform;
    const patch = random.pick<OrgSettings>([
      { resetDay: random.pick([1, 2, 15, 28, 29, 30, 31]) },
      { tier: random.pick(["pro", null]) },
      { maxStreams: random.pick([1, 3, null]), maxWebhooks: random.pick([2, 8, null]) },
    ]);
    const { span } = await this.#ask("PATCH", `/orgs/${org.name}`, patch);
    org.versions.push({ ...span, settings: { ...org.versions.at(-1)?.settings, ...patch } });
  }

  async #reset(key: Key): Promise<void> {
    const part = this.#platform.random.pick(["buckets", "window", "holds"]);
    const { span } = await this.#ask("POST", `/keys/${key.id}/reset`, { [part]: true });
    key.resets.push({ ...span, part });
  }

  async #revoke(customer: number, key: Key): Promise<void> {
    key.revoked = (await this.#ask("DELETE", `/keys/${key.id}`)).span;
    this.#succeed(customer, await this.#issue(key.org));
  }

  async #rotate(customer: number, key: Key): Promise<void> {
    const { random, scheduler, history } = this.#platform;
    const graceSeconds = random.pick([0, 3, 20]);
    const [sentWallMs, stepsBefore] = [scheduler.wallMs, history.clockSteps.length];
    const { reply, span } = await this.#ask("POST", `/keys/${key.id}/rotate`, { graceSeconds });
    const blurMs = history.clockSteps.slice(stepsBefore).reduce((sum, { byMs }) => sum + Math.abs(byMs), 0);
    const ending = {
      toldAt: span.to,
      earliestWallMs: sentWallMs + graceSeconds * 1000 - blurMs,
      latestWallMs: scheduler.wallMs + graceSeconds * 1000 + blurMs,
    };
    this.#endCredentials(key, ending);
    this.#succeed(customer, { secret: reply.key, key });
  }

  async #expire(customer: number, key: Key): Promise<void> {
    const { random, scheduler } = this.#platform;
    const wallMs = scheduler.wallMs + random.between(1000, 20_000);
    const { span } = await this.#ask("PATCH", `/keys/${key.id}`, { expiresAt: new Date(wallMs).toISOString() });
    this.#endCredentials(key, { toldAt: span.to, earliestWallMs: wallMs, latestWallMs: wallMs });
    this.#succeed(customer, await this.#issue(key.org));
  }

  /** A credential that was already ending may now end sooner. */
  #endCredentials(key: Key, ending: NonNullable<Credential["ending"]>): void {
    for (const credential of [...this.current, ...this.former].filter((other) => other.key === key)) {
      const before = credential.ending ?? ending;
      credential.ending = { ...before, earliestWallMs: Math.min(before.earliestWallMs, ending.earliestWallMs) };
    }
  }

  #succeed(customer: number, successor: Credential): void {
    this.former.push(this.current[customer]);
    this.current[customer] = successor;
  }

  async #ask(method: string, path: string, body?: object) {
    const { scheduler } = this.#platform;
    const from = scheduler.now;
    const invocation = new Invocation(this.#platform);
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": "application/json" };
    const request = new Request(`https://api.example/_headgate/api${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    const { rules } = this.#fleet;
    const worker = this.#workers.get(rules) ?? this.#product.createGateway(policyOf(rules));
    this.#workers.set(rules, worker);
    this.calls++;
    const response = await invocation.run(() => worker.fetch(request, this.#env, invocation));
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return { reply: JSON.parse(text), span: { from, to: scheduler.now } satisfies Span, rules };
  }
}
