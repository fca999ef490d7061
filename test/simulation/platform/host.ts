import { append, type ObjectClass } from "../history.ts";
import { Invocation } from "./invocation.ts";
import { noteCall, noteRow } from "./lease-tap.ts";
import type { Platform } from "./platform.ts";
import type { ObjectInstance, Product } from "./product.ts";
import type { Timer } from "./scheduler.ts";
import { Storage } from "./storage.ts";

const HIBERNATE_AFTER_MS = 10_000;
const LATEST_ALARM_MS = 60_000;

/** The machine of one Durable Object: its storage, its alarm, and the instance that is in memory, if one is. */
export class Host {
  readonly objectClass: ObjectClass;
  readonly name: string;
  readonly storage: Storage;
  readonly #platform: Platform;
  readonly #product: Product;
  readonly #invocation: Invocation;
  #instance: Promise<ObjectInstance> | undefined;
  #usedAt = 0;
  #alarm: Timer | undefined;

  constructor(platform: Platform, product: Product, objectClass: ObjectClass, name: string) {
    this.objectClass = objectClass;
    this.name = name;
    this.#platform = platform;
    this.#product = product;
    this.#invocation = new Invocation(platform);
    this.storage = new Storage(platform.scheduler, {
      onRow: (row, value) => noteRow(platform, objectClass, row, value),
      onAlarmChange: () => this.#scheduleAlarm(),
    });
  }

  /** Values are copied both ways, as over RPC. The caller has copied `values`. */
  call(method: string, values: unknown[]): Promise<unknown> {
    return this.#invocation.run(async () => {
      try {
        const result = await (await this.#wake())[method](...values);
        noteCall(this.#platform, this.objectClass, method, values);
        return structuredClone(result);
      } catch (error) {
        this.#platform.history.errors.push(`${this.objectClass}.${method}: ${(error as Error).stack}`);
        throw error;
      }
    });
  }

  /** Drops the instance without warning. An eviction keeps all writes, and a crash only the confirmed ones. */
  restart(cause: "eviction" | "crash"): void {
    const { history, injected, scheduler } = this.#platform;
    const lostSince = cause === "crash" ? this.storage.loseUnconfirmed() : undefined;
    this.#instance = undefined;
    append(history.restarts, `${this.objectClass}/${this.name}`, { at: scheduler.now, lostSince });
    injected.add(lostSince === undefined ? `object: ${cause}` : "object: crash that lost unconfirmed writes");
  }

  #wake(): Promise<ObjectInstance> {
    const { scheduler, random, injected } = this.#platform;
    if (this.#instance && scheduler.now - this.#usedAt > HIBERNATE_AFTER_MS && random.chance(0.7)) {
      this.#instance = undefined;
      injected.add("object: hibernation");
    }
    this.#usedAt = scheduler.now;
    this.#instance ??= this.#construct();
    return this.#instance;
  }

  async #construct(): Promise<ObjectInstance> {
    const blocking: Promise<unknown>[] = [];
    const ctx = {
      id: { name: this.name },
      storage: this.storage,
      blockConcurrencyWhile: (work: () => Promise<unknown>) => blocking.push(work()),
    };
    const instance = new this.#product[this.objectClass](ctx, {});
    await Promise.all(blocking);
    return instance;
  }

  #scheduleAlarm(): void {
    const { scheduler, random, history } = this.#platform;
    const dueWallMs = this.storage.alarmWallMs;
    if (this.#alarm) this.#alarm.action = undefined;
    if (dueWallMs === null) return;
    const latenessMs = random.between(1, random.chance(0.2) ? LATEST_ALARM_MS : 20);
    this.#alarm = scheduler.after(Math.max(0, dueWallMs - scheduler.wallMs) + latenessMs, () => {
      if (scheduler.wallMs < dueWallMs) return this.#scheduleAlarm();
      this.storage.alarmWallMs = null;
      append(history.alarms, `${this.objectClass}/${this.name}`, scheduler.now);
      // `call` has recorded any error.
      this.call("alarm", []).catch(() => undefined);
    });
  }
}
