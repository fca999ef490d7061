import type { CustomerCall } from "../core/customer-calls.ts";
import { missingBindingsAdvice, type ObjectBinding } from "../objects/bindings.ts";
import { clientNetwork } from "../wire/address.ts";
import { sha256Hex } from "../wire/digest.ts";
import type { Problem } from "../wire/problem.ts";
import { misconfigured, routeNotFound } from "../wire/problems.ts";
import type { Role } from "../wire/roles.ts";
import type { AdminRequest } from "./admin-request.ts";
import { adminToken, CONFINED_PREFIX, NAMED_TOKEN } from "./admin-token.ts";
import { adminRefusal, invalidAdminToken, unlessDown } from "./problems.ts";

const LEAST_TOKEN_CHARS = 32;
const LEAST_DISTINCT_CHARS = 10;

/** Whose token was presented. ADMIN_TOKEN has neither an id nor a name. */
export interface AdminIdentity {
  readonly id?: string;
  readonly name?: string;
  readonly role: Role;
  /** A customer's, which reaches this organization alone. With `support` it may manage the keys. */
  readonly org?: string;
  /** Which of that organization's allowances its reads come out of, if not the usual one. */
  readonly readsAs?: CustomerCall;
}

export const ADMIN_TOKEN_HOLDER: AdminIdentity = { role: "owner" };

/** Why nobody at all may use the admin API and the console, if that is so. */
export function whyClosed(request: AdminRequest): Problem | undefined {
  const { hostname = request.url.hostname } = request.live.file.settings.admin;
  return hostname === request.url.hostname ? misconfigurationOf(request) : routeNotFound;
}

export function misconfigurationOf({ env, live }: AdminRequest): Problem | undefined {
  const token = adminToken(env);
  if (token === "") return adminRefusal("admin_closed", "The secret ADMIN_TOKEN is not set.");
  if (token.length < LEAST_TOKEN_CHARS || new Set(token).size < LEAST_DISTINCT_CHARS) {
    const detail = `The secret ADMIN_TOKEN is too weak: it needs ${LEAST_TOKEN_CHARS} or more random characters.`;
    return adminRefusal("admin_closed", detail);
  }

  const needed: ObjectBinding[] = ["HEADGATE_KEY", "HEADGATE_ORGANIZATION", "HEADGATE_REGISTRY"];
  const advice = missingBindingsAdvice(env, live.file.settings.families ? [...needed, "HEADGATE_BUCKET"] : needed);
  return advice === undefined ? undefined : misconfigured(advice);
}

/**
 * Only a named admin's token needs the Registry, so ADMIN_TOKEN works through its outage. An address that keeps
 * guessing is refused even the right token, or the refusal would tell it when it had won.
 */
export async function identify(request: AdminRequest, presented: string): Promise<AdminIdentity | Problem> {
  const { wrongTokens, lookUps } = request.services;
  const [token, network] = [presented.trim(), clientNetwork(request.context.req.raw.headers)];
  const refusal = wrongTokens.refusalOf(network);
  if (refusal) return refusal;
  // How long it takes to compare digests says nothing about the token.
  const digest = sha256Hex(token);
  if (digest === sha256Hex(adminToken(request.env))) return ADMIN_TOKEN_HOLDER;
  if (NAMED_TOKEN.test(token)) {
    const flood = token.startsWith(CONFINED_PREFIX) && lookUps.strike(digest);
    if (flood) return flood;
    const lookUp = request.registry((registry) => registry.adminWithDigest(digest));
    const found = await unlessDown("identify", lookUp);
    if (found) return found;
  }
  if (presented !== "") wrongTokens.strike(network);
  return invalidAdminToken;
}
