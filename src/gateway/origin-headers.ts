import { SESSION_COOKIE } from "../admin/mount.ts";
import type { Call } from "../middleware/call.ts";
import { METHOD_OVERRIDE_HEADERS } from "../policy/target.ts";
import { readCredential } from "../wire/credentials.ts";
import type { Destination } from "./destination.ts";

/** With these, and any `X-Headgate-*`, the origin could see another caller, method, path or host than was checked. */
const FORGEABLE = new Set([
  ...METHOD_OVERRIDE_HEADERS,
  "x-original-url",
  "x-rewrite-url",
  "x-forwarded-host",
  "host",
  "connection",
]);

const SESSION_PAIR = new RegExp(`(?:^|;)\\s*${SESSION_COOKIE}=[^;]*`, "g");

/** The client's headers, less what the origin must not trust or see, plus who is calling. */
export function originHeaders(call: Call, destination: Destination): Headers {
  const { request, caller, env } = call;
  const { credentialHeaders } = call.gate.policy;
  const headers = new Headers(request.headers);
  for (const name of request.headers.keys()) {
    if (isForgeable(name) && !credentialHeaders.includes(name)) headers.delete(name);
  }
  removeCredential(call, destination, headers);
  removeSessionCookie(headers);

  headers.set("X-Forwarded-Host", new URL(request.url).host);
  if (call.body) headers.delete("content-length");
  // A control will read the reply, and a compressor would hold its events back.
  if (call.departure) headers.set("accept-encoding", "identity");
  if (caller) {
    headers.set("X-Headgate-Key-Id", headerText(caller.account.id));
    headers.set("X-Headgate-Org", headerText(caller.org));
    if (caller.terms.tier) headers.set("X-Headgate-Tier", headerText(caller.terms.tier));
  }
  if (env.ORIGIN_PROOF && destination.getsProof) headers.set("X-Headgate-Proof", env.ORIGIN_PROOF);
  for (const [name, value] of destination.secretHeaders) headers.set(name, value);
  return headers;
}

function isForgeable(name: string): boolean {
  // CGI-style servers read `_` as `-`.
  const hyphenated = name.replaceAll("_", "-");
  return FORGEABLE.has(hyphenated) || hyphenated.startsWith("x-headgate-");
}

function removeCredential({ gate }: Call, { isThirdParty }: Destination, headers: Headers): void {
  const { settings, credentialHeaders } = gate.policy;
  if (settings.forwardCredential && !isThirdParty) return;
  if (settings.auth !== "managed" && !isThirdParty) return;
  for (const name of credentialHeaders) {
    // Under managed keys, another `Authorization` scheme is the origin's own business.
    if (isThirdParty || readCredential(headers, [name], false).kind !== "none") headers.delete(name);
  }
}

/** Browsers keep the console's cookie to its own path. This covers clients that do not. */
function removeSessionCookie(headers: Headers): void {
  const cookies = headers.get("cookie");
  if (!cookies?.includes(SESSION_COOKIE)) return;
  const others = cookies.replace(SESSION_PAIR, "").replace(/^;\s*/, "");
  if (others) headers.set("cookie", others);
  else headers.delete("cookie");
}

/** Percent-encodes what a header cannot carry, and `%` itself, so that `decodeURIComponent` gives the text back. */
function headerText(text: string): string {
  return text.replace(/[^\x20-\x24\x26-\x7e]+|^ | $/gu, encodeURIComponent);
}
