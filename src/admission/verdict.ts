import { type BucketState, msUntilHolds } from "../core/bucket.ts";
import type { Allowance, Control, Mode, SlotKind } from "../core/controls.ts";
import { dayOf } from "../core/cycle.ts";
import { type Demand, neededBurst } from "../core/demand.ts";
import type { Estimate } from "../core/estimate.ts";
import { type Judgement, NO_WAIT_HELPS } from "../core/judge.ts";
import { BUDGET, bearsBill, HOURLY, isMetered, type Limit } from "../core/limit.ts";
import { leastWanted } from "../core/shares.ts";
import { retryAfterSeconds } from "../core/time.ts";
import type { LimitVerdict } from "../objects/ledger/messages.ts";
import type { SlotAnswer } from "../objects/organization.ts";
import type { Observed } from "../request/journal.ts";
import {
  bucketEmpty,
  costAboveBurst,
  limitReached,
  tooManyStreams,
  webhookLimitReached,
} from "../wire/limit-problems.ts";
import type { Problem } from "../wire/problem.ts";

interface Answered extends Judgement {
  /** As usage and logs name the limit: `family:reads`, `hourly`, `quota:daily`. */
  readonly name: string;
  readonly mode: Mode;
  /** The object judged at some moment between these two, by this isolate's clock. */
  readonly askedAtMs: number;
  readonly heardAtMs: number;
}

export interface BucketVerdict extends Answered {
  readonly kind: "bucket";
  readonly family: string;
  readonly cost: number;
  readonly bucket: BucketState;
  /** False when the isolate counted for an object that is struggling. */
  readonly isExact: boolean;
  readonly demand?: Demand;
}

export interface LedgerVerdict extends Answered, LimitVerdict {
  readonly kind: "ledger";
  /** The name of the ledger's object. */
  readonly ledger: string;
  /** The call that was judged, if it was a metered one. */
  readonly estimate: Estimate | undefined;
}

export interface SlotVerdict extends Answered, SlotAnswer {
  readonly kind: "slot";
  readonly slot: SlotKind;
}

/** What one limit says of one request. */
export type Verdict = BucketVerdict | LedgerVerdict | SlotVerdict;

/** One object's share in an admission. */
export interface Part {
  /** None, if it could not be asked. */
  readonly verdicts: readonly Verdict[];
  /** It could not be asked, and fails closed. */
  readonly outage?: Problem;
  /** It was asked under terms that have changed since, and so took nothing. */
  readonly isOutdated?: boolean;
  /** Gives back whatever it took, and returns its verdicts as they stand afterwards. */
  giveBack(): Promise<readonly Verdict[]>;
}

/** What all the parts of an admission come to. */
export interface Joined {
  readonly verdicts: readonly Verdict[];
  readonly isRefused: boolean;
  readonly outage: Problem | undefined;
  readonly isOutdated: boolean;
  /** Its ledgers would put one charge on different days. */
  readonly isAcrossMidnight: boolean;
}

export function join(parts: readonly Part[]): Joined {
  const verdicts: Verdict[] = [];
  // Every request comes here, and `flatMap` is many times slower.
  for (const part of parts) verdicts.push(...part.verdicts);
  return {
    verdicts,
    isRefused: verdicts.some(refuses),
    outage: parts.find((part) => part.outage)?.outage,
    isOutdated: parts.some((part) => part.isOutdated),
    isAcrossMidnight: isAcrossMidnight(verdicts),
  };
}

function isAcrossMidnight(verdicts: readonly Verdict[]): boolean {
  let day: number | undefined;
  for (const verdict of verdicts) {
    if (verdict.kind !== "ledger" || !bearsBill(verdict.standing, verdict.estimate !== undefined)) continue;
    day ??= dayOf(verdict.standing.atMs);
    if (day !== dayOf(verdict.standing.atMs)) return true;
  }
  return false;
}

/** How long until a bucket holds `cost` requests. */
export function waitForBucket(bucket: BucketState, cost: number, nowMs: number): number {
  return cost > bucket.burst ? NO_WAIT_HELPS : msUntilHolds(bucket, cost, nowMs);
}

export function controlOf({ name }: Pick<Limit, "name">): Control {
  return name === HOURLY || name === BUDGET ? name : "quota";
}

export function refuses({ waitMs, mode }: Verdict): boolean {
  return waitMs > 0 && mode === "enforce";
}

/** Whether nothing refuses a request but for what running calls hold in a ledger. */
export function isOnlyBehindCalls(verdicts: readonly Verdict[]): boolean {
  return verdicts.every((verdict) => !refuses(verdict) || (verdict.kind === "ledger" && verdict.isBehindCalls));
}

/** Of the limits that refuse a request, the one that takes longest to clear. Waiting for any other would not help. */
export function worstOf(verdicts: readonly Verdict[]): Verdict | undefined {
  let worst: Verdict | undefined;
  for (const verdict of verdicts) {
    if (refuses(verdict) && (!worst || clearsAtMs(verdict) > clearsAtMs(worst))) worst = verdict;
  }
  return worst;
}

/** `estimate` is that of the request to be refused, which may be a later one than the verdict's own. */
export function problemOf(verdict: Verdict, estimate: Estimate | undefined, nowMs: number): Problem {
  return { ...wordingOf(verdict, estimate, nowMs), allowance: allowanceOf(verdict) };
}

function allowanceOf(verdict: Verdict): Allowance {
  if (verdict.kind === "slot") return { amount: verdict.limit };
  if (verdict.kind === "ledger") {
    const { amount, measure, window } = verdict.standing;
    return { amount: amount ?? 0, measure, window };
  }
  return { amount: verdict.bucket.perMinute, measure: "requests", window: "minute", burst: verdict.bucket.burst };
}

function wordingOf(verdict: Verdict, estimate: Estimate | undefined, nowMs: number): Problem {
  const waitMs = verdict.heardAtMs + verdict.waitMs - nowMs;
  if (verdict.kind === "ledger") return limitReached(verdict.standing, { ...verdict, waitMs }, estimate);
  if (verdict.kind === "slot") {
    return verdict.slot === "streams"
      ? tooManyStreams(verdict.limit)
      : webhookLimitReached(verdict.limit, verdict.isBehindCalls);
  }
  const { family, cost, bucket } = verdict;
  if (waitMs === NO_WAIT_HELPS) return costAboveBurst(family, cost, bucket.burst);
  return bucketEmpty(family, bucket.perMinute, retryAfterSeconds(waitMs));
}

/** For a limit in observe mode that would have refused: the least that it would have had to be. */
export function observationOf(verdict: Verdict): { control: Control; tally: Observed } {
  const limit = verdict.name;
  if (verdict.kind === "slot") return { control: verdict.slot, tally: { limit, peak: verdict.count + 1 } };
  if (verdict.kind === "bucket") {
    const { demand } = verdict;
    return {
      control: "family",
      tally: { limit, peak: demand?.requestsThisMinute, peakBurst: demand && neededBurst(demand) },
    };
  }
  const { standing, estimate } = verdict;
  // The standing already has the request itself, but not what a metered call holds.
  const ownAmount = isMetered(standing) ? leastWanted(standing, estimate) : 0;
  const peak = standing.used + standing.held + ownAmount;
  return { control: controlOf(standing), tally: { limit, peak, isByAddress: standing.scope === "address" } };
}

function clearsAtMs(verdict: Verdict): number {
  // Running calls may end at any moment, so any other refusal says more.
  if (verdict.kind === "ledger" && verdict.isBehindCalls) return 0;
  // The budget's refusal states no wait, so to a client it is one that no wait clears.
  return verdict.name === BUDGET ? NO_WAIT_HELPS : verdict.heardAtMs + verdict.waitMs;
}
