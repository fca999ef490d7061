import { type Context, type Handler, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { createKey } from "../admin/accounts/keys.ts";
import { type AdminServices, hearSettings } from "../admin/admin.ts";
import { listAdmins } from "../admin/admins.ts";
import { exportBackup } from "../admin/backup/export.ts";
import { forbidden } from "../admin/problems.ts";
import type { Settings } from "../policy/schema.ts";
import { ADMIN_PATH } from "../wire/admin-path.ts";
import { isProblem, newRequestId, type Problem, problemResponse } from "../wire/problem.ts";
import { requestTooLarge, routeNotFound } from "../wire/problems.ts";
import { CONSOLE_ASSETS } from "./assets/files.ts";
import { browserRules, gate, showsNothingElse } from "./browser-rules.ts";
import { Badge } from "./components/blocks.tsx";
import { Bar, ProblemView, render, Shell } from "./components/layout.tsx";
import { limitName } from "./format.ts";
import type { PageRoute, Site } from "./page-request.ts";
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
import { signInPage, signInWithDraft } from "./pages/sign-in.tsx";
import { usagePage } from "./pages/usage.tsx";
import { PATHS, withQuery } from "./paths.ts";
import { pageNotFound } from "./problems.ts";
import { menuOf, type Sections, sentForm, servePage } from "./serve-page.tsx";
import { CONSOLE_COOKIE, endSession, readSession, type SignedIn } from "./session.ts";

const FORM_BYTES = 2 ** 20;
const EVERYTHING = `${ADMIN_PATH}/*`;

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

/** The operator's pages. They answer whatever under the admin path the API has not, so nothing there is forwarded. */
export function createConsole(services: AdminServices): Hono {
  const { access, policy } = services;
  const hide = (): Response => problemResponse(routeNotFound, policy.settings, newRequestId());
  const refuse = (c: Context, problem: Problem): Response | Promise<Response> => {
    if (problem === routeNotFound) return hide();
    const page = (
      <Shell title={problem.title} name="Headgate" paths={PATHS}>
        <ProblemView problem={problem} home={PATHS.overview} />
      </Shell>
    );
    return render(c, page, problem);
  };

  const serve = async (c: Context, { page, operation }: PageRoute, section: string): Promise<Response> => {
    const [signedIn, sent] = [await readSession(c, services), await sentForm(c)];
    if (isProblem(signedIn)) return refuse(c, signedIn);
    if (!signedIn) return sent ? signInWithDraft(c, services, sent) : c.redirect(signInPath(c), 303);
    await hearSettings(services, c, signedIn.identity);
    return servePage(c, services, signedIn, consoleSite(policy.settings, signedIn, section), (request) =>
      operation && !request.may(operation)
        ? forbidden(request.identity.role, operation.role)
        : page(request, undefined),
    );
  };

  // It asks for no form secret, which a tab from before the latest sign-in lacks. A forged sign-out gains nothing.
  const signOut: Handler = async (c) => {
    const signedIn = await readSession(c, services);
    if (isProblem(signedIn)) return refuse(c, signedIn);
    if (!signedIn || c.req.method !== "POST") return c.redirect(PATHS.overview, 303);
    const problem = await endSession(c, services, signedIn.session);
    return problem ? refuse(c, problem) : c.redirect(PATHS.signIn, 303);
  };

  const app = new Hono();
  const closureOf = (c: Context): Problem | undefined => access.closure(c.req.raw, c.env);
  app.use(EVERYTHING, browserRules, gate(CONSOLE_ASSETS, closureOf, refuse));
  const formLimit = bodyLimit({ maxSize: FORM_BYTES, onError: (c) => refuse(c, requestTooLarge(FORM_BYTES)) });
  const uploadLimit = bodyLimit({ maxSize: UPLOAD_BYTES, onError: (c) => refuse(c, tooLargeToRestore) });
  app.use(EVERYTHING, (c, next) => (c.req.path === PATHS.backup ? uploadLimit : formLimit)(c, next));

  app.on(["GET", "POST"], PATHS.signIn, async (c) => signInPage(c, services, await sentForm(c)));
  app.on(["GET", "POST"], PATHS.signOut, signOut);
  for (const [section, routes] of Object.entries(SECTIONS)) {
    for (const route of routes) app.on(["GET", "POST"], route.path, (c) => serve(c, route, section));
  }
  app.get(ADMIN_PATH, (c) => c.redirect(PATHS.overview));
  app.all(EVERYTHING, (c) => refuse(c, pageNotFound));

  const { hostname } = policy.settings.admin;
  return hostname === undefined ? app : app.use(showsNothingElse(hostname, PATHS.overview, hide));
}

function consoleSite({ brand, mode }: Settings, { identity }: SignedIn, section: string): Site {
  const bar = (
    <Bar menu={menuOf(SECTIONS, section)} name={identity.name ?? "ADMIN_TOKEN"} note={identity.role}>
      {mode === "observe" && <Badge tone="info">Observe mode</Badge>}
    </Bar>
  );
  return {
    name: "console",
    cookie: CONSOLE_COOKIE,
    Layout: (frame) => (
      <Shell {...frame} name="Headgate" badge={brand !== "Headgate" && brand} paths={PATHS} bar={bar} />
    ),
    at: (path) => path,
    nameOf: limitName,
  };
}

function signInPath(c: Context): string {
  const { pathname, search } = new URL(c.req.url);
  return withQuery(PATHS.signIn, { next: pathname === PATHS.overview && !search ? "" : pathname + search });
}
