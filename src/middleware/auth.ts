import { MAX_NAME_CHARS } from "../core/names.ts";
import type { AuthLookup, Identity } from "../policy/schema.ts";
import { clientAddress, networkOf } from "../wire/address.ts";
import { anonymousId, foreignKeyId, isAnonymousId, issuedKeyId } from "../wire/api-key.ts";
import { readCredential } from "../wire/credentials.ts";
import { sha256Hex } from "../wire/digest.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { ambiguousCredentials, authUnavailable, invalidApiKey } from "../wire/problems.ts";
import type { Call, Caller, Handler } from "./call.ts";
import { resolveCaller } from "./caller.ts";
import { type Account, newAccount } from "./directory.ts";
import type { Gate } from "./gate.ts";

/** Finds out who is calling, in the way that the policy's `auth` says, and hands the request to `next`. */
export function authenticate(gate: Gate, next: Handler): (call: Call) => Promise<Response> {
  const { auth } = gate.policy.settings;
  const proceed = (call: Call, caller: Caller | Problem): Promise<Response> | Response => {
    if (isProblem(caller)) return call.refuse(caller);
    call.caller = caller;
    return next(call, caller);
  };

  if (auth === "managed") return async (call) => proceed(call, await managedCaller(call));
  if (auth !== "passthrough") return async (call) => proceed(call, await lookedUpCaller(call, auth));
  return async (call) => {
    const account = passthroughAccount(call);
    if (isProblem(account)) return call.refuse(account);
    const response = await proceed(call, await resolveCaller(call, account, { org: account.id }));
    if (call.outcome === "answered") heedOrigin(call, account, response.status);
    return response;
  };
}

async function managedCaller(call: Call): Promise<Caller | Problem> {
  const { policy, directory, throttle } = call.gate;
  const credential = credentialOf(call, false) ?? invalidApiKey("missing");
  if (typeof credential !== "string") return credential;
  const digest = sha256Hex(credential);
  const known = directory.accounts.get(digest);
  if (known) return resolveCaller(call, known, undefined);

  const throttled = throttle.checkUnverified(call);
  if (throttled) return throttled;
  const id = issuedKeyId(credential) ?? (policy.settings.importedKeys ? foreignKeyId(digest) : undefined);
  const account = id === undefined ? undefined : newAccount(id, digest);
  const caller = account ? await resolveCaller(call, account, undefined) : invalidApiKey("unknown");
  if (!account || account.verdict?.denial === "unknown") throttle.countUnknownKey(call);
  // Only real keys are remembered, so junk cannot crowd them out.
  else if (account.verdict) directory.accounts.set(digest, account);
  return caller;
}

function passthroughAccount(call: Call): Account | Problem {
  const credential = credentialOf(call, true);
  if (credential === undefined) {
    const id = anonymousId(networkOf(clientAddress(call.request.headers) ?? ""));
    return rememberedAccount(call, id, () => id);
  }
  if (typeof credential !== "string") return credential;
  const digest = sha256Hex(credential);
  const { directory, throttle } = call.gate;
  const known = directory.accounts.get(digest);
  if (known?.isVerified) return known;
  return throttle.checkUnverified(call) ?? rememberedAccount(call, digest, () => foreignKeyId(digest));
}

/** In passthrough, only the origin's answer tells a real key from a guess. */
function heedOrigin(call: Call, account: Account, status: number): void {
  if (status < 400) account.isVerified = true;
  if (status !== 401 || isAnonymousId(account.id)) return;
  account.isVerified = false;
  call.gate.throttle.countUnknownKey(call);
}

async function lookedUpCaller(call: Call, lookUp: AuthLookup): Promise<Caller | Problem> {
  let identity: Identity | null;
  try {
    identity = await lookUp(call.context);
    if (identity) assertUsable(identity);
  } catch (error) {
    call.gate.reporter.failed(call, "auth", "closed", error);
    return authUnavailable;
  }
  if (!identity) return invalidApiKey("unknown");
  const { id, org, tier } = identity;
  const account = rememberedAccount(call, id, () => id);
  return resolveCaller(call, account, { org: org ?? id, tier: tier ?? undefined });
}

/** A missing id would put all callers in one bucket. */
function assertUsable({ id, org, tier }: Identity): void {
  const names = { id, org: org ?? id, tier: tier ?? "none" };
  for (const [field, name] of Object.entries(names)) {
    if (typeof name !== "string" || name === "" || name.length > MAX_NAME_CHARS || !name.isWellFormed()) {
      throw new TypeError(`The auth function's \`${field}\` must be text of 1 to ${MAX_NAME_CHARS} characters.`);
    }
  }
}

function credentialOf({ request, gate }: Call, isAnyScheme: boolean): string | Problem | undefined {
  const presented = readCredential(request.headers, gate.policy.credentialHeaders, isAnyScheme);
  if (presented.kind === "one") return presented.credential;
  if (presented.kind === "none") return undefined;
  return presented.kind === "ambiguous" ? ambiguousCredentials : invalidApiKey("oversized");
}

function rememberedAccount({ gate: { directory } }: Call, name: string, makeId: () => string): Account {
  const known = directory.accounts.get(name);
  if (known) return known;
  const account = newAccount(makeId());
  directory.accounts.set(name, account);
  return account;
}
