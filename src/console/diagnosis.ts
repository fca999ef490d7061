import type { Resolved } from "../admin/accounts/facts.ts";
import type { KeyUsage } from "../admin/reports/usage-resources.ts";
import type { KeyDetail, OrganizationResource } from "../admin/resources.ts";
import { timeText } from "../admin/wording/audit-phrases.ts";
import {
  type CountedLimit,
  comparedUse,
  countedLimits,
  figureText,
  limitNoun,
  overageText,
  planText,
  ruleText,
} from "../admin/wording/summaries.ts";
import { emptyListOf } from "../admin/wording/warnings.ts";
import type { Mode } from "../core/controls.ts";
import { dateOf, dayOf } from "../core/cycle.ts";
import { isMetered, isPrepaid, isQuota, isRouted, tallyNameOf } from "../core/limit.ts";
import { meteringOf } from "../core/measures.ts";
import { WARNING_PERCENT } from "../core/states.ts";
import { isShared } from "../core/terms.ts";
import { counted, thousands } from "../core/text.ts";
import { SECOND_MS } from "../core/time.ts";
import { windowNamed } from "../core/windows.ts";
import { slotMode } from "../policy/allowances.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { unknownModelCap } from "../policy/output-bound.ts";
import { listText } from "../policy/setting.ts";
import type { Tone } from "./components/blocks.tsx";
import { dateText, duration, limitName, resetText, timeLeft } from "./format.ts";

export type Remedy = "raise" | "credit" | "lift" | "reset" | "drop-holds" | "edit" | "org";

export interface Finding {
  readonly tone: Tone;
  readonly title: string;
  readonly detail: string;
  readonly remedies: readonly Remedy[];
  /** The limit that it is about, named as in a `Tally`. */
  readonly limit?: string;
  /** What it is about belongs to the organization, whose forms the remedies then lead to. */
  readonly isShared?: boolean;
}

/** `org` and `days` are missing when they could not be read. */
interface Evidence {
  readonly policy: CompiledPolicy;
  readonly key: KeyDetail & Resolved;
  readonly org: OrganizationResource | undefined;
  readonly days: KeyUsage["days"] | undefined;
}

const GRAVITY: readonly Tone[] = ["bad", "warn", "info", "good"];

/** Why a caller is being refused, or has been lately, in plain words and gravest first. There is always one finding. */
export function diagnose(evidence: Evidence): Finding[] {
  const denial = denialOf(evidence);
  if (denial) return [denial];
  const findings = [limitFindings, bucketFindings, capFindings, recentFindings, gapFindings]
    .flatMap((find) => [...find(evidence)])
    .sort((first, second) => GRAVITY.indexOf(first.tone) - GRAVITY.indexOf(second.tone));
  return [...(findings.length > 0 ? findings : [allClear(evidence)]), ...overageFindings(evidence)];
}

function found(tone: Tone, title: string, detail: string, remedies: Remedy[] = []): Finding {
  return { tone, title, detail, remedies };
}

function denialOf({ key }: Evidence): Finding | undefined {
  const { status, revokedAt, expiresAt, suspended } = key;
  const effect = "Every request gets 401 invalid_api_key.";
  if (revokedAt) {
    const detail = `It was revoked on ${timeText(revokedAt)}, which cannot be undone. ${effect}`;
    return found("bad", "This key is revoked", detail);
  }
  if (status === "suspended") {
    const title = suspended ? "This key is suspended" : "Its organization is suspended";
    const detail = "Every request gets 403 suspended until that is lifted.";
    return { ...found("bad", title, detail, ["lift"]), isShared: !suspended };
  }
  if (status === "expired" && expiresAt) {
    const detail = `It expired on ${timeText(expiresAt)}. ${effect} A later expiry brings it back.`;
    return found("bad", "This key has expired", detail, ["edit"]);
  }
  const empty = emptyListOf(key);
  const lost = empty === "scopes" && key.overrides.scopes?.join(", ");
  const detail = `${lost ? `The policy no longer has ${lost}. ` : ""}Its requests get 403.`;
  return empty && found("bad", `This key is allowed no ${empty}`, detail, ["edit"]);
}

/** A limit that has no room left. `effect` is what it does about that, if it is enforced. */
function reached(mode: Mode, title: string, facts: string, effect: string, remedies: Remedy[] = []): Finding {
  return mode === "enforce"
    ? found("bad", title, `${facts} ${effect}`, remedies)
    : found("info", title, `${facts} It is in observe mode, so it refuses nothing.`);
}

function* limitFindings(evidence: Evidence): Generator<Finding> {
  for (const limit of countedLimits(evidence.key.limits)) {
    const finding = findingOn(limit, evidence);
    if (!finding) continue;
    const advice = adviceOn(tallyNameOf(limit), evidence.key);
    yield {
      ...advice,
      ...finding,
      remedies: limit.mode === "enforce" ? [...advice.remedies, ...finding.remedies] : [],
    };
  }
}

/** Its `remedies` are those beside the usual ones for that limit. */
function findingOn(limit: CountedLimit, { key, policy }: Evidence): Finding | undefined {
  const { held, remaining, resetsAt } = limit.standing;
  const { used, amount, note } = comparedUse(limit);
  if (amount === null || remaining === null) return undefined;
  const { mode, measure, scope, window } = limit;
  const text = (value: number): string => figureText(limit, value);
  const noun = `${scope === "org" ? "organization's " : ""}${limitNoun(limit)}`;
  const use = `It stands at ${text(used)} of ${planText(limit, amount)}${note}.`;
  const facts = `${use} ${resetText(limit)}.`;
  const refusal = `gets ${isPrepaid(limit) ? 402 : 429}`;
  // No model is named, so a measure that goes by prices has no usual hold.
  const [, perOutputToken = 0] = meteringOf(measure)?.rates(undefined) ?? [];
  const usualHold = perOutputToken * unknownModelCap(policy.settings.budget ?? {});
  const isBlocking = [...key.blockedBy, ...key.partlyBlockedBy].includes(limit.name);
  const isTight = isBlocking || remaining <= usualHold;

  const where = limit.routes ? ` to ${limit.routes.join(", ")}` : "";
  const meteredCall = isRouted(limit) ? `request${where} that costs units` : `metered call${where}`;
  // A spent budget refuses every route.
  const which = isQuota(limit) && (isMetered(limit) || isRouted(limit)) ? meteredCall : `request${where}`;
  const ifRouted = isRouted(limit) ? " Routes that cost none still work." : "";
  const others = limit.routes ? " Other routes are not affected." : ifRouted;

  if (amount === 0 && limit.routes && !isPrepaid(limit)) {
    // That is the plan, and must not lead before a limit that has run out.
    const effect = `Every ${which} ${refusal}.${others}`;
    return { ...reached(mode, `The ${noun} is 0`, "It closes its routes.", effect), tone: "info" };
  }
  if (used >= amount) {
    const isShort = windowNamed(window ?? undefined)?.kind === "recent";
    const effect = `Every ${which} ${refusal}${isShort && resetsAt ? ` for the next ${timeLeft(resetsAt)}` : ""}.${others}`;
    const title = `The ${noun} is ${isMetered(limit) || isRouted(limit) ? "spent" : "reached"}`;
    return reached(mode, title, isShort ? use : facts, effect, isShort && scope === "key" ? ["reset"] : []);
  }
  if (held > 0 && isTight) {
    const title = `Calls in flight hold the rest of the ${noun}`;
    const holding = `${use} Calls in flight hold ${text(held)}, which leaves ${text(remaining)}.`;
    const effect = isRouted(limit)
      ? `A request${where} that can cost more ${refusal} until they end.`
      : `A ${meteredCall} that needs more waits for them, and ${refusal} if they do not end in time.`;
    return reached(mode, title, holding, effect, scope === "key" ? ["drop-holds"] : []);
  }
  if (mode === "enforce" && isTight) {
    const need = isRouted(limit) ? "it can cost" : "its prompt and a short answer need";
    const detail = `${facts} A ${meteredCall} ${refusal} if ${need} more than the ${text(remaining)} left.`;
    if (isBlocking) return found("bad", `The ${noun} has too little left for this key's calls`, detail);
    return found("warn", `Only small calls still fit the ${noun}`, detail);
  }
  const percent = Math.floor((used * 100) / amount);
  return percent >= WARNING_PERCENT ? found("info", `${percent}% of the ${noun} is used`, facts) : undefined;
}

/** Overage refuses nothing, but a customer who asks about a bill may not know of it. */
function* overageFindings({ key }: Evidence): Generator<Finding> {
  for (const limit of countedLimits(key.limits).filter(({ standing }) => standing.overage))
    yield found("info", `The ${limitNoun(limit)} is in overage`, `It has ${overageText(limit)}. That refuses nothing.`);
}

/** What a refusal by a limit means, and what usually helps, the best first. `name` is that of a `Tally`. */
function adviceOn(name: string, key: KeyDetail): Pick<Finding, "detail" | "remedies" | "limit" | "isShared"> {
  if (/^(?:streams|webhooks)/.test(name))
    return { detail: "That cap is set for the whole organization.", remedies: ["org"] };
  if (name === "models") {
    const detail = `It asked for a model that it may not use, or that has no price. It may use: ${listText(key.models)}.`;
    return { detail, remedies: ["edit"] };
  }
  const limit = key.limits.find((candidate) => tallyNameOf(candidate) === name);
  if (!limit) {
    const tooFast = "The client sends faster than that bucket refills, at least in bursts.";
    const detail = name.startsWith("family:") ? tooFast : "The policy has no such limit now.";
    return { detail, remedies: ["raise", "edit"], limit: name };
  }
  const rule = ruleText({ ...limit, amount: limit.standing?.limit ?? limit.amount });
  const ifMetered = isMetered(limit) ? " A call must fit with its prompt and a short answer." : "";
  const detail = `It is now ${rule}.${isRouted(limit) ? " A request must fit with the most that it can cost." : ifMetered}`;
  const first = limit.standing && isPrepaid(limit) ? "credit" : "raise";
  return { detail, remedies: [first, isShared(limit) ? "org" : "edit"], limit: name, isShared: isShared(limit) };
}

function* bucketFindings({ key, policy }: Evidence): Generator<Finding> {
  for (const { family, burst, perMinute, remaining, fullInSeconds, mode } of key.buckets) {
    if (remaining >= (policy.families.get(family)?.leastBurst ?? 1)) continue;
    const title = `The ${family} bucket is ${remaining > 0 ? "too low for its dearest route" : "empty"}`;
    const facts = `It allows a burst of ${thousands(burst)}, then ${thousands(perMinute)} a minute, and is full again after ${duration(fullInSeconds * SECOND_MS)} of rest.`;
    yield { ...reached(mode, title, facts, "Faster requests get 429.", ["raise", "reset"]), limit: `family:${family}` };
  }
}

function* capFindings({ key, org, policy }: Evidence): Generator<Finding> {
  if (!org) return;
  const { openStreams, maxStreams, webhookIds, maxWebhooks } = org;
  if (maxStreams !== null && openStreams >= maxStreams) {
    const facts = `The organization's keys have ${counted(openStreams, "stream")} open, and may have ${thousands(maxStreams)}.`;
    const mode = slotMode(policy, "streams", key.terms);
    yield reached(mode, "Every stream slot is taken", facts, "One more gets 429.", ["org"]);
  }
  if (maxWebhooks !== null && webhookIds.length >= maxWebhooks) {
    const facts = `The organization has ${counted(webhookIds.length, "endpoint")}, and may have ${thousands(maxWebhooks)}.`;
    const mode = slotMode(policy, "webhooks", key.terms);
    // This one causes no 429, so it must not lead.
    yield { ...reached(mode, "Every webhook place is taken", facts, "One more gets 409.", ["org"]), tone: "info" };
  }
}

/** A bucket has often refilled by the time anyone looks, so the answer may be only in the counts. */
function* recentFindings({ key, days = [] }: Evidence): Generator<Finding> {
  const today = dayOf(Date.now());
  const recent = days.filter(({ date }) => date >= dateOf(today - 1));
  const when = (count: "refusals" | "observed"): string =>
    recent.some((day) => day.date < dateOf(today) && day[count] > 0) ? "since yesterday began" : "today";

  const refused = ranked(recent.map((day) => day.refusedBy));
  if (refused) {
    const title = `${counted(refused.total, "request")} refused ${when("refusals")}, ${refused.cause}`;
    const advice = adviceOn(refused.chief, key);
    yield { ...advice, tone: "warn", title, detail: refused.shares + advice.detail };
  }
  const observed = ranked(recent.map((day) => day.observedBy));
  if (observed) {
    const title = `${counted(observed.total, "request")} would have been refused ${when("observed")}, ${observed.cause}`;
    const detail = `Observe mode let them through. ${observed.shares}${adviceOn(observed.chief, key).detail}`;
    yield found("info", title, detail, ["edit"]);
  }
}

export function ranked(
  dailyCounts: readonly Readonly<Record<string, number>>[],
  nameOf = limitName,
): { total: number; chief: string; cause: string; shares: string } | undefined {
  const byLimit = Map.groupBy(dailyCounts.flatMap(Object.entries<number>), ([limit]) => limit);
  const counts = [...byLimit]
    .map(([limit, entries]) => ({ limit, count: entries.reduce((sum, [, count]) => sum + count, 0) }))
    .sort((first, second) => second.count - first.count);
  const chief = counts[0]?.limit;
  if (chief === undefined) return undefined;
  const shares = counts.map(({ limit, count }) => `${thousands(count)} by the ${nameOf(limit)}`).join(", ");
  return {
    total: counts.reduce((sum, { count }) => sum + count, 0),
    chief,
    cause: `${counts.length > 1 ? "most often " : ""}by the ${nameOf(chief)}`,
    shares: counts.length > 1 ? `${shares}. ` : "",
  };
}

function* gapFindings({ key, org, days }: Evidence): Generator<Finding> {
  if (days && (org || key.org === null)) return;
  const detail = `Its ${days ? "organization" : "usage"} could not be read just now. Reload to try again.`;
  yield found("info", "Part of the picture is missing", detail);
}

function allClear({ key: { scopes, addresses }, days = [] }: Evidence): Finding {
  const last = days.findLast(({ refusals }) => refusals > 0);
  const history = last ? `Its last refusal was on ${dateText(last.date)}.` : "It has had no refusal lately.";
  const elsewhere =
    'A 429 that the customer still sees is from the address throttle, if its body says "limitedBy": "address", or else from your origin.';
  const lists = [scopes && "scopes", addresses && "addresses"].filter(Boolean).join(" or ");
  const forbidden = lists && ` A request outside its ${lists} gets 403, which is not counted here.`;
  return found("good", "No limit is refusing this key", `Every limit has room. ${history} ${elsewhere}${forbidden}`);
}
