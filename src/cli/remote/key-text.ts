import type { IssuedKey, KeyDetail, KeyList, KeySummary } from "../../admin/resources.ts";
import { countedLimits, isWorthShowing } from "../../admin/summaries.ts";
import type { Figure } from "../../core/figures.ts";
import { thousands } from "../../core/text.ts";
import { minute, modeNote } from "../output/phrases.ts";
import { facts, table } from "../output/table.ts";
import { limitColumns, limitFacts } from "./limit-text.ts";
import { sortColumn, stateText } from "./list-options.ts";

export function describeKeys(keys: KeyList["keys"], sort?: Figure): string[] {
  const sorted = sortColumn(sort);
  const own = limitColumns(keys, ({ limits }) => countedLimits(limits).filter(({ scope }) => scope === "key"));
  return table(
    ["id", "name", "org", "tier", "status", ...sorted.headings, ...own.headings],
    keys.map((key) => [
      key.id,
      key.name,
      key.org,
      key.tier,
      statusText(key),
      ...sorted.cellsOf(key),
      ...own.cellsOf(key),
    ]),
  );
}

export function describeIssuedKey(issued: IssuedKey): string[] {
  return [
    issued.key,
    "",
    "Copy this key now. It is stored nowhere, and cannot be shown again.",
    "",
    ...keyFacts(issued),
  ];
}

export function describeKey(key: KeyDetail): string[] {
  if (key.buckets.length === 0) return keyFacts(key);
  const buckets = table(
    ["family", "left", "burst", "per minute", "state"],
    key.buckets.map(({ family, remaining, burst, perMinute, fullInSeconds, mode }) => {
      const refill = fullInSeconds === 0 ? "full" : `full in ${thousands(fullInSeconds)} s`;
      return [family, remaining, burst, perMinute, `${remaining === 0 ? "EMPTY, " : ""}${refill}${modeNote(mode)}`];
    }),
  );
  return [...keyFacts(key), "", ...buckets];
}

function keyFacts(key: KeySummary): string[] {
  const shown = key.limits.filter(isWorthShowing);
  return facts([
    ["Id", key.id],
    ["Name", key.name || null],
    ["Organization", key.org],
    ["Status", key.revokedAt ? `revoked on ${minute(key.revokedAt)}` : statusText(key)],
    ["Tier", key.tier],
    ["pk", key.pk],
    ["Created", key.createdAt ? minute(key.createdAt) : undefined],
    ["Expires", key.expiresAt ? minute(key.expiresAt) : "never"],
    [
      "Old secret",
      key.graceEndsAt
        ? `works until ${minute(key.graceEndsAt)}; end it now with: headgate keys end-grace ${key.id}`
        : undefined,
    ],
    ...limitFacts(key, "key", shown),
  ]);
}

function statusText(key: KeySummary): string {
  return key.status === "suspended" && !key.suspended ? "organization suspended" : stateText(key);
}
