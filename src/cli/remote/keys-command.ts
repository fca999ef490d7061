import { createKey, endGrace, resetKey, revokeKey, rotateKey, showKey, updateKey } from "../../admin/accounts/keys.ts";
import { showOrg } from "../../admin/accounts/orgs.ts";
import { adjustKey } from "../../admin/billing/adjustments.ts";
import { creditKey } from "../../admin/billing/balances.ts";
import type { KeyPatch, NewKey } from "../../admin/requests.ts";
import type { IssuedKey } from "../../admin/resources.ts";
import { adjustmentOutcome, creditOutcome } from "../../admin/wording/outcomes.ts";
import { USE_NOTES } from "../../admin/wording/summaries.ts";
import { newKeyWarnings, secretWarnings } from "../../admin/wording/warnings.ts";
import { STATES } from "../../core/states.ts";
import { command, group, type Invocation } from "../command.ts";
import { importCommand } from "../import/command.ts";
import { flag, toggle } from "../input/flags.ts";
import { seconds } from "../input/time.ts";
import { remark, report } from "../output/terminal.ts";
import { paragraphs } from "../output/text.ts";
import { describeIssuedKey, describeKey, describeKeys } from "./account-text.ts";
import { callAdmin } from "./admin-api.ts";
import { ADJUST_FLAGS, CREDIT_FLAGS } from "./balance-options.ts";
import { findKeys, LENGTH_FLAGS, sortFlag, stateFlag, throwUnavailable } from "./list-options.ts";
import { changesIn, KEY_PATCH_FLAGS, NEW_KEY_FLAGS } from "./setting-flags.ts";

const LIST_FLAGS = {
  org: flag("--org <org>", "only this organization's"),
  q: flag("-q, --search <text>", "part of a name, an id, or the pk of a RateLimit-Policy header"),
  state: stateFlag(STATES),
  sort: sortFlag,
  ...LENGTH_FLAGS,
};

const graceSeconds = Object.assign(
  flag("--grace <duration>", "how long the old secret still works, such as 24h (default: not at all)", seconds),
  { faultLabel: "--grace, in seconds," },
);

export const keysCommand = group("keys", "issue, inspect, change and import API keys", [
  command("create", "issue a key, and show it this once", NEW_KEY_FLAGS)
    .asks(async (_, given) => {
      const warnings = newKeyWarnings(await callAdmin(showOrg, { subject: given.org.trim() }), given as NewKey);
      return warnings.length > 0 ? `${warnings.join(" ")} Create the key?` : "";
    })
    .runs(async ({ json, ...input }) => reportIssued(await callAdmin(createKey, { input: input as NewKey }), json)),

  command("list", "list keys, newest first or by use", LIST_FLAGS).runs(list),
  command("show <id>", "show a key's limits, and how much of each is left").calls(showKey, describeKey),

  command("update <id>", "change, move or suspend a key", KEY_PATCH_FLAGS).runs(async (given, id: string) => {
    const input = changesIn<KeyPatch>(given, "keys update");
    report(await callAdmin(updateKey, { subject: id, input }), given, describeKey);
  }),

  command("rotate <id>", "issue a new secret for a key, which keeps its counters", { graceSeconds })
    .asks(async (id, given) => {
      const warnings = secretWarnings(await callAdmin(showKey, { subject: id }));
      if (!given.graceSeconds) warnings.push("The old secret stops at once.");
      return warnings.length > 0 ? `Rotate ${await nameOf(id)}? ${warnings.join(" ")}` : "";
    })
    .runs(async ({ json, ...input }, id: string) =>
      reportIssued(await callAdmin(rotateKey, { subject: id, input }), json),
    ),

  command("end-grace <id>", "end now the old secret that a rotation left working")
    .asks(async (id) => `End the old secret of ${await nameOf(id)}? This cannot be undone.`)
    .calls(endGrace, describeKey),

  command("credit <id>", "add to a key's prepaid balance, or take from it", CREDIT_FLAGS).calls(
    creditKey,
    (key, { amount }) => paragraphs(creditOutcome(key, amount), describeKey(key)),
  ),

  command("adjust <id>", "correct what a key was charged", ADJUST_FLAGS).calls(adjustKey, (key) =>
    paragraphs(adjustmentOutcome(key), describeKey(key)),
  ),

  command("revoke <id>", "end a key for good")
    .asks(async (id) => `Revoke ${await nameOf(id)}? This cannot be undone.`)
    .calls(revokeKey, ({ id, name }) => `Revoked ${id}${name && ` (${name})`}.`),

  command("reset <id>", "refill a key's buckets and hourly window, or only the parts named", {
    buckets: toggle("--buckets", "refill every family's bucket"),
    window: toggle("--window", "empty the hourly count"),
    holds: toggle("--holds", "drop the tokens held for calls in flight"),
  }).calls(resetKey, describeKey),

  importCommand,
]);

async function list({ json, limit, all, ...choices }: Invocation<typeof LIST_FLAGS>): Promise<void> {
  const unavailable: string[] = [];
  const { rows, hasMore } = await findKeys(choices, all ? undefined : limit, (ids) => unavailable.push(...ids));
  report({ keys: rows, hasMore }, { json }, () => describeKeys(rows, choices.sort));
  if (choices.sort) remark(USE_NOTES.key);
  if (hasMore) remark("There are more. Narrow the list with --org or --search, or add --all.");
  if (unavailable.length > 0) throwUnavailable(unavailable);
}

/** A script is asked nothing, so it is warned afterwards. */
function reportIssued(issued: IssuedKey, json: boolean | undefined): void {
  report(issued, { json }, describeIssuedKey);
  remark(secretWarnings(issued));
}

async function nameOf(id: string): Promise<string> {
  const key = await callAdmin(showKey, { subject: id });
  return key.name ? `"${key.name}" of ${key.org}` : key.id;
}
