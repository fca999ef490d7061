/** Every operation of the admin API. */

export { eraseOrg } from "./accounts/erase.ts";
export { importKeys } from "./accounts/import.ts";
export { showKeyAllowance } from "./accounts/key-allowance.ts";
export { createKey, endGrace, resetKey, revokeKey, rotateKey, showKey, updateKey } from "./accounts/keys.ts";
export { checkOrgName, listKeys, listOrgs } from "./accounts/lists.ts";
export { replaceWebhooks, showOrg, updateOrg } from "./accounts/orgs.ts";
export { createPortalLink } from "./accounts/portal-links.ts";
export { countTiers } from "./accounts/tiers.ts";
export { createAdmin, listAdmins, removeAdmin } from "./admins.ts";
export { exportBackup } from "./backup/export.ts";
export { restoreBackup } from "./backup/restore.ts";
export { adjustKey } from "./billing/adjustments.ts";
export { creditKey, creditOrg } from "./billing/balances.ts";
export { listInvoices, showInvoice } from "./billing/invoices.ts";
export { listKeyReceipts, listOrgReceipts, showReceipt } from "./billing/receipts.ts";
export { refundReceipt } from "./billing/refunds.ts";
export { listAudit } from "./reports/audit.ts";
export { listObserved } from "./reports/observed.ts";
export { showOverview } from "./reports/overview.ts";
export { listRefusals, showRefusal } from "./reports/refusals.ts";
export { collectUsage, rankUsage, showDeploymentUsage, showOrgUsage, showUsage } from "./reports/usage.ts";
export { changeSettings, closeRoute, getSettings, undoSettings } from "./settings/settings.ts";
