import type { AdminRequest } from "../admin/admin-request.ts";
import { PORTAL_COOKIE } from "../admin/mount.ts";
import {
  dropCookie,
  type Session,
  type SessionCookie,
  type SignedIn,
  saveSession,
  sessionIn,
} from "../console/session.ts";
import type { Endpoint } from "../console/site.tsx";
import { HOUR_MS } from "../core/time.ts";
import { PORTAL_PATH } from "../wire/admin-path.ts";
import { randomHex, sha256Hex } from "../wire/digest.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { signedOut } from "./wording.ts";

const SESSION_MS = HOUR_MS;
const HANDLE_CHARS = 16;

/** The pattern of every organization's home. */
export const HOME_PATH = `${PORTAL_PATH}/:handle{[0-9a-f]{${HANDLE_CHARS}}}`;

/** Its id is the digest by which the organization knows the visit. */
type OrgSession = Session & { readonly org: string };

interface Customer extends SignedIn {
  readonly session: OrgSession;
  readonly name: string;
}

/** Each organization has a path, and so a cookie, of its own. A tab never turns into another organization's. */
export function homeOf(org: string): string {
  return `${PORTAL_PATH}/${sha256Hex(org).slice(0, HANDLE_CHARS)}`;
}

/** Returns whether the link with this digest was still unused. */
export async function beginSession(request: AdminRequest, org: string, digest: string): Promise<boolean> {
  const session: OrgSession = { id: digest, org, expiresAtMs: Date.now() + SESSION_MS, formSecret: randomHex(16) };
  const hasBegun = await request.org(org, (stub) => stub.beginVisit(digest, session.expiresAtMs));
  if (hasBegun) await saveSession(request, cookieAt(homeOf(org)), session);
  return hasBegun;
}

/** Asks the organization each time, so that signing out or an erasure ends a session at once. */
export async function readCustomer(request: AdminRequest): Promise<Customer | Problem> {
  const cookie = cookieAt(`${PORTAL_PATH}/${request.context.req.param("handle")}`);
  const session = await sessionIn<OrgSession>(request, cookie);
  if (!session || session.expiresAtMs <= Date.now()) return signedOut;
  const { id, org } = session;
  const visit = request.services.lookUps.strike(id) ?? (await request.org(org, (stub) => stub.visit(id)));
  if (!visit || isProblem(visit)) return visit ?? signedOut;
  const { name, invitedBy, canManageKeys } = visit;
  const role = canManageKeys ? "support" : "viewer";
  return { cookie, session, name, identity: { name: `${name}, with a link from ${invitedBy}`, role, org } };
}

/** As in the console, it asks for no form secret. */
export const signOut: Endpoint = async (request) => {
  const customer = await readCustomer(request);
  if (isProblem(customer)) return customer;
  const { cookie, session } = customer;
  if (request.context.req.method === "POST") {
    await request.org(session.org, (stub) => stub.endVisit(session.id));
    dropCookie(request, cookie);
  }
  return request.redirect(cookie.path);
};

function cookieAt(home: string): SessionCookie {
  return { name: PORTAL_COOKIE, path: home, purpose: `portal-session:${home}` };
}
