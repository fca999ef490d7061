import * as z from "zod/mini";
import { MODES } from "../core/controls.ts";
import { USED_FIELDS } from "../core/key-import.ts";
import { SCOPES } from "../core/limit.ts";
import { MEASURE_NAMES, recordOf } from "../core/measures.ts";
import { STATES } from "../core/states.ts";
import { WINDOWS, type WindowName } from "../core/windows.ts";
import { HOURLY_WINDOWS } from "../policy/schema.ts";
import { optionalAt, shapeAt } from "../policy/setting-table.ts";
import { nextCursor } from "./paging.ts";
import { figures } from "./reports/usage-resources.ts";

/** What the admin API answers. Times are ISO 8601 in UTC. */

const count = z.number();
const text = z.string();
const mode = z.enum(MODES);
const faults = z.optional(z.array(z.object({ field: text, message: text })));

const limits = optionalAt("own");

const ownAmounts = z.object(limits);

const overage = z.object({
  included: count.check(z.describe("How much of the limit the plan includes")),
  usdEach: count.check(z.describe("What each request or unit past that is owed at")),
});

const quotaReport = z.object({
  limit: z.nullable(count).check(z.describe("With its credits, if it is prepaid; null is no limit")),
  used: count,
  held: count.check(z.describe("Set aside for calls in flight")),
  remaining: z.nullable(count),
  resetsAt: z.nullable(text),
  ...z.partial(overage).shape,
  overage: z
    .optional(count)
    .check(z.describe("How much of the use is overage, each call by the plan that it was made under")),
  usedAtTopUp: z.optional(count).check(z.describe("What had been used of a balance when it was last topped up")),
  idleCredit: z
    .optional(count)
    .check(z.describe("Credit that is not drawn on, as the plan has no limit here; below 0 it is owed")),
});

export const limitResource = z.object({
  name: text,
  scope: z.enum(SCOPES),
  measure: z.enum(MEASURE_NAMES),
  window: z.nullable(z.enum(Object.keys(WINDOWS) as WindowName[])).check(z.describe("null for calls at once")),
  mode,
  amount: z.nullable(count).check(z.describe("In force now, without credits; null is no limit")),
  inherited: z.nullable(count).check(z.describe("What would hold without an amount of its own")),
  overage: z.optional(overage),
  inheritedOverage: z.optional(overage),
  routes: z.optional(z.array(text)).check(z.describe("Set if it covers only these")),
  standing: z.nullable(quotaReport).check(z.describe("null if it is counted elsewhere, such as for each end user")),
});

const revision = count.check(z.describe("Grows with each change to its settings"));

const stateFacts = {
  limits: z.array(limitResource).check(z.describe("The hourly limit, the budget and every quota")),
  state: z.enum(STATES).check(z.describe("Its status, but an active one may be near a limit or blocked by one")),
  blockedBy: z
    .array(text)
    .check(z.describe("The limits that have no room, or less than a call that they refused in the last hour needed")),
  partlyBlockedBy: z.array(text).check(z.describe("The same, for limits that refuse only their own routes")),
  nearLimits: z.array(text).check(z.describe("The limits of which 80% is used, but for those in blockedBy")),
};

/** What a key and an organization both have. */
const account = z.object({
  temporary: z
    .array(z.object({ until: text, ...limits }))
    .check(z.describe("Each holds over its overrides until then")),
  quotas: z
    .record(text, quotaReport)
    .check(z.describe("Dollars are decimal numbers. A key has its organization's too")),
  ...stateFacts,
});

const thisMonth = z.object(figures).check(z.describe("Its use in this calendar month, at most 5 minutes behind"));

const summary = {
  id: text,
  name: text,
  org: z.nullable(text),
  pk: text.check(z.describe("What its RateLimit-Policy header calls it")),
  status: z.enum(["active", "suspended", "expired", "revoked"]),
  suspended: z.boolean().check(z.describe("By itself. Its status also tells of its organization")),
  createdAt: z.nullable(text),
  expiresAt: z.nullable(text),
  revokedAt: z.nullable(text),
  graceEndsAt: z.nullable(text).check(z.describe("Until then, a secret that a rotation replaced still works")),
  revision,
  tier: z.nullable(text).check(z.describe("The key's own, else its organization's")),
  hourlyLimit: z.nullable(count).check(z.describe("In force now; null if the policy has no hourly limit")),
  tokenBudget: z.nullable(count).check(z.describe("In force now; null is no budget")),
  overrides: z.object({ tier: z.optional(text), ...limits }).check(z.describe("What the key sets for itself")),
  ...shapeAt("key"),
  ...account.shape,
  hourly: z.nullable(
    z.object({ limit: count, used: count, remaining: count, resetAt: text, window: z.enum(HOURLY_WINDOWS), mode }),
  ),
  budget: z.nullable(
    z.object({
      limit: z.nullable(count),
      used: count,
      held: count.check(z.describe("Tokens held for calls in flight")),
      holds: count.check(z.describe("How many calls hold them")),
      remaining: z.nullable(count),
      cycleStartedAt: text,
      cycleEndsAt: text,
      mode,
    }),
  ),
};

const bucket = z.object({ family: text, burst: count, perMinute: count, remaining: count, fullInSeconds: count, mode });

const keySummary = z.object(summary);
export const keyDetail = z.object({ ...summary, buckets: z.array(bucket) });
export const issuedKey = z.object({ key: text.check(z.describe("Shown this once, and stored nowhere")), ...summary });
export const keyList = z.object({
  keys: z.array(z.extend(keySummary, { thisMonth })),
  unavailable: z
    .array(z.object({ id: text, name: text, org: z.nullable(text) }))
    .check(z.describe("The keys of this page that could not be read just now")),
  nextCursor,
});

const IMPORT_STATUSES = ["created", "updated", "revoked", "existing", "skipped", "failed"] as const;
type ImportStatus = (typeof IMPORT_STATUSES)[number];

export function importCounts(results: readonly ImportResult[]): Record<ImportStatus, number> {
  return recordOf(IMPORT_STATUSES, (status) => results.filter((row) => row.status === status).length);
}

const changeIn = <Value extends z.ZodMiniType>(value: Value) => z.optional(z.object({ from: value, to: value }));

const importChanges = z.object({
  tier: changeIn(z.nullable(text)),
  expiresAt: changeIn(z.nullable(text)),
  ...recordOf(USED_FIELDS, () => changeIn(count)),
  lists: z.optional(z.record(text, changeIn(z.unknown()))).check(z.describe("By setting, such as scopes")),
});

const importResult = z.object({
  status: z.enum(IMPORT_STATUSES),
  id: z.optional(text),
  changes: z.optional(importChanges),
  staysRevoked: z.optional(z.boolean()).check(z.describe("The row is in use, but its key was revoked here")),
  errors: faults,
});

export const importReport = z.object({
  dryRun: z.boolean(),
  ...recordOf(IMPORT_STATUSES, () => count),
  existing: count.check(z.describe("Keys that were there, and did not change")),
  skipped: count.check(z.describe("Keys that are out of use, and were never imported")),
  results: z.array(importResult).check(z.describe("One for each row, in order")),
});

const orgTier = {
  tier: z.nullable(text).check(z.describe("In force now: its own, else the last of keyTiers")),
  followsKeys: z.boolean().check(z.describe("No operator has set its tier")),
  keyTiers: z
    .array(text)
    .check(z.describe("Of its working keys, in the policy's order. With two or more, they differ")),
};

export const organization = z.object({
  org: text,
  ...orgTier,
  resetDay: count.check(z.describe("The day of the month on which its cycle starts, in UTC")),
  maxStreams: z.nullable(count).check(z.describe("In force now; null if the policy has no such cap")),
  maxWebhooks: z.nullable(count),
  suspended: z.boolean(),
  overrides: z
    .object({ tier: z.optional(text), maxStreams: z.optional(count), maxWebhooks: z.optional(count), ...limits })
    .check(z.describe("What the organization sets for itself")),
  revision,
  ...shapeAt("org"),
  ...account.shape,
  openStreams: count,
  webhookIds: z.array(text),
});

export const listedOrg = z.object({
  org: text,
  isAvailable: z.boolean().check(z.describe("False if its object did not answer, and then only its use is known")),
  ...orgTier,
  suspended: z.nullable(z.boolean()),
  ...stateFacts,
  state: z.nullable(stateFacts.state),
  thisMonth,
});

export const orgList = z.object({ orgs: z.array(listedOrg), nextCursor });

export const ownTiers = z.object({
  keys: z.array(z.object({ id: text, name: text, tier: text })),
  isComplete: z.boolean().check(z.describe("False if some of its keys were not looked at")),
});

export const changedOrganization = z.extend(organization, {
  ownTiers: z
    .optional(ownTiers)
    .check(z.describe("After a change of tier: the keys that keep another tier of their own")),
});

export const refusal = z.looseObject({ code: text, detail: text, suggestedAction: text, errors: faults });

export type AccountFacts = z.output<typeof account>;
export type OwnAmounts = z.output<typeof ownAmounts>;
export type LimitResource = z.output<typeof limitResource>;
export type KeyList = z.output<typeof keyList>;
export type OrgList = z.output<typeof orgList>;
export type OwnTiers = z.output<typeof ownTiers>;
export type KeySummary = z.output<typeof keySummary>;
export type KeyDetail = z.output<typeof keyDetail>;
export type IssuedKey = z.output<typeof issuedKey>;
export type ImportResult = z.output<typeof importResult>;
export type OrganizationResource = z.output<typeof organization>;
