import { type Address, append, type ObjectClass } from "../history.ts";
import { REGISTRY } from "../live.ts";
import { copy } from "./copy.ts";
import { type Claims, noteCall, noteClaims, noteRow } from "./insides.ts";
import { Invocation } from "./invocation.ts";
import type { Platform } from "./platform.ts";
import type { ObjectInstance, Product } from "./product.ts";
import type { Timer } from "./scheduler.ts";
import { noteSettingsArrived } from "./settings-calls.ts";
import { Storage } from "./storage.ts";

const HIBERNATE_AFTER_MS = 10_000;
const LATEST_ALARM_MS = 60_000;

const ENV = { ALERT_URL: "https://alerts.example/", ALERT_SECRET: `whsec_${"A".repeat(32)}` };

/** The machine of one Durable Object: its storage, its alarm, and the instance that is in memory, if one is. */
export class Host {
  readonly address: Address;
  readonly storage: Storage;
  readonly #platform: Platform;
  readonly #product: Product;
  readonly #env: object;
  /** The life of the instance. When that ends, so does all that it was doing. */
  #invocation: Invocation;
  #instance: Promise<ObjectInstance> | undefined;
  /** The calls that it has yet to answer, and how to break each. One that waits for news has its `caller`. */
  readonly #open = new Set<{ caller?: Invocation; breakOff: (error: Error) => void }>();
  #claims: Claims = new Map();
  #usedAt = 0;
  #alarm: Timer | undefined;
  #isAlarmRunning = false;
  /** When the alarm would run if it were on time. */
  #alarmDueAt = Number.POSITIVE_INFINITY;

  constructor(platform: Platform, product: Product, address: Address, bindings: object) {
    const { history, scheduler } = platform;
    this.address = address;
    this.#platform = platform;
    this.#product = product;
    this.#env = { ...ENV, ...bindings };
    this.#invocation = new Invocation(platform, { object: address });
    this.storage = new Storage(scheduler, {
      onRow: (row, value) => noteRow(platform, address, row, value),
      onErased: () => append(history.erasures, address, scheduler.now),
      onAlarmChange: () => {
        this.#alarmDueAt = (this.storage.alarmWallMs ?? Number.POSITIVE_INFINITY) - scheduler.wallOffsetMs;
        this.scheduleAlarm();
      },
    });
  }

  /** Values are copied both ways, as over RPC. The caller has copied `values`. A restart breaks the call. */
  async call(method: string, values: unknown[], caller?: Invocation): Promise<unknown> {
    const instance = this.#wake();
    const { promise: answered, resolve, reject: breakOff } = Promise.withResolvers();
    const open = { caller, breakOff };
    this.#open.add(open);
    this.#invocation.run(() => this.#run(instance, method, values)).then(resolve, breakOff);
    try {
      return await answered;
    } finally {
      this.#open.delete(open);
      if (!caller) this.#usedAt = this.#platform.scheduler.now;
    }
  }

  /** Drops the instance without warning. A crash also loses the writes that were not confirmed. */
  restart(cause: "eviction" | "crash" | "hibernation before a late alarm"): void {
    const { history, injected, scheduler } = this.#platform;
    const lostSince = cause === "crash" ? this.storage.loseUnconfirmed() : undefined;
    this.#drop();
    append(history.restarts, this.address, { at: scheduler.now, savedAt: this.storage.savedAt, lostSince });
    injected.add(lostSince === undefined ? `object: ${cause}` : "object: crash that lost unconfirmed writes");
  }

  async #run(loading: Promise<ObjectInstance>, method: string, values: unknown[]): Promise<unknown> {
    try {
      const instance = await loading;
      const since = this.#platform.scheduler.nextInstant();
      noteSettingsArrived(this.#platform, this.address, method, values);
      const answer = instance[method](...values);
      // A ledger has changed by now, though it may yet wait for others before it answers.
      const result = this.address.startsWith("Replay/") ? await answer : answer;
      if (this.address.startsWith("Replay/")) this.#claims = noteClaims(this.#platform, this, this.#claims);
      noteCall(this.#platform, this.address, method, values, since);
      return copy(await result);
    } catch (error) {
      this.#platform.history.errors.push(`${this.address}, ${method}: ${(error as Error).stack}`);
      throw error;
    }
  }

  #drop(): void {
    this.#instance = undefined;
    this.#invocation.end();
    this.#invocation = new Invocation(this.#platform, { object: this.address });
    for (const { breakOff } of this.#open) breakOff(new Error("The object restarted."));
    this.#open.clear();
  }

  #wake(): Promise<ObjectInstance> {
    const { scheduler, random, injected } = this.#platform;
    const hibernatesAt = this.#usedAt + HIBERNATE_AFTER_MS;
    for (const open of this.#open) if (open.caller?.isAlive === false) this.#open.delete(open);
    if (this.#instance && this.#open.size === 0 && scheduler.now > hibernatesAt && random.chance(0.7)) {
      if (this.#alarmDueAt < hibernatesAt) this.restart("hibernation before a late alarm");
      else injected.add("object: hibernation");
      this.#drop();
    }
    this.#usedAt = scheduler.now;
    this.#instance ??= this.#invocation.run(() => this.#construct());
    return this.#instance;
  }

  async #construct(): Promise<ObjectInstance> {
    const slash = this.address.indexOf("/");
    const blocking: Promise<unknown>[] = [];
    const ctx = {
      id: { name: this.address.slice(slash + 1) },
      storage: this.storage,
      blockConcurrencyWhile: (work: () => Promise<unknown>) => blocking.push(work()),
    };
    const instance = new this.#product[this.address.slice(0, slash) as ObjectClass](ctx, this.#env);
    await Promise.all(blocking);
    return instance;
  }

  /** An alarm is often late while there are faults. It waits for the one before it to finish. */
  scheduleAlarm(): void {
    const { scheduler, random, history, isCalm } = this.#platform;
    const dueWallMs = this.storage.alarmWallMs;
    if (this.#alarm) this.#alarm.action = undefined;
    if (dueWallMs === null || this.#isAlarmRunning) return;
    const latenessMs = random.between(1, !isCalm && random.chance(0.2) ? LATEST_ALARM_MS : 20);
    const dueAt = scheduler.now + Math.max(0, dueWallMs - scheduler.wallMs);
    if (this.address === REGISTRY && latenessMs > 20)
      history.live.lateAlarms.push({ from: dueAt, to: dueAt + latenessMs });
    this.#alarm = scheduler.after(dueAt + latenessMs - scheduler.now, () => {
      // A step of the clock past its time does not bring it forward.
      const overdueMs = scheduler.wallMs - dueWallMs;
      if (this.address === REGISTRY && overdueMs > latenessMs)
        history.live.lateAlarms.push({ from: scheduler.now - overdueMs, to: scheduler.now });
      if (overdueMs < 0) this.scheduleAlarm();
      else void this.#runAlarm(dueWallMs);
    });
  }

  /** One that a restart breaks off runs again. `call` has recorded any other error. */
  async #runAlarm(dueWallMs: number): Promise<void> {
    this.storage.takeAlarm();
    this.#isAlarmRunning = true;
    const running = this.call("alarm", []);
    const life = this.#invocation;
    this.#alarmDueAt = Number.POSITIVE_INFINITY;
    await running.catch(() => life.isAlive || this.storage.setAlarm(dueWallMs));
    this.#isAlarmRunning = false;
    this.scheduleAlarm();
  }
}
