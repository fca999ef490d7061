import type * as z from "zod/mini";
import { IMPORTED_MEASURES, type ImportOutcome, type Used, usedOf, type VendorKey } from "../../core/key-import.ts";
import type { KeyRecord } from "../../core/key-record.ts";
import { named } from "../../core/limit.ts";
import { MEASURES, recordOf } from "../../core/measures.ts";
import { BLANK_ORG, type OrgRecord } from "../../core/org-record.ts";
import { isSameValue } from "../../core/same-value.ts";
import { bareName } from "../../core/text.ts";
import type { IndexedKey } from "../../objects/registry.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { check, type Fault } from "../../policy/faults.ts";
import { listsAt } from "../../policy/setting-table.ts";
import { foreignKeyId, issuedKeyId } from "../../wire/api-key.ts";
import { isPresentable, PRESENTABLE_RULE } from "../../wire/credentials.ts";
import { sha256Hex } from "../../wire/digest.ts";
import type { Admin, AuditEntry } from "../admin.ts";
import type { Changes } from "../changes.ts";
import { defineOperation } from "../operation.ts";
import { inGroups } from "../paging.ts";
import { conflict } from "../problems.ts";
import { importBatch, liveImportRow, stoppedImportRow } from "../requests.ts";
import { type ImportResult, importCounts, importReport } from "../resources.ts";
import { indexEntry, timeOrNull } from "./key-views.ts";
import { changeFaults, changeOf, controlIsOff } from "./patches.ts";

/** First uses of an object's name are throttled for the whole account, so an import must not make them all at once. */
const ROWS_AT_ONCE = 25;

const IMPORTED_LISTS = listsAt("importRow");

type Row = z.output<typeof liveImportRow | typeof stoppedImportRow>;

interface ImportedRow {
  readonly result: ImportResult;
  readonly indexed?: IndexedKey;
}

export const importKeys = defineOperation({
  route: "POST /keys/import",
  summary: "Import existing keys, and update or revoke those imported before",
  role: "support",
  logs: { "key.import": "Imported keys" },
  input: importBatch,
  output: importReport,
  async run(admin, { keys, dryRun }) {
    const { auth, importedKeys } = admin.policy.settings;
    if (auth === "managed" && !importedKeys) {
      return conflict("This policy would not accept imported keys.", "Set importedKeys: true in the policy.");
    }

    const [orgRecordOf, seenIds] = [orgLookUp(admin), new Set<string>()];
    const imported = inGroups(keys, ROWS_AT_ONCE, async (input): Promise<ImportedRow> => {
      const row = readRow(admin.policy, input, seenIds);
      if (Array.isArray(row)) return { result: { status: "failed", errors: row } };
      const [{ id, key }, orgRecord] = [row, await orgRecordOf(row.key)];
      const outcome = await admin.key(id, (stub) => stub.import(key, admin.policy.rules, orgRecord, dryRun));
      const [result, record] = [{ ...resultOf(key, outcome), id }, outcome.after ?? outcome.before];
      return { result, indexed: record && result.status !== "failed" ? indexEntry(id, record) : undefined };
    });
    const rows = await Array.fromAsync(imported, ([, row]) => row);

    const results = rows.map(({ result }) => result);
    const counts = importCounts(results);
    // Keys that were there are indexed too, in case an earlier attempt failed between the two steps.
    const indexed = rows.flatMap((row) => row.indexed ?? []);
    const parts = results.flatMap(auditOf);
    if (!dryRun && indexed.length > 0) await admin.audit("key.import", "", { details: counts }, indexed, parts);
    return { dryRun, ...counts, results };
  },
});

/** Each row is checked by itself, so that a bad one does not stop the others. Adds its key to `seenIds`. */
function readRow(
  policy: CompiledPolicy,
  input: unknown,
  seenIds: Set<string>,
): { id: string; key: VendorKey } | Fault[] {
  const isStopped = stoppedImportRow.shape.status.safeParse(Object(input).status).success;
  const { value: row, faults } = isStopped ? check(stoppedImportRow, input) : check(liveImportRow, input);
  if (faults) return [...faults];

  const digest = row.sha256?.toLowerCase() ?? sha256Hex(row.key ?? "");
  const { key, settingFaults } = vendorKeyOf(policy, row, digest);
  const refused = [...secretFaults(row), ...settingFaults];
  if (refused.length > 0) return refused;

  const id = issuedKeyId(row.key ?? "") ?? foreignKeyId(digest);
  if (seenIds.has(id)) return [{ field: row.key ? "key" : "sha256", message: "is the same as in an earlier row" }];
  seenIds.add(id);
  return { id, key };
}

function vendorKeyOf(policy: CompiledPolicy, row: Row, digest: string): { key: VendorKey; settingFaults: Fault[] } {
  if (!("org" in row)) return { key: { status: row.status }, settingFaults: [] };
  const { status, org, name } = row;
  const used = usedOf((measure) => row[MEASURES[measure].imported.field]);
  const patch = { ...row, org: undefined, tier: row.tier && tierNamed(policy, row.tier) };
  const { tier, expiresAtMs, set: limits } = changeOf(policy, patch);
  const lists = Object.fromEntries(Object.entries(row).filter(([name]) => named(IMPORTED_LISTS, name)));
  return {
    key: { status, digest, org, name, tier, expiresAtMs, limits, lists, used },
    settingFaults: [...changeFaults(policy, patch, "key"), ...useFaults(policy, used)],
  };
}

/** A billing system writes "Pro Plus" for the tier `pro-plus`. A name that fits no tier, or two, is left to be refused. */
function tierNamed({ rules: { tiers } }: CompiledPolicy, written: string): string {
  // "Pro+" is not "Pro".
  const bare = (name: string): string => bareName(name.replaceAll("+", "plus"));
  const [tier, rival] = [...tiers.keys()].filter((name) => bare(name) === bare(written));
  return tier === undefined || rival !== undefined ? written : tier;
}

function* useFaults({ settings }: CompiledPolicy, { tokens, units }: Used): Generator<Fault> {
  if (units > 0 && !settings.units) yield controlIsOff(MEASURES.units.imported.field, "units");
  // A column that is headed just "usage" is read as tokens.
  const message = "is read as tokens, which the policy does not count; give it as usedUnits or usedRequests";
  if (tokens > 0 && settings.units && !settings.budget) yield { field: MEASURES.tokens.imported.field, message };
}

function* secretFaults({ key, sha256 }: Row): Generator<Fault> {
  const isOneGiven = (key === undefined) !== (sha256 === undefined);
  if (!isOneGiven) yield { field: "key", message: "or sha256 must be given, and not both" };
  else if (key !== undefined && !isPresentable(key)) yield { field: "key", message: PRESENTABLE_RULE };
}

/** Asks each organization once, and only for a key that brings usage: nothing else depends on the cycle. */
function orgLookUp(admin: Admin): (key: VendorKey) => Promise<OrgRecord> {
  const asked = new Map<string, Promise<OrgRecord>>();
  return async (key) => {
    if (!("org" in key) || !Object.values(key.used).some(Boolean)) return BLANK_ORG;
    const record = asked.get(key.org) ?? admin.orgRecord(key.org);
    asked.set(key.org, record);
    return record;
  };
}

function resultOf(key: VendorKey, { before, after, isErased, counted, added }: ImportOutcome): ImportResult {
  if (before && "org" in key && before.org !== key.org) {
    const message = `differs from "${before.org}", to which this key belongs`;
    return { status: "failed", errors: [{ field: "org", message }] };
  }
  const isRevoked = isErased || (after ?? before)?.revokedAtMs !== undefined;
  const staysRevoked = (isRevoked && "org" in key) || undefined;
  if (!after) return { status: before ? "existing" : "skipped", staysRevoked };
  if (!before) return { status: "created", staysRevoked };
  if (isRevoked) return { status: "revoked" };

  const used = usedOf((measure) => counted[measure] + added[measure]);
  const lists = changesIn(listsOf(before), listsOf(after));
  const changes = { ...changesIn(factsOf(before, counted), factsOf(after, used)), ...(lists && { lists }) };
  return Object.keys(changes).length > 0 ? { status: "updated", changes } : { status: "existing" };
}

function factsOf({ tier, expiresAtMs }: KeyRecord, used: Used): Record<string, unknown> {
  const uses = IMPORTED_MEASURES.map((measure) => [MEASURES[measure].imported.field, used[measure]]);
  return { tier: tier ?? null, expiresAt: timeOrNull(expiresAtMs), ...Object.fromEntries(uses) };
}

function listsOf({ limits }: KeyRecord): Record<string, unknown> {
  return Object.fromEntries(IMPORTED_LISTS.map(({ name }) => [name, limits[name] ?? null]));
}

/** Each field that differs, taken whole, if any does. */
function changesIn(was: Record<string, unknown>, is: Record<string, unknown>): Changes | undefined {
  const changed = Object.keys(was).filter((name) => !isSameValue(was[name], is[name]));
  return changed.length > 0 ? recordOf(changed, (name) => ({ from: was[name], to: is[name] })) : undefined;
}

/** The entry of a row that changed a key which was there before. */
export function auditOf({ status, id = "", changes }: ImportResult): AuditEntry[] {
  if (status !== "updated" && status !== "revoked") return [];
  const action = status === "updated" ? "key.update" : "key.revoke";
  const { lists, ...others } = changes ?? {};
  const fields = Object.entries(changes ? { ...others, ...lists } : { status: { from: "active", to: "revoked" } });
  const side = (end: "from" | "to"): object => Object.fromEntries(fields.map(([name, ends]) => [name, ends?.[end]]));
  return [{ action, subject: id, details: { by: "import", ...changes }, before: side("from"), after: side("to") }];
}
