import { type Admitted, admit } from "../admission/admit.ts";
import type { Services } from "../admission/services.ts";
import type { Verdict } from "../admission/verdict.ts";
import { discard } from "../bodies/source.ts";
import { isSold } from "../core/limit.ts";
import type { Units } from "../core/units.ts";
import type { Caller } from "../identity/caller.ts";
import { observesAll } from "../policy/observing.ts";
import type { Incoming } from "../request/incoming.ts";
import { STATED_HEADERS } from "../settlement/stated.ts";
import { budgetHeaderNames, type HeaderChanges } from "../wire/limit-headers.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { healthReport } from "./health.ts";
import { type Inspection, inspect } from "./inspect.ts";
import type { Forward, Outgoing, Reply } from "./origin.ts";
import { ownResponse, replayResponse } from "./responses.ts";
import { serve } from "./serve.ts";
import { verdictHeaders } from "./verdict-headers.ts";

/** Nobody receives it. */
const CLIENT_CLOSED_REQUEST = 499;

/** How a request ends, before it is put into a response. */
export interface Answer {
  readonly result: Response | Problem;
  /** Which of its control's limits refused it. */
  readonly limit?: string;
  readonly headers?: HeaderChanges;
  readonly family?: string;
  /** The status that the origin gave, if it did. */
  readonly originStatus?: number;
  readonly thrown?: { readonly error: unknown };
  /** It did not run at the origin, which its status does not show if its client has left. */
  readonly isUnreached?: boolean;
}

/** Answers a request whose caller is known: inspects it, admits or refuses it, and serves it. */
export async function answerCaller(
  services: Services,
  forward: Forward,
  outgoing: Outgoing,
  known: Caller,
): Promise<Answer> {
  const { incoming, body } = outgoing;
  const { needs, refused, caller: named = known } = await inspect(services, incoming, known, body);
  const admission = refused ?? (await admit(services, incoming, named, needs));
  const family = needs.bucket?.family.name;
  if (admission.refusal) {
    const { refusal, limit, caller, verdicts } = admission;
    return { result: refusal, limit, headers: caller && verdictHeaders(incoming, caller, needs, verdicts), family };
  }

  let isFree = true;
  let answer: Answer;
  try {
    answer = await answerAdmitted(services, forward, outgoing, admission, needs);
    isFree = isProblem(answer.result) || answer.result.status >= 500 || answer.isUnreached === true;
  } finally {
    if (isFree && !needs.isHealth) await waive(admission);
  }
  const { call, caller } = admission;
  const headers = verdictHeaders(incoming, caller, needs, latestVerdicts(admission));
  if (call?.isShown) headers[budgetHeaderNames(incoming.policy.settings.brand).receipt] = call.id;
  if (incoming.policy.settings.units) headers[STATED_HEADERS.units] = null;
  if (admission.units) writeUnitsHeaders(headers, incoming, caller, admission.units, isFree);
  if (needsCacheRule(caller, answer)) headers["Cache-Control"] = "private";
  keepUsage(incoming, admission, answer, isFree || needs.isHealth === true);
  return { ...answer, headers, family };
}

export function answerOf(reply: Reply): Answer {
  if (reply.outcome === "answered")
    return { result: reply.response, originStatus: reply.response.status, thrown: reply.thrown };
  const result = reply.problem ?? new Response(null, { status: CLIENT_CLOSED_REQUEST });
  return { result, isUnreached: reply.outcome === "unreached" };
}

/** Headgate answers a repeat and the health route by itself. All else goes to the origin. */
async function answerAdmitted(
  services: Services,
  forward: Forward,
  outgoing: Outgoing,
  admitted: Admitted,
  { findings, isHealth }: Inspection["needs"],
): Promise<Answer> {
  const { incoming } = outgoing;
  const { policy } = incoming;
  const { caller, verdicts, replay, ledgers, slot, claim } = admitted;
  if (replay) return { result: replayResponse(incoming, replay) };
  if (isHealth && (caller.terms.mode === "enforce" || !observesAll(policy))) {
    await Promise.all([...ledgers.map((ledger) => ledger.release()), slot?.release(), claim?.release()]);
    return answerHealth(services, incoming, admitted);
  }
  const admittedOutgoing = { ...outgoing, caller: caller.isPublic ? undefined : caller, verdicts };
  const reply = await serve(services, forward, admittedOutgoing, admitted, findings);
  // While nothing is enforced, customers keep the origin's own health route, if there is one.
  if (!isHealth || reply.outcome !== "answered" || reply.response.status !== 404) return answerOf(reply);
  discard(reply.response.body);
  return answerHealth(services, incoming, admitted);
}

async function answerHealth(services: Services, incoming: Incoming, admitted: Admitted): Promise<Answer> {
  const report = await healthReport(services, incoming, admitted);
  const headers = { "Content-Type": "application/json", "Cache-Control": "no-store" };
  return { result: isProblem(report) ? report : ownResponse(incoming, report, 200, headers) };
}

/** An error of the vendor's own, or Headgate's, costs nothing of what the vendor sells. */
async function waive({ caller, ledgers, units }: Admitted): Promise<void> {
  if (units || caller.terms.limits.some(isSold)) await Promise.all(ledgers.map((ledger) => ledger.waive()));
}

/** A call with a receipt has put its own charge on its reply. */
function writeUnitsHeaders(
  headers: HeaderChanges,
  { policy }: Incoming,
  { terms }: Caller,
  units: Units,
  isFree: boolean,
): void {
  if (units.hasReceipt && !isFree) return;
  // A stored reply may have the header of the call that it repeats.
  const charged = observesAll(policy, terms.mode) ? null : String(isFree ? 0 : units.amount);
  headers[budgetHeaderNames(policy.settings.brand).units] = charged;
}

/** A call that has been settled by now shows its own charge. */
function latestVerdicts({ verdicts, ledgers }: Admitted): readonly Verdict[] {
  if (ledgers.length === 0) return verdicts;
  return [...verdicts.filter(({ kind }) => kind !== "ledger"), ...ledgers.flatMap((ledger) => ledger.verdicts)];
}

/** A cache in front of the gateway may know nothing of the header that carried the key. */
function needsCacheRule({ isPublic }: Caller, { result }: Answer): boolean {
  return !isPublic && !isProblem(result) && !result.headers.has("cache-control");
}

/** A passthrough caller's usage is kept only once the origin has accepted its credential. */
function keepUsage(
  { journal }: Incoming,
  { caller, ledgers }: Admitted,
  { originStatus = 400 }: Answer,
  isFree: boolean,
): void {
  const { account, isPublic } = caller;
  if (!isPublic && !account.isUsageKept && originStatus < 400) {
    account.isUsageKept = true;
    for (const ledger of ledgers) ledger.accept();
  }
  if (account.isUsageKept && !ledgers.some(({ need }) => need.scope === "key"))
    journal.admittedUncounted(caller, isFree);
}
