import { passthroughId } from "../addresses.ts";
import type { Account, Credential, Key, Org } from "../history.ts";
import type { Platform } from "../platform/platform.ts";
import { type Amount, mayHaveOverage, type Quota, type Settings } from "../settings.ts";
import type { AdminClient } from "./admin-client.ts";
import { adjust, refund } from "./corrections.ts";
import type { Fleet } from "./fleet.ts";
import { amountPatches, lastingPatches } from "./patches.ts";
import { planOf } from "./plans.ts";
import { statedAmount } from "./policy.ts";
import { pathOf } from "./replies.ts";
import { randomLimit, randomRate } from "./rules.ts";

const DAY_MS = 86_400_000;

const CHANGES = {
  "key's settings": 6,
  "organization's settings": 4,
  "temporary limit": 4,
  credit: 5,
  suspension: 1,
  restriction: 2,
  reset: 3,
  revocation: 3,
  rotation: 1,
  expiry: 1,
};

/** Makes changes one at a time, and notes when each was asked for and confirmed. */
export class Operator {
  /** The current credential of each customer. */
  readonly current: Credential[] = [];
  /** Revoked, rotated out, or due to expire. Clients go on using them. */
  readonly former: Credential[] = [];
  /** That of a key which moves between two organizations of its own. In passthrough there is none. */
  roaming: Credential | undefined;
  readonly #roamedOrgs: Org[] = [];
  readonly #platform: Platform;
  readonly #admin: AdminClient;
  readonly #fleet: Fleet;
  #queue: Promise<void> = Promise.resolve();

  constructor(platform: Platform, admin: AdminClient, fleet: Fleet) {
    this.#platform = platform;
    this.#admin = admin;
    this.#fleet = fleet;
  }

  /** Resolves once all that was asked for is done. */
  get idle(): Promise<void> {
    return this.#queue;
  }

  async setUp(): Promise<void> {
    const { random } = this.#platform;
    for (const name of ["north", "south"]) {
      const org = this.#addOrg(name);
      if (random.chance(0.5)) await this.#changeSettings(org);
      for (let count = random.between(1, 3); count > 0; count--) this.current.push(await this.#issue(org));
    }
    if (this.#fleet.rules.auth === "passthrough") return;
    this.#roamedOrgs.push(this.#addOrg("east"), this.#addOrg("west"));
    this.roaming = await this.#issue(this.#roamedOrgs[0]);
    (this.roaming.key as Key).isRoaming = true;
  }

  enqueue(work: () => Promise<void>): void {
    this.#queue = this.#queue.then(work);
  }

  changeSomething(): void {
    const { random, injected } = this.#platform;
    this.enqueue(async () => {
      const customer = random.between(0, this.current.length - 1);
      const key = this.current[customer].key as Key;
      const either = random.pick([key, key.org]);
      const changes: Record<keyof typeof CHANGES, () => Promise<void>> = {
        "key's settings": () => this.#changeSettings(key),
        "organization's settings": () => this.#changeSettings(key.org),
        "temporary limit": () => this.#changeForAWhile(either),
        credit: () => this.#credit(key),
        suspension: () => this.#suspend(either, random.between(0, 3000)),
        restriction: () => this.#restrict(this.current[customer]),
        reset: () => this.#reset(key),
        revocation: () => this.#revoke(customer, key),
        rotation: () => this.#rotate(customer, key),
        expiry: () => this.#expire(customer, key),
      };
      const name = random.weighted({
        ...CHANGES,
        credit: this.#balances().length > 0 ? CHANGES.credit : 0,
        restriction: this.#fleet.rules.auth === "managed" ? CHANGES.restriction : 0,
        rotation: this.#fleet.rules.auth === "managed" ? CHANGES.rotation : 0,
      });
      injected.add(`operator: ${name}`);
      await changes[name]();
    });
  }

  changeRate(key: Key): void {
    const { random, injected } = this.#platform;
    this.enqueue(async () => {
      if (key.revoked) return;
      injected.add("operator: new rate during a flood");
      await this.#patch(key, { families: { reads: randomRate(random) } });
    });
  }

  upgradeSomeone(): void {
    const { random } = this.#platform;
    this.enqueue(() => {
      const key = random.pick(this.current).key as Key;
      return this.#patch(random.pick([key, key.org]), { tier: "pro" });
    });
  }

  suspendIfCurrent(credential: Credential, durationMs: number): void {
    const key = credential.key as Key;
    this.enqueue(async () => {
      if (this.current.includes(credential))
        await this.#suspend(this.#platform.random.pick([key, key.org]), durationMs);
    });
  }

  revokeIfCurrent(credential: Credential): void {
    this.enqueue(async () => {
      const customer = this.current.indexOf(credential);
      if (customer >= 0) await this.#revoke(customer, credential.key as Key);
    });
  }

  /** Refunds a call, adjusts a bill, or moves the roaming key to its other organization. */
  correctSomething(): void {
    const { random, injected } = this.#platform;
    this.enqueue(async () => {
      const { rules } = this.#fleet;
      const key = (this.roaming && random.chance(0.4) ? this.roaming : random.pick(this.current)).key as Key;
      const name = random.weighted({ refund: 5, adjustment: 3, move: key.isRoaming ? 6 : 0 });
      if (name !== "move" && !rules.budget && !rules.hasUnits) return;
      injected.add(`operator: ${name}`);
      const payer = key.isRoaming ? random.pick(this.#roamedOrgs) : key.org;
      if (name === "refund") await refund(this.#platform, this.#admin, key);
      else if (name === "adjustment") await adjust(this.#platform, this.#admin, rules, key, payer);
      else await this.#move(key);
    });
  }

  async readWebhooks(): Promise<void> {
    for (const org of this.#platform.history.orgs)
      org.finalWebhookIds = (await this.#admin.ask("GET", pathOf(org))).reply.webhookIds;
  }

  /** An `auth` function names the new organization by itself. */
  async #move(key: Key): Promise<void> {
    key.org = this.#roamedOrgs.find((org) => org !== key.org) as Org;
    if (this.#fleet.rules.auth === "managed") await this.#admin.ask("PATCH", pathOf(key), { org: key.org.name });
  }

  #newAccount(): Account {
    return { changes: [{ from: 0, to: 0, patch: {}, rules: this.#fleet.rules }], credits: [] };
  }

  #addOrg(name: string): Org {
    const org = { ...this.#newAccount(), name, endpoints: [] };
    this.#platform.history.orgs.push(org);
    return org;
  }

  /** In passthrough, each credential is an organization by itself. */
  async #issue(org: Org): Promise<Credential> {
    const { history, random } = this.#platform;
    const { auth } = this.#fleet.rules;
    let secret = random.hex(32);
    let id = auth === "passthrough" ? passthroughId(secret) : `customer-${history.keys.length}`;
    if (auth === "managed")
      ({ id, key: secret } = (await this.#admin.ask("POST", "/keys", { name: "Customer", org: org.name })).reply);
    const key: Key = {
      ...this.#newAccount(),
      id,
      org: auth === "passthrough" ? this.#addOrg(id) : org,
      resets: [],
      edits: [],
      refunds: [],
      adjustments: [],
    };
    history.keys.push(key);
    // Without records, what a credential has used is kept only once the origin has accepted it.
    if (auth === "passthrough") for (const account of [key, key.org]) await this.#patch(account, { tier: null });
    return { secret, key };
  }

  #changeSettings(account: Key | Org): Promise<void> {
    const { random } = this.#platform;
    const patches = random.pick([amountPatches, lastingPatches]);
    return this.#patch(account, random.pick(patches(random, this.#fleet.rules, kindOf(account))));
  }

  #changeForAWhile(account: Key | Org): Promise<void> {
    const { random, scheduler } = this.#platform;
    const patch = random.pick(amountPatches(random, this.#fleet.rules, kindOf(account)));
    return this.#patch(account, patch, scheduler.wallMs + random.between(2000, random.pick([30_000, 2 * DAY_MS])));
  }

  async #suspend(account: Key | Org, durationMs: number): Promise<void> {
    await this.#patch(account, { suspended: true });
    await this.#platform.scheduler.sleep(durationMs);
    await this.#patch(account, { suspended: false });
  }

  /** Its client goes on sending requests of any kind. */
  async #restrict(credential: Credential): Promise<void> {
    const { random, scheduler } = this.#platform;
    const key = credential.key as Key;
    const scopes = random.pick<Settings["scopes"]>([["read"], ["chat", "orders"], null]);
    const addresses = random.pick<Settings["addresses"]>([["192.0.2.1"], ["192.0.2.2/31"], null, null]);
    await this.#patch(key, { scopes, addresses });
    for (let count = 0; count < 10; count++) {
      await scheduler.sleep(random.between(0, 2500));
      this.#fleet.send(planOf(random, random.pick(["read", "write", "chat", "health", "create-webhook"]), credential));
    }
    await this.#patch(key, { scopes: null, addresses: null });
  }

  async #patch(account: Key | Org, patch: Settings, untilWallMs?: number): Promise<void> {
    const amounts = this.#fleet.rules.quotas
      .filter(({ name }) => patch.quotas?.[name] !== undefined)
      .map((quota) => [quota.name, patchedAmount(quota, patch.quotas?.[quota.name])]);
    const until = untilWallMs && new Date(untilWallMs).toISOString();
    const body = { ...patch, quotas: patch.quotas && Object.fromEntries(amounts), until };
    const mayLackTier = patch.tier === "pro" && !this.#fleet.rules.hasPro;
    // By the time of a repeat, `until` may have passed, and a tier that is not in the file may have gone.
    const allows = until || mayLackTier ? [400] : [];
    const { span, rules, isOk } = await this.#admin.ask("PATCH", pathOf(account), body, { allows });
    if (mayLackTier && !isOk) {
      const { reply } = await this.#admin.ask("GET", pathOf(account), undefined, { allows: [404] });
      if (reply.overrides?.tier !== "pro") return;
    }
    account.changes.push({ ...span, patch, untilWallMs, rules });
  }

  #balances(): Quota[] {
    return this.#fleet.rules.quotas.filter(({ window, scope }) => window === "never" && /key|org/.test(scope));
  }

  /** A payment's webhook may come twice, and a careless one with another amount. */
  async #credit(key: Key): Promise<void> {
    const { random, history, injected } = this.#platform;
    const quota = random.pick(this.#balances());
    const account = quota.scope === "key" ? key : key.org;
    const isTakenBack = random.chance(0.3);
    const size = Math.min(randomLimit(random, quota) ?? 1, 200_000);
    const amount = isTakenBack ? -Math.ceil(size / 4) : size;
    const reference = `payment-${this.#admin.calls}`;
    const send = (sent: number, allows: number[] = []) => {
      const body = { quota: quota.name, amount: statedAmount(quota, sent), reference };
      return this.#admin.ask("POST", `${pathOf(account)}/credits`, body, { allows, isHasty: true });
    };
    if (isTakenBack) injected.add("credit: negative");
    // An organization that nothing has named yet is not found.
    const { span, isOk } = await send(amount, isTakenBack ? [404, 422] : [404]);
    if (!isOk) return;
    account.credits.push({ ...span, quota: quota.name, amount });
    if (random.chance(0.5)) return;
    injected.add("operator: credit repeated");
    if (random.chance(0.7)) await send(amount);
    else if ((await send(2 * amount, [409])).reply.status !== 409) history.errors.push(`${reference} was used twice.`);
  }

  async #reset(key: Key): Promise<void> {
    const part = this.#platform.random.pick(["buckets", "window", "holds"]);
    const { span } = await this.#admin.ask("POST", `${pathOf(key)}/reset`, { [part]: true });
    key.resets.push({ ...span, part });
  }

  async #revoke(customer: number, key: Key): Promise<void> {
    key.revoked = (await this.#admin.ask("DELETE", pathOf(key))).span;
    this.#succeed(customer, await this.#issue(key.org));
  }

  async #rotate(customer: number, key: Key): Promise<void> {
    const { random, scheduler, history } = this.#platform;
    const graceSeconds = random.pick([0, 3, 20]);
    const [sentWallMs, stepsBefore] = [scheduler.wallMs, history.clockSteps.length];
    const { reply, span } = await this.#admin.ask("POST", `${pathOf(key)}/rotate`, { graceSeconds });
    key.edits.push(span);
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
    const { span } = await this.#admin.ask("PATCH", pathOf(key), { expiresAt: new Date(wallMs).toISOString() });
    key.edits.push(span);
    key.expiring = span;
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
}

/** A number alone would keep the overage that the quota has. */
function patchedAmount(quota: Quota, amount: Amount | "inherit" | undefined): unknown {
  const isPlain = typeof amount === "number" || amount === null;
  return isPlain && mayHaveOverage(quota) ? { limit: amount, usdEach: null } : statedAmount(quota, amount);
}

function kindOf(account: Key | Org): "key" | "org" {
  return "id" in account ? "key" : "org";
}
