import type { Child, FC } from "hono/jsx";
import { NOT_EVERYWHERE, settingLabel, settingText } from "../../admin/settings/phrases.ts";
import { changeSettings, getSettings } from "../../admin/settings/settings.ts";
import { type Covered, type LimitRow, limitRows, unitRows } from "../../admin/wording/policy-rows.ts";
import type { Path } from "../../core/live-settings.ts";
import { counted } from "../../core/text.ts";
import { termsOfTier } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { describeFault } from "../../policy/faults.ts";
import { isWithinPath, valuesIn } from "../../policy/live-values.ts";
import { listText } from "../../policy/setting.ts";
import { policyWarnings } from "../../policy/warnings.ts";
import { Badge, Card, Codes, Facts, FactsCard, ModeBadge, Notice, Notices } from "../components/blocks.tsx";
import { Page } from "../components/layout.tsx";
import { Anchor, PageLink } from "../components/links.tsx";
import { RouteChecker } from "../components/route-checker.tsx";
import { type ColumnsOf, TableCard } from "../components/table.tsx";
import { Form } from "../form.ts";
import { submit } from "../form-page.tsx";
import { type PageHandler, type PageRoute, useRequest } from "../page-request.ts";
import { PATHS, pathTo, withQuery } from "../paths.ts";
import { ClosedRoutes, closeOrOpen, LiveChanges, RecentEdits } from "./policy-changes.tsx";
import { pricePage } from "./policy-prices.tsx";
import { inheritPage, keepPage, undoPage } from "./policy-review.tsx";
import { newTierPage, tierPage, valuesPage } from "./policy-values.tsx";

/** A card that marks the values that have a live change. */
type Marked = FC<CompiledPolicy & { mark(path: Path): Child }>;

const ABOUT = "What holds now. An owner can change amounts, tiers and prices here, with no deploy.";

const AUTH_TEXTS = {
  managed: "Headgate issues and checks the keys.",
  passthrough: "Your origin checks the credential.",
};

const policyPage: PageHandler = async (request) => {
  const { policy } = request;
  const form = await submit(request, { act: (sent) => closeOrOpen(request, sent) });
  if (!(form instanceof Form)) return form;
  const live = await request.need(getSettings);
  const mark = (outer: Path): Child =>
    live.changes.some(({ path, leftOut }) => !leftOut && isWithinPath(path, outer)) && (
      <Badge tone="warn">Changed</Badge>
    );
  const change = <PageLink to={valuesPage} class="button primary" label="Change the limits" />;
  return (
    <Page title="Policy" about={ABOUT} actions={change} problem={form.problem}>
      {!live.isEverywhere && <Notice tone="warn">{NOT_EVERYWHERE}</Notice>}
      <ClosedRoutes of={live} form={form} />
      <LiveChanges of={live} />
      <Notices tone="warn" of={policyWarnings(policy).map((warning) => `${describeFault(warning)}.`)} />
      <RouteChecker />
      <LimitsCard {...policy} mark={mark} />
      <TableCard
        title="Units"
        rows={unitRows(policy)}
        columns={{
          Kind: ({ name }) => <span class="name">{name}</span>,
          "A call costs": ({ costs }) => costs,
          Routes: coveredRoutes,
        }}
      />
      <ControlsCard {...policy} mark={mark} />
      <TiersCard {...policy} mark={mark} />
      <PricesCard {...policy} mark={mark} />
      <RecentEdits of={live} />
    </Page>
  );
};

export const POLICY_PAGES: [PageRoute, ...PageRoute[]] = [
  { path: PATHS.policy, page: policyPage },
  ...[valuesPage, tierPage, newTierPage, pricePage, inheritPage, keepPage, undoPage],
];

const LimitsCard: Marked = (policy) => {
  const columns: ColumnsOf<LimitRow> = {
    Limit: ({ label, mode, path }) => (
      <>
        <span class="name">{label}</span> <ModeBadge mode={mode} /> {policy.mark(path)}
      </>
    ),
    Allows: ({ allows, forEach, counting }) => [`${allows} for each ${forEach}`, <p class="muted">{counting}</p>],
    Routes: coveredRoutes,
  };
  return <TableCard title="Limits" rows={limitRows(policy, termsOfTier(policy, undefined))} columns={columns} />;
};

const ControlsCard: Marked = ({ settings, mark }) => {
  const { auth, scopes, models, idempotency, address, origins } = settings;
  const exempt = address.exempt.length > 0 ? ` Exempt: ${address.exempt.join(", ")}.` : "";
  const controls = {
    Authentication: typeof auth === "string" ? AUTH_TEXTS[auth] : "Your own function looks the caller up.",
    "Public routes": settings.public.length > 0 && <Codes items={settings.public} />,
    Scopes: scopes && Object.entries(scopes).map(([name, routes]) => withRoutes(name, routes)),
    Models: models && [listText(models), " ", mark(["models"])],
    Idempotency:
      idempotency && withRoutes(`Replies are kept for ${counted(idempotency.hours, "hour")}.`, idempotency.routes),
    "Address throttle": [
      `${counted(address.unknownKeysPerMinute, "unknown key")} a minute.${exempt} `,
      <ModeBadge mode={address.mode ?? settings.mode} />,
    ],
    Origins: origins?.map(({ name, url, binding, models, routes }) =>
      withRoutes([name && `${name}: `, url ?? binding, models && ` for ${models.join(", ")}`], routes),
    ),
  };
  return <FactsCard title="Controls" of={controls} />;
};

const TiersCard: Marked = ({ settings, rules, mark }) => {
  const tiers = Object.entries(settings.tiers).map(([name, tier]) => {
    const phrases = valuesIn(tier, ["tiers", name]).flatMap(({ path, value }) => {
      const field = path.slice(2).join(".");
      return field ? `${settingLabel(field)}: ${settingText(field, value, rules.limits)}` : [];
    });
    const text = phrases.join("; ") || "The policy's own numbers";
    return [name, changeable(["tiers", name], text, pathTo(tierPage.path, name), mark)] as const;
  });
  return (
    <Card title="Tiers" aside={<PageLink to={newTierPage} label="Add a tier" />}>
      {tiers.length === 0 && <p class="muted">There are none, so everyone has the policy's own numbers.</p>}
      <Facts of={tiers} />
    </Card>
  );
};

const PricesCard: Marked = ({ settings: { prices }, mark }) => {
  if (!prices) return null;
  const priced = (path: Path, value: unknown, href: string): Child =>
    changeable(path, settingText(path.join("."), value, []), href, mark);
  const markup = prices.list && priced(["prices", "markup"], prices.markup, `${valuesPage.path}#markup`);
  const models = Object.entries(prices.models).map(
    ([model, price]) =>
      [model, priced(["prices", "models", model], price, withQuery(pricePage.path, { model }))] as const,
  );
  const aside = <PageLink to={pricePage} label="Price a model" />;
  return <FactsCard title="Prices" aside={aside} of={[["Markup", markup], ...models]} />;
};

function changeable(path: Path, text: string, href: string, mark: (path: Path) => Child): Child {
  return (
    <div class="editable">
      <span>
        {text} {mark(path)}
      </span>
      {useRequest().may(changeSettings) && (
        <Anchor href={href} label="Change" aria-label={`Change: ${settingLabel(path.join("."))}`} />
      )}
    </div>
  );
}

function withRoutes(text: Child, routes: readonly string[]): Child {
  return (
    <p>
      {text} <Codes items={routes} />
    </p>
  );
}

function coveredRoutes({ routes, rest }: Covered): Child {
  return [<Codes items={routes.map(({ route, note = "" }) => route + note)} />, <span class="muted">{rest}</span>];
}
