import { type BucketState, msUntilHolds } from "../core/bucket.ts";
import type { Allowance, Control, Mode, SlotKind } from "../core/controls.ts";
import { type Demand, neededBurst } from "../core/demand.ts";
import type { Estimate } from "../core/estimate.ts";
import { type Judgement, NO_WAIT_HELPS } from "../core/judge.ts";
import { BUDGET, HOURLY, isMetered, type Limit } from "../core/limit.ts";
import { leastWanted } from "../core/shares.ts";
import { retryAfterSeconds } from "../core/time.ts";
import type { LimitVerdict } from "../objects/ledger/messages.ts";
import type { SlotAnswer } from "../objects/organization.ts";
import type { Incoming } from "../request/incoming.ts";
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
  /** Gives back whatever it took, and returns its verdicts as they stand afterwards. */
  giveBack(): Promise<readonly Verdict[]>;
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

/** For a limit in observe mode that would have refused: notes the least that it would have had to be. */
export function noteObserved({ journal }: Incoming, verdict: Verdict): void {
  const limit = verdict.name;
  if (verdict.kind === "slot") {
    journal.observed(verdict.slot, { limit, peak: verdict.count + 1 });
  } else if (verdict.kind === "bucket") {
    const { demand } = verdict;
    journal.observed("family", { limit, peak: demand?.requestsThisMinute, peakBurst: demand && neededBurst(demand) });
  } else {
    const { standing, estimate } = verdict;
    // The standing already has the request itself, but not what a metered call holds.
    const peak = standing.used + standing.held + (isMetered(standing) ? leastWanted(standing, estimate) : 0);
    journal.observed(controlOf(standing), { limit, peak, isByAddress: standing.scope === "address" });
  }
}

function clearsAtMs(verdict: Verdict): number {
  // Running calls may end at any moment, so any other refusal says more.
  if (verdict.kind === "ledger" && verdict.isBehindCalls) return 0;
  // The budget's refusal states no wait, so to a client it is one that no wait clears.
  return verdict.name === BUDGET ? NO_WAIT_HELPS : verdict.heardAtMs + verdict.waitMs;
}
