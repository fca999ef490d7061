import * as z from "zod/mini";
import { NO_OVERRIDES } from "../../core/amounts.ts";
import type { KeyChange, KeyRecord } from "../../core/key-record.ts";
import type { OrgRecord } from "../../core/org-record.ts";
import { type KeySettings, termsAt } from "../../core/terms.ts";
import { counted } from "../../core/text.ts";
import type { KeyCounts } from "../../objects/registry/key-index.ts";
import { limitsGainedByKeys } from "../../policy/key-gains.ts";
import { DEFAULT_MAX_KEYS } from "../../policy/schema.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { only } from "../customer-resources.ts";
import { defineOperation } from "../operation.ts";
import { adminRefusal, invalidField, orgSuspended } from "../problems.ts";
import { limitNoun } from "../wording/summaries.ts";
import { findKey, indexEntry } from "./key-views.ts";

/** Which keys a customer may make. They must gain it nothing. */

/** A revoked key is stored for good, so a customer can make only this many times its cap in all. */
const CAPS_IN_ALL = 25;

/** This many of the newest keys that operators gave it are asked what they allow. */
const EXAMINED_KEYS = 100;

const allowance = z.object({
  canMake: z.boolean(),
  reason: z.nullable(z.string()).check(z.describe("Why it cannot, in words for the customer")),
  keys: z.number().check(z.describe("How many it has that are not revoked")),
  maxKeys: z.number(),
  scopes: z.array(z.string()).check(z.describe("Those that a new key can be given")),
});

/** What of an operator's restrictions a new key must keep. */
type Pattern = Pick<KeyRecord, "expiresAtMs"> & KeySettings;

export const showKeyAllowance = defineOperation({
  route: "GET /orgs/:org/key-allowance",
  summary: "Whether an organization can make a key by itself, and if not, why",
  role: "viewer",
  confined: { shows: only(allowance, ["canMake", "reason", "keys", "maxKeys", "scopes"]) },
  output: allowance,
  async run(admin, _input, org) {
    const [counts, found] = await Promise.all([
      admin.registry((registry) => registry.keyCounts(org)),
      patternsFor(admin, org),
    ]);
    const [problem, patterns] = isProblem(found) ? [found, []] : [capProblem(admin, counts), found];
    const scopes = Object.keys(admin.policy.settings.scopes ?? {}).filter((name) =>
      patterns.some((pattern) => allows(pattern, [name])),
    );
    return { canMake: !problem, reason: problem?.detail ?? null, keys: counts.live, maxKeys: maxKeysOf(admin), scopes };
  },
});

/** Takes a place under the cap for the key `id`, and returns all that it is to be issued with. */
export async function allowOwnKey(
  admin: Admin,
  org: string,
  id: string,
  { name = "", set: { scopes } }: KeyChange,
): Promise<KeyChange | Problem> {
  const patterns = await patternsFor(admin, org);
  if (isProblem(patterns)) return patterns;
  const pattern = patterns.find((candidate) => allows(candidate, scopes ?? []));
  if (!pattern) return invalidField("scopes", "must all be scopes of one of the keys that you were given");
  const most = { live: maxKeysOf(admin), selfMade: CAPS_IN_ALL * maxKeysOf(admin) };
  const counts = await admin.registry((registry) => registry.reserveKey(org, indexEntry(id, { name, org }), most));
  if (!counts) return orgSuspended;
  const set = { ...Object.fromEntries(listsOf(pattern)), ...(scopes && { scopes }) };
  return capProblem(admin, counts) ?? { name, set, inherit: [], expiresAtMs: pattern.expiresAtMs, isSelfMade: true };
}

/** The keys of its operators on which a new one can be modelled, the freest first. */
async function patternsFor(admin: Admin, org: string): Promise<Pattern[] | Problem> {
  const { policy } = admin;
  if (policy.settings.auth !== "managed" || maxKeysOf(admin) === 0) return cannotMake("Keys cannot be made here.");
  const [orgRecord, given] = await Promise.all([admin.orgRecord(org), givenKeys(admin, org)]);
  if (orgRecord.isSuspended) return orgSuspended;

  const working = given.filter((key) => !key.isSuspended && expiryMsOf(key) > Date.now());
  if (given.length > 0 && working.length === 0) {
    return cannotMake("Keys cannot be made while all that you were given are suspended or expired.", "Ask support.");
  }
  const blank = { ...NO_OVERRIDES, isSelfMade: true } as const;
  const gainOver = (key: KeySettings): Problem | undefined => gainProblem(admin, key, orgRecord);
  const patterns: Pattern[] = working.length > 0 ? working : [blank];
  const fair = patterns.filter((pattern) => !gainOver(pattern));
  const problem = gainOver(blank) ?? (fair.length === 0 ? patterns.map(gainOver)[0] : undefined);
  return problem ?? fair.sort((a, b) => expiryMsOf(b) - expiryMsOf(a) || listsOf(a).length - listsOf(b).length);
}

/** Revoking them is no way to be rid of their restrictions, so those that it revoked count until it is given another. */
async function givenKeys(admin: Admin, org: string): Promise<KeyRecord[]> {
  const ids = await admin.registry((registry) => registry.givenKeys(org, EXAMINED_KEYS));
  const views = await Promise.all(ids.map((id) => findKey(admin, id)));
  const records = views.flatMap((view) => (view?.record?.org === org ? view.record : []));
  const kept = records.filter(({ revokedAtMs }) => revokedAtMs === undefined);
  return kept.length > 0 ? kept : records.filter(({ isSelfRevoked }) => isSelfRevoked);
}

/** By the lasting amounts, since the key will outlast any temporary one. */
function gainProblem({ policy }: Admin, key: KeySettings, org: OrgRecord): Problem | undefined {
  const [gained] = limitsGainedByKeys(policy, termsAt(policy.rules, key, org, Number.POSITIVE_INFINITY).limits);
  return gained && cannotMake(`Keys cannot be made here, because the ${limitNoun(gained)} is counted for each key.`);
}

function capProblem(admin: Admin, { live, selfMade }: KeyCounts): Problem | undefined {
  const most = maxKeysOf(admin);
  if (selfMade >= CAPS_IN_ALL * most) {
    return cannotMake(`Your organization has made ${counted(selfMade, "key")} in all, which is the most.`);
  }
  if (live < most) return undefined;
  const detail = `Your organization has ${counted(live, "key")}, and can make more only while it has fewer than ${most}.`;
  return adminRefusal("too_many_keys", detail);
}

function cannotMake(detail: string, action?: string): Problem {
  return adminRefusal("cannot_make_keys", detail, action);
}

/** Those that restrict it. */
function listsOf({ limits: { scopes, addresses, models } }: Pattern): [name: string, list: unknown][] {
  return Object.entries({ scopes, addresses, models }).filter(([, list]) => list);
}

function allows({ limits }: Pattern, scopes: readonly string[]): boolean {
  return scopes.every((name) => limits.scopes?.includes(name) ?? true);
}

function expiryMsOf({ expiresAtMs = Number.MAX_SAFE_INTEGER }: Pattern): number {
  return expiresAtMs;
}

function maxKeysOf({ policy }: Admin): number {
  return policy.settings.portal?.maxKeys ?? DEFAULT_MAX_KEYS;
}
