import { NO_OVERRIDES } from "../../core/amounts.ts";
import type { SlotKind } from "../../core/controls.ts";
import { DEFAULT_RESET_DAY, dayOf } from "../../core/cycle.ts";
import { editedRevisionOf } from "../../core/org-record.ts";
import { keyTiersOf } from "../../core/terms.ts";
import { SECOND_MS } from "../../core/time.ts";
import type { OrgView } from "../../objects/organization.ts";
import { slotsPerOrg } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { asFailure, ObjectFailure } from "../../rpc/failure.ts";
import { within } from "../../wire/deadline.ts";
import { isProblem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { orgSettings } from "../changes.ts";
import { ownOrg } from "../customer-resources.ts";
import { defineOperation } from "../operation.ts";
import { changedMeanwhile, conflict } from "../problems.ts";
import { orgDays } from "../reports/org-days.ts";
import { orgPatch, webhookIds } from "../requests.ts";
import { changedOrganization, type OrganizationResource, type OwnTiers, organization } from "../resources.ts";
import { accountFacts, type Resolved } from "./facts.ts";
import { findKey, sharedStandings } from "./key-views.ts";
import { checkedPatch, orgChangeOf, orgTermsAt } from "./patches.ts";

/** After a change of tier, this many of the newest keys are asked for their own. */
const EXAMINED_KEYS = 100;

/** An organization with more keys than this is taken to have been used. */
const NEW_ORG_KEYS = 400;

const CATCH_UP_MS = 3 * SECOND_MS;

export const showOrg = defineOperation({
  route: "GET /orgs/:org",
  summary: "Read an organization's settings, quotas, open streams and webhook ids",
  role: "viewer",
  confined: { shows: ownOrg },
  output: organization,
  run: (admin, _input, org) => currentOrg(admin, org),
});

export const updateOrg = defineOperation({
  route: "PATCH /orgs/:org",
  summary: "Change an organization's tier, reset day, caps, quotas or markup, or suspend it",
  role: "support",
  logs: { "org.update": "Changed the organization" },
  input: orgPatch,
  output: changedOrganization,
  async run(admin, { ifRevision, ...given }, org) {
    const record = given.quotas ? (await viewOrg(admin, org)).record : await admin.orgRecord(org);
    const patch = checkedPatch(admin, given, record);
    if (isProblem(patch)) return patch;

    const change = orgChangeOf(admin.policy, patch);
    const isUnused = change.fields.resetDay !== undefined && (await isUnusedBeforeToday(admin, org));
    const view = await admin.org(org, (stub) => stub.amend(change, ifRevision, isUnused));
    if (!view) return changedMeanwhile;
    const before = orgSettings(await orgResourceOf(admin, org, { ...view, record: view.before }));
    const changed = await orgResourceOf(admin, org, view, "review");
    await admin.audit("org.update", org, { details: patch, before, after: orgSettings(changed) });
    return patch.tier === undefined ? changed : { ...changed, ownTiers: await ownTiersIn(admin, org, changed.tier) };
  },
});

export const replaceWebhooks = defineOperation({
  route: "PUT /orgs/:org/webhooks",
  summary: "Replace the list of an organization's webhook endpoints",
  role: "support",
  logs: { "org.webhooks": "Replaced the webhook list" },
  input: webhookIds,
  output: organization,
  async run(admin, { ids, replaces }, org) {
    const { webhookIds: was } = await admin.org(org, (stub) => stub.inspect());
    const view = await admin.org(org, (stub) => stub.replaceEndpoints(ids, replaces));
    if (!view) return conflict("The list has changed since it was read.");
    const [before, after] = [{ webhookIds: was }, { webhookIds: view.webhookIds }];
    await admin.audit("org.webhooks", org, { details: { count: view.webhookIds.length }, before, after });
    return orgResourceOf(admin, org, view);
  },
});

export async function currentOrg(admin: Admin, org: string): Promise<OrganizationResource> {
  return orgResourceOf(admin, org, await viewOrg(admin, org));
}

/** Just after an upgrade, its keys may not have told it their tiers yet. It does not need the Registry otherwise. */
export async function viewOrg(admin: Admin, org: string): Promise<OrgView> {
  const inspect = (): Promise<OrgView> => admin.org(org, (stub) => stub.inspect());
  const view = await inspect();
  if (view.record.tier !== undefined || admin.policy.rules.tiers.size === 0) return view;
  const catchingUp = admin.isUpgrading().then((isOn) => isOn && admin.registry((registry) => registry.catchUp(org)));
  return (await within(CATCH_UP_MS, catchingUp)) ? inspect() : view;
}

export function orgTerms({ rules }: CompiledPolicy, { record: own, shortfalls }: OrgView): Resolved {
  const atMs = Date.now();
  const inherited = orgTermsAt(rules, { ...own, ...NO_OVERRIDES }, atMs);
  const lasting = orgTermsAt(rules, own, Number.POSITIVE_INFINITY);
  return { own, terms: orgTermsAt(rules, own, atMs), inherited, lasting, shortfalls, atMs };
}

export async function ownTiersIn(admin: Admin, org: string, orgTier: string | null): Promise<OwnTiers> {
  const { rows, next } = await admin.registry((registry) => registry.list({ scope: "key", org, limit: EXAMINED_KEYS }));
  const views = await Promise.all(rows.map(({ id }) => findKey(admin, id).catch(asFailure)));
  const keys = rows.flatMap(({ id }, index) => {
    const view = views[index];
    const record = view instanceof ObjectFailure ? undefined : view?.record;
    if (!record?.tier || record.tier === orgTier || record.revokedAtMs !== undefined) return [];
    return [{ id, name: record.name, tier: record.tier }];
  });
  return { keys, isComplete: !next && !views.some((view) => view instanceof ObjectFailure) };
}

export async function orgResourceOf(
  admin: Admin,
  org: string,
  view: OrgView,
  read: "recount" | "review" = "recount",
): Promise<OrganizationResource> {
  const { policy } = admin;
  const { record, openStreams } = view;
  const resolved = orgTerms(policy, view);
  const { terms } = resolved;
  const standings = await sharedStandings(admin, org, terms, read);
  const facts = accountFacts(policy, "org", resolved, standings, record.isSuspended ? "suspended" : "active");
  const slotsOf = (kind: SlotKind): number | null =>
    policy.settings[kind] ? (record[kind] ?? slotsPerOrg(policy, kind, terms)) : null;
  return {
    org,
    tier: terms.orgTier ?? null,
    followsKeys: record.tier === undefined,
    keyTiers: [...keyTiersOf(policy.rules, record)],
    resetDay: record.resetDay ?? DEFAULT_RESET_DAY,
    maxStreams: slotsOf("streams"),
    maxWebhooks: slotsOf("webhooks"),
    suspended: record.isSuspended ?? false,
    ...facts,
    overrides: { tier: record.tier, maxStreams: record.streams, maxWebhooks: record.webhooks, ...facts.overrides },
    revision: editedRevisionOf(record),
    openStreams,
    webhookIds: [...view.webhookIds],
  };
}

async function isUnusedBeforeToday(admin: Admin, org: string): Promise<boolean> {
  const { isExact, days } = await orgDays(admin, org, [0, dayOf(Date.now()) - 1], NEW_ORG_KEYS);
  return isExact && days.length === 0;
}
