import { ERASURE_EFFECTS, type ErasureReport, eraseOrg } from "../../admin/accounts/erase.ts";
import { checkOrgName, listKeys, listOrgs } from "../../admin/accounts/lists.ts";
import { replaceWebhooks, showOrg, updateOrg } from "../../admin/accounts/orgs.ts";
import { createPortalLink, LINK_MINUTES } from "../../admin/accounts/portal-links.ts";
import { creditOrg } from "../../admin/billing/balances.ts";
import type { OrgPatch } from "../../admin/requests.ts";
import { creditOutcome } from "../../admin/wording/outcomes.ts";
import { ownTiersText, USE_NOTES } from "../../admin/wording/summaries.ts";
import { erasureWarnings } from "../../admin/wording/warnings.ts";
import { ORG_STATES } from "../../core/states.ts";
import { counted } from "../../core/text.ts";
import { doubtAboutIds, parseItems } from "../../core/typed-list.ts";
import { CliError } from "../cli-error.ts";
import { command, group, type Invocation } from "../command.ts";
import { confirm } from "../input/confirm.ts";
import { flag, required, toggle, yesFlag } from "../input/flags.ts";
import { progress, remark, report } from "../output/terminal.ts";
import { paragraphs, table } from "../output/text.ts";
import { describeOrg, describeOrgs } from "./account-text.ts";
import { callAdmin } from "./admin-api.ts";
import { CREDIT_FLAGS } from "./balance-options.ts";
import { sortFlag, stateFlag } from "./list-options.ts";
import { gather } from "./paging.ts";
import { changesIn, ORG_PATCH_FLAGS } from "./setting-flags.ts";

const LIST_FLAGS = {
  q: flag("-q, --search <text>", "part of a name, in any case"),
  state: stateFlag(ORG_STATES),
  sort: sortFlag,
};

export const orgsCommand = group("orgs", "inspect and change organizations", [
  command("list", "list organizations, by name or by use", LIST_FLAGS).runs(list),

  command("show <org>", "show an organization's settings, quotas, open streams and webhook endpoints").calls(
    showOrg,
    describeOrg,
  ),

  command(
    "update <org>",
    'change an organization; "inherit" takes a setting back to the policy\'s',
    ORG_PATCH_FLAGS,
  ).runs(update),

  command("credit <org>", "add to an organization's prepaid balance, or take from it", CREDIT_FLAGS).calls(
    creditOrg,
    (org, { amount }) => paragraphs(creditOutcome(org, amount), describeOrg(org)),
  ),

  command("set-webhooks <org> [ids...]", "replace the webhook endpoints that count against an organization's cap", {
    none: toggle("--none", "it has no endpoints"),
  }).runs(setWebhooks),

  command("link <org>", `make a link to an organization's own page, which works once within ${LINK_MINUTES} minutes`, {
    name: required(flag("--name <name>", "who it is for, as the audit log will call them")),
    canManageKeys: toggle("--can-manage-keys", "let them make, rotate and revoke keys"),
  }).calls(createPortalLink, ({ url }) => url),

  command(
    "erase <org>",
    "end an organization's keys for good, and delete its names, settings, usage and stored replies",
    { yes: yesFlag },
  ).runs(erase),
]);

async function list({ json, ...input }: Invocation<typeof LIST_FLAGS>): Promise<void> {
  const { rows: orgs } = await gather(listOrgs, input, (page) => page.orgs);
  report({ orgs }, { json }, () => describeOrgs(orgs, input.sort));
  if (input.sort) remark(USE_NOTES.org);
}

async function update(given: Invocation<typeof ORG_PATCH_FLAGS>, org: string): Promise<void> {
  const changed = await callAdmin(updateOrg, { subject: org, input: changesIn<OrgPatch>(given, "orgs update") });
  const note = changed.ownTiers && ownTiersText(changed.ownTiers);
  const rows = changed.ownTiers?.keys.map(({ id, name, tier }) => ({ id, name, "its own tier": tier })) ?? [];
  report(changed, given, () => paragraphs(describeOrg(changed), note && [note, table(rows)]));
}

async function setWebhooks(given: { none?: true; json?: true }, org: string, words: string[]): Promise<void> {
  const typed = words.join("\n");
  const [ids, doubt] = [parseItems(typed), doubtAboutIds(typed)];
  if (doubt) throw new CliError(`The list ${doubt}.`, "usage");
  // A script's list that came out empty by mistake must not clear the count.
  if ((ids.length === 0) !== Boolean(given.none)) {
    throw new CliError("Give either the ids of all its endpoints, or --none.", "usage");
  }
  report(await callAdmin(replaceWebhooks, { subject: org, input: { ids } }), given, describeOrg);
}

async function erase(given: { yes?: true; json?: true }, org: string): Promise<void> {
  const keys = await callAdmin(listKeys, { input: { org, limit: "100" } });
  remark(erasureWarnings(await callAdmin(showOrg, { subject: org }), keys));
  await confirm(given.yes, async () => {
    if (!(await callAdmin(checkOrgName, { subject: org })).exists) remark("No organization has this exact name.");
    remark(ERASURE_EFFECTS);
    return `Erase ${org}? This cannot be undone.`;
  });
  let erasure: ErasureReport;
  do {
    erasure = await callAdmin(eraseOrg, { subject: org });
    if (!erasure.isDone) progress(`Erasing: ${counted(erasure.keysLeft, "key")} left.`, true);
  } while (!erasure.isDone);
  report(erasure, given, ({ keys }) => `Erased ${org}, and ended ${counted(keys, "key")}.`);
}
