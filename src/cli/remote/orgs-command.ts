import { type Command, Option } from "commander";
import type { OrgPatch } from "../../admin/requests.ts";
import { type OrganizationResource, organization } from "../../admin/resources.ts";
import { thousands } from "../../core/text.ts";
import { CliError } from "../cli-error.ts";
import { count, type JsonOption, jsonOption, nullFor, orWord, valueOption } from "../input/options.ts";
import { facts } from "../output/table.ts";
import { report } from "../output/terminal.ts";
import { callAdmin, orgPath } from "./admin-api.ts";

interface UpdateOptions extends JsonOption {
  readonly tier?: string;
  readonly resetDay?: number | "inherit";
  readonly maxStreams?: number | "inherit";
  readonly maxWebhooks?: number | "inherit";
}

const OPTION_OF_FIELD = {
  tier: "--tier",
  resetDay: "--reset-day",
  maxStreams: "--max-streams",
  maxWebhooks: "--max-webhooks",
};

export function addOrgsCommand(program: Command): void {
  const orgs = program.command("orgs").description("inspect and change organizations");
  const countOrInherit = orWord("inherit", count);
  orgs
    .command("show <org>")
    .description("show an organization's settings, open streams and webhook endpoints")
    .addOption(jsonOption())
    .action(show);
  orgs
    .command("update <org>")
    .description('change an organization; "inherit" takes a setting back to the policy\'s')
    .option("--tier <tier>", "the tier of its keys that have none of their own")
    .addOption(valueOption("--reset-day <day>", "the day of the month on which budgets restart", countOrInherit))
    .addOption(valueOption("--max-streams <count>", "event streams open at once", countOrInherit))
    .addOption(valueOption("--max-webhooks <count>", "webhook endpoints", countOrInherit))
    .addOption(jsonOption())
    .action(update);
  orgs
    .command("set-webhooks <org> [ids...]")
    .description("replace the webhook endpoints that count against an organization's cap")
    .addOption(new Option("--none", "it has no endpoints"))
    .addOption(jsonOption())
    .action(setWebhooks);
}

async function show(org: string, options: JsonOption): Promise<void> {
  report(await callAdmin({ path: orgPath(org), reply: organization }), options, describeOrg);
}

async function update(org: string, options: UpdateOptions): Promise<void> {
  const body: OrgPatch = {
    tier: nullFor("inherit", options.tier),
    resetDay: nullFor("inherit", options.resetDay),
    maxStreams: nullFor("inherit", options.maxStreams),
    maxWebhooks: nullFor("inherit", options.maxWebhooks),
  };
  if (Object.values(body).every((value) => value === undefined)) {
    throw new CliError("Name something to change. See: headgate orgs update --help", "usage");
  }
  const changed = await callAdmin({
    method: "PATCH",
    path: orgPath(org),
    body,
    reply: organization,
    optionOf: OPTION_OF_FIELD,
  });
  report(changed, options, describeOrg);
}

async function setWebhooks(
  org: string,
  ids: string[],
  options: JsonOption & { readonly none?: boolean },
): Promise<void> {
  // A script's list that came out empty by mistake must not clear the count.
  if ((ids.length === 0) !== Boolean(options.none)) {
    throw new CliError("Give either the ids of all its endpoints, or --none.", "usage");
  }
  const changed = await callAdmin({
    method: "PUT",
    path: `${orgPath(org)}/webhooks`,
    body: { ids },
    reply: organization,
  });
  report(changed, options, describeOrg);
}

function describeOrg(org: OrganizationResource): string[] {
  const share = (used: number, cap: number | null, own: number | undefined): string | undefined =>
    cap === null ? undefined : `${thousands(used)} / ${thousands(cap)}${own === undefined ? "" : " (its own cap)"}`;
  return facts([
    ["Organization", org.org],
    ["Tier", org.tier],
    ["Reset day", org.resetDay],
    ["Open streams", share(org.openStreams, org.maxStreams, org.overrides.maxStreams)],
    ["Webhooks", share(org.webhookIds.length, org.maxWebhooks, org.overrides.maxWebhooks)],
    ...org.webhookIds.map((id) => ["", id] as const),
  ]);
}
