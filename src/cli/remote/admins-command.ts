import { type AdminResource, createAdmin, listAdmins, removeAdmin } from "../../admin/admins.ts";
import { ROLES } from "../../wire/roles.ts";
import { command, group } from "../command.ts";
import { choice, flag, required } from "../input/flags.ts";
import { report } from "../output/terminal.ts";
import { facts, minute, paragraphs, type TableRow, table } from "../output/text.ts";
import { pagesOf } from "./paging.ts";

const ROLE_HELP = "a viewer reads, support also changes keys and organizations, and an owner does everything";

export const adminsCommand = group("admins", "give people and programs admin tokens of their own", [
  command("create", "add an admin, and print their token this once", {
    name: required(flag("--name <name>", "what the audit log calls them")),
    role: required(choice("--role <role>", ROLE_HELP, ROLES)),
    org: flag("--org <name>", "confine the token to this organization, for a customer"),
  }).calls(createAdmin, ({ token, id, name, role, org }) => {
    const known = Object.entries({ Id: id, Name: name, Role: role, "Only for": org || undefined });
    return paragraphs(token, ["This token is shown only now.", facts(known)]);
  }),

  command("list", "list the admins, oldest first, and then the confined tokens").runs(async (given) =>
    report({ admins: await allAdmins() }, given, ({ admins }) =>
      table(admins.map(rowOf), "There are no named admins."),
    ),
  ),

  command("remove <id>", "end an admin's token and console sessions")
    .asks(
      async (id) => `Remove ${(await allAdmins()).find((one) => one.id === id)?.name ?? id}? This cannot be undone.`,
    )
    .calls(removeAdmin, ({ id, name }) => `Removed ${id} (${name}).`),
]);

async function allAdmins(): Promise<AdminResource[]> {
  const admins: AdminResource[] = [];
  for await (const page of pagesOf(listAdmins)) admins.push(...page.admins);
  return admins;
}

function rowOf({ id, name, role, createdAt, org }: AdminResource): TableRow {
  return { id, name, role, added: minute(createdAt), "only for": org ?? null };
}
