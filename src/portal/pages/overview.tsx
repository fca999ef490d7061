import { showOrgUsage, usualSort } from "../../admin/reports/usage.ts";
import { Callout, Card } from "../../console/components/blocks.tsx";
import { Page } from "../../console/components/layout.tsx";
import { Anchor, NewKeyLink } from "../../console/components/links.tsx";
import { CapCard } from "../../console/components/meters.tsx";
import { UsageCard } from "../../console/components/usage.tsx";
import { ranked } from "../../console/diagnosis.ts";
import { untilStopped } from "../../console/page-request.ts";
import { PATHS } from "../../console/paths.ts";
import { daysAgo, periodIn } from "../../console/periods.ts";
import { counted } from "../../core/text.ts";
import { isProblem } from "../../wire/problem.ts";
import { leftCard, limitsOf, spentLimits } from "../limits.tsx";
import { type CustomerPage, VendorLink } from "../site.tsx";
import { adviceOn, refuserName } from "../wording.ts";
import { BUSIEST_KEYS, CustomerKeyTable, keysOf } from "./keys.tsx";

const READ_KEYS = "25";

export const customerOverviewPage: CustomerPage = async (request, org) => {
  const [figure, yesterday] = [usualSort(request.policy), daysAgo(1)];
  const [usage, list] = await Promise.all([
    request.tryRead(showOrgUsage, { from: [periodIn(request.query).dates.from, yesterday].sort()[0] }),
    untilStopped(() => keysOf(request, { limit: READ_KEYS })),
  ]);
  const keys = isProblem(list) ? [] : list.keys.filter(({ revokedAt }) => !revokedAt);
  const busiest = keys.toSorted((a, b) => b.thisMonth[figure] - a.thisMonth[figure]).slice(0, BUSIEST_KEYS);
  const lately = usage?.days.filter(({ date }) => date >= yesterday).map(({ refusedBy }) => refusedBy);
  const refused = ranked(lately ?? [], refuserName);
  const vendor = <VendorLink settings={request.settings} class="button primary" />;

  return (
    <Page title="Overview" heading={org.org} about={org.tier && `You are on the ${org.tier} plan.`} actions={vendor}>
      <div class="findings">
        {[org, ...keys].flatMap(spentLimits)}
        {refused && (
          <Callout
            tone="warn"
            title={`${counted(refused.total, "request")} refused since yesterday, ${refused.cause}`}
            detail={refused.shares + adviceOn(refused.chief)}
          >
            <Anchor class="button" href={PATHS.refusals} label="See why" />
          </Callout>
        )}
      </div>
      <div class="pair">
        {limitsOf("org", org.limits).map(leftCard)}
        <CapCard title="Open streams" used={org.openStreams} cap={org.maxStreams} unit="at once">
          Across all of your keys. A place frees when a stream ends.
        </CapCard>
      </div>
      <Card title="Keys" aside={<Anchor href={PATHS.keys} label="All keys" />}>
        {isProblem(list) ? <p class="muted">{list.detail}</p> : <CustomerKeyTable keys={busiest} />}
        <div class="actions">{keys.length === 0 && <NewKeyLink />}</div>
      </Card>
      <UsageCard usage={usage} />
    </Page>
  );
};
