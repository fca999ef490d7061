import type { Hono } from "hono";
import { showOrg } from "../admin/accounts/orgs.ts";
import { DOOR_PATH } from "../admin/accounts/portal-links.ts";
import { Admin } from "../admin/admin.ts";
import type { AdminServices } from "../admin/admin-request.ts";
import { perform } from "../admin/operation.ts";
import type { OrganizationResource } from "../admin/resources.ts";
import type { PageRoute, Visitor } from "../console/page-request.ts";
import { servePage } from "../console/serve-page.tsx";
import { createSite, type Endpoint, SiteRequest } from "../console/site.tsx";
import { PORTAL_PATH } from "../wire/admin-path.ts";
import { log } from "../wire/log.ts";
import { isProblem } from "../wire/problem.ts";
import { internalError } from "../wire/problems.ts";
import { createDoor } from "./door.tsx";
import { CUSTOMER_SECTIONS, hasSection } from "./sections.ts";
import { HOME_PATH, readCustomer, signOut } from "./session.ts";
import { Footer, SuspensionNotice, siteOf, under } from "./site.tsx";
import { forCustomer, notAllowed, notFound, signedOut } from "./wording.ts";

/** The pages of the vendor's customers. */
export function createPortal(services: AdminServices): Hono {
  const site = siteOf(services.live.file.settings);
  const pages = Object.entries(CUSTOMER_SECTIONS).flatMap(([section, routes]) =>
    routes.map((route) => [under(HOME_PATH, route.path), endpointOf(route, section)] as const),
  );
  return createSite(services, site, {
    [PORTAL_PATH]: async () => signedOut,
    [`${PORTAL_PATH}/`]: async () => signedOut,
    [DOOR_PATH]: createDoor(),
    [`${HOME_PATH}/sign-out`]: signOut,
    ...Object.fromEntries(pages),
    [`${HOME_PATH}/*`]: endpointOf({ page: () => notFound }, ""),
  }).onError((error, c) => {
    log("error", { event: "internal_error", error: error.stack ?? String(error) });
    return new SiteRequest(services, c, site).refuse(internalError);
  });
}

function endpointOf({ page, operation }: Omit<PageRoute<OrganizationResource>, "path">, section: string): Endpoint {
  return async (request) => {
    const customer = await readCustomer(request);
    if (isProblem(customer)) return customer;
    await request.hearSettings(customer.identity);
    const { policy } = request.live;
    const isAtKeys = section === "Keys" && customer.identity.role === "support";
    const readsAs = isAtKeys ? (operation ? "changes" : "keyReads") : "reads";
    const identity = { ...customer.identity, readsAs } as const;
    const found = await perform(showOrg, new Admin(request, identity), {}, identity.org);
    const org = isProblem(found) ? undefined : found;

    const menu = Object.entries(CUSTOMER_SECTIONS).filter(([label]) => hasSection(label, policy, org));
    // No change is offered that would be refused.
    const role = org?.suspended || policy.settings.auth !== "managed" ? "viewer" : identity.role;
    const visitor: Visitor = {
      ...customer,
      identity: { ...identity, role },
      note: customer.session.org,
      menu: Object.fromEntries(menu),
      section,
      banner: org?.suspended && <SuspensionNotice />,
      footer: <Footer />,
      at: (path) => under(customer.cookie.path, path),
    };
    return servePage(request, visitor, (opened) => {
      if (isProblem(found)) return forCustomer(found);
      if (!hasSection(section, policy, org)) return notFound;
      return opened.may(operation) ? page(opened, found) : notAllowed;
    });
  };
}
