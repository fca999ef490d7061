import type { Hono } from "hono";
import { whyClosed } from "../admin/access.ts";
import { createKey } from "../admin/accounts/keys.ts";
import type { AdminServices } from "../admin/admin-request.ts";
import { listAdmins } from "../admin/admins.ts";
import { exportBackup } from "../admin/backup/export.ts";
import { forbidden } from "../admin/problems.ts";
import { ADMIN_PATH } from "../wire/admin-path.ts";
import { Badge } from "./components/blocks.tsx";
import { limitName } from "./format.ts";
import type { PageRoute, Sections } from "./page-request.ts";
import { adminsPage, removeAdminPage } from "./pages/admins.tsx";
import { auditPage } from "./pages/audit.tsx";
import { backupsPage, tooLargeToRestore, UPLOAD_BYTES } from "./pages/backup.tsx";
import { invoicesPage } from "./pages/invoices.tsx";
import { KEY_PAGES } from "./pages/key.tsx";
import { newKeyPage } from "./pages/key-forms.tsx";
import { keysPage, orgsPage } from "./pages/lists.tsx";
import { observedPage } from "./pages/observed.tsx";
import { ORG_PAGES } from "./pages/org.tsx";
import { overviewPage } from "./pages/overview.tsx";
import { POLICY_PAGES } from "./pages/policy.tsx";
import { receiptPage, refundPage } from "./pages/receipts.tsx";
import { refusalPage } from "./pages/refusals.tsx";
import { signInFirst, signInPage, signOut } from "./pages/sign-in.tsx";
import { usagePage } from "./pages/usage.tsx";
import { PATHS } from "./paths.ts";
import { servePage } from "./serve-page.tsx";
import { readSession } from "./session.ts";
import { createSite, type Endpoint, type Site } from "./site.tsx";

const FORM_BYTES = 2 ** 20;

/** A sluice gate over water. */
const EMBLEM = `<path d="M7 5.5v8m10-8v8M7 9.5h10M5 17.5q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round"/>`;

const SECTIONS: Sections = {
  Overview: [
    { path: PATHS.overview, page: overviewPage },
    { path: PATHS.usage, page: usagePage },
  ],
  "API keys": [
    { path: PATHS.keys, page: keysPage },
    { path: PATHS.newKey, page: newKeyPage, operation: createKey },
    ...KEY_PAGES,
    ...[receiptPage, refundPage, refusalPage],
  ],
  Organizations: [{ path: PATHS.orgs, page: orgsPage }, ...ORG_PAGES, { path: PATHS.invoices, page: invoicesPage }],
  Observed: [{ path: PATHS.observed, page: observedPage }],
  Policy: POLICY_PAGES,
  "Audit log": [{ path: PATHS.audit, page: auditPage }],
  Admins: [{ path: PATHS.admins, page: adminsPage, operation: listAdmins }, removeAdminPage],
  Backup: [{ path: PATHS.backup, page: backupsPage, operation: exportBackup }],
};

/** The operator's pages. They answer whatever under the admin path the API has not. */
export function createConsole(services: AdminServices): Hono {
  const site: Site = {
    name: "Headgate",
    root: ADMIN_PATH,
    hostname: services.live.file.settings.admin.hostname,
    emblem: EMBLEM,
    wayOn: (
      <a class="button" href={PATHS.overview}>
        Go to the overview
      </a>
    ),
    whyClosed,
    bodyLimitAt: (path) => (path === PATHS.backup ? [UPLOAD_BYTES, tooLargeToRestore] : [FORM_BYTES]),
    nameOf: limitName,
    reword: (problem) => problem,
  };
  const pages = Object.entries(SECTIONS).flatMap(([section, routes]) =>
    routes.map((route) => [route.path, endpointOf(route, section)] as const),
  );
  return createSite(services, site, {
    [ADMIN_PATH]: async (request) => request.redirect(PATHS.overview),
    [PATHS.signIn]: signInPage,
    [PATHS.signOut]: signOut,
    ...Object.fromEntries(pages),
  });
}

function endpointOf({ page, operation }: PageRoute, section: string): Endpoint {
  return async (request) => {
    const signedIn = await readSession(request);
    if (!signedIn) return signInFirst(request);
    await request.hearSettings(signedIn.identity);
    const { name = "ADMIN_TOKEN", role } = signedIn.identity;
    const badge = request.live.policy.settings.mode === "observe" && <Badge tone="info">Observe mode</Badge>;
    const visitor = { ...signedIn, name, note: role, badge, menu: SECTIONS, section, at: (path: string) => path };
    return servePage(request, visitor, (opened) =>
      operation && !opened.may(operation) ? forbidden(role, operation.role) : page(opened, undefined),
    );
  };
}
