import type { Command } from "commander";
import { ERASURE_EFFECTS, type ErasureReport, eraseOrg } from "../../admin/erase.ts";
import { checkOrgName, listKeys } from "../../admin/lists.ts";
import { showOrg } from "../../admin/orgs.ts";
import { erasureWarnings } from "../../admin/warnings.ts";
import { counted } from "../../core/text.ts";
import { confirm } from "../input/confirm.ts";
import { type Agreement, subcommand, yesOption } from "../input/options.ts";
import { progress, remark, report } from "../output/terminal.ts";
import { callAdmin } from "./admin-api.ts";

export function addEraseCommand(orgs: Command): void {
  const description = "end an organization's keys for good, and delete its names, settings, usage and stored replies";
  subcommand(orgs, "erase <org>", description, [yesOption()]).action(erase);
}

async function erase(org: string, options: Agreement): Promise<void> {
  const keys = await callAdmin(listKeys, { input: { org, limit: "100" } });
  for (const warning of erasureWarnings(await callAdmin(showOrg, { subject: org }), keys)) remark(warning);
  await confirm(options.yes, async () => {
    if (!(await callAdmin(checkOrgName, { subject: org })).exists) remark("No organization has this exact name.");
    remark(ERASURE_EFFECTS);
    return `Erase ${org}? This cannot be undone.`;
  });
  let erasure: ErasureReport;
  do {
    erasure = await callAdmin(eraseOrg, { subject: org });
    if (!erasure.isDone) progress(`Erasing: ${counted(erasure.keysLeft, "key")} left.`, true);
  } while (!erasure.isDone);
  report(erasure, options, ({ keys }) => [`Erased ${org}, and ended ${counted(keys, "key")}.`]);
}
