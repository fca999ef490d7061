import type { Child, FC } from "hono/jsx";
import type { Invoice } from "../../admin/billing/invoice-resources.ts";
import { listInvoices, showInvoice } from "../../admin/billing/invoices.ts";
import { INVOICE_LINE_COLUMNS } from "../../admin/wording/columns.ts";
import { tiersText, totalTexts } from "../../admin/wording/invoice-text.ts";
import { usdText } from "../../admin/wording/trace-text.ts";
import { isoTime } from "../../core/time.ts";
import { Badge, FactsCard, Notice } from "../components/blocks.tsx";
import { Filters, Select } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor } from "../components/links.tsx";
import { type ColumnsOf, Paged, Table, TableCard } from "../components/table.tsx";
import { dateText } from "../format.ts";
import type { PageHandler, PageRoute } from "../page-request.ts";
import { ORG_PATH, orgPath, pathTo } from "../paths.ts";
import { monthName, monthStartMs } from "../periods.ts";
import { TO_ORGS } from "./accounts.tsx";

/** This month and the twelve before it are always whole. */
const OFFERED_MONTHS = 13;

const NOTHING_USED = "Nothing was used in this cycle.";

const showOneInvoice: PageHandler = async (request) => {
  const invoice = await request.need(showInvoice, request.query.only("month"));
  const [{ org, month }, { isCustomer, url }] = [invoice, request];
  const ifShort = isCustomer ? "these figures may be too low" : "do not bill from these figures";
  const tiers = invoice.tiers.map((plan) => ({ ...plan, tier: plan.tier ?? (isCustomer ? "none" : null) }));
  const summary = {
    Cycle: cycleText(invoice),
    Plan: invoice.tiers.some(({ tier }) => tier) && tiersText({ ...invoice, tiers }),
    ...totalTexts([invoice]),
    Owed: <b>{usdText(invoice.owedUsd)}</b>,
  };
  return (
    <Page
      title={`Invoice for ${monthName(Date.parse(month))}`}
      badge={statusOf(invoice)}
      back={!isCustomer && [org, orgPath(org)]}
      about={isCustomer && "What your usage comes to, without any fixed fee or tax."}
      actions={
        isCustomer && <Anchor class="button" href={`${url.pathname}.csv`} query={{ month }} label="Download CSV" />
      }
    >
      <MonthFilter />
      {invoice.isOpen && <Notice tone="info">It can still change, until an hour after its cycle ends.</Notice>}
      {!invoice.isExact && (
        <Notice tone="warn">Not all of this organization's keys could be read, so {ifShort}.</Notice>
      )}
      <FactsCard title="Summary" of={summary} />
      <TableCard title="Lines" rows={invoice.lines} columns={INVOICE_LINE_COLUMNS} ifEmpty={NOTHING_USED} />
    </Page>
  );
};

export const invoicePage: PageRoute = { path: `${ORG_PATH}/invoice`, page: showOneInvoice };

const COLUMNS: ColumnsOf<Invoice> = {
  Organization: ({ org, month }) => (
    <Anchor class="name" href={pathTo(invoicePage.path, org)} query={{ month }} label={<bdi>{org}</bdi>} />
  ),
  Cycle: cycleText,
  Tier: ({ tier }) => tier ?? "None",
  Status: statusOf,
  Prepaid: ({ prepaidUsd }) => usdText(prepaidUsd),
  Owed: ({ owedUsd }) => usdText(owedUsd),
};

export const invoicesPage: PageHandler = async (request) => {
  const query = request.query.only("month", "cursor");
  const { invoices, unavailable, nextCursor } = await request.need(listInvoices, query);
  const table = invoices.length > 0 && <Table rows={invoices} columns={COLUMNS} />;
  const command = <code>headgate invoice {query.month && `--month ${query.month} `}--csv</code>;
  return (
    <Page title="Invoices" back={TO_ORGS} about={<>For all of them in one file, run {command}.</>}>
      <MonthFilter />
      {unavailable.length > 0 && (
        <Notice tone="warn">These could not be read just now: {unavailable.join(", ")}.</Notice>
      )}
      <Paged table={table} none="No invoices for this cycle" nextCursor={nextCursor}>
        <p>An organization has one if it had a tier or any usage.</p>
      </Paged>
    </Page>
  );
};

const MonthFilter: FC = () => {
  const months = Array.from({ length: OFFERED_MONTHS }, (_, monthsBack) => monthStartMs(monthsBack)).map(
    (startMs) => [isoTime(startMs).slice(0, "YYYY-MM".length), `Starts in ${monthName(startMs)}`] as const,
  );
  return (
    <Filters submit="Show">
      <Select name="month" label="Cycle" unset="Running now" options={months} />
    </Filters>
  );
};

function statusOf({ isOpen, isExact }: Invoice): Child {
  const state = isOpen ? <Badge tone="info">Open</Badge> : <Badge>Closed</Badge>;
  return isExact ? state : [state, " ", <Badge tone="warn">Not exact</Badge>];
}

function cycleText({ from, to }: Invoice): string {
  return `${dateText(from)} to ${dateText(to)}`;
}
