import { deleteCookie, getSignedCookie, setSignedCookie } from "hono/cookie";
import { ADMIN_TOKEN_HOLDER, type AdminIdentity } from "../admin/access.ts";
import type { AdminRequest } from "../admin/admin-request.ts";
import { adminToken } from "../admin/admin-token.ts";
import { SESSION_COOKIE } from "../admin/mount.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../core/time.ts";
import { isLoopback } from "../wire/address.ts";
import { ADMIN_PATH } from "../wire/admin-path.ts";
import { randomHex } from "../wire/digest.ts";
import { Form, type Values } from "./form.ts";

const SESSION_MS = 12 * HOUR_MS;

/** Long enough for a browser to follow a redirect. */
const HANDOVER_MS = MINUTE_MS;

/** Where a browser keeps a session. One that was signed for another `purpose` is no session here. */
export interface SessionCookie {
  readonly name: string;
  readonly path: string;
  readonly purpose: string;
}

const CONSOLE_COOKIE: SessionCookie = { name: SESSION_COOKIE, path: ADMIN_PATH, purpose: "console-session" };

/** What the signed cookie holds. An object knows whose session it is, and whether it is still open. */
export interface Session {
  readonly id: string;
  readonly expiresAtMs: number;
  /** Every form carries it, and a page that is not the console's cannot know it. */
  readonly formSecret: string;
  readonly handover?: Handover;
}

/** What a redirect leaves for the page that it leads to. It is not in the address, which a bookmark would keep. */
interface Handover {
  readonly path: string;
  /** What the page says of the change that led to it. Without one, a draft waits in the Registry. */
  readonly confirmation?: string;
  readonly untilMs: number;
}

export interface SignedIn {
  readonly cookie: SessionCookie;
  readonly session: Session;
  readonly identity: AdminIdentity;
}

/** `draft` is a form at `path` that waits for this sign-in. It can be too large for a cookie. */
export async function openSession(
  request: AdminRequest,
  admin: AdminIdentity,
  path: string,
  draft?: Values,
): Promise<void> {
  const [id, expiresAtMs] = [randomHex(16), Date.now() + SESSION_MS];
  const row = { id, adminId: admin.id ?? null, expiresAtMs, draft: draft ? JSON.stringify(draft) : null };
  await request.registry((registry) => registry.openSession(row));
  const handover = draft && handOver(path);
  await saveSession(request, CONSOLE_COOKIE, { id, expiresAtMs, formSecret: randomHex(16), handover });
}

/** Asks the Registry each time, so that a session ends everywhere at once. */
export async function readSession(request: AdminRequest): Promise<SignedIn | undefined> {
  const session = await sessionIn(request, CONSOLE_COOKIE);
  if (!session?.id) return undefined;
  const admin = await request.registry((registry) => registry.adminOfSession(session.id));
  return admin === undefined ? undefined : { cookie: CONSOLE_COOKIE, session, identity: admin ?? ADMIN_TOKEN_HOLDER };
}

export async function sessionIn<Held extends Session>(
  request: AdminRequest,
  cookie: SessionCookie,
): Promise<Held | undefined> {
  const text = await getSignedCookie(request.context, signingSecret(request, cookie), cookie.name);
  return text ? JSON.parse(text) : undefined;
}

export function handOver(path: string, confirmation?: string): Handover {
  return { path, confirmation, untilMs: Date.now() + HANDOVER_MS };
}

/** What was left for this page, once. */
export async function takeHandover(
  request: AdminRequest,
  { cookie, session: { handover, ...session } }: SignedIn,
): Promise<{ confirmation?: string; draft?: Form }> {
  if (!handover || handover.untilMs <= Date.now()) return {};
  if (new URL(handover.path, request.url).pathname !== request.url.pathname) return {};
  const { confirmation } = handover;
  const draft = !confirmation && (await request.registry((registry) => registry.takeDraft(session.id)));
  await saveSession(request, cookie, session);
  return draft ? { draft: new Form(JSON.parse(draft)) } : { confirmation };
}

export function saveSession(request: AdminRequest, cookie: SessionCookie, session: Session): Promise<void> {
  return setSignedCookie(request.context, cookie.name, JSON.stringify(session), signingSecret(request, cookie), {
    path: cookie.path,
    httpOnly: true,
    // Lax, so that a link from a ticket opens its page. No GET changes anything.
    sameSite: "Lax",
    secure: !isLocalHttp(request.url),
    maxAge: Math.max(0, Math.ceil((session.expiresAtMs - Date.now()) / SECOND_MS)),
  });
}

export function dropCookie({ context }: AdminRequest, { name, path }: SessionCookie): void {
  deleteCookie(context, name, { path });
}

/** Whether a browser will keep the cookie that it is given here. */
export function canHoldSession({ url }: AdminRequest): boolean {
  return url.protocol === "https:" || isLocalHttp(url);
}

function isLocalHttp({ protocol, hostname }: URL): boolean {
  return protocol === "http:" && isLoopback(hostname);
}

/** Made from the admin token, so that changing the token ends every session. */
function signingSecret({ env }: AdminRequest, { purpose }: SessionCookie): string {
  return `${purpose}:${adminToken(env)}`;
}
