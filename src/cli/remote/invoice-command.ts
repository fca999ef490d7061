import type { Invoice, InvoiceList } from "../../admin/billing/invoice-resources.ts";
import { listInvoices, showInvoice } from "../../admin/billing/invoices.ts";
import { INVOICE_LINE_COLUMNS } from "../../admin/wording/columns.ts";
import { linesCsv, statusText, tiersText, totalsCsv, totalTexts } from "../../admin/wording/invoice-text.ts";
import { counted, inert } from "../../core/text.ts";
import { CliError } from "../cli-error.ts";
import { command, type Invocation } from "../command.ts";
import { csvFlag, flag, toggle } from "../input/flags.ts";
import { progress, report } from "../output/terminal.ts";
import { facts, paragraphs, type Text, table, tableOf } from "../output/text.ts";
import { callAdmin } from "./admin-api.ts";
import { PAGE_ROWS, pagesOf } from "./paging.ts";
import { readMonth } from "./period-options.ts";

const NAMED_ORGS = 10;

const SUMMARY = "what a customer owes for one cycle; of every customer unless one is named";
const FLAGS = {
  month: flag("--month <YYYY-MM>", "the cycle that starts in this month (default: the running one)", readMonth),
  lines: toggle("--lines", "every customer's lines, and not only its totals"),
  csv: csvFlag,
};

export const invoiceCommand = command("invoice [org]", SUMMARY, FLAGS).runs(printInvoices);

async function printInvoices(given: Invocation<typeof FLAGS>, subject: string | undefined): Promise<void> {
  const { month } = given;
  const one = subject === undefined ? undefined : await callAdmin(showInvoice, { subject, input: { month } });
  const run = one ? { invoices: [one], unavailable: [] } : await invoiceRun(month);
  const { invoices } = run;
  report(one ?? run, given, () => {
    const hasLines = one !== undefined || given.lines;
    if (given.csv) return hasLines ? linesCsv(invoices) : totalsCsv(invoices);
    if (invoices.length === 0) return "No organization has a tier or any usage in this cycle.";
    return hasLines ? paragraphs(...invoices.map(invoiceText)) : totalsTable(invoices);
  });

  const short = [...run.unavailable, ...invoices.filter(({ isExact }) => !isExact).map(({ org }) => org)];
  if (short.length === 0) return;
  const names = `${short.slice(0, NAMED_ORGS).join(", ")}${short.length > NAMED_ORGS ? ", and more" : ""}`;
  const reason = `Not all usage could be read for ${counted(short.length, "organization")}: ${names}.`;
  throw new CliError(inert(`${reason} Do not bill from this, and try again.`), "unavailable");
}

async function invoiceRun(month: string | undefined): Promise<Omit<InvoiceList, "nextCursor">> {
  const pages: InvoiceList[] = [];
  let done = 0;
  for await (const page of pagesOf(listInvoices, { input: { month, limit: String(PAGE_ROWS) } })) {
    pages.push(page);
    done += page.invoices.length;
    if (pages.length > 1 || page.nextCursor) progress(`Read ${counted(done, "invoice")}`, page.nextCursor === null);
  }
  return { invoices: pages.flatMap((page) => page.invoices), unavailable: pages.flatMap((page) => page.unavailable) };
}

function invoiceText(invoice: Invoice): Text {
  const cycle = `${invoice.from} to ${invoice.to} (${statusText(invoice)})`;
  return paragraphs(
    facts(Object.entries({ Organization: invoice.org, Cycle: cycle, Plan: tiersText(invoice) })),
    tableOf(invoice.lines, INVOICE_LINE_COLUMNS),
    facts(Object.entries(totalTexts([invoice]))),
  );
}

function totalsTable(invoices: readonly Invoice[]): Text {
  const rows = invoices.map((invoice) => {
    const { org, from, to, tier } = invoice;
    return { org, from, to, tier, status: statusText(invoice), ...totalTexts([invoice]) };
  });
  return table([...rows, { org: "(total)", from: "", to: "", tier: "", status: "", ...totalTexts(invoices) }]);
}
