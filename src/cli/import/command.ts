import * as z from "zod/mini";
import { auditOf, importKeys } from "../../admin/accounts/import.ts";
import { changesBetween } from "../../admin/changes.ts";
import { IMPORT_BATCH_ROWS } from "../../admin/requests.ts";
import { type ImportResult, importCounts } from "../../admin/resources.ts";
import { auditPhrases } from "../../admin/wording/audit-phrases.ts";
import { thousands } from "../../core/text.ts";
import { describeFault, type Fault } from "../../policy/faults.ts";
import { BadValue, CliError, EXIT_CODES } from "../cli-error.ts";
import { command, type Invocation } from "../command.ts";
import { choice, flag, toggle } from "../input/flags.ts";
import { readText } from "../input/text-file.ts";
import { DATE_ORDERS } from "../input/time.ts";
import { progress, remark, report } from "../output/terminal.ts";
import type { Text } from "../output/text.ts";
import { callAdmin } from "../remote/admin-api.ts";
import { type ChosenColumns, FIELDS, type Field, fieldNamed } from "./columns.ts";
import { type ImportEntry, planImport } from "./rows.ts";
import { readSheet, type Sheet } from "./sheet.ts";

type RowResult = ImportResult & { readonly line: number };

/** The totals are worked out here, with the rows that were never sent. */
const importBatch = { ...importKeys, output: z.pick(importKeys.output, { results: true }) };

const FLAGS = {
  dryRun: toggle("--dry-run", "check every row and list the changes, without making them"),
  org: flag("--org <org>", "the organization of the rows that name none"),
  column: flag("--column <field=heading>", "read a field from a column of another name; repeatable", column),
  dateOrder: choice("--date-order <order>", "how to read a date such as 03/04/2027", DATE_ORDERS),
  encoding: flag("--encoding <name>", "such as windows-1252 or utf-16le (default: utf-8)", encoding),
};

const SUMMARY = "import existing keys from CSV; run it again to update and revoke them";

export const importCommand = command("import", SUMMARY, FLAGS, {
  arguments: { "<file>": "CSV with the columns key (or sha256) and org; - for standard input" },
  epilogue: `\nFields: ${FIELDS.join(", ")}`,
}).runs(importFile);

async function importFile(options: Invocation<typeof FLAGS>, file: string): Promise<void> {
  const { dryRun = false } = options;
  const sheet = readSheet(await readText(file, options.encoding), options.column ?? {});
  const { ready, bad, skipped } = planImport(sheet, options);
  remark(describeColumns(sheet));

  const rows: RowResult[] = [
    ...(await upload(ready, dryRun)),
    ...bad.map(({ line, faults }): RowResult => ({ line, status: "failed", errors: faults })),
    ...skipped.map(({ line, faults }): RowResult => ({ line, status: "skipped", errors: faults })),
  ].sort((a, b) => a.line - b.line);
  const counts = importCounts(rows);
  report({ dryRun, ...counts, rows }, options, () => describeImport(rows, dryRun, sheet));
  if (counts.failed > 0) process.exitCode = EXIT_CODES.failed;
}

/** Sends one batch at a time: the gateway paces each, because the platform throttles new objects. */
async function upload(rows: readonly ImportEntry[], dryRun: boolean): Promise<RowResult[]> {
  const results: RowResult[] = [];
  while (results.length < rows.length) {
    const batch = rows.slice(results.length, results.length + IMPORT_BATCH_ROWS);
    const input = { keys: batch.map(({ request }) => request), dryRun };
    const reply = await callAdmin(importBatch, { input }).catch((error) => {
      if (error instanceof CliError && results.length > 0) {
        remark(["", `Stopped at line ${batch[0]?.line}. Run the same command again: no row takes effect twice.`]);
      }
      throw error;
    });
    results.push(...batch.map(({ line }, index): RowResult => ({ line, status: "failed", ...reply.results[index] })));
    const done = `${dryRun ? "Checked" : "Sent"} ${thousands(results.length)} of ${thousands(rows.length)}`;
    progress(done, results.length === rows.length);
  }
  return results;
}

function column(text: string, previous: ChosenColumns | undefined): ChosenColumns {
  const [, name = "", heading] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  const field = fieldNamed(name);
  if (!field) throw new BadValue(`must be like org=Client, with one of the fields ${FIELDS.join(", ")}`);
  return { ...previous, [field]: heading };
}

function encoding(name: string): string {
  try {
    return new TextDecoder(name).encoding;
  } catch {
    throw new BadValue("must name an encoding, such as windows-1252 or utf-16le");
  }
}

function describeColumns({ headings, columns }: Sheet): Text {
  const used = [...columns].map(([field, index]) =>
    headings[index] === field ? field : `"${headings[index]}" as ${field}`,
  );
  const usedIndexes = new Set(columns.values());
  const ignored = headings.filter((heading, index) => heading !== "" && !usedIndexes.has(index));
  const ignoring = `Ignoring ${ignored.map((heading) => `"${heading}"`).join(", ")}. To read one, add --column FIELD=HEADING.`;
  return [`Reading ${used.join(", ")}.`, ignored.length > 0 && ignoring];
}

/** A line for each row that changes a key or needs a look, and then the totals. */
function describeImport(rows: readonly RowResult[], dryRun: boolean, sheet: Sheet): Text {
  const { created, updated, revoked, existing, skipped, failed } = importCounts(rows);
  const totals = [
    `${thousands(created)} ${dryRun ? "to import" : "imported"}`,
    updated > 0 && `${thousands(updated)} ${dryRun ? "to update" : "updated"}`,
    revoked > 0 && `${thousands(revoked)} ${dryRun ? "to revoke" : "revoked"}`,
    `${thousands(existing)} already there`,
    skipped > 0 && `${thousands(skipped)} skipped as no longer in use`,
    `${thousands(failed)} refused`,
  ];
  const lines = rows.map((row) => {
    const news = describeRow(row, dryRun, sheet);
    return news ? `Line ${row.line}: ${news}.` : undefined;
  });
  return [lines, `${dryRun ? "Dry run: " : ""}${totals.filter(Boolean).join(", ")}.`];
}

function describeRow(row: RowResult, isDryRun: boolean, sheet: Sheet): string | undefined {
  const { status, id, staysRevoked, errors } = row;
  const faults = errors?.map((fault) => describeUnderHeading(fault, sheet)).join("; ");
  if (faults) return status === "skipped" ? `cannot stop this key if it was imported before, since ${faults}` : faults;
  if (staysRevoked) return `${id} is in use in the file, but stays revoked`;
  if (status === "revoked") return `${isDryRun ? "would revoke" : "revoked"} ${id}`;
  const [entry] = auditOf(row);
  const phrases =
    entry && auditPhrases({ ...entry, details: {}, changes: changesBetween(entry.before, entry.after) }, []);
  return phrases && `${isDryRun ? "would change" : "changed"} ${id}. ${phrases.join("; ")}`;
}

function describeUnderHeading({ field, message }: Fault, { headings, columns }: Sheet): string {
  const headed = field.replace(/^\w+/, (name) => headings[columns.get(name as Field) ?? -1] ?? name);
  return describeFault({ field: headed, message }, "the row");
}
