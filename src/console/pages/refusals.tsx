import { listRefusals, type RefusalResource, showRefusal } from "../../admin/reports/refusals.ts";
import { REFUSAL_COLUMNS } from "../../admin/wording/columns.ts";
import { whereToLook } from "../../admin/wording/trace-text.ts";
import { REFUSAL_DAYS } from "../../core/retention.ts";
import { Card, FactsCard, Time } from "../components/blocks.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor, KeyLink, PageLink } from "../components/links.tsx";
import { type ColumnsOf, Paged, Table } from "../components/table.tsx";
import { type PageHandler, type PageRoute, useRequest } from "../page-request.ts";
import { keyPath, REFUSAL_PATH } from "../paths.ts";
import { keyRoute } from "./accounts.tsx";

const PAGE_MINUTES = 100;

export const NOT_COUNTED =
  "Only refusals by a limit are counted. Any other error, such as a 403 for a key's scopes or a 503 for a closed route, gives its reason in its own body.";

const COLUMNS: ColumnsOf<RefusalResource> = {
  ...REFUSAL_COLUMNS,
  "Refused by": ({ limit }) => useRequest().site.nameOf(limit),
};

export const refusalsPage = keyRoute("/refusals", listRefusals, async (request, { back }) => {
  const { refusals } = await request.need(listRefusals);
  const cursor = request.query.text("cursor");
  const older = refusals.filter(({ minute }) => cursor === undefined || minute <= cursor);
  const nextCursor = [...new Set(older.map(({ minute }) => minute))][PAGE_MINUTES] ?? null;
  const rows = older.filter(({ minute }) => minute > (nextCursor ?? ""));
  const table = rows.length > 0 && <Table rows={rows} columns={COLUMNS} />;
  const about = `The last ${REFUSAL_DAYS} days, by the minute. Counts arrive up to half a minute late.`;
  return (
    <Page title="Refusals" back={back} about={about}>
      <Paged table={table} none="No limit has refused this key in that time" nextCursor={nextCursor} isByAge>
        {NOT_COUNTED}
      </Paged>
    </Page>
  );
});

const showOneRefusal: PageHandler = async (request) => {
  const found = await request.need(showRefusal);
  const { requestId, at, keyId, refusals } = found;
  const limits = new Set(refusals.map(({ limit }) => `the ${request.site.nameOf(limit)}`));
  const gap =
    keyId === null ? "It names none of your keys." : `Refusals are kept for ${REFUSAL_DAYS} days, and none matches.`;
  const known = (request.isCustomer ? [gap, NOT_COUNTED] : whereToLook(found)).map((sentence) => <p>{sentence}</p>);
  const facts = {
    When: <Time at={at} hasSeconds />,
    Key: keyId && <KeyLink id={keyId} />,
    Id: <code>{requestId}</code>,
  };
  const actions = keyId !== null && [
    <PageLink class="button" to={refusalsPage} of={keyId} label="All its key's refusals" />,
    <Anchor class="button" href={keyPath(keyId)} label="Open the key" />,
  ];

  return (
    <Page title="Refusal" actions={actions}>
      {refusals.length > 0 ? (
        <Card title={`In that minute, its key was refused by ${[...limits].join(" and ")}`}>
          <p>
            The error's own body says what this very request met, which may be something else, such as its key's scopes
            or a closed route.
          </p>
          <Table rows={refusals} columns={COLUMNS} />
        </Card>
      ) : (
        <Card title="What is known">{known}</Card>
      )}
      <FactsCard title="The request" of={facts} />
    </Page>
  );
};

export const refusalPage: PageRoute = { path: REFUSAL_PATH, page: showOneRefusal };
