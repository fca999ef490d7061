import { wholeAmount } from "../../admin/accounts/patches.ts";
import { layersAt, type SettingsResource } from "../../admin/settings/resources.ts";
import { named } from "../../core/limit.ts";
import type { Path, PlacedValue } from "../../core/live-settings.ts";
import { allowanceOf, type QuotaAmount } from "../../core/overage.ts";
import { describeFault, type Fault } from "../../policy/faults.ts";
import { INHERIT, type LivePatch, patchOf, pathsTo, valueAt, valuesIn } from "../../policy/live-values.ts";
import { listText } from "../../policy/setting.ts";
import { policyFieldOf, SETTINGS } from "../../policy/setting-table.ts";
import { CliError } from "../cli-error.ts";
import { quotasOf } from "./text.ts";

/** From what was typed to a patch of the settings, in the policy's own shape. */

export type Fields = Readonly<Record<string, unknown>>;

/** `owner` is a tier's path, or empty for the policy's own values. */
export function amountsPatch(settings: SettingsResource, owner: Path, fields: Fields, until?: string): LivePatch {
  const values = Object.entries(fields).flatMap(([name, given]): PlacedValue[] => {
    const setting = named(SETTINGS, name);
    if (setting?.kind === "quotas") {
      return Object.entries(Object(given)).map(([quota, parts]) => quotaValue(settings, owner, quota, parts, until));
    }
    const path = [...owner, ...((setting && policyFieldOf(setting)) ?? name).split(".")];
    const cleared = setting?.inherit === null ? INHERIT : null;
    return valuesIn(given, path).map((inner) => ({ ...inner, value: inner.value ?? cleared }));
  });
  return patchOf(owner.length > 0 ? [{ path: owner, value: {} }, ...values] : values);
}

/** A rate wins over `like`, so a new `like` leaves none of the old ones. */
export function pricePatch(settings: SettingsResource, model: string, fields: Fields, until?: string): LivePatch {
  const path = ["prices", "models", model];
  const parts = Object.entries({ ...("like" in fields ? {} : Object(startOf(settings, path, until))), ...fields });
  return patchOf([{ path, value: Object.fromEntries(parts.filter(([, part]) => part !== null)) }]);
}

/** Without `names`, it ends every change. */
export function resetPatch(changes: SettingsResource["changes"], names: readonly string[]): LivePatch {
  // A model's name can have dots, so a name is looked up and never split.
  const known = changes.flatMap(({ path }) => pathsTo(path));
  const paths = names.map((name) => {
    const found = known.find((path) => path.join(".") === name);
    if (found) return found;
    const changed = new Set(changes.map(({ path }) => path.join(".")));
    throw new CliError(`${name} is not one of the live changes: ${listText([...changed])}.`, "notFound");
  });
  const outermostLast = (names.length > 0 ? paths : known).toSorted((a, b) => b.length - a.length);
  return patchOf(outermostLast.map((path) => ({ path, value: INHERIT })));
}

function quotaValue(
  settings: SettingsResource,
  owner: Path,
  quota: string,
  parts: unknown,
  until: string | undefined,
): PlacedValue {
  // The gateway refuses a quota that it lacks, and names those that it has.
  const ofPolicy = ["quotas", quota, named(quotasOf(settings), quota)?.measure ?? "requests"];
  const path = owner.length > 0 ? [...owner, "quotas", quota] : ofPolicy;
  if (typeof parts !== "object" || parts === null) return { path, value: parts };
  const start = [path, ofPolicy].map((where) => startOf(settings, where, until)).find((is) => is !== undefined);
  const faults: Fault[] = [];
  const amount = wholeAmount(quota, parts, allowanceOf((start ?? null) as QuotaAmount), faults);
  if (faults[0]) throw new CliError(`${describeFault(faults[0]).replace("quotas.", "--quota ")}.`, "usage");
  return { path, value: amount };
}

/** A lasting change to part of a value starts from what lasts, and a temporary one from what holds now. */
function startOf(settings: SettingsResource, path: Path, until: string | undefined): unknown {
  const [oldest] = layersAt(settings, path);
  if (until || !oldest) return valueAt(settings, path);
  return oldest.until ? oldest.file : oldest.value;
}
