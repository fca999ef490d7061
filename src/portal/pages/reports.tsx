import { rankUsage, showOrgUsage } from "../../admin/reports/usage.ts";
import { Empty } from "../../console/components/blocks.tsx";
import { Filters, Input } from "../../console/components/forms.tsx";
import { Page } from "../../console/components/layout.tsx";
import { Pager, TableCard } from "../../console/components/table.tsx";
import { UsageCard } from "../../console/components/usage.tsx";
import { dateText } from "../../console/format.ts";
import { NOT_COUNTED } from "../../console/pages/refusals.tsx";
import { RankingCard } from "../../console/pages/usage.tsx";
import { PATHS, pathOfPastedId, pathTo, REFUSAL_PATH } from "../../console/paths.ts";
import { daysAgo, periodIn } from "../../console/periods.ts";
import { REFUSAL_DAYS } from "../../core/retention.ts";
import type { CustomerPage } from "../site.tsx";
import { adviceOn, refuserName } from "../wording.ts";

/** What all of a customer's keys used, and what refused them. */

export const customerUsagePage: CustomerPage = async (request) => {
  const { dates, name } = periodIn(request.query);
  const usage = await request.need(showOrgUsage, dates);
  const byKey = await request.need(rankUsage, { ...dates, by: "key", ...request.query.only("cursor") });
  return (
    <Page title="Usage" about="What all of your keys used, by calendar month.">
      <UsageCard usage={usage} receiptsPath={PATHS.receipts} />
      <RankingCard title={`Use per key, ${name}`} of={byKey} />
      <Pager nextCursor={byKey.nextCursor} />
    </Page>
  );
};

export const customerRefusalsPage: CustomerPage = async (request) => {
  const [pasted, from] = [request.query.text("id"), daysAgo(REFUSAL_DAYS - 1)];
  if (pasted) return request.goTo(pathOfPastedId(pasted, false) ?? pathTo(REFUSAL_PATH, "unknown"));
  const { days } = await request.need(showOrgUsage, { from });
  const byKey = await request.need(rankUsage, { from, by: "key", sort: "refusals" });
  const refusedKeys = { ...byKey, rows: byKey.rows.filter((row) => "id" in row && row.refusals > 0) };
  const rows = days
    .toReversed()
    .flatMap(({ date, refusedBy }) => Object.entries(refusedBy).map(([limit, count]) => ({ date, limit, count })));
  const about = `Why you got a 429 in the last ${REFUSAL_DAYS} days, up to half a minute ago. ${NOT_COUNTED}`;

  return (
    <Page title="Refusals" about={about}>
      <Filters submit="Look up">
        <Input name="id" type="search" label="Paste a requestId, or a whole error" />
      </Filters>
      {rows.length === 0 && <Empty title="No limit has refused a request" />}
      <TableCard
        title="By limit"
        rows={rows}
        columns={{
          Day: ({ date }) => <time>{dateText(date)}</time>,
          "Refused by": ({ limit }) => <b>{refuserName(limit)}</b>,
          Why: ({ limit }) => adviceOn(limit),
          Requests: ({ count }) => count,
        }}
      />
      <RankingCard title="By key" aside="Open one for its refusals by the minute" of={refusedKeys} />
    </Page>
  );
};
