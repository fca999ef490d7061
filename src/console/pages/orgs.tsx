import { listOrgs } from "../../admin/accounts/lists.ts";
import { usualSort } from "../../admin/reports/usage.ts";
import { ORG_STATES } from "../../core/states.ts";
import { isProblem } from "../../wire/problem.ts";
import { Filters, Input } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor, NewKeyLink } from "../components/links.tsx";
import { OrgTable, SortSelect, StateSelect, sortIn } from "../components/list-tables.tsx";
import { NearNames, namesNear } from "../components/org-names.tsx";
import { Paged } from "../components/table.tsx";
import type { PageHandler } from "../page-request.ts";
import { orgPath, PATHS, pathOfPastedId } from "../paths.ts";

const PAGE_ORGS = "25";
const ABOUT = "An organization is a customer. Its keys share a tier, a reset day, quotas and caps.";

export const orgsPage: PageHandler = async (request) => {
  const wanted = request.query.text("org");
  if (wanted) return request.goTo(orgPath(wanted));
  const query = request.query.only("q", "state", "sort", "cursor");
  const found = await request.perform(listOrgs, { ...query, limit: PAGE_ORGS });
  const pastedPath = pathOfPastedId(query.q, !isProblem(found) && found.orgs.length > 0);
  if (pastedPath) return request.goTo(pastedPath);
  if (isProblem(found)) return found;
  const { orgs, nextCursor } = found;
  const near = orgs.length === 0 && query.q && !query.state ? await namesNear(request, query.q) : [];
  const table = orgs.length > 0 && <OrgTable orgs={orgs} figure={sortIn(request.query) ?? usualSort(request.policy)} />;

  return (
    <Page
      title="Organizations"
      about={ABOUT}
      actions={<Anchor class="button" href={PATHS.invoices} label="Invoices" />}
    >
      <Filters submit="Search">
        <Input name="q" type="search" label="Search" placeholder="Part of a name" />
        <StateSelect states={ORG_STATES} />
        <SortSelect unset="Name" />
      </Filters>
      {query.q || query.state || query.cursor ? (
        <Paged table={table} nextCursor={nextCursor} none="No organization matches">
          <NearNames names={near} />
          <Anchor class="button" href={PATHS.orgs} label="Show all organizations" />
        </Paged>
      ) : (
        <Paged table={table} nextCursor={nextCursor} none="No organizations yet">
          <p>One is listed once it has a key, a setting or some usage.</p>
          <NewKeyLink label="Create the first key" />
        </Paged>
      )}
    </Page>
  );
};
