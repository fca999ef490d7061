import type { FC } from "hono/jsx";
import { showKeyAllowance } from "../../admin/accounts/key-allowance.ts";
import { createKey, showKey } from "../../admin/accounts/keys.ts";
import { listKeys } from "../../admin/accounts/lists.ts";
import { hasReceipts } from "../../admin/billing/receipts.ts";
import { rankUsage, showUsage } from "../../admin/reports/usage.ts";
import type { KeyList, KeySummary } from "../../admin/resources.ts";
import { type CountedLimit, ruleText } from "../../admin/wording/summaries.ts";
import { Card, Codes, FactsCard, Notice, Time } from "../../console/components/blocks.tsx";
import { Checkbox } from "../../console/components/forms.tsx";
import { Page } from "../../console/components/layout.tsx";
import { Buttons, KeyLink, NewKeyLink } from "../../console/components/links.tsx";
import { limitColumns, Status } from "../../console/components/list-tables.tsx";
import { BucketsCard } from "../../console/components/meters.tsx";
import { Pager, Table } from "../../console/components/table.tsx";
import { UsageCard } from "../../console/components/usage.tsx";
import { Form, type Values } from "../../console/form.ts";
import { FormView, submit } from "../../console/form-page.tsx";
import type { PageRequest } from "../../console/page-request.ts";
import { ACTIONS } from "../../console/pages/actions.tsx";
import { issuedPage, NameInput, rotatePage } from "../../console/pages/key-forms.tsx";
import { receiptsPage } from "../../console/pages/receipts.tsx";
import { refusalsPage } from "../../console/pages/refusals.tsx";
import { PATHS } from "../../console/paths.ts";
import { periodIn } from "../../console/periods.ts";
import { counted } from "../../core/text.ts";
import { leftCard, leftCell, limitsOf, limitTitle, spentLimits } from "../limits.tsx";
import type { CustomerPage } from "../site.tsx";

/** More would not fit beside the names. */
const LIMIT_COLUMNS = 2;
export const BUSIEST_KEYS = 5;

const accessText = ({ scopes }: KeySummary): string => (scopes ? scopes.join(", ") || "None" : "Full access");

export const customerKeysPage: CustomerPage = async (request) => {
  const { keys, unavailable, nextCursor } = await keysOf(request, request.query.only("cursor"));
  const whyNoMore = request.may(createKey) && (await request.tryRead(showKeyAllowance))?.reason;
  return (
    <Page title="Keys" about="Open one to see its limits and its use." actions={!whyNoMore && <NewKeyLink />}>
      {whyNoMore && <Notice tone="info">{whyNoMore}</Notice>}
      {unavailable.length > 0 && (
        <Notice tone="warn">{counted(unavailable.length, "key")} could not be read just now.</Notice>
      )}
      <Card>
        <CustomerKeyTable keys={keys} />
      </Card>
      <Pager nextCursor={nextCursor} isByAge />
    </Page>
  );
};

/** A caller that something else authenticates is in no list until it is changed, so the busiest are found by their use. */
export async function keysOf(request: PageRequest, query: Values): Promise<KeyList> {
  const list = await request.need(listKeys, query);
  if (query.cursor || request.settings.auth === "managed") return list;
  const ranking = await request.tryRead(rankUsage, { by: "key", limit: String(BUSIEST_KEYS) });
  const used = ranking?.rows.filter((row) => "id" in row) ?? [];
  for (const thisMonth of used.filter(({ id }) => !list.keys.some((key) => key.id === id))) {
    const caller = await request.tryRead(showKey, {}, thisMonth.id);
    if (caller) list.keys.push({ ...caller, thisMonth });
  }
  return list;
}

export const customerKeyPage: CustomerPage = async (request, org) => {
  const key = await request.need(showKey);
  const usage = await request.tryRead(showUsage, periodIn(request.query).dates);
  const isLive = !key.revokedAt;
  const others = key.limits.filter(({ standing, amount, mode }) => !standing && amount !== null && mode === "enforce");
  const pages = {
    Receipts: hasReceipts(request.settings) && receiptsPage.key,
    Refusals: refusalsPage,
    Rotate: isLive && rotatePage,
    Revoke: isLive && ACTIONS.key.revoke,
  };
  const details = {
    Id: <code>{key.id}</code>,
    Created: key.createdAt && <Time at={key.createdAt} />,
    Revoked: key.revokedAt && <Time at={key.revokedAt} />,
    Expires: key.expiresAt && <Time at={key.expiresAt} />,
    "Old secret ends": key.graceEndsAt && <Time at={key.graceEndsAt} />,
    Scopes: key.scopes && accessText(key),
    Models: key.models && <Codes items={key.models} />,
    "Works from": key.addresses && <Codes items={key.addresses} />,
    "Other limits": others.map(ruleText).join("; "),
  };
  const [badge, actions] = [<Status of={{ state: key.state }} />, <Buttons of={key.id} to={pages} />];
  return (
    <Page title={key.name || key.id} back={["Keys", PATHS.keys]} badge={badge} actions={actions}>
      <div class="findings">{isLive && [org, key].flatMap(spentLimits)}</div>
      <div class="pair">
        {isLive && limitsOf("key", key.limits).map(leftCard)}
        <FactsCard title="Details" of={details} />
        {isLive && <BucketsCard of={key.buckets.filter(({ mode }) => mode === "enforce")} title="Rate limits" />}
      </div>
      <UsageCard usage={usage} />
    </Page>
  );
};

export const customerNewKeyPage: CustomerPage = async (request) => {
  const known = Object.entries(request.settings.scopes ?? {});
  const form = await submit(request, {
    async act(sent) {
      const ticked = known.flatMap(([scope]) => (sent.text(`scope.${scope}`) ? scope : []));
      const input = { name: sent.text("name"), scopes: ticked.length > 0 ? ticked : undefined };
      return issuedPage(request, "Key created", await request.need(createKey, input));
    },
  });
  if (!(form instanceof Form)) return form;
  const allowance = await request.need(showKeyAllowance);
  // The list says why.
  if (!allowance.canMake && !form.problem) return request.goTo(PATHS.keys);
  const offered = known.filter(([scope]) => allowance.scopes.includes(scope));
  return (
    <FormView title="Create a key" back={["Keys", PATHS.keys]} submit="Create the key" form={form} issuesSecret>
      <NameInput />
      {offered.length > 0 && (
        <fieldset>
          <legend>Scopes</legend>
          <p class="muted">Tick what the key may call. With none ticked, it may call all that you may.</p>
          {offered.map(([scope, routes]) => [
            <Checkbox name={`scope.${scope}`} label={scope} />,
            <Codes items={routes} />,
          ])}
        </fieldset>
      )}
    </FormView>
  );
};

export const CustomerKeyTable: FC<{ keys: readonly KeySummary[] }> = ({ keys }) => {
  const ownLimits = (key: KeySummary): CountedLimit[] => (key.revokedAt ? [] : limitsOf("key", key.limits));
  return (
    <Table<KeySummary>
      rows={keys}
      ifEmpty="There is no key to show."
      columns={{
        Key: (key) => <KeyLink {...key} />,
        Status: ({ state }) => <Status of={{ state }} />,
        Scopes: keys.some(({ scopes }) => scopes) && accessText,
      }}
      more={limitColumns(keys, ownLimits, limitTitle, leftCell).slice(0, LIMIT_COLUMNS)}
    />
  );
};
