import type { FC } from "hono/jsx";
import { checkOrgName, listOrgs } from "../../admin/lists.ts";
import { usualSort } from "../../admin/usage-ranking.ts";
import { ORG_STATES } from "../../core/states.ts";
import { isProblem } from "../../wire/problem.ts";
import { Empty, Heading } from "../components/blocks.tsx";
import { Input } from "../components/fields.tsx";
import { NewKeyLink, OrgTiles } from "../components/links.tsx";
import { queryIn, SortSelect, StateSelect, sortIn } from "../components/list-fields.tsx";
import { OrgTable } from "../components/list-tables.tsx";
import { Pager } from "../components/table.tsx";
import type { Page, PageRequest } from "../page-request.tsx";
import { orgPath, PATHS, pathOfPastedId } from "../paths.ts";

const PAGE_ORGS = "25";

export const orgsPage: Page = async (request) => {
  const { policy } = request;
  const wanted = request.query.text("org");
  if (wanted) return request.goTo(orgPath(wanted));
  const query = queryIn(request.query, ["q", "state", "sort", "cursor"]);
  const found = await request.perform(listOrgs, { ...query, limit: PAGE_ORGS });
  const pastedPath = pathOfPastedId(query.q, !isProblem(found) && found.orgs.length > 0);
  if (pastedPath) return request.goTo(pastedPath);
  if (isProblem(found)) return request.fail(found);
  const near = found.orgs.length === 0 && query.q && !query.state ? await namesNear(request, query.q) : [];

  return request.show(
    { title: "Organizations" },
    <>
      <Heading
        title="Organizations"
        about="An organization is a customer. Its keys share a tier, a reset day, quotas and caps."
      >
        <a class="button" href={PATHS.invoices}>
          Invoices
        </a>
      </Heading>
      <search>
        <form class="filters">
          <Input form={request.query} name="q" type="search" label="Search" placeholder="Part of a name" />
          <StateSelect form={request.query} states={ORG_STATES} />
          <SortSelect form={request.query} settings={policy.settings} unsorted="Name" />
          <button type="submit">Search</button>
        </form>
      </search>
      {found.orgs.length > 0 && (
        <div class="card">
          <OrgTable orgs={found.orgs} figure={sortIn(request.query) ?? usualSort(policy)} />
        </div>
      )}
      {found.orgs.length === 0 &&
        (query.q || query.state || query.cursor ? (
          <Empty title={found.nextCursor ? "None so far: go on to the next page" : "No organization matches"}>
            <NearNames names={near} />
            <a class="button" href={PATHS.orgs}>
              Show all organizations
            </a>
          </Empty>
        ) : (
          <Empty title="No organizations yet">
            <p>One is listed once it has a key, a setting or some usage.</p>
            {policy.settings.auth === "managed" && <NewKeyLink>Create the first key</NewKeyLink>}
          </Empty>
        ))}
      <Pager path={PATHS.orgs} query={query} nextCursor={found.nextCursor} isByAge={false} />
    </>,
  );
};

export async function namesNear(request: PageRequest, name: string): Promise<string[]> {
  const found = await request.perform(checkOrgName, {}, name);
  return isProblem(found) ? [] : found.near;
}

export const NearNames: FC<{ names: readonly string[] }> = ({ names }) =>
  names.length > 0 ? (
    <>
      <p>Did you mean {names.length > 1 ? "one of these" : "this one"}?</p>
      <OrgTiles orgs={names} />
    </>
  ) : null;
