import { NO_OVERRIDES } from "../core/amounts.ts";
import type { SlotKind } from "../core/controls.ts";
import { DEFAULT_RESET_DAY } from "../core/cycle.ts";
import type { OrgRecord } from "../core/org-record.ts";
import { type Terms, termsAt } from "../core/terms.ts";
import type { OrgView } from "../objects/organization.ts";
import { slotsPerOrg } from "../policy/allowances.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { asFailure, ObjectFailure } from "../rpc/failure.ts";
import type { Admin } from "./admin.ts";
import { orgSettings } from "./changes.ts";
import { changeFaults, orgFieldsOf, overridesChangeOf, statedOverrides } from "./key-changes.ts";
import { findKey, limitResources, quotaReports, type Resolved, settingsInForce, stateFacts } from "./key-views.ts";
import { defineOperation } from "./operation.ts";
import { changedMeanwhile, conflict, invalidInput } from "./problems.ts";
import { nothing, orgPatch, webhookIds } from "./requests.ts";
import { changedOrganization, type OrganizationResource, type OwnTiers, organization } from "./resources.ts";

/** After a change of tier, this many of the newest keys are asked for their own. */
const EXAMINED_KEYS = 100;

const listChanged = conflict("The list has changed since it was read.", "Read it again. Nothing was changed.");

export const showOrg = defineOperation({
  method: "GET",
  path: "/orgs/:org",
  summary: "Read an organization's settings, quotas, open streams and webhook ids",
  role: "viewer",
  input: nothing,
  output: organization,
  run: (admin, _input, org) => currentOrg(admin, org),
});

export const updateOrg = defineOperation({
  method: "PATCH",
  path: "/orgs/:org",
  summary: "Change an organization's tier, reset day, caps or quotas, or suspend it",
  role: "support",
  logs: { "org.update": "Changed the organization" },
  input: orgPatch,
  output: changedOrganization,
  async run(admin, { ifRevision, ...patch }, org) {
    const { policy } = admin;
    const { tier } = patch;
    const faults = [...changeFaults(policy, patch, "org", Date.now())];
    if (faults.length > 0) return invalidInput(faults);

    const change = { ...overridesChangeOf(policy, patch), fields: orgFieldsOf(patch) };
    const view = await admin.org(org, (stub) => stub.amend(change, ifRevision));
    if (!view) return changedMeanwhile;
    const before = orgSettings(await orgResourceOf(admin, org, { ...view, record: view.before }));
    const changed = await orgResourceOf(admin, org, view, "review");
    await admin.audit("org.update", org, { details: patch, before, after: orgSettings(changed) });
    return tier === undefined ? changed : { ...changed, ownTiers: await ownTiersIn(admin, org, tier) };
  },
});

export const replaceWebhooks = defineOperation({
  method: "PUT",
  path: "/orgs/:org/webhooks",
  summary: "Replace the list of an organization's webhook endpoints",
  role: "support",
  logs: { "org.webhooks": "Replaced the webhook list" },
  input: webhookIds,
  output: organization,
  async run(admin, { ids, replaces }, org) {
    const { webhookIds: was } = await admin.org(org, (stub) => stub.inspect());
    const view = await admin.org(org, (stub) => stub.replaceEndpoints(ids, replaces));
    if (!view) return listChanged;
    const [before, after] = [{ webhookIds: was }, { webhookIds: view.webhookIds }];
    await admin.audit("org.webhooks", org, { details: { count: view.webhookIds.length }, before, after });
    return orgResourceOf(admin, org, view);
  },
});

export async function currentOrg(admin: Admin, org: string): Promise<OrganizationResource> {
  return orgResourceOf(admin, org, await admin.org(org, (stub) => stub.inspect()));
}

export function orgTerms({ rules }: CompiledPolicy, record: OrgRecord): Resolved {
  const termsOf = (settings: OrgRecord, timeMs = Date.now()): Terms => termsAt(rules, NO_OVERRIDES, settings, timeMs);
  return {
    terms: termsOf(record),
    inherited: termsOf({ ...record, ...NO_OVERRIDES }),
    lasting: termsOf(record, Number.POSITIVE_INFINITY),
  };
}

async function ownTiersIn(admin: Admin, org: string, orgTier: string | null): Promise<OwnTiers> {
  const { rows, next } = await admin.registry((registry) => registry.list({ scope: "key", org, limit: EXAMINED_KEYS }));
  const found = await Promise.all(
    rows.map(async ({ id }) => ({ id, view: await findKey(admin, id).catch(asFailure) })),
  );
  const keys = found.flatMap(({ id, view }) => {
    const record = view instanceof ObjectFailure ? undefined : view?.record;
    if (!record?.tier || record.tier === orgTier || record.revokedAtMs !== undefined) return [];
    return [{ id, name: record.name, tier: record.tier }];
  });
  return { keys, isComplete: !next && !found.some(({ view }) => view instanceof ObjectFailure) };
}

/** Without a tier of its own, its amounts are the policy's here, though a request's come from the calling key's tier. */
export async function orgResourceOf(
  admin: Admin,
  org: string,
  view: OrgView,
  read: "recount" | "review" = "recount",
): Promise<OrganizationResource> {
  const { policy } = admin;
  const { record, openStreams } = view;
  const resolved = orgTerms(policy, record);
  const { terms } = resolved;
  const shared = terms.limits.filter(({ scope }) => scope === "org");
  const { overrides, temporary } = statedOverrides(policy, record, Date.now());
  const isGuess =
    record.tier === undefined &&
    [...policy.rules.tiers.values()].some(({ quotas = {} }) => shared.some(({ name }) => name in quotas));
  const standings = shared.length > 0 ? await admin.org(org, (stub) => stub[read](shared, isGuess)) : [];
  // Its keys' tiers may allow more, so a guess holds only if their requests bear it out.
  const judged = isGuess && !view.isPressed ? [] : standings;
  const slotsOf = (kind: SlotKind): number | null =>
    policy.settings[kind] ? (record[kind] ?? slotsPerOrg(policy, kind, terms)) : null;
  return {
    org,
    tier: record.tier ?? null,
    resetDay: record.resetDay ?? DEFAULT_RESET_DAY,
    maxStreams: slotsOf("streams"),
    maxWebhooks: slotsOf("webhooks"),
    suspended: record.isSuspended ?? false,
    ...stateFacts(record.isSuspended ? "suspended" : "active", judged, view.shortfalls),
    overrides: { maxStreams: record.streams, maxWebhooks: record.webhooks, ...overrides },
    temporary,
    revision: record.revision,
    ...settingsInForce(policy, terms, "org"),
    quotas: quotaReports(standings),
    limits: limitResources(policy, resolved, standings),
    openStreams,
    webhookIds: [...view.webhookIds],
  };
}
