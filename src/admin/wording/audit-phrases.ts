import { type Limit, named } from "../../core/limit.ts";
import { isOverage } from "../../core/overage.ts";
import { snakeCase, thousands } from "../../core/text.ts";
import { type LimitKind, statedAllowance } from "../../policy/setting.ts";
import { SETTINGS, type SettingRow } from "../../policy/setting-table.ts";
import { type Changes, fieldsOf, UNLIMITED } from "../changes.ts";
import type { AccountFacts } from "../resources.ts";
import { settingChangeText, settingLabel, settingText } from "../settings/phrases.ts";
import { figureText, limitLabel, limitPhrases } from "./summaries.ts";

/** A setting has its label in the table of settings, and any other field that is not here is spelled out. */
const LABELS: Readonly<Record<string, string>> = {
  org: "Organization",
  expiresAt: "Expiry",
  graceEndsAt: "End of the old secret",
  graceSeconds: "Seconds left to the old secret",
  temporary: "Temporary limits",
  webhookIds: "Webhook endpoints",
  count: "Endpoints",
  quota: "Limit",
  usd: "Dollars",
  buckets: "Buckets refilled",
  window: "Short limits restarted",
  holds: "Holds dropped",
  sha256: "Checksum",
};

const TIME_FIELD = /At$|^until$/;

interface Entry {
  readonly action: string;
  readonly details: Readonly<Record<string, unknown>>;
  readonly changes: Changes;
}

/** A phrase for each field that changed. An entry that changed none, such as a reset, says what was asked for. */
export function auditPhrases({ action, changes, details }: Entry, limits: readonly Limit[]): string[] {
  if (action.startsWith("settings.")) return settingsPhrases({ changes, details }, limits);
  const asked = new Map(fieldsOf(details));
  const text = (field: string, value: unknown): string => {
    const quota = named(limits, field === "amount" ? String(details.quota) : field.replace(/^quotas\./, ""));
    const isAmount = field === "amount" || field.startsWith("quotas.");
    if (quota && isOverage(value)) return statedAllowance(quota, value);
    const measure = field === "usd" ? field : isAmount && quota?.measure;
    return measure && typeof value === "number" ? figureText({ measure }, value) : valueText(field, value, limits);
  };
  /** What was asked tells whether a number is now inherited, and what `null` meant to an earlier release. */
  const outcome = (field: string, value: unknown): string => {
    const inherit = settingOf(field)?.inherit;
    if (inherit === undefined || !asked.has(field)) return text(field, value);
    if (asked.get(field) !== inherit) return text(field, value ?? UNLIMITED);
    return value === null || value === inherit ? "not set" : `not set (${text(field, value)})`;
  };

  if (Object.keys(changes).length === 0)
    return [...asked].map(([field, value]) => `${labelOf(field)}: ${outcome(field, value)}`);
  return Object.entries(changes).flatMap(([field, { from, to }]) => {
    if (action.endsWith(".create"))
      return field === "status" || to === false ? [] : `${labelOf(field)}: ${text(field, to)}`;
    return `${labelOf(field)}: ${text(field, from)}${action.endsWith(".remove") ? "" : ` → ${outcome(field, to)}`}`;
  });
}

function settingsPhrases({ changes, details }: Omit<Entry, "action">, limits: readonly Limit[]): string[] {
  const { ended = [], until, id: _id, ...asked } = details;
  const stated = (value: unknown): unknown => (value === UNLIMITED ? null : (value ?? undefined));
  const changed = Object.entries(changes).map(([field, { from, to }]) =>
    settingChangeText(field, stated(from), stated(to), limits),
  );
  return [
    ...(ended as string[]).map(settingLabel),
    // A value can stay as it is, and only its end change.
    ...(changed.length > 0
      ? changed
      : fieldsOf(asked).map(([field, value]) => `${settingLabel(field)}: ${settingText(field, value, limits)}`)),
    ...(until === undefined ? [] : [until ? `Until ${timeText(String(until))}` : "Temporary changes ended"]),
  ];
}

function settingOf(field: string): SettingRow | undefined {
  return named(SETTINGS, field.replace(/\..*/s, ""));
}

function labelOf(field: string): string {
  const [setting, [head = "", name, ...parts]] = [settingOf(field), field.split(".")];
  if (setting?.kind === "quotas" && name) return limitLabel({ name });
  const label = setting?.label ?? LABELS[head] ?? spelledOut(head).replace(/^./, (first) => first.toUpperCase());
  return [name ? `${label} ${name}` : label, ...parts.map(spelledOut)].join(", ");
}

function spelledOut(name: string): string {
  return snakeCase(name).replaceAll("_", " ");
}

function valueText(field: string, value: unknown, limits: readonly Limit[]): string {
  const setting = settingOf(field);
  if (value === null) return "not set";
  // An operator's own text, whatever it or its name looks like.
  if (setting?.kind === "list" && field !== setting.name) return String(value);
  if (value === UNLIMITED && setting) return setting.kind === "list" ? "any" : "no limit";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return setting?.kind === "factor" ? String(value) : thousands(value);
  if (!Array.isArray(value)) return TIME_FIELD.test(field) ? timeText(String(value)) : String(value);
  return field === "temporary" ? raisesText(value, limits) : value.join(", ") || "an empty list";
}

export function raisesText(raises: AccountFacts["temporary"], limits: readonly LimitKind[]): string {
  return raises.map((raise) => `${limitPhrases(raise, limits).join(", ")} until ${timeText(raise.until)}`).join("; ");
}

export function timeText(time: string): string {
  return `${new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" })} UTC`;
}
