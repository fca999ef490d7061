import * as z from "zod/mini";
import { dateOf, dayOf, MONTH_PATTERN } from "../../core/cycle.ts";
import { type DatedUsage, sumOfCounts, UNUSED_DAY } from "../../core/day-usage.ts";
import { isPrepaid } from "../../core/limit.ts";
import { toUsd } from "../../core/money.ts";
import { LATE_CHARGES_MS, USAGE_DAYS } from "../../core/retention.ts";
import { DAY_MS } from "../../core/time.ts";
import { sumOfDays } from "../../core/usage-sums.ts";
import { matching } from "../../policy/fields.ts";
import { asFailure, ObjectFailure } from "../../rpc/failure.ts";
import type { Admin } from "../admin.ts";
import { ownInvoice } from "../customer-resources.ts";
import { defineOperation } from "../operation.ts";
import { cursorField, cursorOf, DEFAULT_PAGE_ROWS, inGroups } from "../paging.ts";
import { type DayRange, daysFromKeys, OBJECT_CALLS, type OrgDays, orgDays } from "../reports/org-days.ts";
import { pageSize } from "../requests.ts";
import { invoiceLines, unattributedMicroUsd, withPrepaidFrom } from "./invoice-lines.ts";
import { type Invoice, type InvoiceList, invoice, invoiceList } from "./invoice-resources.ts";

/** Of one organization. So many take 400 calls, since the Registry asks them. */
const INVOICED_KEYS = 40_000;

/** The most calls of one invoice. A key is read again for days that the Registry has dropped, and for those of release 0.2. */
const CALLS = { each: 7, perKey: 3 };

/** Their days must fit in memory together. */
const ORGS_AT_ONCE = 10;

const isKept = (month: string): boolean => !(Date.parse(month) < (dayOf(Date.now()) - USAGE_DAYS + 1) * DAY_MS);

const month = z
  .optional(
    matching(MONTH_PATTERN, 'a month, such as "2027-01"').check(
      z.refine(isKept, { error: "must have begun in the last 13 months, which is how long usage is kept" }),
    ),
  )
  .check(z.describe("The cycle that starts in this month; by default the one that is running"));

export const showInvoice = defineOperation({
  route: "GET /orgs/:org/invoice",
  summary: "What an organization used in one cycle, what of that was prepaid, and what it owes",
  role: "viewer",
  confined: { takes: ["month"], shows: ownInvoice },
  needsOrg: "known",
  input: z.strictObject({ month }),
  output: invoice,
  run: (admin, input, org) => invoiceOf(admin, org, input.month),
});

export const listInvoices = defineOperation({
  route: "GET /invoices",
  summary: "Every organization's invoice for one month, by name",
  role: "viewer",
  input: z.strictObject({ month, cursor: cursorField(z.tuple([z.string()])), limit: pageSize }),
  output: invoiceList,
  async run(admin, { month, cursor: after, limit = DEFAULT_PAGE_ROWS }) {
    const usedFromDay = dayOf(month ? Date.parse(month) : Date.now() - 62 * DAY_MS);
    const query = { after: after?.[0] ?? "", usedFromDay, limit, calls: { ...CALLS, most: OBJECT_CALLS } };
    const { orgs, hasMore } = await admin.registry((registry) => registry.orgsToInvoice(query));
    const page: InvoiceList = { invoices: [], unavailable: [], nextCursor: hasMore ? cursorOf(orgs.slice(-1)) : null };
    const read = inGroups(orgs, ORGS_AT_ONCE, (org) => invoiceOf(admin, org, month).catch(asFailure));
    for await (const [org, found] of read) {
      if (found instanceof ObjectFailure) page.unavailable.push(org);
      else if (!isBlank(found)) page.invoices.push(found);
    }
    return page;
  },
});

async function invoiceOf(admin: Admin, org: string, month: string | undefined): Promise<Invoice> {
  const askedAtMs = Date.now();
  const monthDay = month === undefined ? undefined : dayOf(Date.parse(month));
  const cycle = await admin.org(org, (stub) => stub.billingCycle(monthDay));
  const period = [cycle.startDay, cycle.endDay - 1] as const;
  const reported = await orgDays(admin, org, period, INVOICED_KEYS);
  const days = await withKeysPrepaid(admin, org, period, reported);
  // Only now, since the keys have just sent it what they owed it.
  const { tiers, days: ownDays } = await admin.org(org, (stub) => stub.statement(admin.policy.rules, cycle));

  const own = new Map(ownDays);
  const balances = admin.policy.rules.limits.filter((limit) => isPrepaid(limit) && limit.scope === "org");
  const usage = (days ?? reported.days).reduce(
    (sum, [day, used]) => sumOfDays(sum, withPrepaidFrom(used, own.get(day)?.counts, balances)),
    UNUSED_DAY,
  );
  const orgOverage = ownDays.reduce((sum, [, { overage = {} }]) => sumOfCounts(sum, overage, 1), {});
  const lines = invoiceLines(usage, orgOverage);
  const [microUsd, prepaidMicroUsd] = [lines.reduce((sum, line) => sum + line.microUsd, 0), usage.prepaidMicroUsd ?? 0];
  const from = dateOf(cycle.startDay);
  return {
    org,
    month: from.slice(0, "YYYY-MM".length),
    from,
    to: dateOf(cycle.endDay - 1),
    isOpen: askedAtMs < cycle.endDay * DAY_MS + LATE_CHARGES_MS,
    isExact: reported.isExact && days !== undefined,
    tier: tiers.at(-1)?.tier ?? null,
    tiers: tiers.map(({ tier = null, day }) => ({ tier, from: dateOf(day) })),
    lines: lines.map(({ microUsd, ...line }) => ({ ...line, usd: toUsd(microUsd) })),
    usd: toUsd(microUsd),
    prepaidUsd: toUsd(prepaidMicroUsd),
    owedUsd: toUsd(microUsd - prepaidMicroUsd),
  };
}

/** Under release 0.2, only a key itself knew what its own balances bore. Missing if the keys cannot all be read. */
async function withKeysPrepaid(
  admin: Admin,
  org: string,
  period: DayRange,
  { days, callsLeft }: OrgDays,
): Promise<DatedUsage[] | undefined> {
  const balances = admin.policy.rules.limits.filter((limit) => isPrepaid(limit) && limit.scope === "key");
  if (balances.length === 0 || days.every(([, usage]) => unattributedMicroUsd(usage) === 0)) return days;
  return daysFromKeys(admin, org, period, callsLeft, (share, { counts }) => withPrepaidFrom(share, counts, balances));
}

function isBlank({ isExact, tiers, lines }: Invoice): boolean {
  return isExact && lines.length === 0 && tiers.every(({ tier }) => tier === null);
}
