import { DurableObject } from "cloudflare:workers";
import { type BucketLimit, type BucketState, isSameLimit, msUntilFull, take } from "../core/bucket.ts";
import { addDemand, type Demand } from "../core/demand.ts";
import { type BucketTerms, compareRevisions, type Revisions, Takes, under } from "../core/takes.ts";
import { DAY_MS, isWithin, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import type { Bindings } from "./bindings.ts";
import { assertReadable } from "./store.ts";

const FORMAT = 1;
const ROW = "bucket";

/** A bucket that is full again within this has nothing worth a row: hibernation comes later than that. */
const UNSAVED_REFILL_MS = SECOND_MS;

/** A take within this long of the last write is saved later: by the next take after that, or else by an alarm. */
const SAVE_EVERY_MS = SECOND_MS;

/** Well within the 10 s of quiet after which an object hibernates. A timer would keep it awake, and billed. */
const SAVE_ALARM_MS = 5 * SECOND_MS;

/** A bucket that is full again within this needs no such alarm: it is full before it can hibernate. */
const REFILLED_AWAKE_MS = 9 * SECOND_MS;

/** The alarm costs about three rows, so this many takes of a burst are cheaper saved one by one. */
const EARLY_SAVES = 3;

/** A caller that pauses for less than this keeps its row, which is cheaper than deleting it and starting anew. */
const KEEP_FULL_MS = 10 * MINUTE_MS;

/** Buckets fail open, so an answer need not wait for its write to reach other machines. */
const UNCONFIRMED = { allowUnconfirmed: true } as const;

export interface Draw extends BucketTerms {
  /** 0 takes nothing, and only reads the level. */
  readonly cost: number;
  readonly isObserved: boolean;
  /** The ticket of an earlier draw, to be given back first. */
  readonly returns?: number;
}

/** Holds no absolute time, because the Worker's clock is not this object's. Its numbers may be newer than the draw's. */
export interface DrawResult extends BucketLimit {
  readonly admitted: boolean;
  readonly levelUnits: number;
  /** How long until refilling resumes; 0 unless this object's clock has stepped back. */
  readonly stalledMs: number;
  readonly ticket?: number;
  readonly demand?: Demand;
}

/** The requests that one caller may still make in one family. */
export class Bucket extends DurableObject<Bindings> {
  readonly #takes = new Takes(crypto.getRandomValues(new Uint32Array(1))[0] as number);
  #bucket: BucketState | undefined;
  #revisions: Revisions | undefined;
  #hasRow: boolean;
  #savedAtMs = 0;
  #earlySaves = 0;
  #isRowBehind = false;
  #isSaveAlarmSet = false;
  #demand: Demand | undefined;

  constructor(ctx: DurableObjectState, env: Bindings) {
    super(ctx, env);
    const row = ctx.storage.kv.get<BucketState & { format: number; revisions?: Revisions }>(ROW);
    assertReadable(row?.format, FORMAT);
    this.#bucket = row;
    this.#revisions = row?.revisions;
    this.#hasRow = row !== undefined;
  }

  /** Returns a `DrawResult` for each draw, as JSON: the runtime hands back text sooner than it does objects. */
  draw(draws: readonly Draw[]): string {
    const nowMs = Date.now();
    const before = this.#bucket;
    const results = draws.map((draw) => this.#draw(draw, nowMs));
    const after = this.#bucket as BucketState;
    const isWorthSaving = msUntilFull(after, nowMs) > UNSAVED_REFILL_MS;
    if ((before && !isSameLimit(before, after)) || draws.some(({ returns }) => returns !== undefined)) {
      // A row with old numbers or a take that was given back must go even if the bucket is full: a restart would read it.
      if (isWorthSaving || this.#hasRow) this.#save(nowMs);
    } else if (isWorthSaving && results.some(({ ticket }) => ticket !== undefined)) {
      this.#saveSoon(nowMs);
    }
    return JSON.stringify(results);
  }

  /** The level under `terms`, and the wait until it is full, without changing anything. */
  peek(terms: BucketTerms): { bucket: BucketState; fullInMs: number } {
    const nowMs = Date.now();
    const bucket = under(this.#bucket, terms, this.#ageOf(terms), nowMs);
    return { bucket, fullInMs: msUntilFull(bucket, nowMs) };
  }

  async reset(): Promise<void> {
    this.#bucket = undefined;
    this.#hasRow = false;
    this.#savedAtMs = 0;
    this.#isRowBehind = false;
    this.#isSaveAlarmSet = false;
    this.#takes.clear();
    await this.ctx.storage.deleteAll();
  }

  override async alarm(): Promise<void> {
    const nowMs = Date.now();
    const isInUse = this.#isSaveAlarmSet;
    this.#isSaveAlarmSet = false;
    if (this.#isRowBehind) this.#saveSoon(nowMs);
    if (this.#isSaveAlarmSet) return;
    if (this.#bucket && (isInUse || msUntilFull(this.#bucket, nowMs) > 0)) this.#wakeWhenIdle(this.#bucket, nowMs);
    else await this.reset();
  }

  #draw(draw: Draw, nowMs: number): DrawResult {
    if (draw.returns !== undefined) this.#bucket = this.#takes.undo(draw.returns) ?? this.#bucket;
    const age = this.#ageOf(draw);
    const current = under(this.#bucket, draw, age, nowMs);
    if (this.#bucket && !isSameLimit(this.#bucket, current)) this.#takes.renumber(this.#bucket, current);
    if (!this.#bucket || age >= 0) this.#revisions = draw.revisions;

    const { admitted, bucket } = take(current, current, draw.cost, nowMs);
    const { burst, perMinute, levelUnits } = bucket;
    this.#bucket = bucket;
    const ticket = admitted && draw.cost > 0 ? this.#takes.add(bucket, draw.cost) : undefined;
    const result = { admitted, burst, perMinute, levelUnits, stalledMs: bucket.atMs - nowMs, ticket };
    if (!draw.isObserved) return result;
    this.#demand = addDemand(this.#demand, perMinute, draw.cost, nowMs);
    return { ...result, demand: this.#demand };
  }

  #ageOf({ revisions }: BucketTerms): number {
    if (this.#revisions) return compareRevisions(revisions, this.#revisions);
    // The first release stored none. A revision is the time of its change, which shows if that came after the row.
    return Number(this.#bucket !== undefined && Math.max(...revisions) >= this.#bucket.atMs);
  }

  #saveSoon(nowMs: number): void {
    const isDue = !isWithin(this.#savedAtMs, SAVE_EVERY_MS, nowMs);
    if (!isWithin(this.#savedAtMs, SAVE_ALARM_MS, nowMs)) this.#earlySaves = 0;
    if (!isDue && msUntilFull(this.#bucket as BucketState, nowMs) <= REFILLED_AWAKE_MS) return;
    if (isDue || this.#earlySaves++ < EARLY_SAVES) {
      this.#save(nowMs);
      return;
    }
    if (!this.#isSaveAlarmSet) void this.ctx.storage.setAlarm(nowMs + SAVE_ALARM_MS, UNCONFIRMED);
    this.#isSaveAlarmSet = true;
    this.#isRowBehind = true;
  }

  #save(nowMs: number): void {
    const bucket = this.#bucket as BucketState;
    void this.ctx.storage.put(ROW, { format: FORMAT, ...bucket, revisions: this.#revisions }, UNCONFIRMED);
    if (!this.#hasRow) this.#wakeWhenIdle(bucket, nowMs);
    this.#hasRow = true;
    this.#savedAtMs = nowMs;
    this.#isRowBehind = false;
  }

  #wakeWhenIdle(bucket: BucketState, nowMs: number): void {
    // Capped, because new numbers can fill in a moment a bucket that would have taken years.
    const waitMs = Math.min(msUntilFull(bucket, nowMs), DAY_MS) + KEEP_FULL_MS;
    void this.ctx.storage.setAlarm(nowMs + waitMs, UNCONFIRMED);
  }
}
