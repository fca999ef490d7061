import { endText, settingText } from "../../admin/settings/phrases.ts";
import {
  type ChangedValue,
  type EditedSettings,
  layersAt,
  type SettingsResource,
  type ShownChange,
} from "../../admin/settings/resources.ts";
import type { Path } from "../../core/live-settings.ts";
import { type Measure, recordOf } from "../../core/measures.ts";
import { isSameValue } from "../../core/same-value.ts";
import { isTierPath, LIVE_SHAPE, valueAt, valuesIn } from "../../policy/live-values.ts";
import { minute, paragraphs, type Text, table } from "../output/text.ts";

/** How the CLI prints the live settings. Each value goes by its place in the policy file. */

export function describeSettings(settings: SettingsResource): Text {
  const values = valuesIn(recordOf(Object.keys(LIVE_SHAPE), (section) => valueAt(settings, [section])));
  const hasLive = values.some(({ path }) => liveNote(settings, path));
  const rows = values.flatMap(({ path, value }) => {
    const note = liveNote(settings, path);
    const isBareTier = !note && isTierPath(path);
    if (isBareTier && !isSameValue(valueAt(settings, path), {})) return [];
    const shown = isBareTier ? "the policy's values" : valueText(settings, path, value);
    return {
      "": note && "*",
      setting: path.join("."),
      value: shown,
      "* differs from the file": hasLive ? note : undefined,
    };
  });
  const leftOut = settings.changes.flatMap((change) => (change.leftOut ? `  ${liveChangeText(settings, change)}` : []));
  return paragraphs(
    table(rows),
    !hasLive && "Every value is the file's.",
    leftOut.length > 0 && ["Left out, until you clear them with: headgate settings reset NAME", leftOut],
  );
}

export function describeEdit(edited: EditedSettings): string[] {
  return edited.changed.map(
    (one) =>
      `${stepText(edited, one)}${one.until ? "" : endText(one.until, minute)}; ${liveNote(edited, one.path) || "as in the file"}`,
  );
}

export function describeHistory(settings: SettingsResource): string[] {
  const lines = settings.history.flatMap((past) => [
    `${past.id}: ${editTitle(past)}${past.canUndo ? "" : ", which cannot be undone now"}`,
    ...past.changed.map((one) => `  ${stepText(settings, one)}${endText(one.until, minute)}`),
  ]);
  return lines.length > 0 ? lines : ["No edits to undo. All are in: headgate audit"];
}

export function editTitle({ actor, at }: SettingsResource["history"][number]): string {
  return `the edit by ${actor} at ${minute(at)}`;
}

/** As `prices.markup: 2, until 2027-01-31 18:00 UTC`, and then why it is left out, if it is. */
export function liveChangeText(settings: SettingsResource, { path, value, until, leftOut }: ShownChange): string {
  const text = `${path.join(".")}: ${valueText(settings, path, value)}${endText(until ?? undefined, minute)}`;
  return leftOut ? `${text} (${leftOut})` : text;
}

export function valueText(settings: SettingsResource, path: Path, value: unknown): string {
  return settingText(path.join("."), value, quotasOf(settings));
}

/** The settings tell a quota's measure, but not its window. */
export function quotasOf({ quotas }: SettingsResource): { name: string; measure: Measure; window: undefined }[] {
  return valuesIn({ quotas }).map(({ path: [, name = "", measure] }) => ({
    name,
    measure: measure as Measure,
    window: undefined,
  }));
}

function stepText(settings: SettingsResource, { path, from, to }: ChangedValue): string {
  const sides = new Set([from, to].map((value) => valueText(settings, path, value)));
  return `${path.join(".")}: ${[...sides].join(" -> ")}`;
}

/** Until when a live value holds, what holds after it, and what the file has. Empty if the value is the file's. */
function liveNote(settings: SettingsResource, path: Path): string {
  const own = layersAt(settings, path).toReversed();
  const steps = own.flatMap(({ value, until }, index) => [
    ...(index > 0 ? [`then ${valueText(settings, path, value)}`] : []),
    ...(until ? [`until ${minute(until)}`] : []),
  ]);
  return [steps.join(", "), own[0] && `file: ${valueText(settings, path, own[0].file)}`].filter(Boolean).join("; ");
}
