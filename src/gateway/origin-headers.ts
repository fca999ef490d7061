import { PORTAL_COOKIE, SESSION_COOKIE } from "../admin/mount.ts";
import type { Caller } from "../identity/caller.ts";
import type { Outgoing } from "../pipeline/origin.ts";
import { inForce } from "../policy/allowances.ts";
import { scopesOf } from "../policy/scopes.ts";
import type { Incoming } from "../request/incoming.ts";
import { readCredential } from "../wire/credentials.ts";
import type { Destination } from "./destination.ts";
import { goesToProvider } from "./third-party-headers.ts";

/** With these, and any `X-Headgate-*`, the origin could see another caller, path or host than was checked. */
const FORGEABLE = new Set(["x-original-url", "x-rewrite-url", "x-forwarded-host", "host", "connection"]);

const SESSION_PAIR = new RegExp(`(?:^|;)\\s*(?:${SESSION_COOKIE}|${PORTAL_COOKIE})=[^;]*`, "g");

/** The client's headers, less what the origin must not trust or see, plus who is calling. */
export function originHeaders({ incoming, caller, body, signal }: Outgoing, destination: Destination): Headers {
  const { request, policy } = incoming;
  const { thirdParty } = destination;
  const headers = new Headers(request.headers);
  for (const name of request.headers.keys()) {
    const isHidden = policy.credentialHeaders.includes(name)
      ? !destination.getsCredential && (thirdParty || !isOriginsOwn(incoming, name))
      : isForgeable(name) || (thirdParty && !goesToProvider(name, thirdParty));
    if (isHidden) headers.delete(name);
    else if (name === "cookie") removeSessionCookie(headers);
  }

  if (body.held) headers.delete("content-length");
  if (body.isDecoded) headers.delete("content-encoding");
  // Headgate will read the reply, and a compressor would hold its events back.
  if (signal || destination.isProvider) headers.set("accept-encoding", "identity");
  // An origin that is trusted with the proof is the operator's own, though it has secret headers.
  if (!thirdParty || destination.getsProof) {
    headers.set("X-Forwarded-Host", new URL(request.url).host);
    if (caller) headers.set("X-Headgate-Key-Id", headerText(caller.account.id));
    if (caller) headers.set("X-Headgate-Org", headerText(caller.org));
    if (caller?.terms.tier) headers.set("X-Headgate-Tier", headerText(caller.terms.tier));
  }
  if (destination.getsProof) tellOwnOrigin(incoming, caller, headers);
  for (const [name, value] of destination.secretHeaders) headers.set(name, value);
  return headers;
}

function tellOwnOrigin({ policy, env, address }: Incoming, caller: Caller | undefined, headers: Headers): void {
  const scopes = caller && scopesOf(policy, caller.terms);
  const metadata = caller && inForce(policy, caller.terms, "metadata");
  if (env.ORIGIN_PROOF) headers.set("X-Headgate-Proof", env.ORIGIN_PROOF);
  if (address) headers.set("X-Headgate-Address", address);
  // Never empty, since a proxy may drop such a header, and its absence means a key that may call everything.
  if (scopes) headers.set("X-Headgate-Scopes", scopes.join(",") || "none");
  if (metadata) headers.set("X-Headgate-Metadata", asciiJson(metadata));
}

function asciiJson(value: object): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function isForgeable(name: string): boolean {
  // CGI-style servers read `_` as `-`.
  const hyphenated = name.replaceAll("_", "-");
  return FORGEABLE.has(hyphenated) || hyphenated.startsWith("x-headgate-");
}

/** Beside a managed key, another `Authorization` scheme is the origin's own business. */
function isOriginsOwn({ policy, request: { headers }, target }: Incoming, name: string): boolean {
  if (name !== "authorization" || /(?:^|,)\s*bearer\s/i.test(headers.get(name) ?? "")) return false;
  const credentialHeaders = policy.credentialHeaders.filter((other) => other !== name);
  return readCredential(headers, target.query, { ...policy, credentialHeaders }, false).kind !== "none";
}

/** Browsers keep the cookie of the console or the customers' page to its own path. This covers clients that do not. */
function removeSessionCookie(headers: Headers): void {
  const cookies = headers.get("cookie");
  if (!cookies?.match(SESSION_PAIR)) return;
  const others = cookies.replace(SESSION_PAIR, "").replace(/^;\s*/, "");
  if (others) headers.set("cookie", others);
  else headers.delete("cookie");
}

/** Percent-encodes what a header cannot carry, and `%` itself, so that `decodeURIComponent` gives the text back. */
function headerText(text: string): string {
  return text.replace(/[^\x20-\x24\x26-\x7e]+|^ | $/gu, encodeURIComponent);
}
