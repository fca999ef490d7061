import type { FC } from "hono/jsx";
import { misconfigurationOf } from "../admin/access.ts";
import type { OrganizationResource } from "../admin/resources.ts";
import { Notice } from "../console/components/blocks.tsx";
import { duration } from "../console/format.ts";
import { type PageHandler, useRequest } from "../console/page-request.ts";
import { PATHS } from "../console/paths.ts";
import type { Site } from "../console/site.tsx";
import type { Settings } from "../policy/schema.ts";
import { ADMIN_PATH, PORTAL_PATH } from "../wire/admin-path.ts";
import { forCustomer, notFound, refuserName, unavailable } from "./wording.ts";

const FORM_BYTES = 2 ** 16;

export type CustomerPage = PageHandler<OrganizationResource>;

/** What the console has at a path, an organization has at the same path under its `home`. */
export function under(home: string, path: string): string {
  if (path === PATHS.overview) return home;
  return path.startsWith(ADMIN_PATH) ? home + path.slice(ADMIN_PATH.length) : path;
}

export function siteOf(settings: Settings): Site {
  const { brand, portal: { hostname } = {} } = settings;
  return {
    name: brand,
    root: PORTAL_PATH,
    hostname,
    // A brand starts with a letter of the alphabet, so it needs no escape.
    emblem: `<text x="12" y="17" fill="#fff" font-family="system-ui, sans-serif" font-size="14" font-weight="700" text-anchor="middle">${brand.charAt(0).toUpperCase()}</text>`,
    wayOn: <VendorLink settings={settings} class="button" />,
    whyClosed: (request) =>
      hostname !== undefined && request.url.hostname !== hostname
        ? notFound
        : misconfigurationOf(request) && unavailable,
    bodyLimitAt: () => [FORM_BYTES],
    nameOf: refuserName,
    reword: forCustomer,
  };
}

export const SuspensionNotice: FC = () => (
  <Notice tone="bad">
    This account is suspended, so every request gets 403, and nothing can be changed here. Contact{" "}
    {useRequest().site.name} to have that lifted.
  </Notice>
);

export const Footer: FC = () => (
  <p class="legend muted small-print">
    <span>Days and times are in UTC.</span>
    <span>You are signed in for another {duration(useRequest().visitor.session.expiresAtMs - Date.now())}.</span>
    <VendorLink settings={useRequest().settings} />
  </p>
);

/** Leads back, or to buying credit. */
export const VendorLink: FC<{ settings: Settings; class?: string }> = ({ settings: { portal }, class: className }) =>
  portal?.link ? (
    <a class={className} href={portal.link.url}>
      {portal.link.text}
    </a>
  ) : null;
