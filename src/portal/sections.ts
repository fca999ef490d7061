import { createKey } from "../admin/accounts/keys.ts";
import { hasReceipts } from "../admin/billing/receipts.ts";
import type { OrganizationResource } from "../admin/resources.ts";
import type { Sections } from "../console/page-request.ts";
import { ACTIONS } from "../console/pages/actions.tsx";
import { invoicePage } from "../console/pages/invoices.tsx";
import { rotatePage } from "../console/pages/key-forms.tsx";
import { receiptPage, receiptsPage, showReceipts } from "../console/pages/receipts.tsx";
import { refusalPage, refusalsPage } from "../console/pages/refusals.tsx";
import { KEY_PATH, PATHS } from "../console/paths.ts";
import { termsOfTier } from "../policy/allowances.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { invoiceFile, receiptsFile } from "./files.ts";
import { customerKeyPage, customerKeysPage, customerNewKeyPage } from "./pages/keys.tsx";
import { customerOverviewPage } from "./pages/overview.tsx";
import { customerRefusalsPage, customerUsagePage } from "./pages/reports.tsx";

export const CUSTOMER_SECTIONS: Sections<OrganizationResource> = {
  Overview: [{ path: PATHS.overview, page: customerOverviewPage }],
  Usage: [{ path: PATHS.usage, page: customerUsagePage }],
  Refusals: [{ path: PATHS.refusals, page: customerRefusalsPage }, refusalsPage, refusalPage],
  Receipts: [
    { path: PATHS.receipts, page: (request, { org }) => showReceipts(request, { scope: "org", id: org }) },
    { path: `${PATHS.receipts}.csv`, page: (request) => receiptsFile(request, "org") },
    { path: `${receiptsPage.key.path}.csv`, page: (request) => receiptsFile(request, "key") },
    receiptsPage.key,
    receiptPage,
  ],
  Invoice: [
    { ...invoicePage, path: PATHS.invoice },
    { path: `${PATHS.invoice}.csv`, page: invoiceFile },
  ],
  Keys: [
    { path: PATHS.keys, page: customerKeysPage },
    { path: KEY_PATH, page: customerKeyPage },
    { path: PATHS.newKey, page: customerNewKeyPage, operation: createKey },
    rotatePage,
    ACTIONS.key.revoke,
  ],
};

/** There is an invoice if anything has a price. Another plan's counts too, since the customer may have been on it. */
export function hasSection(label: string, policy: CompiledPolicy, org: OrganizationResource | undefined): boolean {
  if (label === "Receipts") return hasReceipts(policy.settings);
  if (label !== "Invoice" || policy.settings.prices) return true;
  const plans = [undefined, ...policy.rules.tiers.keys()].map((tier) => termsOfTier(policy, tier));
  return [org, ...plans].some((plan) => plan?.limits.some(({ overage }) => overage));
}
