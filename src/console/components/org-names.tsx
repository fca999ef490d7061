import type { FC } from "hono/jsx";
import { checkOrgName } from "../../admin/accounts/lists.ts";
import type { PageRequest } from "../page-request.ts";
import { OrgLink } from "./links.tsx";

/** A mistyped name would start a new organization, so pages offer the known names that are near it. */

export async function namesNear(request: PageRequest, name: string): Promise<string[]> {
  return (await request.tryRead(checkOrgName, {}, name))?.near ?? [];
}

export const OrgTiles: FC<{ orgs: readonly string[] }> = ({ orgs }) => (
  <div class="tiles">
    {orgs.map((org) => (
      <OrgLink org={org} />
    ))}
  </div>
);

export const NearNames: FC<{ names: readonly string[] }> = ({ names }) =>
  names.length > 0 ? (
    <>
      <p>Did you mean {names.length > 1 ? "one of these" : "this one"}?</p>
      <OrgTiles orgs={names} />
    </>
  ) : null;
