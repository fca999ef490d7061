import { ADMIN_PATH } from "../wire/admin-path.ts";
import { idIn, traceOf } from "../wire/ids.ts";

export const PATHS = {
  overview: `${ADMIN_PATH}/`,
  usage: `${ADMIN_PATH}/usage`,
  keys: `${ADMIN_PATH}/keys`,
  newKey: `${ADMIN_PATH}/new-key`,
  orgs: `${ADMIN_PATH}/orgs`,
  invoices: `${ADMIN_PATH}/invoices`,
  observed: `${ADMIN_PATH}/observed`,
  policy: `${ADMIN_PATH}/policy`,
  audit: `${ADMIN_PATH}/audit`,
  admins: `${ADMIN_PATH}/admins`,
  backup: `${ADMIN_PATH}/backup`,
  /** Only a customer has these, of its own organization. */
  refusals: `${ADMIN_PATH}/refusals`,
  receipts: `${ADMIN_PATH}/receipts`,
  invoice: `${ADMIN_PATH}/invoice`,
  signIn: `${ADMIN_PATH}/sign-in`,
  signOut: `${ADMIN_PATH}/sign-out`,
} as const;

/** A key or an organization, as far as links to it need. */
export interface Owner {
  readonly scope: "key" | "org";
  readonly id: string;
}

export const KEY_PATH = `${PATHS.keys}/:subject`;
export const ORG_PATH = `${PATHS.orgs}/:subject`;
export const RECEIPT_PATH = `${PATHS.receipts}/:subject`;
export const REFUSAL_PATH = `${PATHS.refusals}/:subject`;

export function pathTo(pattern: string, subject: string): string {
  return pattern.replace(":subject", encodeURIComponent(subject));
}

export function keyPath(id: string): string {
  return pathTo(KEY_PATH, id);
}

export function orgPath(org: string): string {
  return pathTo(ORG_PATH, org);
}

export function receiptsPath({ scope, id }: Owner): string {
  return `${scope === "key" ? keyPath(id) : orgPath(id)}/receipts`;
}

/** Where a search leads that holds a receipt's or a refusal's id. A mere lookalike may be the name of one of its matches. */
export function pathOfPastedId(search: string | undefined, hasMatches: boolean): string | undefined {
  const id = idIn(search ?? "");
  if (!id || (hasMatches && !traceOf(id))) return undefined;
  return pathTo(id.startsWith("rcpt_") ? RECEIPT_PATH : REFUSAL_PATH, id);
}

/** Leaves out the parameters that are empty. */
export function withQuery(path: string, query: Readonly<Record<string, string | null | undefined>>): string {
  const given = Object.entries(query).flatMap(([name, value]): [string, string][] => (value ? [[name, value]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
