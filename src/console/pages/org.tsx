import type { FC } from "hono/jsx";
import * as z from "zod/mini";
import { listKeys } from "../../admin/accounts/lists.ts";
import { ownTiersIn, showOrg, updateOrg } from "../../admin/accounts/orgs.ts";
import { hasReceipts } from "../../admin/billing/receipts.ts";
import { defineOperation } from "../../admin/operation.ts";
import { invalidField } from "../../admin/problems.ts";
import { showOrgUsage, usualSort } from "../../admin/reports/usage.ts";
import type { OrganizationResource, OwnTiers } from "../../admin/resources.ts";
import { orgTierText, ownTiersText, settingFacts } from "../../admin/wording/summaries.ts";
import { markupWarnings } from "../../admin/wording/warnings.ts";
import { parseFactor } from "../../policy/setting.ts";
import { Card, Codes, FactsCard, Fold, Notice } from "../components/blocks.tsx";
import { hasShown, PostForm, Submit } from "../components/forms.tsx";
import { Page } from "../components/layout.tsx";
import { LimitCards, TemporaryCard } from "../components/limit-cards.tsx";
import { SettingInputs, TierSelect } from "../components/limit-fields.tsx";
import { Anchor, Buttons, KeyLink, NewKeyLink, PageLink } from "../components/links.tsx";
import { KeyTable, Status } from "../components/list-tables.tsx";
import { CapCard } from "../components/meters.tsx";
import { TableCard } from "../components/table.tsx";
import { UsageCard } from "../components/usage.tsx";
import { Form } from "../form.ts";
import { editing, SAVED, submit } from "../form-page.tsx";
import type { PageRoute } from "../page-request.ts";
import { PATHS, pathTo } from "../paths.ts";
import { periodIn } from "../periods.ts";
import { settingFields, textField } from "../setting-fields.ts";
import { orgRoute, TO_ORGS } from "./accounts.tsx";
import { ACTIONS } from "./actions.tsx";
import { creditPage } from "./balances.tsx";
import { invoicePage } from "./invoices.tsx";
import { eraseOrgPage, portalLinkPage, webhooksPage } from "./org-forms.tsx";
import { raisePage } from "./raise.tsx";
import { receiptsPage } from "./receipts.tsx";

const SHOWN_KEYS = "10";
const SHOWN_WEBHOOKS = 40;

const orgPage = orgRoute("", showOrg, async (request, org) => {
  const { policy, settings, subject, input } = request;
  const fields = settingFields(policy, "orgPatch", org.inherited);
  const warnings = markupWarnings(input.sent?.isChanged("markup") && parseFactor(input.sent.text("markup") ?? ""));
  const own = { ...org.overrides, resetDay: org.resetDay };
  const edits = editing(request, org, [textField("tier"), ...fields], own, async (patch, sent) => {
    // A fault brings its field into view, and this form is far down its page.
    if (!hasShown(sent, warnings)) return invalidField("markup", "is unusual. To keep it, save again");
    const { ownTiers } = await org.update(patch);
    return request.confirmAt(
      ownTiers && ownTiersText(ownTiers) ? pathTo(ownTiersPage.path, subject) : org.back[1],
      SAVED,
    );
  });
  const form = await submit(request, edits);
  if (!(form instanceof Form)) return form;

  const [period, figure] = [periodIn(request.query), usualSort(policy)];
  const usage = await request.tryRead(showOrgUsage, period.dates);
  const keys = await request.tryRead(listKeys, { org: subject, sort: figure, limit: SHOWN_KEYS });
  const hasSettings = fields.length + Object.keys(settings.tiers).length > 0;
  const has = (name: string): boolean => fields.some(({ setting }) => setting.name === name);
  const pages = {
    Receipts: hasReceipts(settings) && receiptsPage.org,
    Invoice: invoicePage,
    "Customer's page": settings.portal && portalLinkPage,
    "Raise temporarily": has("quotas") && raisePage.org,
    "Lift the suspension": org.suspended && ACTIONS.org.lift,
    Suspend: !org.suspended && ACTIONS.org.suspend,
    Erase: { ...eraseOrgPage, isDangerous: true },
  };
  const keyLinks = [
    <Anchor href={PATHS.usage} query={{ by: "key", org: subject, ...period.dates }} label="Use by key" />,
    <Anchor href={PATHS.keys} query={{ org: subject }} label="Search all its keys" />,
  ];
  const facts = {
    Tier: org.tier ?? "None",
    "Reset day": has("resetDay") && org.resetDay,
    ...settingFacts(org, settings),
  };
  const buckets = fields.filter(({ setting }) => setting.kind === "families");

  return (
    <Page
      title={subject}
      problem={form.problem}
      badge={org.state !== "active" && <Status of={org} />}
      about={org.tier && `Tier: ${orgTierText(org)}`}
      back={TO_ORGS}
      actions={[
        <Anchor class="button" href={PATHS.audit} query={{ subject }} label="Changes" />,
        <Buttons of={subject} to={pages} />,
        <NewKeyLink org={subject} />,
      ]}
    >
      <TemporaryCard of={org} />
      <LimitCards of={org}>
        <CapCard title="Open streams" used={org.openStreams} cap={org.maxStreams} unit="streams">
          Across all of its keys. A slot frees itself when its stream ends.
        </CapCard>
        <WebhooksCard {...org} />
      </LimitCards>
      <UsageCard usage={usage} />
      <Card title="Keys" aside={keyLinks}>
        {keys && keys.keys.length + keys.unavailable.length > 0 ? (
          <KeyTable list={keys} figure={period.id === "this-month" ? figure : undefined} />
        ) : (
          <p class="muted">{keys ? "None is listed." : "They could not be read just now."}</p>
        )}
      </Card>
      {hasSettings && !request.may(updateOrg) && <FactsCard title="Settings" of={facts} />}
      {hasSettings && request.may(updateOrg) && (
        <Card title="Settings">
          <PostForm form={form} warnings={warnings}>
            <TierSelect unset="Follow its keys" />
            <SettingInputs fields={fields.filter((field) => !buckets.includes(field))} />
            {buckets.length > 0 && (
              <Fold summary="Buckets for each of its keys" isOpen={Boolean(form.problem ?? org.overrides.families)}>
                <SettingInputs fields={buckets} />
              </Fold>
            )}
            <Submit label="Save" />
          </PostForm>
        </Card>
      )}
    </Page>
  );
});

const WebhooksCard: FC<OrganizationResource> = ({ org, webhookIds: ids, maxWebhooks }) => {
  const edit = <PageLink to={webhooksPage} of={org} label="Edit the list" />;
  return (
    <CapCard title="Webhooks" aside={edit} used={ids.length} cap={maxWebhooks} unit="endpoints">
      {ids.length > 0 ? <Codes items={ids.slice(0, SHOWN_WEBHOOKS)} /> : "None has been made through the gateway."}
      {ids.length > SHOWN_WEBHOOKS && " and more"}
    </CapCard>
  );
};

/** Where a change of tier leads if some keys keep their own. */
const ownTiersPage = orgRoute("/own-tiers", showOrg, async (request, { tier, back }) => {
  const ownTiers = await request.need(
    defineOperation({ ...showOrg, output: z.custom<OwnTiers>(), run: (admin, _, org) => ownTiersIn(admin, org, tier) }),
  );
  return (
    <Page title="Tier changed" back={back} isNarrow>
      <Notice tone="warn">{ownTiersText(ownTiers) || "No key has another tier now."}</Notice>
      <TableCard
        rows={ownTiers.keys}
        columns={{ Key: (key) => <KeyLink {...key} />, "Its own tier": (key) => key.tier }}
      />
    </Page>
  );
});

/** An organization's page, and those that it leads to. */
export const ORG_PAGES: readonly PageRoute[] = [
  ...[orgPage, webhooksPage, ownTiersPage, portalLinkPage, eraseOrgPage, invoicePage],
  ...[raisePage.org, creditPage.org, receiptsPage.org, ...Object.values(ACTIONS.org)],
];
