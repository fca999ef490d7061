import type { Child, FC } from "hono/jsx";
import { showKey } from "../../admin/accounts/keys.ts";
import { showOrg } from "../../admin/accounts/orgs.ts";
import { hasReceipts } from "../../admin/billing/receipts.ts";
import { listAudit } from "../../admin/reports/audit.ts";
import { showUsage } from "../../admin/reports/usage.ts";
import { settingFacts } from "../../admin/wording/summaries.ts";
import { Callout, Card, FactsCard, Time } from "../components/blocks.tsx";
import { Page } from "../components/layout.tsx";
import { LimitCards, TemporaryCard } from "../components/limit-cards.tsx";
import { Anchor, Buttons, OrgLink, PageLink } from "../components/links.tsx";
import { Status } from "../components/list-tables.tsx";
import { BucketsCard } from "../components/meters.tsx";
import { UsageCard } from "../components/usage.tsx";
import { diagnose, type Finding, type Remedy } from "../diagnosis.ts";
import type { PageRoute } from "../page-request.ts";
import { orgPath, PATHS } from "../paths.ts";
import { daysAgo, periodIn } from "../periods.ts";
import { keyRoute, type ManagedKey, TO_KEYS } from "./accounts.tsx";
import { ACTIONS } from "./actions.tsx";
import { adjustPage } from "./adjust.tsx";
import { AuditTable } from "./audit.tsx";
import { creditPage } from "./balances.tsx";
import { editKeyPage, movePage, rotatePage } from "./key-forms.tsx";
import { raisePage } from "./raise.tsx";
import { receiptsPage } from "./receipts.tsx";
import { refusalsPage } from "./refusals.tsx";

const RECENT_CHANGES = "5";

/** The diagnosis looks back so far, whatever the period shown. */
const DIAGNOSED_DAYS = 30;

/** With an `org`, the remedy for a limit that the key shares is on its organization's page. */
const REMEDIES: Readonly<Record<Remedy, { label: string; key?: PageRoute; org?: PageRoute }>> = {
  raise: { label: "Raise temporarily", ...raisePage },
  credit: { label: "Add credit", ...creditPage },
  lift: { label: "Lift the suspension", key: ACTIONS.key.lift, org: ACTIONS.org.lift },
  reset: { label: "Reset", key: ACTIONS.key.reset },
  "drop-holds": { label: "Drop the holds", key: ACTIONS.key["drop-holds"] },
  edit: { label: "Edit limits", key: editKeyPage },
  org: { label: "Open the organization" },
};

const keyPage = keyRoute("", showKey, async (request, key) => {
  const { policy, settings } = request;
  const { id } = key;
  // The live state is the point of the page, so it shows even if these do not.
  const [usage, org, audit] = await Promise.all([
    request.tryRead(showUsage, { from: [periodIn(request.query).dates.from, daysAgo(DIAGNOSED_DAYS)].sort()[0] }),
    key.org === null ? undefined : request.tryRead(showOrg, {}, key.org),
    request.tryRead(listAudit, { subject: id, limit: RECENT_CHANGES }),
  ]);
  const [isLive, isManaged] = [key.status !== "revoked", settings.auth === "managed"];
  const records = { Receipts: hasReceipts(settings) && receiptsPage.key, Refusals: refusalsPage };
  const changes = {
    "Edit limits": editKeyPage,
    "Raise temporarily": raisePage.key,
    Reset: ACTIONS.key.reset,
    Rotate: isManaged && rotatePage,
    "Lift the suspension": key.suspended && ACTIONS.key.lift,
    Suspend: !key.suspended && ACTIONS.key.suspend,
    Revoke: ACTIONS.key.revoke,
  };
  const details = {
    Id: <code>{id}</code>,
    pk: <code>{key.pk}</code>,
    Organization: key.org && <OrgLink org={key.org} />,
    Tier: key.tier ?? "None",
    ...settingFacts(key, settings),
    Created: key.createdAt && <Time at={key.createdAt} />,
    Expiry: key.expiresAt ? <Time at={key.expiresAt} /> : "Never",
  };
  const move = <PageLink to={isLive && isManaged && movePage} of={id} label="Move to another organization" />;

  return (
    <Page
      title={key.back[0]}
      badge={<Status of={key} />}
      back={TO_KEYS}
      about={key.org && key.org !== id && <OrgLink org={key.org} />}
      actions={<Buttons of={id} to={isLive ? { ...records, ...changes } : records} />}
    >
      <Diagnosis of={key} findings={diagnose({ policy, key, org, days: usage?.days })} />
      {key.graceEndsAt && (
        <Card title="Old secret" aside={<PageLink to={ACTIONS.key["end-grace"]} of={id} label="End it now" />}>
          <p>
            The key was rotated, and its old secret works until <Time at={key.graceEndsAt} />.
          </p>
        </Card>
      )}
      {isLive && <TemporaryCard of={key} />}
      <LimitCards of={key} />
      <UsageCard usage={usage} />
      <div class="pair">
        <BucketsCard of={key.buckets} title="Buckets" />
        <FactsCard title="Details" aside={move} of={details} />
      </div>
      {audit && audit.entries.length > 0 && (
        <Card title="Recent changes" aside={<Anchor href={PATHS.audit} query={{ subject: id }} label="All changes" />}>
          <AuditTable entries={audit.entries} />
        </Card>
      )}
    </Page>
  );
});

/** A key's page, and those that it leads to. */
export const KEY_PAGES: readonly PageRoute[] = [
  ...[keyPage, editKeyPage, movePage, rotatePage, adjustPage, refusalsPage],
  ...[raisePage.key, creditPage.key, receiptsPage.key, ...Object.values(ACTIONS.key)],
];

const Diagnosis: FC<{ of: ManagedKey; findings: readonly Finding[] }> = ({ of: key, findings }) => (
  <section class="findings" aria-label="Diagnosis">
    {findings.map((finding, index) => (
      <Callout {...finding}>
        {finding.remedies
          .filter((remedy) => !findings.slice(0, index).some((earlier) => offers(earlier, remedy, finding.limit)))
          .map((remedy) => remedyLink(key, finding, remedy))}
      </Callout>
    ))}
  </section>
);

/** Each remedy is offered once, except that each limit has a raise or a credit of its own. */
function offers({ remedies, limit }: Finding, remedy: Remedy, wantedLimit: string | undefined): boolean {
  return remedies.includes(remedy) && (!(remedy === "raise" || remedy === "credit") || limit === wantedLimit);
}

function remedyLink({ id, org, shortfalls }: ManagedKey, { limit, isShared }: Finding, remedy: Remedy): Child {
  const { label, ...pages } = REMEDIES[remedy];
  const [page, subject] = isShared && pages.org ? [pages.org, org ?? id] : [pages.key, id];
  if (!page) return <Anchor class="button" href={orgPath(org ?? id)} label={label} />;
  // Only the key knows how large its refused call was.
  const needed = page === raisePage.org && limit ? shortfalls[limit]?.neededRoom?.toString() : undefined;
  return <PageLink class="button" to={page} of={subject} query={pages.org && { limit, needed }} label={label} />;
}
