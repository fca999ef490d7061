import { DurableObject } from "cloudflare:workers";
import { type Bindings, bindingsBeside } from "./bindings.ts";

/** For `sweep`: something stays stored, and none of it will expire. */
export const NEVER = Number.POSITIVE_INFINITY;

/**
 * An object whose writes are confirmed before it answers. Its state is loaded on first use, and its storage is deleted
 * by alarm once there is nothing left to remember.
 */
export abstract class StoredObject<State> extends DurableObject<Bindings> {
  #state: State | undefined;
  #alarmAtMs = NEVER;

  constructor(ctx: DurableObjectState, env: Bindings) {
    super(ctx, bindingsBeside(ctx.id, env));
    void ctx.blockConcurrencyWhile(async () => {
      this.#alarmAtMs = (await ctx.storage.getAlarm()) ?? NEVER;
    });
  }

  protected abstract load(): State;

  /** Deletes what has expired. Returns when to do so again, or `undefined` if nothing at all is left. */
  protected abstract sweep(nowMs: number): number | undefined;

  protected get state(): State {
    this.#state ??= this.load();
    return this.#state;
  }

  protected get loaded(): State | undefined {
    return this.#state;
  }

  /** After rows were changed behind the state's back. */
  protected reload(): void {
    this.#state = undefined;
  }

  /** Whatever is put before the next `await` takes their place in the same write. */
  protected deleteRows(): void {
    for (const [row] of [...this.ctx.storage.kv.list()]) this.ctx.storage.kv.delete(row);
    this.reload();
  }

  /**
   * Deletes the database itself, so that no free page keeps its bytes. With no `await` between, what `start` writes is in
   * the same commit. The local runtime removes the file at once, so a kill there can still leave the object blank.
   */
  protected async wipe(start: () => void): Promise<void> {
    const deleting = [this.ctx.storage.deleteAll(), this.ctx.storage.deleteAlarm()];
    this.#alarmAtMs = NEVER;
    this.reload();
    start();
    await Promise.all(deleting);
  }

  /** Setting an alarm costs a row, so one that is early enough is left alone. */
  protected wakeBy(timeMs: number): void {
    if (timeMs >= this.#alarmAtMs) return;
    this.#alarmAtMs = timeMs;
    void this.ctx.storage.setAlarm(timeMs);
  }

  override async alarm(): Promise<void> {
    this.#alarmAtMs = NEVER;
    const nextSweepMs = this.sweep(Date.now());
    if (nextSweepMs !== undefined) return this.wakeBy(nextSweepMs);
    // Sweeping may have set an alarm, which goes with the rest.
    this.#alarmAtMs = NEVER;
    this.#state = undefined;
    await this.ctx.storage.deleteAll();
  }
}
