import { countTiers, type TierCounts } from "../../admin/accounts/tiers.ts";
import {
  NOT_EVERYWHERE,
  outcomeText,
  reachTexts,
  stillClosedText,
  tiersChangedBy,
} from "../../admin/settings/phrases.ts";
import type { EditedSettings, SettingsResource } from "../../admin/settings/resources.ts";
import { changeSettings, closeRoute, getSettings, undoSettings } from "../../admin/settings/settings.ts";
import { bareName } from "../../core/text.ts";
import { LIVE_SHAPE, type LivePatch } from "../../policy/live-values.ts";
import { tier } from "../../policy/schema.ts";
import { listText } from "../../policy/setting.ts";
import { CliError, EXIT_CODES } from "../cli-error.ts";
import { command, type Format, group, type Invocation } from "../command.ts";
import { flag, toggle } from "../input/flags.ts";
import { positiveCount } from "../input/numbers.ts";
import { moment } from "../input/time.ts";
import { configFlag } from "../offline/load-policy.ts";
import { remark, report } from "../output/terminal.ts";
import type { Text } from "../output/text.ts";
import { callAdmin } from "../remote/admin-api.ts";
import { changesIn, PRICE_FLAGS, policyFlags } from "../remote/setting-flags.ts";
import { printDiff } from "./diff.ts";
import { amountsPatch, type Fields, pricePatch, resetPatch } from "./patches.ts";
import { describeEdit, describeHistory, describeSettings, editTitle } from "./text.ts";

const MOST_ATTEMPTS = 5;

const dryRun = toggle("--dry-run", "only say what it would do");
const EDIT_FLAGS = {
  until: flag("--until <when>", "make this temporary: a date or time (UTC), or a duration such as 2h", moment),
  dryRun,
};

type Edit = Partial<Invocation<typeof EDIT_FLAGS>>;

export const settingsCommand = group("settings", "change plans, prices and routes without a deploy", [
  command("show", "show the values in force, and which differ from the file", {}, { isDefault: true }).runs((given) =>
    show(given, describeSettings),
  ),

  command("update", 'change the policy\'s own values; "inherit" goes back to the file', {
    ...policyFlags(LIVE_SHAPE),
    ...EDIT_FLAGS,
  }).runs((given) => {
    const fields = fieldsIn(given, "update");
    return change(given, (live) => amountsPatch(live, [], fields, given.until));
  }),

  command("tier <name>", 'change a tier, or make one; "inherit" goes back to the file', {
    isNew: toggle("--new", "make the tier"),
    ...policyFlags(tier.shape),
    ...EDIT_FLAGS,
  }).runs(changeTier),

  command("price <model>", "set a model's price; what you leave out stays, unless you give --like", {
    ...PRICE_FLAGS,
    ...EDIT_FLAGS,
  }).runs((given, model: string) => {
    const fields = fieldsIn(given, "price");
    return change(given, (live) => pricePatch(live, model, fields, given.until));
  }),

  command("close <route...>", "have a route, such as POST /v1/exports, answer 503", EDIT_FLAGS).runs(closing(true)),
  command("open <route...>", "open a route that is closed", EDIT_FLAGS).runs(closing(false)),

  command("reset [settings...]", "go back to the file, for such as prices.markup or all of tiers.gold", {
    all: toggle("--all", "end every live change"),
    temporary: toggle("--temporary", "end every temporary change"),
    dryRun,
  }).runs((given, names: string[]) => {
    if ([names.length > 0, given.all, given.temporary].filter(Boolean).length !== 1) {
      throw new CliError("Give either the names that headgate settings shows, or --all, or --temporary.", "usage");
    }
    return change(given, ({ changes }) => (given.temporary ? { until: null } : resetPatch(changes, names)));
  }),

  command("undo", "undo the latest edit", {
    id: flag("--id <id>", "an earlier one, from its history", positiveCount),
    dryRun,
  }).runs(undo),
  command("history", "list the latest edits").runs((given) => show(given, describeHistory)),
  command("diff", "print what to put in the policy file to make the changes lasting", { config: configFlag }).runs(
    printDiff,
  ),
]);

async function show(format: Format, describe: (settings: SettingsResource) => Text): Promise<void> {
  const settings = await callAdmin(getSettings);
  report(settings, format, describe);
  if (!settings.isEverywhere) remark(NOT_EVERYWHERE);
}

function fieldsIn({ until: _until, dryRun: _dryRun, ...given }: Edit, command: string): Fields {
  return changesIn(given, `settings ${command}`);
}

function changeTier(given: Edit & { isNew?: true }, name: string): Promise<void> {
  const { isNew, ...fields } = fieldsIn(given, "tier");
  return change(given, (settings) => {
    const tiers = Object.keys(settings.tiers);
    const twin = tiers.find((tier) => bareName(tier) === bareName(name));
    if (isNew && twin) throw new CliError(`There is a tier "${twin}" already. Change it without --new.`, "usage");
    if (isNew || tiers.includes(name)) return amountsPatch(settings, ["tiers", name], fields, given.until);
    throw new CliError(`"${name}" is not one of the tiers: ${listText(tiers)}. To make it, add --new.`, "notFound");
  });
}

/** A patch is made from the settings as they were read, so it is made anew if they have changed since. */
async function change(
  edit: Edit,
  patchOf: (settings: SettingsResource) => LivePatch & { until?: null },
): Promise<void> {
  const { until, dryRun } = edit;
  for (let attempt = 1; ; attempt++) {
    const settings = await callAdmin(getSettings);
    const input = { until, dryRun, ifRevision: settings.revision, ...patchOf(settings) };
    const tierCounts = input.tiers ? await countsIfAny() : undefined;
    const edited = await callAdmin(changeSettings, { input }).catch((error) => {
      if (error.exitCode !== EXIT_CODES.failed || attempt === MOST_ATTEMPTS) throw error;
    });
    if (edited) return reportEdit({ ...edited, tierCounts }, edit);
  }
}

function closing(closed: boolean): (edit: Edit, words: string[]) => Promise<void> {
  return async (edit, words) => {
    const route = words.join(" ");
    const edited = await callAdmin(closeRoute, { input: { route, closed, until: edit.until, dryRun: edit.dryRun } });
    if (!closed && edited.changed.length === 0) {
      throw new CliError(`${route} is not one of the closed routes: ${listText(edited.closed)}.`, "notFound");
    }
    reportEdit(edited, edit);
    remark(!closed && stillClosedText(edited, route));
  };
}

async function undo(edit: Edit & { id?: number }): Promise<void> {
  const { history } = await callAdmin(getSettings);
  const past = history.find(({ id }) => id === (edit.id ?? id));
  if (!past) throw new CliError("There is no such edit to undo. See: headgate settings history", "notFound");
  const tierCounts = tiersChangedBy(past.changed).length > 0 ? await countsIfAny() : undefined;
  const edited = await callAdmin(undoSettings, { input: { id: past.id, dryRun: edit.dryRun } });
  reportEdit({ ...edited, tierCounts }, edit, `${edit.dryRun ? "Would undo" : "Undid"} ${editTitle(past)}.`);
}

/** A count that fails must not keep a change from being made. */
function countsIfAny(): Promise<TierCounts | undefined> {
  return callAdmin(countTiers).catch(() => undefined);
}

function reportEdit(edited: EditedSettings & { tierCounts?: TierCounts }, edit: Edit, heading?: string): void {
  const outcome = edit.dryRun && edited.changed.length > 0 ? "Dry run: nothing was changed." : outcomeText(edited);
  report(edited, edit, () => [heading, describeEdit(edited), reachTexts(edited, edited.tierCounts), outcome]);
  if (!edited.isEverywhere) remark(NOT_EVERYWHERE);
}
