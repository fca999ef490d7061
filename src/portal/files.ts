import { showInvoice } from "../admin/billing/invoices.ts";
import { MOST_RECEIPTS_A_PAGE, type ReceiptList } from "../admin/billing/receipts.ts";
import { showOrgUsage, showUsage } from "../admin/reports/usage.ts";
import { csv } from "../admin/wording/csv.ts";
import { linesCsv } from "../admin/wording/invoice-text.ts";
import { coversUsage, receiptCsv, receiptFields } from "../admin/wording/receipt-csv.ts";
import type { PageHandler, PageRequest, PageResult } from "../console/page-request.ts";
import { RECEIPT_FILTERS, RECEIPT_LISTS } from "../console/pages/receipts.tsx";
import { type Owner, withQuery } from "../console/paths.ts";
import { daysAgo } from "../console/periods.ts";
import { fileResponse } from "../console/serve-page.tsx";
import type { Settings } from "../policy/schema.ts";
import { isProblem } from "../wire/problem.ts";

const PAGES_A_FILE = 20;
const PAGE_ROWS = String(MOST_RECEIPTS_A_PAGE);
const USAGES = { key: showUsage, org: showOrgUsage };

export const invoiceFile: PageHandler = async (request) => {
  const invoice = await request.need(showInvoice, request.query.only("month"));
  return download(request, `invoice-${invoice.month}`, linesCsv([invoice]));
};

/** It is read whole before it is sent, so that its name and its last row can say if it is only a part. */
export async function receiptsFile(request: PageRequest, scope: Owner["scope"]): Promise<PageResult> {
  const [{ settings }, { origin, pathname }] = [request, request.url];
  const query = request.query.only(...RECEIPT_FILTERS, "cursor");
  const period = { from: query.from ?? daysAgo(settings.receipts.days - 1), to: query.to ?? daysAgo(0) };
  const asked = { ...query, ...period };
  const pages: ReceiptList["receipts"][] = [];
  let { cursor } = query;
  do {
    const page = await request.perform(RECEIPT_LISTS[scope], { ...asked, cursor, limit: PAGE_ROWS });
    if (isProblem(page) && pages.length === 0) return page;
    if (isProblem(page)) break;
    pages.push(page.receipts);
    cursor = page.nextCursor ?? undefined;
  } while (cursor && pages.length < PAGES_A_FILE);

  const isWhole = !cursor && !query.cursor;
  // With the usage report, a file also has what was charged without a receipt, and so adds up.
  const usage = isWhole && coversUsage(asked) ? await request.need(USAGES[scope], period) : undefined;
  const next = origin + withQuery(pathname, { ...asked, cursor });
  const notes = cursor ? [{ type: "note", note: `This file is only a part. The older receipts are at ${next}` }] : [];
  const fields = receiptFields().filter((field) => appliesTo(settings, field));
  const remark = (note: string): void => void notes.push({ type: "note", note });
  const lines = await Array.fromAsync(receiptCsv(pages, { ...query, period, fields, days: usage?.days, remark }));
  const name = `receipts-${period.from}-to-${period.to}${isWhole ? "" : "-part"}`;
  return download(request, name, [...lines.flat(), ...csv(fields, notes).slice(1)]);
}

function appliesTo({ budget, prices, units }: Settings, field: string): boolean {
  if (/^(?:model|basis|reason)$|tokens$/i.test(field)) return budget !== undefined;
  if (field === "usd") return prices !== undefined;
  return units !== undefined || !["kind", "units"].includes(field);
}

/** The mark at its start makes a spreadsheet read it as UTF-8. */
function download({ settings }: PageRequest, name: string, lines: readonly string[]): Response {
  const file = `${settings.brand.toLowerCase()}-${name.replace(/[^\w-]/g, "")}.csv`;
  return fileResponse(file, "text/csv; charset=utf-8", `\uFEFF${lines.join("\n")}\n`);
}
