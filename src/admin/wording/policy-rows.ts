import type { Mode, SlotKind } from "../../core/controls.ts";
import { isMetered, isQuota, isRouted, type Limit } from "../../core/limit.ts";
import { allowanceText, SCOPE_NOUNS } from "../../core/limit-text.ts";
import type { Path } from "../../core/live-settings.ts";
import type { Terms } from "../../core/terms.ts";
import { counted, thousands } from "../../core/text.ts";
import type { WindowName } from "../../core/windows.ts";
import { bucketLimit, eventTypesPerWebhook, familyMode, slotMode, slotsPerOrg } from "../../policy/allowances.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { DEFAULT_FAMILY, type Family } from "../../policy/families.ts";
import type { CostFunction } from "../../policy/schema.ts";
import { DEFAULT_KIND, unitKindNamed, unitsText } from "../../policy/units.ts";
import { settingLabel } from "../settings/phrases.ts";
import { limitLabel } from "./summaries.ts";

/** The tables of a policy that the console and the page for customers both have. */

export interface Covered {
  readonly routes: readonly { readonly route: string; readonly note?: string }[];
  /** What it covers beside those, in words. */
  readonly rest?: string;
}

export interface LimitRow extends Covered {
  readonly label: string;
  /** Where the policy has its amount. */
  readonly path: Path;
  readonly allows: string;
  /** It has no amount, and so refuses nothing. */
  readonly isOff?: boolean;
  readonly forEach: string;
  readonly counting: string;
  readonly mode: Mode;
}

export const SLOT_NOUNS: Readonly<Record<SlotKind, string>> = { streams: "open stream", webhooks: "webhook endpoint" };

const RESETS: Readonly<Record<WindowName, string>> = {
  minute: "Each use leaves the count after 60 seconds.",
  hour: "Each use leaves the count after 60 minutes.",
  "clock-hour": "It restarts on each UTC hour.",
  day: "It restarts at 00:00 UTC.",
  week: "It restarts on Monday at 00:00 UTC.",
  month: "It restarts at 00:00 UTC on the reset day.",
  never: "It is a balance, which credit adds to.",
};

/** Every family, limit and cap, as it holds under `terms`. Any terms give the same rows, in the same order. */
export function limitRows(policy: CompiledPolicy, terms: Terms): LimitRow[] {
  return [
    ...[...policy.families.values()].map((family) => familyRow(policy, terms, family)),
    ...terms.limits.map((limit) => ledgerRow(policy, limit)),
    ...capRows(policy, terms),
  ];
}

export function unitRows({ settings: { units } }: CompiledPolicy): (Covered & { name: string; costs: string })[] {
  if (!units) return [];
  return [...new Set([...Object.keys(units), DEFAULT_KIND])].map((name) => ({
    name,
    costs: unitsText(unitKindNamed(units, name)),
    routes: (units[name]?.routes ?? []).map((route) => ({ route })),
    rest: name === DEFAULT_KIND ? "everything else" : undefined,
  }));
}

function familyRow({ routes, families }: CompiledPolicy, terms: Terms, family: Family): LimitRow {
  const { burst, perMinute } = bucketLimit(family, terms);
  const own = routes.families.entries.filter(({ value }) => value.family === family.name);
  return {
    label: `Family ${family.name}`,
    path: ["families", family.name],
    allows: `a burst of ${thousands(burst)}, then ${thousands(perMinute)} a minute`,
    forEach: SCOPE_NOUNS.key,
    routes: own.map(({ route, value }) => ({ route, note: costNote(value.cost) })),
    rest: family.name !== DEFAULT_FAMILY ? undefined : families.size > 1 ? "everything else" : "all",
    counting: "It refills steadily.",
    mode: familyMode(family, terms),
  };
}

function costNote(cost: number | CostFunction): string {
  if (typeof cost === "function") return " (may count as several)";
  return cost > 1 ? ` (counts as ${thousands(cost)})` : "";
}

function ledgerRow({ routes }: CompiledPolicy, limit: Limit): LimitRow {
  const listed = routes.quotas.get(limit.name)?.entries ?? (isMetered(limit) ? routes.metered.entries : undefined);
  const reset = limit.window ? RESETS[limit.window] : "A call counts until its reply ends.";
  return {
    label: limitLabel(limit),
    path: isQuota(limit) ? ["quotas", limit.name] : [limit.name],
    allows: allowanceText(limit),
    isOff: limit.amount === null && !limit.overage,
    forEach: SCOPE_NOUNS[limit.scope],
    routes: listed ?? [],
    rest: listed ? undefined : isRouted(limit) ? "all that cost units" : "all",
    counting: limit.countsRefused ? `${reset} A retry that comes too early counts too.` : reset,
    mode: limit.mode,
  };
}

function* capRows(policy: CompiledPolicy, terms: Terms): Generator<LimitRow> {
  const { settings, routes } = policy;
  const slotRow = (kind: SlotKind, counting: string): LimitRow => ({
    label: settingLabel(`${kind}.perOrg`),
    path: [kind, "perOrg"],
    allows: counted(slotsPerOrg(policy, kind, terms), SLOT_NOUNS[kind]),
    forEach: SCOPE_NOUNS.org,
    routes: (kind === "streams" ? routes.streams : routes.webhooks.create).entries,
    counting,
    mode: slotMode(policy, kind, terms),
  });
  if (settings.streams) yield slotRow("streams", "Any GET that is answered with text/event-stream counts too.");
  if (!settings.webhooks) return;
  yield slotRow("webhooks", "An endpoint counts until it is deleted.");
  yield {
    ...slotRow("webhooks", 'They are its "events", where "*" names them all.'),
    label: settingLabel("webhooks.eventTypes"),
    path: ["webhooks", "eventTypes"],
    allows: counted(eventTypesPerWebhook(policy, terms), "event type"),
    forEach: "endpoint",
  };
}
