import { getSettings } from "../../admin/settings/settings.ts";
import type { Path, PlacedValue } from "../../core/live-settings.ts";
import { isSameValue } from "../../core/same-value.ts";
import { tiersFirst } from "../../policy/live-changes.ts";
import { changesAt, pathsTo, valueAt, withValues } from "../../policy/live-values.ts";
import type { Format } from "../command.ts";
import { loadConfig } from "../offline/load-policy.ts";
import { report } from "../output/terminal.ts";
import { paragraphs } from "../output/text.ts";
import { callAdmin } from "../remote/admin-api.ts";
import { overFile } from "./over-file.ts";
import { liveChangeText } from "./text.ts";

/** Members for an object that the file has. Each takes the place of any member of its name. */
interface Paste {
  readonly within: Path;
  readonly members: object;
}

/** All that it prints is TypeScript: members to paste, and comments. */
export async function printDiff(options: Format & { config: string }): Promise<void> {
  const file = await loadConfig(options.config);
  const settings = await callAdmin(getSettings);
  const { changes } = overFile(file, settings);
  const leftOut = changes.filter((change) => change.leftOut);
  const temporary = changes.filter((change) => !change.leftOut && change.until);
  const lasting = changes.filter((change) => !change.leftOut && !change.until);
  const pastes = pastesFor(file.written, lasting);

  const temporaryLines = temporary.map((change) => {
    const isCut = changesAt(lasting, change.path).length > 0;
    return `//   ${liveChangeText(settings, change)}${isCut ? " (a deploy of the value above ends this early)" : ""}`;
  });
  const leftOutLines = leftOut.map((change) => `//   ${liveChangeText(settings, change)}`);
  const text = paragraphs(
    pastes.length > 0
      ? `// Put these in ${options.config}, each in place of any member of its name, and otherwise last.`
      : `// ${options.config} lacks no lasting change.`,
    ...pastes.map(({ within, members }) => [`// In ${within.join(".") || "the policy"}:`, memberLines(members)]),
    temporary.length > 0 && ["// Temporary, and so not for the file:", temporaryLines],
    leftOut.length > 0 && ["// Left out, and so not for the file:", leftOutLines],
  );
  report({ lasting: pastes, temporary, leftOut }, options, () => text);
}

/** Each value goes in the innermost object that the file has on its path, so no paste replaces more than that value. */
function pastesFor(written: unknown, changes: readonly PlacedValue[]): Paste[] {
  const placeFor = (path: Path): Path => pathsTo(path.slice(0, -1)).findLast((outer) => valueAt(written, outer)) ?? [];
  return [...Map.groupBy(tiersFirst(changes), ({ path }) => placeFor(path).join(".")).values()].map((values) => {
    const within = placeFor(values[0]?.path ?? []);
    return { within, members: withValues({}, values, within.length) };
  });
}

function memberLines(members: object): string[] {
  return Object.entries(members).map(
    ([name, value]) => `${/^[a-z]\w*$/i.test(name) ? name : JSON.stringify(name)}: ${sourceOf(value)},`,
  );
}

function sourceOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(sourceOf).join(", ")}]`;
  if (typeof value !== "object" || value === null || isSameValue(value, {})) return JSON.stringify(value);
  return `{ ${memberLines(value).join(" ").slice(0, -1)} }`;
}
