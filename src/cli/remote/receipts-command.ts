import { checkOrgName } from "../../admin/accounts/lists.ts";
import { listKeyReceipts, listOrgReceipts, MOST_RECEIPTS_A_PAGE, showReceipt } from "../../admin/billing/receipts.ts";
import { refundReceipt } from "../../admin/billing/refunds.ts";
import { orgNotFound } from "../../admin/problems.ts";
import { showOrgUsage, showUsage } from "../../admin/reports/usage.ts";
import { type Period, sumOf } from "../../admin/reports/usage-views.ts";
import { RECEIPT_COLUMNS, RECEIPT_LINE_COLUMNS, REFUND_COLUMNS } from "../../admin/wording/columns.ts";
import { refundOutcome } from "../../admin/wording/outcomes.ts";
import { coversUsage, NOTHING, receiptCsv, receiptFields } from "../../admin/wording/receipt-csv.ts";
import { basisText, chargeText, kindsText, refundedOf, usdText } from "../../admin/wording/trace-text.ts";
import { RECEIPTED } from "../../core/figures.ts";
import { BASES } from "../../core/receipt.ts";
import { counted, inert, thousands } from "../../core/text.ts";
import type { StatedReceipt } from "../../wire/receipt.ts";
import { CliError } from "../cli-error.ts";
import { command, group, type Invocation } from "../command.ts";
import { choice, csvFlag, flag, toggle } from "../input/flags.ts";
import { amount } from "../input/numbers.ts";
import { printEach, remark } from "../output/terminal.ts";
import { facts, paragraphs, second, type Text, tableOf } from "../output/text.ts";
import { callAdmin } from "./admin-api.ts";
import { pagesOf } from "./paging.ts";
import { periodFlags, periodOf } from "./period-options.ts";

type Choices = Invocation<typeof LIST_FLAGS>;
type Pages = AsyncIterable<readonly StatedReceipt[]>;

const LIST_FLAGS = {
  key: flag("--key <id>", "this key's").conflicts("org"),
  org: flag("--org <org>", "those that this organization paid"),
  ...periodFlags("days or times"),
  model: flag("--model <model>", "only the calls of this model or kind of unit, as a receipt names it"),
  basis: choice("--basis <basis>", "only those whose figures came about this way", BASES),
  csv: csvFlag,
  withCost: toggle("--with-cost", "CSV with the cost before your markup and the origin, which are not for customers")
    .implies({ csv: true })
    .conflicts("json"),
};

export const receiptsCommand = group("receipts", "what a call was charged for, and refunds", [
  command("list", "list a key's or an organization's receipts", LIST_FLAGS).runs(listReceipts),

  command("show <id>", "show one receipt, by the id in a response's receipt header").calls(
    showReceipt,
    describeReceipt,
  ),

  command("refund <id>", "give back what a call was charged", {
    usd: flag("--usd <dollars>", "only this much (default: all that is left, with the tokens and units)", amount),
    note: flag("--note <text>", "why, for the receipt and the audit log"),
  })
    .asks(async (id, { usd }) => {
      const receipt = await callAdmin(showReceipt, { subject: id });
      const part = usd === undefined ? "all that is left" : usdText(usd);
      return `Refund ${part} of ${chargeText(receipt)} to ${receipt.org}? This cannot be undone.`;
    })
    .calls(refundReceipt, (refunded) => paragraphs(refundOutcome(refunded), describeReceipt(refunded))),
]);

function describeReceipt(receipt: StatedReceipt): Text {
  const { lines, refunds } = receipt;
  const known = facts([
    ["Receipt", receipt.id],
    ["At", second(receipt.at)],
    ["Key", receipt.keyId],
    ["Organization", receipt.org],
    ["End user", receipt.user ?? undefined],
    ["Route", receipt.route],
    ["Answer", `${receipt.status ?? "none"}, after ${thousands(receipt.durationMs)} ms`],
    ["Origin", receipt.origin],
    ["Provider's id", receipt.providerRequestId ?? undefined],
    ["Charged", chargeText(receipt)],
    ["Kind of unit", kindsText(receipt) || undefined],
    ["Basis", basisText(receipt)],
    ["Refunded", refunds.length > 0 ? chargeText(refundedOf(receipt)) : undefined],
  ]);
  return paragraphs(known, tableOf(lines, RECEIPT_LINE_COLUMNS), tableOf(refunds, REFUND_COLUMNS));
}

async function listReceipts(given: Choices): Promise<void> {
  const { key, org, model, withCost } = given;
  const subject = key ?? org;
  if (subject === undefined) throw new CliError("Give --key or --org.", "usage");
  const period = periodOf(given);
  const pages = receiptPages(subject, period, given);
  if (!given.csv) return printEach(given.json ? jsonLines(pages) : textLines(pages, period));

  const asked = { subject, input: period };
  const readUsage = () => (key ? callAdmin(showUsage, asked) : callAdmin(showOrgUsage, asked));
  const usage = coversUsage({ ...given, ...period }) ? await readUsage() : undefined;
  return printEach(receiptCsv(pages, { period, model, fields: receiptFields(withCost), days: usage?.days, remark }));
}

/** The pages that have any receipts. */
async function* receiptPages(subject: string, period: Period, { key, model, basis }: Choices): Pages {
  const input = { ...period, model, basis, limit: String(MOST_RECEIPTS_A_PAGE) };
  let isEmpty = true;
  for await (const { receipts } of pagesOf(key === undefined ? listOrgReceipts : listKeyReceipts, { subject, input })) {
    if (receipts.length > 0) yield receipts;
    isEmpty &&= receipts.length === 0;
  }
  if (!isEmpty || key !== undefined) return;
  // A mistyped name would pass for a customer who used nothing.
  const { exists, near } = await callAdmin(checkOrgName, { subject });
  const { detail, suggestedAction } = orgNotFound(near);
  if (!exists) throw new CliError(inert(near.length > 0 ? `${detail} ${suggestedAction}` : detail), "notFound");
}

/** One JSON value with a receipt on each line. If a page fails, it is left open, so that no reader takes it as whole. */
async function* jsonLines(pages: Pages): AsyncIterable<string[]> {
  const opening = '{ "receipts": [';
  let last: string | undefined;
  for await (const page of pages) {
    const lines = page.map((receipt) => `  ${JSON.stringify(receipt)}`);
    yield [last === undefined ? opening : `${last},`, ...lines.slice(0, -1).map((line) => `${line},`)];
    last = lines.at(-1);
  }
  yield [last ?? opening, "] }"];
}

async function* textLines(pages: Pages, { from, to }: Period): AsyncIterable<Text> {
  let [count, total] = [0, NOTHING];
  for await (const page of pages) {
    count += page.length;
    total = sumOf([total, ...page], RECEIPTED);
    yield [tableOf(page, { At: ({ at }) => second(at), Receipt: ({ id }) => id, ...RECEIPT_COLUMNS }), ""];
  }
  const sum = count > 0 ? `: ${chargeText(total)} before refunds` : "";
  yield [`${counted(count, "receipt")} from ${from} to ${to}${sum}.`];
}
