import { listKeyReceipts, listOrgReceipts, showReceipt } from "../../admin/billing/receipts.ts";
import { refundReceipt } from "../../admin/billing/refunds.ts";
import { RECEIPT_COLUMNS, RECEIPT_LINE_COLUMNS, REFUND_COLUMNS } from "../../admin/wording/columns.ts";
import { refundOutcome } from "../../admin/wording/outcomes.ts";
import { basisText, chargeText, isRefundable, kindsText, refundedOf, usdText } from "../../admin/wording/trace-text.ts";
import { BASES } from "../../core/receipt.ts";
import { thousands } from "../../core/text.ts";
import type { StatedReceipt } from "../../wire/receipt.ts";
import { Card, FactsCard, Time, type WayBack } from "../components/blocks.tsx";
import { Filters, Input, Select, SubmitButton } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor, Buttons, KeyLink, OrgLink } from "../components/links.tsx";
import { type ColumnsOf, Paged, Table, TableCard } from "../components/table.tsx";
import { formPage } from "../form-page.tsx";
import type { PageHandler, PageRoute } from "../page-request.ts";
import { keyPath, type Owner, pathOfPastedId, pathTo, RECEIPT_PATH, receiptsPath } from "../paths.ts";
import { accountRoutes } from "./accounts.tsx";
import { adjustPage } from "./adjust.tsx";

export const RECEIPT_LISTS = { key: listKeyReceipts, org: listOrgReceipts };
export const RECEIPT_FILTERS = ["from", "to", "model", "basis"];

export const showReceipts: PageHandler<Owner & { back?: WayBack }> = async (request, { scope, id, back }) => {
  const { isCustomer, url, query } = request;
  const pasted = pathOfPastedId(query.text("model"), true);
  if (pasted) return request.goTo(pasted);
  const { found, form } = await request.search(RECEIPT_LISTS[scope], RECEIPT_FILTERS);
  const { budget, units, receipts } = request.settings;
  const item = units ? (budget ? "Model or kind of unit" : "Kind of unit") : "Model";
  const download = isCustomer && <SubmitButton formaction={`${url.pathname}.csv`} label="Download CSV" />;
  const columns: ColumnsOf<StatedReceipt> = {
    When: ({ id, at }) => <Anchor class="name" href={pathTo(RECEIPT_PATH, id)} label={<Time at={at} hasSeconds />} />,
    Key: ({ keyId }) => scope === "org" && <Anchor class="subject" href={keyPath(keyId)} label={<bdi>{keyId}</bdi>} />,
    ...RECEIPT_COLUMNS,
  };
  const table = found && found.receipts.length > 0 && <Table rows={found.receipts} columns={columns} />;

  return (
    <Page
      {...{ title: "Receipts", back, problem: form.problem }}
      about={`Open one to see what the call was charged for${isCustomer ? "" : ", or to correct the charge"}.`}
      actions={<Buttons of={id} to={{ "Correct without a receipt": scope === "key" && adjustPage }} />}
    >
      <Filters form={form} submit="Show" besideSubmit={download}>
        <Input name="from" type="date" label="From" />
        <Input name="to" type="date" label="To" />
        <Input name="model" label={item} placeholder="Any, or a receipt's id" />
        {budget && <Select name="basis" label="Basis" unset="Any" options={new Set(BASES).entries()} />}
      </Filters>
      {found && (
        <Paged table={table} none="No receipts here" nextCursor={found.nextCursor} isByAge>
          <p>
            {budget && "A metered call gets its receipt when it ends. "}
            {units &&
              !isCustomer &&
              "A call that costs units has one if its kind has “most” or “receipts” in the policy. "}
            Receipts are kept for {receipts.days} days.
          </p>
        </Paged>
      )}
    </Page>
  );
};

export const receiptsPage = accountRoutes("/receipts", showReceipts, RECEIPT_LISTS);

const showOneReceipt: PageHandler = async (request) => {
  const [receipt, { isCustomer }] = [await request.need(showReceipt), request];
  const { id, keyId, usd, costUsd, refunds } = receipt;
  const call = {
    When: <Time at={receipt.at} hasSeconds />,
    Key: <KeyLink id={keyId} />,
    "Paid by": !isCustomer && <OrgLink org={receipt.org} />,
    "End user": receipt.user && <bdi>{receipt.user}</bdi>,
    Route: <code>{receipt.route}</code>,
    "Kind of unit": receipt.unitsBy && <code>{kindsText(receipt)}</code>,
    Answer: `${receipt.status ?? "None"}, after ${thousands(receipt.durationMs)} ms`,
    "Before markup": !isCustomer && costUsd !== usd && `${usdText(costUsd)}, which is not for the customer`,
    Origin: receipt.origin && `${receipt.origin}, which is not for the customer`,
    "Provider's id": receipt.providerRequestId && <code>{receipt.providerRequestId}</code>,
    Id: <code>{id}</code>,
  };
  const actions = <Buttons of={id} to={{ "Correct the charge": isRefundable(receipt) && refundPage }} />;
  return (
    <Page title="Receipt" back={["The key's receipts", receiptsPath({ scope: "key", id: keyId })]} actions={actions}>
      <Card title={`Charged ${chargeText(receipt)}`}>
        <p>{basisText(receipt)}</p>
        <Table rows={receipt.lines} columns={RECEIPT_LINE_COLUMNS} />
      </Card>
      <TableCard title={`Refunded ${chargeText(refundedOf(receipt))}`} rows={refunds} columns={REFUND_COLUMNS} />
      <FactsCard title="The call" of={call} />
    </Page>
  );
};

const showRefund: PageHandler = async (request) => {
  const receipt = await request.need(showReceipt);
  const path = pathTo(RECEIPT_PATH, receipt.id);
  const left = isRefundable(receipt) ? chargeText({ ...receipt, usd: receipt.usd - receipt.refundedUsd }) : "nothing";
  const hint =
    "Leave it empty to refund all that is left. The rest of the charge goes back with the last of the dollars.";
  return formPage(request, {
    title: "Correct the charge",
    back: ["Receipt", path],
    about: `This call has ${left} left to refund. A refund goes to ${receipt.org} and to the limits that bore the call, and cannot be undone.`,
    submit: "Refund",
    async act(sent) {
      const refund = await request.need(refundReceipt, { usd: sent.amount("usd"), note: sent.text("note") });
      return request.confirmAt(path, refundOutcome(refund));
    },
    fields: [
      receipt.usd > 0 && <Input name="usd" label="Dollars" inputmode="decimal" hint={hint} autofocus />,
      <Input name="note" label="Note" hint="Why, for the receipt and the audit log." />,
    ],
  });
};

export const receiptPage: PageRoute = { path: RECEIPT_PATH, operation: showReceipt, page: showOneReceipt };
export const refundPage: PageRoute = { path: `${RECEIPT_PATH}/refund`, operation: refundReceipt, page: showRefund };
