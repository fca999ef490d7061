import { canRefuse, isMetered, type Limit } from "../core/limit.ts";
import { isSameValue } from "../core/same-value.ts";
import { compareRevisions } from "../core/takes.ts";
import type { Caller } from "../identity/caller.ts";
import type { StoredReply } from "../objects/replay.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import type { Incoming } from "../request/incoming.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import {
  authUnavailable,
  idempotencyKeyInFlight,
  idempotencyKeyReused,
  idempotencyResultUnavailable,
  routeClosed,
} from "../wire/problems.ts";
import type { Earlier } from "./claim-part.ts";
import type { ModelCall } from "./model-call.ts";
import { type LedgerNeed, ledgersFor, type Needs, pricedFor } from "./needs.ts";
import { objectionTo } from "./objections.ts";
import type { Services } from "./services.ts";
import { isOnlyBehindCalls, noteObserved, problemOf, refuses, type Verdict, worstOf } from "./verdict.ts";
import { giveBack, isAcrossMidnight, sendWave, type Wave } from "./wave.ts";

/** An operator's change, or midnight, costs a request another wave. After this many it goes ahead on what it has. */
const MOST_CORRECTIONS = 2;

const REFUSED_REPEATS = {
  "in-flight": idempotencyKeyInFlight,
  "other-request": idempotencyKeyReused,
  "no-result": idempotencyResultUnavailable,
} as const;

export interface Refused {
  readonly refusal: Problem;
  /** Which of its control's limits refused, if one did. */
  readonly limit?: string;
  /** Missing if its key turned out to be no good. */
  readonly caller: Caller | undefined;
  readonly verdicts: readonly Verdict[];
}

/** A request that may run, with all that it holds. Whoever takes this must end each of them. */
export interface Admitted extends Pick<Wave, "verdicts" | "ledgers" | "call" | "units" | "slot" | "claim"> {
  readonly refusal?: undefined;
  readonly caller: Caller;
  /** As it was held, so that it is charged at that markup whatever changes while it runs. */
  readonly modelCall: ModelCall | undefined;
  /** The answer to an earlier request with the same `Idempotency-Key`, which is this one's too. */
  readonly replay: StoredReply | undefined;
}

export type Admission = Refused | Admitted;

/** How far an admission has got. Nearly every request is decided by the first wave. */
interface Attempt {
  readonly caller: Caller;
  /** A refusal is likely, so the objects are only asked, and nothing is taken. */
  readonly isTrial: boolean;
  /** How many waves were sent under terms that turned out to have changed. */
  readonly corrections: number;
  /** Set once the request is known to be a repeat. */
  readonly earlier?: Earlier;
  /** Set for a call that has waited for room. */
  readonly waitId?: string;
}

/**
 * Judges all the limits on a request together. It is admitted by all of them or takes nothing from any: on a split
 * verdict, what was taken is given back before the refusal is returned. A metered call first waits for any others
 * that are in its way.
 */
export function admit(
  services: Services,
  incoming: Incoming,
  caller: Caller,
  found: Needs,
): Admission | Promise<Admission> {
  const needs = pricedFor(incoming, caller, found);
  const ledgers = ledgersFor(incoming, caller, needs);
  const expected = services.refusals.expect(caller, needs, ledgers, Date.now());
  const recalled = expected?.isCertain && refusalBy(caller, expected.verdicts, needs);
  if (recalled && !needs.estimate) return recalled;
  // A request that is likely to be refused takes nothing at first, which spares the objects two writes.
  const first = recalled || decide(services, incoming, needs, { caller, isTrial: !!expected, corrections: 0 });
  const judgeAgain = (waitId: string): Promise<Admission> => {
    // Its terms may have changed or run out while it waited.
    incoming.policy = incoming.live.policy;
    const current = services.directory.callerOf(incoming.policy, caller.claimant);
    const attempt = { caller: isProblem(current) ? caller : current, isTrial: false, corrections: 0, waitId };
    return decide(services, incoming, needs, attempt);
  };
  const admitting = needs.estimate ? services.waitingRoom.afterOthers(incoming, needs, first, judgeAgain) : first;
  // A disconnect must not come between taking and giving back. A bucket by itself has no split verdict.
  if (ledgers.length > 0 || needs.slot || needs.claim) incoming.waitUntil(Promise.resolve(admitting));
  return admitting;
}

/**
 * The refusal of a request that would be refused whatever its body holds, so that the body need not be read. With
 * `isLarge`, that is worth more than the longer wait which the body's size might show to be needed.
 */
export async function foresee(
  services: Services,
  incoming: Incoming,
  caller: Caller,
  needs: Needs,
  isLarge: boolean,
): Promise<Refused | undefined> {
  const ledgers = ledgersFor(incoming, caller, needs);
  const expected = services.refusals.expect(caller, needs, ledgers, Date.now());
  // A call that may wait for others is not refused for them unread.
  const mayWait = (verdicts: readonly Verdict[]): boolean => needs.isMetered && isOnlyBehindCalls(verdicts);
  if (!expected || mayWait(expected.verdicts)) return undefined;
  if (expected.isCertain) return refusalBy(caller, expected.verdicts, needs);
  if (!isLarge && mayWaitLonger(needs, ledgers) && !services.refusals.isFlooding(caller, Date.now())) return undefined;

  const refresh = services.directory.stale(incoming.env, caller.claimant, 0);
  const options = { isTrial: true, isRepeat: needs.mayRepeat, isLastAttempt: false, refresh };
  const wave = await sendWave(services, incoming, caller, needs, options);
  const verdicts = await giveBack(wave);
  const current = services.directory.callerOf(incoming.live.policy, caller.claimant);
  const stands = !isProblem(current) && isSameTerms(caller, current) && !mayWait(verdicts);
  return stands ? refuse(services, caller, needs, wave, verdicts) : undefined;
}

/** Whether a limit may ask for a longer wait once the request's size is known. */
function mayWaitLonger(needs: Needs, ledgers: readonly LedgerNeed[]): boolean {
  const weighs = (limit: Limit): boolean => needs.isMetered && isMetered(limit) && canRefuse(limit);
  return needs.bucket?.isCostUnknown === true || ledgers.some(({ limits }) => limits.some(weighs));
}

/** Sends waves until one decides. If every object said yes, under terms that still hold, the request is admitted. */
async function decide(services: Services, incoming: Incoming, found: Needs, first: Attempt): Promise<Admission> {
  for (let state = first; ; ) {
    const { caller, earlier } = state;
    const needs = pricedFor(incoming, caller, found);
    const isRefusedRepeat = earlier && earlier.found !== "reply";
    const objection = isRefusedRepeat ? REFUSED_REPEATS[earlier.found] : objectionTo(incoming, caller, needs.findings);
    // A request that is objected to still gets its headers, and a limit's refusal comes before the objection.
    const isTrial = state.isTrial || objection !== undefined;
    const wave = await sendWave(services, incoming, caller, earlier ? asRepeat(needs) : needs, {
      isTrial,
      isRepeat: earlier !== undefined || (isTrial && needs.mayRepeat && !objection),
      isLastAttempt: isLast(state),
      waitId: state.waitId,
      // A refusal should not rest on old terms, so a trial asks for the caller's records however fresh they are.
      refresh: services.directory.stale(incoming.env, caller.claimant, isTrial && !earlier ? 0 : undefined),
    });

    if (isAffected(incoming, caller, needs)) incoming.policy = incoming.live.policy;

    const outage = wave.parts.find((part) => part.outage)?.outage;
    const isTaken = !isTrial && !wave.verdicts.some(refuses) && !outage && !wave.claim?.earlier;
    // Even if this wave asked for no record, another request may have while this one's body was read.
    const current = currentCaller(services, incoming, caller);
    if (isTaken && !isProblem(current) && termsHeld(state, wave, current))
      return admitted(services, incoming, current, needs, wave, earlier);
    const next = await retreat(services, incoming, needs, state, wave, objection ?? outage);
    if ("refusal" in next) return next;
    state = next;
  }
}

/** A repeat costs no units, and still hears how many are left. */
function asRepeat(needs: Needs): Needs {
  return { ...needs, units: needs.units && { ...needs.units, amount: 0, hasReceipt: false } };
}

/** Gives back what a wave took. Then it refuses the request, or tries again with what the wave has taught. */
async function retreat(
  services: Services,
  incoming: Incoming,
  needs: Needs,
  state: Attempt,
  wave: Wave,
  obstacle: Problem | undefined,
): Promise<Refused | Attempt> {
  const isRefused = wave.verdicts.some(refuses);
  const mayBeRaised = isRefused && !services.refusals.isFlooding(state.caller, Date.now());
  const refreshing = mayBeRaised && refreshRest(services, incoming, state.caller, wave);
  const [verdicts] = await Promise.all([giveBack(wave), refreshing]);
  const caller = currentCaller(services, incoming, state.caller);
  if (isProblem(caller)) return { refusal: caller, caller: undefined, verdicts: [] };

  const earlier = state.earlier ?? wave.claim?.earlier;
  // A limit that has counted this request as refused must not count it a second time.
  const isTrial = verdicts.some(isCountedRefusal);
  const again = (corrections: number): Attempt => ({ ...state, caller, isTrial, corrections, earlier });
  const haveTermsChanged = !termsHeld(state, wave, caller);
  // A claim that got no answer, or whose release got none, may stand, and another wave would take it for another call's.
  const mayWait = needs.estimate !== undefined && isRefused && isOnlyBehindCalls(verdicts);
  if ((haveTermsChanged || mayWait) && wave.claim?.outage) return { refusal: wave.claim.outage, caller, verdicts: [] };
  if (haveTermsChanged && !isLast(state)) return again(state.corrections + 1);
  // It turned out to be a repeat, which needs less than was asked for.
  if (wave.claim?.earlier) return again(state.corrections);

  const refused = refuse(services, caller, needs, wave, verdicts);
  if (refused) return refused;
  const refusal = obstacle ?? wave.claim?.outage ?? (haveTermsChanged ? authUnavailable : undefined);
  // With nothing against it, this was a trial that passed.
  return refusal ? { refusal, caller, verdicts } : again(state.corrections);
}

function isCountedRefusal(verdict: Verdict): boolean {
  return refuses(verdict) && verdict.kind === "ledger" && verdict.standing.countsRefused;
}

/** Whether a wave's verdicts count: it was sent under the terms that the caller has now, and judged on one day. */
function termsHeld(state: Attempt, wave: Wave, current: Caller): boolean {
  if (wave.ledgers.some(({ isOutdated }) => isOutdated)) return false;
  return isLast(state) || (isSameTerms(state.caller, current) && !isAcrossMidnight(wave));
}

function isLast({ corrections }: Attempt): boolean {
  return corrections >= MOST_CORRECTIONS;
}

function admitted(
  { directory, refusals }: Services,
  incoming: Incoming,
  caller: Caller,
  { findings }: Needs,
  { verdicts, ledgers, call, units, slot, claim }: Wave,
  earlier: Earlier | undefined,
): Admitted {
  refusals.noteAdmitted(caller, verdicts);
  for (const ledger of ledgers) ledger.confirm("admitted");
  for (const verdict of verdicts) if (verdict.waitMs > 0) noteObserved(incoming, verdict);
  for (const held of [slot, claim]) held?.keepRenewing();
  if (caller.isOrgDown && call && findings?.call && incoming.policy.settings.prices?.list) {
    const { markup } = findings.call.quotes[0];
    incoming.journal.note("error", { event: "markup_unconfirmed", control: "budget", receipt: call.id, markup });
  }
  const [own, ...others] = ledgers;
  // Another ledger may have counted it even if its answer was lost too.
  if (own?.need.scope === "key" && !own.granted && (others.length > 0 || units)) own.countLater();
  // A key that has no ledger to ask still keeps a copy of its organization's record, and tells it its tier.
  const { account, newMembership: membership } = caller;
  const isNeeded = account.digest ?? (account.profile && account.isUsageKept && incoming.policy.rules.tiers.size > 0);
  if (membership && isNeeded && !ledgers.some(({ need }) => need.scope === "key")) {
    incoming.waitUntil(Promise.allSettled([directory.askKey(incoming, account, { membership })]));
  }
  const replay = earlier?.found === "reply" ? earlier.reply : undefined;
  return { caller, verdicts, ledgers, call, modelCall: findings?.call, units, slot, claim, replay };
}

/** Makes a wave's refusal final, if it has one. */
function refuse(
  { refusals }: Services,
  caller: Caller,
  needs: Needs,
  { ledgers }: Wave,
  verdicts: readonly Verdict[],
): Refused | undefined {
  const refused = refusalBy(caller, verdicts, needs);
  if (!refused) return undefined;
  refusals.noteRefused(caller, needs, verdicts, Date.now());
  for (const ledger of ledgers) ledger.confirm("refused");
  return refused;
}

function refusalBy(caller: Caller, verdicts: readonly Verdict[], { estimate }: Needs): Refused | undefined {
  const worst = worstOf(verdicts);
  return worst && { refusal: problemOf(worst, estimate, Date.now()), limit: worst.name, caller, verdicts };
}

/** An operator may have raised the limit a moment ago. */
function refreshRest({ directory }: Services, incoming: Incoming, caller: Caller, { unasked }: Wave): Promise<void> {
  const askable = directory.stale(incoming.env, caller.claimant, 0);
  return directory.refresh(incoming, caller.claimant, {
    key: askable.key && unasked.key,
    org: askable.org && unasked.org,
  });
}

/**
 * Whether the settings have changed for a request since its wave was sent. A new isolate learns of them only in the wave
 * of a public request, which has no look-up, so that one is not judged again for what cannot concern it.
 */
function isAffected({ policy, live, target }: Incoming, { isPublic }: Caller, { bucket, findings }: Needs): boolean {
  if (policy === live.policy) return false;
  const publicTerms = ({ rules, families, routes }: CompiledPolicy): unknown => [
    rules.limits.filter(({ scope }) => scope === "address"),
    bucket && families.get(bucket.family.name),
    routes.closed.match(target)?.route,
  ];
  return !isPublic || findings?.plan !== undefined || !isSameValue(publicTerms(policy), publicTerms(live.policy));
}

function currentCaller({ directory }: Services, incoming: Incoming, caller: Caller): Caller | Problem {
  if (incoming.isClosed) return routeClosed;
  return directory.isTrusted(caller.account) ? directory.callerOf(incoming.policy, caller.claimant) : authUnavailable;
}

function isSameTerms(before: Caller, after: Caller): boolean {
  return before.org === after.org && compareRevisions(before.revisions, after.revisions) === 0;
}
