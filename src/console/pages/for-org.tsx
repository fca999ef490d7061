import * as z from "zod/mini";
import type { Resolved } from "../../admin/key-views.ts";
import { checkOrgName } from "../../admin/lists.ts";
import { defineOperation, type Operation } from "../../admin/operation.ts";
import { orgResourceOf, orgTerms, showOrg, updateOrg, viewOrg } from "../../admin/orgs.ts";
import type { OrganizationResource, OwnTiers } from "../../admin/resources.ts";
import { isProblem } from "../../wire/problem.ts";
import { Empty, Heading, Notice } from "../components/blocks.tsx";
import { PostForm } from "../components/fields.tsx";
import type { Page, PageRequest, PageRoute } from "../page-request.tsx";
import { ORG_PATH, orgPath, PATHS } from "../paths.ts";
import { IfAllowed } from "../permissions.tsx";
import { noSuchOrg } from "../problems.ts";
import type { ManagedAccount } from "./managed-account.ts";
import { NearNames } from "./orgs.tsx";

/** `showOrg` with the terms behind its answer, so that no page works out an amount. */
const resolveOrg = defineOperation({
  ...showOrg,
  output: z.custom<OrganizationResource & Resolved & Pick<ManagedAccount, "shortfalls">>(),
  async run(admin, _input, org) {
    const view = await viewOrg(admin, org);
    return {
      ...(await orgResourceOf(admin, org, view)),
      ...orgTerms(admin.policy, view.record),
      shortfalls: view.shortfalls,
    };
  },
});

/** The admin API takes a new name as a new organization's. Here a name that none has is more likely a slip. */
export function orgRoute(
  subpath: string,
  operation: Operation,
  show: (request: PageRequest, org: OrganizationResource & ManagedAccount<{ ownTiers?: OwnTiers }>) => ReturnType<Page>,
): PageRoute {
  const page: Page = async (request) => {
    const org = await request.perform(resolveOrg);
    if (isProblem(org)) return request.fail(org);
    const name = await request.perform(checkOrgName);
    if (isProblem(name)) return request.fail(name);
    const update = (patch: object) => request.perform(updateOrg, { ...patch, ifRevision: org.revision });
    const account = { ...org, scope: "org", id: org.org, back: [org.org, orgPath(org.org)], update } as const;
    if (!request.sent?.text("setUp")) return name.exists ? show(request, account) : showNone(request, name.near);
    const made = await request.perform(updateOrg);
    return isProblem(made)
      ? request.fail(made)
      : request.confirmAt(orgPath(request.subject), "The organization is set up.");
  };
  return { path: ORG_PATH + subpath, operation, page };
}

function showNone(request: PageRequest, near: readonly string[]): ReturnType<Page> {
  const { subject, sent, policy } = request;
  return request.show(
    { title: noSuchOrg.title, isNarrow: true, problem: noSuchOrg },
    <>
      {sent && <Notice tone="bad">Nothing was saved.</Notice>}
      <Heading title={subject} back={["Organizations", PATHS.orgs]} />
      <Empty title={noSuchOrg.detail}>
        <NearNames names={near} />
        {policy.settings.auth !== "managed" && <p>One that has only just begun to call is known within 5 minutes.</p>}
        <IfAllowed to={updateOrg}>
          <p>For a new customer, you can set it up before its first key or request.</p>
          <PostForm session={request.session} action={orgPath(subject)}>
            <button type="submit" name="setUp" value="yes">
              Set up this organization
            </button>
          </PostForm>
        </IfAllowed>
      </Empty>
    </>,
  );
}
