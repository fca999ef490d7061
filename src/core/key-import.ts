import type { Amounts } from "./amounts.ts";
import { blankRecord, type KeyRecord } from "./key-record.ts";
import { MEASURES, measuresWith, recordOf } from "./measures.ts";
import { isSameValue } from "./same-value.ts";

/** The measures whose use so far an import can bring. */
export const IMPORTED_MEASURES = measuresWith("imported").reverse();
export const USED_FIELDS = IMPORTED_MEASURES.map((measure) => MEASURES[measure].imported.field);

export type Used = Readonly<Record<(typeof IMPORTED_MEASURES)[number], number>>;

export function usedOf(amountFor: (measure: keyof Used) => number): Used {
  return recordOf(IMPORTED_MEASURES, amountFor);
}

/** What the vendor's system says of a key that is in use. A setting that is missing says nothing, and `null` is none. */
export interface LiveKey {
  /** Only "active" ends a suspension. */
  readonly status: "active" | undefined;
  readonly digest: string;
  readonly org: string;
  readonly name: string;
  readonly tier?: string | null;
  readonly expiresAtMs?: number | null;
  readonly limits: Amounts;
  /** Those of its settings, such as scopes, that later imports keep up to date. */
  readonly lists?: Amounts;
  readonly used: Used;
}

export type VendorKey = LiveKey | { readonly status: "suspended" } | { readonly status: "revoked" };

type News = Pick<VendorKey, "status"> & Pick<LiveKey, "tier" | "expiresAtMs" | "lists">;

/** What imports have said so far. Only a change in it is applied, so a repeat does not undo an operator's edit. */
interface VendorSettings {
  readonly tier?: string;
  readonly expiresAtMs?: number;
  readonly suspendedAtMs?: number;
  readonly lists?: Amounts;
}

export interface ImportedRecord extends KeyRecord {
  readonly imported?: VendorSettings;
  /** The last units and requests. They can be owed, so a repeat adds none, even after a refund or in a later cycle. */
  readonly importedUse?: Partial<Used>;
}

export interface ImportOutcome {
  /** Missing for a key that was neither imported nor issued. */
  readonly before?: KeyRecord;
  /** The record to store; missing if there is nothing to store. */
  readonly after?: ImportedRecord;
  readonly isErased?: true;
  /** What Headgate had counted in the cycle, and what must be added to reach the vendor's figure. */
  readonly counted: Used;
  readonly added: Used;
}

/**
 * Brings a key into line with the vendor's system. One that is out of use and was never imported is left unknown:
 * it cannot pass as a managed key, and a record would bar it for good if its customer came back.
 */
export function importKey(
  record: ImportedRecord | undefined,
  key: VendorKey,
  counted: Used,
  nowMs: number,
): ImportOutcome {
  const before = record?.secrets.length ? record : undefined;
  const untouched = { before, counted, added: usedOf(() => 0) };
  if (before?.revokedAtMs !== undefined) return untouched;
  if (record?.isErased) return { ...untouched, isErased: true };
  if (key.status === "revoked") return { ...untouched, after: before && { ...before, revokedAtMs: nowMs } };
  if (key.status === "suspended") return { ...untouched, after: before && following(before, key, nowMs) };
  if (before && before.org !== key.org) return untouched;

  const after = following(before ?? adopted(record ?? blankRecord(nowMs), key), key, nowMs);
  // The vendor's figure includes what passed through Headgate, so the two are not added up.
  const added = usedOf((measure) =>
    key.used[measure] === after.importedUse?.[measure] ? 0 : Math.max(0, key.used[measure] - counted[measure]),
  );
  const given = IMPORTED_MEASURES.filter((measure) => MEASURES[measure].hasOverage && key.used[measure] > 0);
  const importedUse =
    given.length > 0 ? { ...after.importedUse, ...recordOf(given, (measure) => key.used[measure]) } : after.importedUse;
  return { ...untouched, after: { ...after, importedUse }, added };
}

/** The vendor's limits are only a start, and lie under any that an operator set while the key passed through. */
function adopted(record: KeyRecord, { digest, org, name, limits, lists }: LiveKey): ImportedRecord {
  return { ...record, org, name, secrets: [{ digest }], limits: { ...limits, ...record.limits }, imported: { lists } };
}

function following(record: ImportedRecord, news: News, nowMs: number): ImportedRecord {
  // A record that has no note of its import is taken to be as it was imported.
  const last: VendorSettings = record.imported ?? { tier: record.tier, expiresAtMs: record.expiresAtMs };
  const { status, tier = last.tier, expiresAtMs = last.expiresAtMs, lists } = news;
  const suspendedAtMs = last.suspendedAtMs ?? (status === "suspended" ? nowMs : undefined);
  const imported = {
    tier: tier ?? undefined,
    expiresAtMs: expiresAtMs ?? undefined,
    suspendedAtMs: status === "active" ? undefined : suspendedAtMs,
    lists: lists ? { ...last.lists, ...lists } : last.lists,
  };
  // A suspension is an expiry, because that can be undone and a revocation cannot.
  const endMsOf = (settings: VendorSettings): number | undefined => settings.suspendedAtMs ?? settings.expiresAtMs;
  const changedLists = Object.entries(lists ?? {}).filter(
    ([name, list]) => !isSameValue(list, last.lists?.[name as keyof Amounts]),
  );
  return {
    ...record,
    limits: { ...record.limits, ...Object.fromEntries(changedLists) },
    tier: imported.tier === last.tier ? record.tier : imported.tier,
    expiresAtMs: endMsOf(imported) === endMsOf(last) ? record.expiresAtMs : endMsOf(imported),
    imported,
  };
}
