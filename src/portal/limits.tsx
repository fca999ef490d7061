import type { Child } from "hono/jsx";
import type { KeySummary, LimitResource, OrganizationResource } from "../admin/resources.ts";
import {
  type CountedLimit,
  comparedUse,
  countedLimits,
  figureText,
  idleCreditWords,
  limitNoun,
  planText,
} from "../admin/wording/summaries.ts";
import { Callout, Card, type Tone } from "../console/components/blocks.tsx";
import { Gauge } from "../console/components/meters.tsx";
import { resetText, timeLeft } from "../console/format.ts";
import { isPrepaid, type Scope } from "../core/limit.ts";
import { spanText } from "../core/limit-text.ts";
import { MEASURES } from "../core/measures.ts";
import { windowNamed } from "../core/windows.ts";

/** Limits as a customer asks about them: what is left, and when there is more. */

/** One that is only observed, or has no amount, is no limit to the customer. */
export function limitsOf(scope: Scope, limits: readonly LimitResource[]): CountedLimit[] {
  const enforced = countedLimits(limits).filter((limit) => limit.scope === scope && limit.mode === "enforce");
  return enforced.filter(({ amount, overage, standing }) => amount !== null || overage || standing.idleCredit);
}

/** As `Spend per month`. */
export function limitTitle(limit: CountedLimit): string {
  const { heading, words } = MEASURES[limit.measure];
  if (isPrepaid(limit)) return "Prepaid balance";
  return (heading ?? words.label) + spanText(limit.window ?? undefined).replace(/^ an?/, " per");
}

function renewalText(limit: CountedLimit): string {
  const { resetsAt } = limit.standing;
  const isByDays = windowNamed(limit.window ?? undefined)?.kind === "daily";
  return resetText(limit) + (resetsAt && isByDays ? `, in ${timeLeft(resetsAt)}` : "");
}

/** With overage, what is left is of the part that the plan includes. */
function leftGauge(limit: CountedLimit): Child {
  const { overage, standing, measure } = limit;
  const { held, remaining, idleCredit = 0 } = standing;
  const { used, amount } = comparedUse(limit);
  const whole = overage?.included ?? amount;
  const left = overage ? Math.max(0, overage.included - used - held) : (remaining ?? Math.abs(idleCredit));
  const of =
    whole === null ? idleCreditWords(idleCredit) : `left of ${figureText(limit, whole)}${overage ? " included" : ""}`;
  const tone: Tone | undefined = overage && left === 0 && remaining !== 0 ? "warn" : undefined;
  const meter = whole !== null && { value: used, limit: whole, held, tone };
  return <Gauge figure={figureText(limit, left)} words={`${MEASURES[measure].words.unit} ${of}`} meter={meter} />;
}

export const leftCell = (limit: CountedLimit): Child => (
  <div class="left">
    {leftGauge(limit)}
    <small class="muted">{renewalText(limit)}</small>
  </div>
);

export function leftCard(limit: CountedLimit): Child {
  const { held, overage } = limit.standing;
  const { used, note } = comparedUse(limit);
  return (
    <Card title={limitTitle(limit)} aside={<small>{limitNoun(limit)}</small>}>
      {leftGauge(limit)}
      <p class="legend muted">
        <span>{`${figureText(limit, used)} used${note}`}</span>
        {held > 0 && <span class="held">{figureText(limit, held)} set aside for running calls</span>}
        <span>{renewalText(limit)}</span>
        {limit.routes && <span>Only for {limit.routes.join(", ")}</span>}
      </p>
      {limit.overage && (
        <p>
          Your plan has {planText(limit)}. {overage ? <b>{figureText(limit, overage)} extra so far.</b> : null}
        </p>
      )}
    </Card>
  );
}

/** Each of its own limits that is refusing requests now. One that the plan sets to 0 has not run out. */
export function spentLimits(account: KeySummary | OrganizationResource): Child[] {
  const names = [...account.blockedBy, ...account.partlyBlockedBy];
  const spent = limitsOf("id" in account ? "key" : "org", account.limits).filter(
    (limit) => names.includes(limit.name) && (limit.amount !== 0 || !limit.routes || isPrepaid(limit)),
  );
  return spent.map((limit) => {
    const noun = isPrepaid(limit) ? "prepaid balance" : limitNoun(limit);
    const subject = "id" in account ? `The ${noun} of the key “${account.name || account.id}”` : `Your ${noun}`;
    const title = `${subject} ${limit.standing.remaining === 0 ? "is used up" : "has too little left"}`;
    const which = limit.routes ? `to ${limit.routes.join(", ")}` : "that need it";
    const detail = `Requests ${which} get ${isPrepaid(limit) ? 402 : 429}. ${renewalText(limit)}.`;
    return <Callout tone="bad" title={title} detail={detail} />;
  });
}
