import type { FC } from "hono/jsx";
import { isAdjustable } from "../../admin/billing/adjustments.ts";
import { refundReceipt } from "../../admin/billing/refunds.ts";
import type { KeyDetail } from "../../admin/resources.ts";
import {
  type CountedLimit,
  countedLimits,
  figureText,
  limitLabel,
  limitPhrases,
  overageText,
} from "../../admin/wording/summaries.ts";
import { BUDGET, isMetered, isPrepaid, isRouted, tallyNameOf } from "../../core/limit.ts";
import { WARNING_PERCENT } from "../../core/states.ts";
import { counted } from "../../core/text.ts";
import { resetText } from "../format.ts";
import { useRequest } from "../page-request.ts";
import type { ManagedAccount } from "../pages/accounts.tsx";
import { ACTIONS } from "../pages/actions.tsx";
import { adjustPage } from "../pages/adjust.tsx";
import { creditPage } from "../pages/balances.tsx";
import { receiptsPage } from "../pages/receipts.tsx";
import type { Owner } from "../paths.ts";
import { Badge, Card, ModeBadge, type Parent, Time } from "./blocks.tsx";
import { PageLink } from "./links.tsx";
import { LimitUse } from "./meters.tsx";

/** The live state of a key's or an organization's limits, with what an operator can do about each. */

type Limited = ManagedAccount & Partial<Pick<KeyDetail, "budget" | "status">>;

/** The children are further cards. */
export const LimitCards: Parent<{ of: Limited }> = ({ of: account, children }) => (
  <div class="pair">
    {countedLimits(account.limits).map((limit) => (
      <LimitCard limit={limit} of={account} />
    ))}
    {children}
  </div>
);

const LimitCard: FC<{ limit: CountedLimit; of: Limited }> = ({ limit, of: account }) => {
  const { held, remaining } = limit.standing;
  const holds = limit.name === BUDGET && account.budget?.holds;
  const holders = holds ? counted(holds, "call") : "calls in flight";
  return (
    <Card title={limitLabel(limit)} aside={<LimitActions limit={limit} of={account} />}>
      <LimitUse of={limit} />
      {limit.overage && <p>{overageText(limit)}</p>}
      <p class="legend muted">
        {remaining !== null && <span>{figureText(limit, remaining)} left</span>}
        {(isMetered(limit) || (isRouted(limit) && held > 0)) && (
          <span class="held">{held > 0 ? `${figureText(limit, held)} held for ${holders}` : "Nothing held"}</span>
        )}
        {isMetered(limit) && limit.standing.limit !== null && <span class="mark">{WARNING_PERCENT}% mark</span>}
        <span>{resetText(limit)}</span>
        {limit.routes && <span>Only for {limit.routes.join(", ")}</span>}
      </p>
    </Card>
  );
};

const LimitActions: typeof LimitCard = ({ limit, of: { scope, id, org, budget, status } }) => {
  const isOfOrg = limit.scope === "org";
  const [isLive, isBudget] = [status !== "revoked", limit.name === BUDGET];
  const isCorrectable = scope === "key" && isAdjustable(limit) && !isMetered(limit);
  return (
    <>
      <ModeBadge mode={limit.mode} />
      {scope === "key" && isOfOrg && <Badge>Organization</Badge>}
      {isLive && <CreditLink limit={limit} scope={isOfOrg ? "org" : scope} id={isOfOrg ? (org ?? id) : id} />}
      {isLive && isBudget && Boolean(budget?.holds) && (
        <PageLink to={ACTIONS.key["drop-holds"]} of={id} label="Drop holds" />
      )}
      {isBudget && useRequest().may(refundReceipt) && (
        <PageLink to={receiptsPage.key} of={id} label="Correct a charge" />
      )}
      {isCorrectable && <PageLink to={adjustPage} of={id} label="Correct the count" />}
      {isLive && isBudget && limit.amount !== null && (
        <PageLink to={ACTIONS.key["remove-budget"]} of={id} label="Remove budget" />
      )}
    </>
  );
};

export const CreditLink: FC<Owner & { limit: CountedLimit }> = ({ limit, scope, id }) => {
  const query = { limit: tallyNameOf(limit) };
  return <PageLink to={isPrepaid(limit) && creditPage[scope]} of={id} query={query} label="Add credit" />;
};

export const TemporaryCard: FC<{ of: ManagedAccount }> = ({ of: { scope, id, limits, temporary } }) =>
  temporary.length > 0 ? (
    <Card title="Temporary limits" aside={<PageLink to={ACTIONS[scope]["end-raise"]} of={id} label="End them now" />}>
      {temporary.map((raise) => (
        <p>
          <b>{limitPhrases(raise, limits).join(", ")}</b> until <Time at={raise.until} />
        </p>
      ))}
    </Card>
  ) : null;
