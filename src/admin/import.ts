import { IMPORTED_MEASURES, type ImportOutcome, type VendorKey } from "../core/key-import.ts";
import type { KeyRecord } from "../core/key-record.ts";
import { MEASURES } from "../core/measures.ts";
import { BLANK_ORG, type OrgRecord } from "../core/org-record.ts";
import { isoTime } from "../core/time.ts";
import type { IndexedKey } from "../objects/registry.ts";
import { listsAt } from "../policy/setting-table.ts";
import type { Admin, AuditEntry } from "./admin.ts";
import { readRows, type ValidRow } from "./import-rows.ts";
import { indexEntry } from "./key-views.ts";
import { defineOperation } from "./operation.ts";
import { conflict } from "./problems.ts";
import { importBatch } from "./requests.ts";
import { type ImportReport, importCounts, importReport } from "./resources.ts";

/** First uses of an object's name are throttled for the whole account, so an import must not make them all at once. */
const ROWS_AT_ONCE = 25;

type RowResult = ImportReport["results"][number];

interface ImportedRow {
  readonly result: RowResult;
  readonly indexed?: IndexedKey;
}

export const importKeys = defineOperation({
  method: "POST",
  path: "/keys/import",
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

    const rows = readRows(admin.policy, keys);
    const orgRecordOf = orgLookUp(admin);
    const imported: ImportedRow[] = [];
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const group = rows.slice(start, start + ROWS_AT_ONCE).map(async (row): Promise<ImportedRow> => {
        if (Array.isArray(row)) return { result: { status: "failed", errors: row } };
        return importRow(admin, row, await orgRecordOf(row.key), dryRun);
      });
      imported.push(...(await Promise.all(group)));
    }

    const results = imported.map(({ result }) => result);
    const counts = importCounts(results);
    // Keys that were there are indexed too, in case an earlier attempt failed between the two steps.
    const indexed = imported.flatMap((row) => row.indexed ?? []);
    const parts = results.flatMap(auditOf);
    if (!dryRun && indexed.length > 0) await admin.audit("key.import", "", { details: counts }, indexed, parts);
    return { dryRun, ...counts, results };
  },
});

/** Asks each organization once, and only for a key that brings usage: nothing else depends on the cycle. */
function orgLookUp(admin: Admin): (key: VendorKey) => Promise<OrgRecord> {
  const asked = new Map<string, Promise<OrgRecord>>();
  return async (key) => {
    if (!("org" in key) || !Object.values(key.used).some(Boolean)) return BLANK_ORG;
    const record = asked.get(key.org) ?? admin.org(key.org, (organization) => organization.record());
    asked.set(key.org, record);
    return record;
  };
}

async function importRow(
  admin: Admin,
  { id, key }: ValidRow,
  orgRecord: OrgRecord,
  isDryRun: boolean,
): Promise<ImportedRow> {
  const outcome = await admin.key(id, (stub) => stub.import(key, admin.policy.rules, orgRecord, isDryRun));
  const result = { ...resultOf(key, outcome), id };
  const record = outcome.after ?? outcome.before;
  return { result, indexed: record && result.status !== "failed" ? indexEntry(id, record) : undefined };
}

function resultOf(key: VendorKey, { before, after, isErased, counted, added }: ImportOutcome): RowResult {
  if (before && "org" in key && before.org !== key.org) {
    const message = `differs from "${before.org}", to which this key belongs`;
    return { status: "failed", errors: [{ field: "org", message }] };
  }
  const isRevoked = isErased || (after ?? before)?.revokedAtMs !== undefined;
  const staysRevoked = (isRevoked && "org" in key) || undefined;
  if (!after) return { status: before ? "existing" : "skipped", staysRevoked };
  if (!before) return { status: "created", staysRevoked };
  if (isRevoked) return { status: "revoked" };

  const lists = listsAt("importRow").flatMap(({ name }) => {
    const change = changeBetween(before.limits[name] ?? null, after.limits[name] ?? null);
    return change ? [[name, change]] : [];
  });
  const changes = {
    tier: changeBetween(before.tier ?? null, after.tier ?? null),
    expiresAt: changeBetween(expiryOf(before), expiryOf(after)),
    ...Object.fromEntries(
      IMPORTED_MEASURES.map((measure) => [
        MEASURES[measure].imported.field,
        changeBetween(counted[measure], counted[measure] + added[measure]),
      ]),
    ),
    lists: lists.length > 0 ? Object.fromEntries(lists) : undefined,
  };
  return Object.values(changes).some(Boolean) ? { status: "updated", changes } : { status: "existing" };
}

function changeBetween<Value>(from: Value, to: Value): { from: Value; to: Value } | undefined {
  return JSON.stringify(from) === JSON.stringify(to) ? undefined : { from, to };
}

function expiryOf({ expiresAtMs }: KeyRecord): string | null {
  return expiresAtMs === undefined ? null : isoTime(expiresAtMs);
}

function auditOf({ status, id = "", changes }: RowResult): AuditEntry[] {
  if (status !== "updated" && status !== "revoked") return [];
  const action = status === "updated" ? "key.update" : "key.revoke";
  const { lists, ...others } = changes ?? {};
  const fields = Object.entries(changes ? { ...others, ...lists } : { status: { from: "active", to: "revoked" } });
  const side = (end: "from" | "to"): object => Object.fromEntries(fields.map(([name, ends]) => [name, ends?.[end]]));
  return [{ action, subject: id, details: { by: "import", ...changes }, before: side("from"), after: side("to") }];
}
