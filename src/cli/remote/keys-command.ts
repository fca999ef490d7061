import { type Command, Option } from "commander";
import { createKey, endGrace, resetKey, revokeKey, rotateKey, showKey, updateKey } from "../../admin/keys.ts";
import { showOrg } from "../../admin/orgs.ts";
import type { KeyPatch, NewKey } from "../../admin/requests.ts";
import type { IssuedKey } from "../../admin/resources.ts";
import { USE_NOTES } from "../../admin/summaries.ts";
import { newKeyWarnings, secretWarnings } from "../../admin/warnings.ts";
import { STATES } from "../../core/states.ts";
import { addImportCommand } from "../import/command.ts";
import { confirm } from "../input/confirm.ts";
import {
  type Agreement,
  type JsonOption,
  positiveCount,
  seconds,
  subcommand,
  valueOption,
  yesOption,
} from "../input/options.ts";
import { remark, report } from "../output/terminal.ts";
import { callAdmin } from "./admin-api.ts";
import { addKeyCredit, adjust, adjustOptions, creditOptions } from "./balance-options.ts";
import { describeIssuedKey, describeKey, describeKeys } from "./key-text.ts";
import { type ListChoice, listOptions } from "./list-options.ts";
import { findKeys, throwUnavailable } from "./paging.ts";
import { fieldsIn, keyPatchFlags, newKeyFlags } from "./setting-flags.ts";

const LISTED_KEYS = 50;

interface ListOptions extends JsonOption, ListChoice {
  readonly org?: string;
  readonly limit: number;
  readonly all?: boolean;
}

interface ResetOptions extends JsonOption {
  readonly buckets?: boolean;
  readonly window?: boolean;
  readonly holds?: boolean;
}

export function addKeysCommand(program: Command): void {
  const keys = program.command("keys").description("issue, inspect, change and import API keys");
  subcommand(keys, "create", "issue a key, and show it this once", [...newKeyFlags(), yesOption()]).action(create);
  subcommand(keys, "list", "list keys, newest first or by use", [
    new Option("--org <org>", "only this organization's"),
    new Option("-q, --search <text>", "part of a name, an id, or the pk of a RateLimit-Policy header"),
    ...listOptions(STATES),
    valueOption("--limit <count>", "how many to list", positiveCount).default(LISTED_KEYS),
    new Option("--all", "list every one").conflicts("limit"),
  ]).action(list);
  subcommand(keys, "show <id>", "show a key's limits, and how much of each is left").action(show);
  subcommand(keys, "update <id>", "change, move or suspend a key", keyPatchFlags()).action(update);
  subcommand(keys, "rotate <id>", "issue a new secret for a key, which keeps its counters", [
    valueOption(
      "--grace <duration>",
      "how long the old secret still works, such as 24h (default: not at all)",
      seconds,
    ),
    yesOption(),
  ]).action(rotate);
  subcommand(keys, "end-grace <id>", "end now the old secret that a rotation left working", [yesOption()]).action(
    endOldSecret,
  );
  subcommand(keys, "credit <id>", "add to a key's prepaid balance, or take from it", creditOptions()).action(
    addKeyCredit,
  );
  subcommand(keys, "adjust <id>", "correct what a key was charged", adjustOptions()).action(adjust);
  subcommand(keys, "revoke <id>", "end a key for good", [yesOption()]).action(revoke);
  subcommand(keys, "reset <id>", "refill a key's buckets and hourly window, or only the parts named", [
    new Option("--buckets", "refill every family's bucket"),
    new Option("--window", "empty the hourly count"),
    new Option("--holds", "drop the tokens held for calls in flight"),
  ]).action(reset);
  addImportCommand(keys);
}

async function create(options: Agreement & { readonly org: string }, command: Command): Promise<void> {
  const fields = fieldsIn<NewKey>(command);
  await confirm(options.yes, async () => {
    const warnings = newKeyWarnings(await callAdmin(showOrg, { subject: options.org.trim() }), fields.input);
    return warnings.length > 0 ? `${warnings.join(" ")} Create the key?` : "";
  });
  reportIssued(await callAdmin(createKey, fields), options);
}

async function list(options: ListOptions): Promise<void> {
  const unavailable: string[] = [];
  const mostRows = options.all ? Number.POSITIVE_INFINITY : options.limit;
  const { rows, hasMore } = await findKeys(options, mostRows, (ids) => unavailable.push(...ids));
  report({ keys: rows, hasMore }, options, ({ keys }) =>
    keys.length > 0 ? describeKeys(keys, options.sort) : ["No keys found."],
  );
  if (options.sort) remark(USE_NOTES.key);
  if (hasMore) remark("There are more. Narrow the list with --org or --search, or add --all.");
  if (unavailable.length > 0) throwUnavailable(unavailable);
}

async function show(id: string, options: JsonOption): Promise<void> {
  report(await callAdmin(showKey, { subject: id }), options, describeKey);
}

async function update(id: string, options: JsonOption, command: Command): Promise<void> {
  report(await callAdmin(updateKey, { subject: id, ...fieldsIn<KeyPatch>(command) }), options, describeKey);
}

async function rotate(id: string, options: Agreement & { readonly grace?: number }): Promise<void> {
  await confirm(options.yes, async () => {
    const warnings = secretWarnings(await callAdmin(showKey, { subject: id }));
    if (!options.grace) warnings.push("The old secret stops at once.");
    return warnings.length > 0 ? `Rotate ${await nameOf(id)}? ${warnings.join(" ")}` : "";
  });
  const optionOf = { graceSeconds: "--grace, in seconds," };
  const issued = await callAdmin(rotateKey, { subject: id, input: { graceSeconds: options.grace }, optionOf });
  reportIssued(issued, options);
}

/** A script is asked nothing, so it is warned afterwards. */
function reportIssued(issued: IssuedKey, options: JsonOption): void {
  report(issued, options, describeIssuedKey);
  for (const warning of secretWarnings(issued)) remark(warning);
}

async function endOldSecret(id: string, options: Agreement): Promise<void> {
  await confirm(options.yes, async () => `End the old secret of ${await nameOf(id)}? This cannot be undone.`);
  report(await callAdmin(endGrace, { subject: id }), options, describeKey);
}

async function revoke(id: string, options: Agreement): Promise<void> {
  await confirm(options.yes, async () => `Revoke ${await nameOf(id)}? This cannot be undone.`);
  const revoked = await callAdmin(revokeKey, { subject: id });
  report(revoked, options, (key) => [`Revoked ${key.id}${key.name && ` (${key.name})`}.`]);
}

async function reset(id: string, { json, buckets, window, holds }: ResetOptions): Promise<void> {
  report(await callAdmin(resetKey, { subject: id, input: { buckets, window, holds } }), { json }, describeKey);
}

async function nameOf(id: string): Promise<string> {
  const key = await callAdmin(showKey, { subject: id });
  return key.name ? `"${key.name}" of ${key.org}` : key.id;
}
