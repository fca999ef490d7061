import { DurableObject } from "cloudflare:workers";
import { type BucketLimit, type BucketState, isSameLimit, msUntilFull, refill, take } from "../core/bucket.ts";
import { addDemand, type Demand } from "../core/demand.ts";
import { DAY_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import type { Bindings } from "./bindings.ts";
import { assertReadable } from "./store.ts";

const FORMAT = 1;
const ROW = "bucket";

/** A bucket that is full again within this has nothing worth a row: hibernation comes later than that. */
const UNSAVED_REFILL_MS = SECOND_MS;

/** A caller that pauses for less than this keeps its row, which is cheaper than deleting it and starting anew. */
const KEEP_FULL_MS = 10 * MINUTE_MS;

/** Buckets fail open, so an answer need not wait for its write to reach other machines. */
const UNCONFIRMED = { allowUnconfirmed: true } as const;

export interface Draw extends BucketLimit {
  readonly cost: number;
  readonly isObserved: boolean;
}

/** Holds no absolute time, because the Worker's clock is not this object's. */
export interface DrawResult {
  readonly admitted: boolean;
  readonly levelUnits: number;
  /** How long until refilling resumes; 0 unless this object's clock has stepped back. */
  readonly stalledMs: number;
  readonly demand?: Demand;
}

/** The requests that one caller may still make in one family. */
export class Bucket extends DurableObject<Bindings> {
  #bucket: BucketState | undefined;
  #isSaved: boolean;
  #demand: Demand | undefined;

  constructor(ctx: DurableObjectState, env: Bindings) {
    super(ctx, env);
    const row = ctx.storage.kv.get<BucketState & { format: number }>(ROW);
    assertReadable(row?.format, FORMAT);
    this.#bucket = row;
    this.#isSaved = row !== undefined;
  }

  /** Returns a `DrawResult` for each draw, as JSON: the runtime hands back text sooner than it does objects. */
  take(draws: readonly Draw[]): string {
    const nowMs = Date.now();
    const before = this.#bucket;
    const results = draws.map((draw) => this.#draw(draw, nowMs));
    const after = this.#bucket as BucketState;
    const hasNewNumbers = before !== undefined && !isSameLimit(before, after);
    if (hasNewNumbers || results.some((result) => result.admitted)) {
      // A row with old numbers must go even if the bucket is full: after a restart it would refill at the old rate.
      if (msUntilFull(after, nowMs) > UNSAVED_REFILL_MS || (hasNewNumbers && this.#isSaved)) this.#save(after, nowMs);
    }
    return JSON.stringify(results);
  }

  /** The level under `limit`, and the wait until it is full, without taking anything. */
  peek(limit: BucketLimit): { bucket: BucketState; fullInMs: number } {
    const nowMs = Date.now();
    const bucket = refill(this.#bucket, limit, nowMs);
    return { bucket, fullInMs: msUntilFull(bucket, nowMs) };
  }

  async reset(): Promise<void> {
    this.#bucket = undefined;
    this.#isSaved = false;
    await this.ctx.storage.deleteAll();
  }

  override async alarm(): Promise<void> {
    const nowMs = Date.now();
    if (this.#bucket && msUntilFull(this.#bucket, nowMs) > 0) this.#wakeWhenIdle(this.#bucket, nowMs);
    else await this.reset();
  }

  #draw(draw: Draw, nowMs: number): DrawResult {
    const { admitted, bucket } = take(this.#bucket, draw, draw.cost, nowMs);
    this.#bucket = bucket;
    const result = { admitted, levelUnits: bucket.levelUnits, stalledMs: bucket.atMs - nowMs };
    if (!draw.isObserved) return result;
    this.#demand = addDemand(this.#demand, draw.perMinute, draw.cost, nowMs);
    return { ...result, demand: this.#demand };
  }

  #save(bucket: BucketState, nowMs: number): void {
    void this.ctx.storage.put(ROW, { format: FORMAT, ...bucket }, UNCONFIRMED);
    if (!this.#isSaved) this.#wakeWhenIdle(bucket, nowMs);
    this.#isSaved = true;
  }

  #wakeWhenIdle(bucket: BucketState, nowMs: number): void {
    // Capped, because new numbers can fill in a moment a bucket that would have taken years.
    const waitMs = Math.min(msUntilFull(bucket, nowMs), DAY_MS) + KEEP_FULL_MS;
    void this.ctx.storage.setAlarm(nowMs + waitMs, UNCONFIRMED);
  }
}
