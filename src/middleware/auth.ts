import { MAX_NAME_CHARS } from "../core/names.ts";
import type { AuthLookup, Identity } from "../policy/schema.ts";
import { clientAddress, networkOf } from "../wire/address.ts";
import { anonymousId, foreignKeyId, issuedKeyId } from "../wire/api-key.ts";
import { readCredential } from "../wire/credentials.ts";
import { sha256Hex } from "../wire/digest.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { ambiguousCredentials, authUnavailable, invalidApiKey } from "../wire/problems.ts";
import type { Call, Caller, Handler } from "./call.ts";
import { resolveCaller } from "./caller.ts";
import { type Account, newAccount } from "./directory.ts";
import type { Gate } from "./gate.ts";

/** Finds out who is calling, in the way that the policy's `auth` says, and hands the request to `next`. */
export function authenticate({ policy }: Gate, next: Handler): (call: Call) => Promise<Response> {
  const { auth } = policy.settings;
  if (auth === "managed") return async (call) => proceed(call, await managedCaller(call), next);
  if (auth === "passthrough") return (call) => passThrough(call, next);
  return async (call) => proceed(call, await lookedUpCaller(call, auth), next);
}

function proceed(call: Call, caller: Caller | Problem, next: Handler): Promise<Response> | Response {
  if (isProblem(caller)) return call.refuse(caller);
  call.caller = caller;
  return next(call, caller);
}

async function managedCaller(call: Call): Promise<Caller | Problem> {
  const { policy, directory, throttle } = call.gate;
  const credential = credentialOf(call, false) ?? invalidApiKey("missing");
  if (isProblem(credential)) return credential;
  const digest = sha256Hex(credential);
  const known = directory.accounts.get(digest);
  if (known) return resolveCaller(call, known, undefined);

  const throttled = throttle.checkLookUp(call, digest);
  if (throttled) return throttled;
  // A key in Headgate's format may be another deployment's, imported by its digest.
  const ids = [issuedKeyId(credential), policy.settings.importedKeys ? foreignKeyId(digest) : undefined];
  for (const id of ids.filter((candidate) => candidate !== undefined)) {
    const account = newAccount(id, digest);
    const caller = await resolveCaller(call, account, undefined);
    if (account.verdict?.denial === "unknown") continue;
    // Only real keys are remembered, so junk cannot crowd them out.
    if (account.verdict) directory.accounts.set(digest, account);
    return caller;
  }
  throttle.noteUnknown(call, digest);
  return invalidApiKey("unknown");
}

async function passThrough(call: Call, next: Handler): Promise<Response> {
  const { throttle } = call.gate;
  const credential = credentialOf(call, true);
  if (isProblem(credential)) return call.refuse(credential);
  if (credential === undefined) {
    const id = anonymousId(networkOf(clientAddress(call.request.headers) ?? ""));
    const anonymous = rememberedAccount(call, id, () => id);
    return proceed(call, await resolveCaller(call, anonymous, { org: id }), next);
  }

  const digest = sha256Hex(credential);
  const throttled = throttle.checkLookUp(call, digest);
  if (throttled) return call.refuse(throttled);
  const account = rememberedAccount(call, digest, () => foreignKeyId(digest));
  const response = await proceed(call, await resolveCaller(call, account, { org: account.id }), next);
  // Only the origin's answer tells a real key from a guess.
  if (call.outcome === "answered" && response.status < 400) throttle.noteAccepted(digest);
  if (call.outcome === "answered" && response.status === 401) throttle.noteUnknown(call, digest);
  return response;
}

async function lookedUpCaller(call: Call, lookUp: AuthLookup): Promise<Caller | Problem> {
  const { policy, throttle, reporter } = call.gate;
  // The function may look elsewhere, as at a cookie. Then there is nothing to tell its callers from guesses by.
  const presented = policy.credentialHeaders.flatMap((name) => call.request.headers.get(name) ?? []).join("\n");
  const digest = presented && sha256Hex(presented);
  const throttled = digest && throttle.checkLookUp(call, digest);
  if (throttled) return throttled;

  let identity: Identity | null;
  try {
    identity = await lookUp(call.context);
    if (identity) assertUsable(identity);
  } catch (error) {
    reporter.failed(call, "auth", "closed", error);
    return authUnavailable;
  }
  if (!identity) {
    if (digest) throttle.noteUnknown(call, digest);
    return invalidApiKey("unknown");
  }
  if (digest) throttle.noteAccepted(digest);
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
