import type { Child, FC } from "hono/jsx";
import { limitLabel, limitPhrases, ruleText } from "../../admin/summaries.ts";
import type { Mode } from "../../core/controls.ts";
import { BUDGET } from "../../core/limit.ts";
import { statedLimit } from "../../core/limit-text.ts";
import { counted, thousands } from "../../core/text.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { DEFAULT_FAMILY } from "../../policy/families.ts";
import { describeFault } from "../../policy/faults.ts";
import type { CostFunction, Settings } from "../../policy/schema.ts";
import { listText } from "../../policy/setting.ts";
import { amountsOfTier } from "../../policy/tiers.ts";
import { DEFAULT_KIND, unitsText } from "../../policy/units.ts";
import { policyWarnings } from "../../policy/warnings.ts";
import { Card, Codes, Facts, Heading, ModeBadge, Notice } from "../components/blocks.tsx";
import { RouteChecker } from "../components/route-checker.tsx";
import { Table } from "../components/table.tsx";
import type { Page } from "../page-request.tsx";

type Route = string | { readonly route: string; readonly cost?: number | CostFunction };

const AUTH_TEXTS = {
  managed: "Headgate issues and checks the keys.",
  passthrough: "Your origin checks the credential.",
};

export const policyPage: Page = (request) => {
  const { policy } = request;
  const { settings, families } = policy;
  const tiers = Object.entries(settings.tiers);
  return request.show(
    { title: "Policy" },
    <>
      <Heading title="Policy" about="What this Worker applies now. To change it, edit the policy file and deploy." />
      {policyWarnings(policy).map((warning) => (
        <Notice tone="warn">{describeFault(warning)}.</Notice>
      ))}
      <RouteChecker policy={policy} form={request.query} />
      {families.size > 0 && (
        <Card title="Families">
          <Table
            rows={[...families.values()]}
            columns={[
              {
                label: "Family",
                cell: ({ name, mode }) => (
                  <span class="name">
                    {name} <ModeBadge mode={mode} />
                  </span>
                ),
              },
              { label: "Burst", isNumeric: true, cell: ({ burst }) => thousands(burst) },
              { label: "Per minute", isNumeric: true, cell: ({ perMinute }) => thousands(perMinute) },
              {
                label: "Routes",
                cell: ({ name }) => (
                  <>
                    <Routes of={settings.families?.[name]?.routes ?? []} />
                    {name === DEFAULT_FAMILY && <span class="muted">Whatever is left</span>}
                  </>
                ),
              },
            ]}
          />
        </Card>
      )}
      {settings.units && (
        <Card title="Units">
          <Table
            rows={Object.entries(settings.units)}
            columns={[
              { label: "Kind", cell: ([name]) => <span class="name">{name}</span> },
              {
                label: "A call costs",
                cell: ([, kind]) => unitsText({ amount: kind.most ?? kind.each, isStated: kind.most !== undefined }),
              },
              {
                label: "Routes",
                cell: ([name, { routes }]) => (
                  <>
                    <Routes of={routes} />
                    {name === DEFAULT_KIND && <span class="muted">Whatever is left</span>}
                  </>
                ),
              },
            ]}
          />
        </Card>
      )}
      <Card title="Controls">
        <Controls policy={policy} />
      </Card>
      {tiers.length > 0 && (
        <Card title="Tiers">
          <Facts facts={Object.fromEntries(tiers.map(([name, tier]) => [name, tierText(tier, policy)]))} />
        </Card>
      )}
    </>,
  );
};

const Controls: FC<{ policy: CompiledPolicy }> = ({ policy: { settings, rules } }) => {
  const { auth, budget, quotas, models, streams, webhooks, idempotency, address, origins } = settings;
  const control = (
    text: string,
    { mode = settings.mode, routes = [] }: { mode?: Mode; routes?: readonly Route[] },
  ): Child => (
    <>
      {text} <ModeBadge mode={mode} /> <Routes of={routes} />
    </>
  );
  const limits = rules.limits.map((limit) => {
    const routes = limit.name === BUDGET ? budget?.routes : quotas[limit.name]?.routes;
    const early = limit.countsRefused ? " Early retries count too." : "";
    return [limitLabel(limit), control(`${ruleText(statedLimit(limit))}.${early}`, { mode: limit.mode, routes })];
  });
  return (
    <Facts
      facts={{
        Authentication: typeof auth === "string" ? AUTH_TEXTS[auth] : "Your own function looks the caller up.",
        "Public routes": settings.public.length > 0 && <Routes of={settings.public} />,
        Scopes:
          settings.scopes &&
          Object.entries(settings.scopes).map(([name, routes]) => (
            <p>
              {name} <Routes of={routes} />
            </p>
          )),
        ...Object.fromEntries(limits),
        Models: models && listText(models),
        Streams: streams && control(`${thousands(streams.perOrg)} open per organization.`, streams),
        Webhooks:
          webhooks &&
          control(
            `${counted(webhooks.perOrg, "endpoint")} per organization, with ${counted(webhooks.eventTypes, "event type")} each.`,
            { ...webhooks, routes: [webhooks.path] },
          ),
        Idempotency:
          idempotency &&
          control(`Replies are kept for ${counted(idempotency.hours, "hour")}.`, { ...idempotency, mode: "enforce" }),
        "Address throttle": control(
          `${counted(address.unknownKeysPerMinute, "unknown key")} a minute.${address.exempt.length > 0 ? ` Exempt: ${address.exempt.join(", ")}.` : ""}`,
          address,
        ),
        Origins: origins?.map(({ url, binding, routes }) => (
          <p>
            {url ?? binding} <Routes of={routes} />
          </p>
        )),
      }}
    />
  );
};

const Routes: FC<{ of: readonly Route[] }> = ({ of: routes }) => (
  <Codes
    items={routes.map((item) =>
      typeof item === "string"
        ? item
        : `${item.route}${item.cost ? ` (costs ${typeof item.cost === "number" ? item.cost : "what a function says"})` : ""}`,
    )}
  />
);

function tierText(tier: Settings["tiers"][string], { rules }: CompiledPolicy): string {
  const { streams, webhooks } = tier;
  const phrases = [
    ...limitPhrases(amountsOfTier(tier), rules.limits),
    streams && counted(streams.perOrg, "stream"),
    webhooks?.perOrg !== undefined && counted(webhooks.perOrg, "webhook"),
    webhooks?.eventTypes !== undefined && counted(webhooks.eventTypes, "event type"),
  ];
  return phrases.filter(Boolean).join(", ") || "The policy's own numbers";
}
