import * as z from "zod/mini";
import type { Resolved } from "../../admin/accounts/facts.ts";
import { detailOf, keyTerms } from "../../admin/accounts/key-views.ts";
import { showKey, updateKey, withKey } from "../../admin/accounts/keys.ts";
import { checkOrgName } from "../../admin/accounts/lists.ts";
import { orgResourceOf, orgTerms, showOrg, updateOrg, viewOrg } from "../../admin/accounts/orgs.ts";
import { defineOperation, type Operation } from "../../admin/operation.ts";
import type { AccountFacts, KeyDetail, OrganizationResource, OwnTiers } from "../../admin/resources.ts";
import { Empty, Notice, type WayBack } from "../components/blocks.tsx";
import { PostForm, SubmitButton } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { NearNames } from "../components/org-names.tsx";
import type { PageHandler, PageRequest, PageResult, PageRoute } from "../page-request.ts";
import { KEY_PATH, keyPath, ORG_PATH, type Owner, orgPath, PATHS } from "../paths.ts";
import { noSuchOrg } from "../problems.ts";

/** How a page about a key or an organization gets its subject. */

/** A key or an organization, for the forms that serve both. */
export interface ManagedAccount<Changed = object> extends Owner, Resolved, AccountFacts {
  readonly org: string | null;
  /** Its name, and its page. */
  readonly back: WayBack;
  /** Stops the form if anything has changed since this request read it. */
  update(patch: object): Promise<Changed>;
}

export type ManagedKey = KeyDetail & ManagedAccount;
type ManagedOrg = OrganizationResource & ManagedAccount<{ ownTiers?: OwnTiers }>;

const resolveKey = defineOperation({
  ...showKey,
  output: z.custom<KeyDetail & Resolved>(),
  run: (admin, _input, id) =>
    withKey(admin, id, async (view) => ({ ...(await detailOf(admin, id, view)), ...keyTerms(admin.policy, view) })),
});

const resolveOrg = defineOperation({
  ...showOrg,
  output: z.custom<OrganizationResource & Resolved>(),
  async run(admin, _input, org) {
    const view = await viewOrg(admin, org);
    return { ...(await orgResourceOf(admin, org, view)), ...orgTerms(admin.policy, view) };
  },
});

/** A page about a key, at `subpath` under the key's own. */
export function keyRoute(subpath: string, operation: Operation, show: PageHandler<ManagedKey>): PageRoute {
  const page: PageHandler = async (request) => {
    const key = await request.need(resolveKey);
    const update = (patch: object) => request.need(updateKey, { ...patch, ifRevision: key.revision });
    // A caller that something else authenticates may have no name.
    return show(request, { ...key, scope: "key", back: [key.name || key.id, keyPath(key.id)], update });
  };
  return { path: KEY_PATH + subpath, operation, page };
}

/** The admin API takes a new name as a new organization's. Here a name that none has is more likely a slip. */
export function orgRoute(subpath: string, operation: Operation, show: PageHandler<ManagedOrg>): PageRoute {
  const page: PageHandler = async (request) => {
    const [org, name] = [await request.need(resolveOrg), await request.need(checkOrgName)];
    if (request.input.sent?.text("setUp")) {
      await request.need(updateOrg);
      return request.confirmAt(orgPath(org.org), "The organization is set up.");
    }
    if (!name.exists) return unknownOrg(request, name.near);
    const update = (patch: object) => request.need(updateOrg, { ...patch, ifRevision: org.revision });
    return show(request, { ...org, scope: "org", id: org.org, back: [org.org, orgPath(org.org)], update });
  };
  return { path: ORG_PATH + subpath, operation, page };
}

/** A page that keys and organizations both have. */
export function accountRoutes(
  subpath: string,
  page: PageHandler<ManagedAccount>,
  operations: Record<Owner["scope"], Operation> = { key: updateKey, org: updateOrg },
): Record<Owner["scope"], PageRoute> {
  return { key: keyRoute(subpath, operations.key, page), org: orgRoute(subpath, operations.org, page) };
}

export const TO_KEYS: WayBack = ["API keys", PATHS.keys];
export const TO_ORGS: WayBack = ["Organizations", PATHS.orgs];

function unknownOrg(request: PageRequest, near: readonly string[]): PageResult {
  const { subject, input, settings } = request;
  return (
    <Page title={noSuchOrg.title} heading={subject} back={TO_ORGS} problem={noSuchOrg} isNarrow>
      {input.sent && <Notice tone="bad">Nothing was saved.</Notice>}
      <Empty title={noSuchOrg.detail}>
        <NearNames names={near} />
        {settings.auth !== "managed" && <p>One that has only just begun to call is known within 5 minutes.</p>}
        {request.may(updateOrg) && (
          <PostForm action={orgPath(subject)}>
            <p>For a new customer, you can set it up before its first key or request.</p>
            <SubmitButton name="setUp" label="Set up this organization" />
          </PostForm>
        )}
      </Empty>
    </Page>
  );
}
