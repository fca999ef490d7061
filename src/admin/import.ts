import type * as z from "zod/mini";
import type { KeyChange } from "../core/key-record.ts";
import type { IndexedKey } from "../objects/registry.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import { check, type Fault } from "../policy/faults.ts";
import { foreignKeyId, issuedKeyId } from "../wire/api-key.ts";
import { isPresentable, PRESENTABLE_RULE } from "../wire/credentials.ts";
import { sha256Hex } from "../wire/digest.ts";
import type { Admin } from "./admin.ts";
import { changeFaults, changeOf } from "./key-changes.ts";
import { indexEntry } from "./key-views.ts";
import { defineOperation } from "./operation.ts";
import { conflict } from "./problems.ts";
import { importBatch, importRow } from "./requests.ts";
import { type ImportReport, importReport } from "./resources.ts";

/** First uses of an object's name are throttled for the whole account, so an import must not make them all at once. */
const ROWS_AT_ONCE = 25;

type Row = z.output<typeof importRow>;
type RowResult = ImportReport["results"][number] & { readonly indexed?: IndexedKey };

interface ValidRow {
  readonly id: string;
  readonly digest: string;
  readonly row: Row;
  readonly change: KeyChange;
}

export const importKeys = defineOperation({
  method: "POST",
  path: "/keys/import",
  summary: "Import existing keys; a key that is already there is left as it is",
  input: importBatch,
  output: importReport,
  async run(admin, { keys, dryRun }) {
    const { auth, importedKeys } = admin.policy.settings;
    if (auth === "managed" && !importedKeys) {
      return conflict("This policy would not accept imported keys.", "Set importedKeys: true in the policy.");
    }

    const seenIds = new Set<string>();
    const rows = keys.map((input) => validate(admin.policy, input, seenIds));
    const results: RowResult[] = [];
    for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
      const group = rows.slice(start, start + ROWS_AT_ONCE);
      results.push(
        ...(await Promise.all(group.map((row) => (Array.isArray(row) ? failed(row) : store(admin, row, dryRun))))),
      );
    }

    const countOf = (status: RowResult["status"]): number =>
      results.filter((result) => result.status === status).length;
    const counts = { created: countOf("created"), existing: countOf("existing"), failed: countOf("failed") };
    // Keys that were there are indexed too, in case an earlier attempt failed between the two steps.
    const indexed = results.flatMap((result) => result.indexed ?? []);
    if (!dryRun && indexed.length > 0) await admin.audit("key.import", "", counts, indexed);
    return { dryRun, ...counts, results: results.map(({ status, id, errors }) => ({ status, id, errors })) };
  },
});

function validate(policy: CompiledPolicy, input: unknown, seenIds: Set<string>): ValidRow | Fault[] {
  const { value: row, faults } = check(importRow, input);
  if (faults) return [...faults];
  const change = changeOf(row);
  const refused = [...secretFaults(row), ...changeFaults(policy, change, Date.now())];
  if (refused.length > 0) return refused;

  const digest = row.sha256?.toLowerCase() ?? sha256Hex(row.key ?? "");
  const id = issuedKeyId(row.key ?? "") ?? foreignKeyId(digest);
  if (seenIds.has(id)) return [{ field: row.key ? "key" : "sha256", message: "is the same as in an earlier row" }];
  seenIds.add(id);
  return { id, digest, row, change };
}

function* secretFaults({ key, sha256 }: Row): Generator<Fault> {
  if ((key === undefined) === (sha256 === undefined)) {
    yield { field: "key", message: "or sha256 must be given, and not both" };
  } else if (key !== undefined && !isPresentable(key)) {
    yield { field: "key", message: PRESENTABLE_RULE };
  }
}

async function store(admin: Admin, { id, digest, row, change }: ValidRow, isDryRun: boolean): Promise<RowResult> {
  const { org, usedTokens } = row;
  const existing = await admin.key(id, async (key) => {
    if (!isDryRun) return key.create({ ...change, org, secrets: [{ digest }] }, usedTokens);
    const { record } = await key.inspect(admin.policy.keyRules, undefined);
    return record?.secrets.length ? record : undefined;
  });
  if (existing && existing.org !== org) {
    return { ...failed([{ field: "org", message: `differs from "${existing.org}", to which this key belongs` }]), id };
  }
  return { status: existing ? "existing" : "created", id, indexed: indexEntry(id, existing ?? row) };
}

function failed(errors: Fault[]): RowResult {
  return { status: "failed", errors };
}
