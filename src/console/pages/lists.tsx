import type { Child } from "hono/jsx";
import { listKeys, listOrgs } from "../../admin/accounts/lists.ts";
import { usualSort } from "../../admin/reports/usage.ts";
import { ORG_STATES, STATES } from "../../core/states.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { isProblem } from "../../wire/problem.ts";
import { Card } from "../components/blocks.tsx";
import { Filters, Input } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor, NewKeyLink, OrgLink } from "../components/links.tsx";
import { AccountTable, KeyTable, SearchInput, SortSelect, StateSelect, sortIn } from "../components/list-tables.tsx";
import { NearNames, namesNear, OrgTiles } from "../components/org-names.tsx";
import { Paged } from "../components/table.tsx";
import type { PageHandler } from "../page-request.ts";
import { keyPath, orgPath, PATHS, pathOfPastedId } from "../paths.ts";

/** The lists of keys and of organizations. */

const PAGE_ROWS = "25";
const MATCHING_ORGS = "8";

const NOT_MANAGED =
  "Your own system issues these. A caller is listed once it has been imported or changed, and any other opens by its id.";

const HOW_TO_SEARCH =
  "Search by part of a key's name, its organization or its id, or paste a receipt's id, a refusal's requestId or a response's RateLimit-Policy header.";

const ABOUT_ORGS = "An organization is a customer. Its keys share a tier, a reset day, quotas and caps.";

/** What a list says in place of its table. */
type EmptyList = { readonly none: string; readonly children: Child };

export const keysPage: PageHandler = async (request) => {
  const isManaged = request.settings.auth === "managed";
  const { q, org, state, sort, cursor } = request.query.only("q", "org", "state", "sort", "cursor");
  // A whole key that was pasted, alone or in its header, is never shown back, and leaves the address bar.
  const pastedId = isManaged && q?.split(/\W+/).map(issuedKeyId).find(Boolean);
  const pastedPath = pathOfPastedId(q, true) ?? (pastedId && keyPath(pastedId));
  if (pastedPath) return request.goTo(pastedPath);

  const { found, form } = await request.search(listKeys, ["q", "org", "state", "sort"], PAGE_ROWS);
  const orgs = q && !org && !cursor ? await request.tryRead(listOrgs, { q, limit: MATCHING_ORGS }) : undefined;
  const matching = orgs?.orgs.map((one) => one.org) ?? [];
  const hasKeys = found !== undefined && found.keys.length + found.unavailable.length > 0;
  const lookalikePath = pathOfPastedId(q, hasKeys || matching.length > 0);
  if (lookalikePath) return request.goTo(lookalikePath);
  const near = q && orgs && matching.length === 0 && !hasKeys ? await namesNear(request, q) : [];
  const table = hasKeys && <KeyTable list={found} figure={sortIn(form)} />;
  const how = q && <p>{HOW_TO_SEARCH}</p>;
  const empty = q || org || state || cursor ? noMatch("key", PATHS.keys, near, how) : noKeys(isManaged);

  return (
    <Page title="API keys" about={!isManaged && NOT_MANAGED} actions={<NewKeyLink org={org} />} problem={form.problem}>
      <Filters form={form} submit="Search">
        <SearchInput />
        {org && <Input name="org" label="Organization" placeholder="Any" />}
        <StateSelect states={STATES} />
        <SortSelect unset="Newest" />
      </Filters>
      {!isManaged && q && found && (
        <p>
          <Anchor class="button primary" href={keyPath(q)} label={["Open the caller ", <bdi>{q}</bdi>]} />
        </p>
      )}
      {matching.length > 0 && (
        <Card
          title="Organizations that match"
          aside={orgs?.nextCursor && <Anchor href={PATHS.orgs} query={{ q }} label="Show them all" />}
        >
          <OrgTiles orgs={matching} />
        </Card>
      )}
      {found && <Paged {...empty} table={table} nextCursor={found.nextCursor} isByAge={!sort} />}
    </Page>
  );
};

export const orgsPage: PageHandler = async (request) => {
  const wanted = request.query.text("org");
  if (wanted) return request.goTo(orgPath(wanted));
  const query = request.query.only("q", "state", "sort", "cursor");
  const found = await request.perform(listOrgs, { ...query, limit: PAGE_ROWS });
  const pastedPath = pathOfPastedId(query.q, !isProblem(found) && found.orgs.length > 0);
  if (pastedPath) return request.goTo(pastedPath);
  if (isProblem(found)) return found;
  const { orgs, nextCursor } = found;
  const near = orgs.length === 0 && query.q && !query.state ? await namesNear(request, query.q) : [];
  const empty = query.q || query.state || query.cursor ? noMatch("organization", PATHS.orgs, near) : noOrgs();
  const table = orgs.length > 0 && (
    <AccountTable
      scope="org"
      rows={orgs}
      columns={{ Organization: ({ org }) => <OrgLink org={org} class="name" />, Tier: ({ tier }) => tier }}
      figure={sortIn(request.query) ?? usualSort(request.policy)}
    />
  );
  const invoices = <Anchor class="button" href={PATHS.invoices} label="Invoices" />;

  return (
    <Page title="Organizations" about={ABOUT_ORGS} actions={invoices}>
      <Filters submit="Search">
        <Input name="q" type="search" label="Search" placeholder="Part of a name" />
        <StateSelect states={ORG_STATES} />
        <SortSelect unset="Name" />
      </Filters>
      <Paged {...empty} table={table} nextCursor={nextCursor} />
    </Page>
  );
};

function noMatch(noun: string, path: string, near: readonly string[], advice?: Child): EmptyList {
  const all = <Anchor class="button" href={path} label={`Show all ${noun}s`} />;
  return { none: `No ${noun} matches`, children: [advice, <NearNames names={near} />, all] };
}

function noOrgs(): EmptyList {
  const advice = <p>One is listed once it has a key, a setting or some usage.</p>;
  return { none: "No organizations yet", children: [advice, <NewKeyLink label="Create the first key" />] };
}

function noKeys(isManaged: boolean): EmptyList {
  const advice = isManaged ? (
    <p>
      A key needs only a name and an organization, and works at once. To bring the keys that you have, run{" "}
      <code>headgate keys import</code>.
    </p>
  ) : (
    <p>
      Type it above. It is the <code>keyId</code> in the log line of a refusal, and your origin gets it as{" "}
      <code>X-Headgate-Key-Id</code>.
    </p>
  );
  const none = isManaged ? "No keys yet" : "Open a caller by its id";
  return { none, children: [advice, <NewKeyLink label="Create the first key" />] };
}
