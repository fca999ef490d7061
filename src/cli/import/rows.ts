import { type ImportRow, liveImportRow } from "../../admin/requests.ts";
import { isSameValue } from "../../core/same-value.ts";
import { counted } from "../../core/text.ts";
import { check, type Fault } from "../../policy/faults.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { sha256Hex } from "../../wire/digest.ts";
import { BadValue, CliError } from "../cli-error.ts";
import { type DateOrder, provenOrder } from "../input/time.ts";
import { type CellValues, type Conventions, digestIn, readCell } from "./cells.ts";
import type { Sheet, SheetRow } from "./sheet.ts";

const UNPADDED_BASE64_CHARS = 43;

interface ImportPlan {
  readonly ready: readonly ImportEntry[];
  readonly bad: readonly ImportEntry[];
  /** Rows that are out of use and have no readable key, as when a system erases the keys that it revokes. */
  readonly skipped: readonly ImportEntry[];
}

/** What a row says of a key, whether or not it can be imported. */
export interface ImportEntry {
  readonly line: number;
  /** Two entries that share any of these are one key. */
  readonly identities: readonly string[];
  readonly request: ImportRow;
  readonly isStopped: boolean;
  readonly faults: Fault[];
}

export function planImport(sheet: Sheet, defaults: { org?: string; dateOrder?: DateOrder }): ImportPlan {
  if (sheet.rows.length === 0) throw new CliError("The file has a header row, and no keys below it.");
  assertKeysAreNotDigests(sheet);

  const dates = sheet.rows.map(({ cells }) => cells[sheet.columns.get("expiresAt") ?? -1] ?? "");
  const conventions = { decimalMark: sheet.decimalMark, dateOrder: defaults.dateOrder ?? provenOrder(dates) };
  const overflows = overflowTest(sheet);
  const entries = sheet.rows.map((row): ImportEntry => {
    if (!overflows(row)) return entryOf(row, sheet, conventions, defaults.org);
    const message = "has more cells than the header has names; put a value with a separator in it in quotation marks";
    return { line: row.line, identities: [], request: { org: "" }, isStopped: false, faults: [{ field: "", message }] };
  });
  if (!sheet.columns.has("org") && defaults.org === undefined && !entries.every(({ isStopped }) => isStopped)) {
    throw new CliError('Found no "org" column. Name it with --column org=HEADING, or give all keys one with --org.');
  }
  markDuplicates(entries);

  const faulty = entries.filter(({ faults }) => faults.length > 0);
  const isSkipped = ({ isStopped, identities }: ImportEntry): boolean => isStopped && identities.length === 0;
  return {
    ready: entries.filter(({ faults }) => faults.length === 0),
    bad: faulty.filter((entry) => !isSkipped(entry)),
    skipped: faulty.filter(isSkipped),
  };
}

/** Hashes that are imported as keys lock every customer out, and so do keys that are imported as hashes. */
function assertKeysAreNotDigests({ headings, columns, chosen, rows }: Sheet): void {
  const [keyIndex, digestIndex = -1] = [columns.get("key"), columns.get("sha256")];
  if (keyIndex === undefined || chosen.key !== undefined) return;
  // A key with its hash beside it is checked against that.
  const keys = rows.flatMap(({ cells }) => (!cells[digestIndex] && cells[keyIndex]) || []);
  const lookalikes = keys.filter(digestIn);
  // Some keys of 43 letters read as base64 by chance, but not all of a file's.
  const isChance = lookalikes.length < keys.length && lookalikes.every((key) => key.length === UNPADDED_BASE64_CHARS);
  if (lookalikes.length === 0 || isChance) return;

  const heading = headings[keyIndex];
  throw new CliError(
    `The column "${heading}" may hold keys or their hashes: ${counted(lookalikes.length, "value")} of ${keys.length} ` +
      "could be a SHA-256, and the wrong choice would lock those customers out. " +
      `If they are hashes, add --column "sha256=${heading}". If customers send them as they are, add --column "key=${heading}".`,
  );
}

/** A separator that was not quoted, as in 1,000, moves every later cell into the wrong column. */
function overflowTest({ headings, rows }: Sheet): (row: SheetRow) => boolean {
  const namedWidth = headings.findLastIndex(Boolean) + 1;
  const narrowest = rows.reduce((width, { cells }) => Math.min(width, cells.length), Number.POSITIVE_INFINITY);
  return ({ cells }) => cells.length > Math.max(headings.length, narrowest) || cells.slice(namedWidth).some(Boolean);
}

function entryOf({ line, cells }: SheetRow, sheet: Sheet, conventions: Conventions, defaultOrg?: string): ImportEntry {
  const faults: Fault[] = [];
  const values: CellValues = {};
  for (const [field, index] of sheet.columns) {
    try {
      Object.assign(values, { [field]: readCell(field, cells[index] ?? "", conventions) });
    } catch (error) {
      if (!(error instanceof BadValue)) throw error;
      faults.push({ field, message: error.message });
    }
  }

  const { key, sha256, status, revoked, org = defaultOrg, ...settings } = values;
  const digest = key === undefined ? sha256 : sha256Hex(key);
  // An issued key carries its id, which the gateway cannot work out from a digest. No other key leaves this machine.
  const issuedId = key && issuedKeyId(key);
  const secret = issuedId ? { key } : { sha256: digest };
  const identities = [digest, issuedId].filter((identity) => identity !== undefined);
  const keyFaults = faults.filter(({ field }) => field === "key" || field === "sha256");
  if (keyFaults.length === 0) keyFaults.push(...digestFaults(sha256, digest, sheet));

  const stoppedAs = revoked ? "revoked" : status;
  if (stoppedAs === "revoked" || stoppedAs === "suspended") {
    // No fault in another cell may keep the key alive.
    return { line, identities, request: { ...secret, status: stoppedAs }, isStopped: true, faults: keyFaults };
  }
  const request = { ...secret, status, org, ...settings } as ImportRow;
  if (faults.length === 0) faults.push(...keyFaults, ...nameFaults({ ...values, org }));
  if (faults.length === 0) faults.push(...(check(liveImportRow, request).faults ?? []));
  return { line, identities, request, isStopped: false, faults };
}

function* digestFaults(given: string | undefined, digest: string | undefined, { columns }: Sheet): Generator<Fault> {
  if (digest === undefined) yield { field: columns.has("key") ? "key" : "sha256", message: "is empty" };
  if (given !== undefined && given !== digest)
    yield { field: "sha256", message: "is not the SHA-256 of this row's key" };
}

function* nameFaults(values: CellValues): Generator<Fault> {
  const { key, org } = values;
  if (org === undefined) yield { field: "org", message: "is empty" };
  for (const field of ["name", "org"] as const) {
    if (key && values[field]?.includes(key))
      yield { field, message: "contains the key, and would be stored as plain text" };
  }
}

/** Where two rows disagree about a key, neither is used: an organization or a revocation cannot be corrected later. */
function markDuplicates(entries: readonly ImportEntry[]): void {
  const firstEntries = new Map<string, ImportEntry>();
  const clash = (line: number): string => `has the same key as line ${line}, with other settings`;
  for (const entry of entries) {
    const first = entry.identities.map((identity) => firstEntries.get(identity)).find(Boolean);
    if (!first) {
      for (const identity of entry.identities) firstEntries.set(identity, entry);
    } else if (isSameValue(first.request, entry.request)) {
      entry.faults.push({ field: "", message: `repeats line ${first.line}` });
    } else {
      entry.faults.push({ field: "", message: clash(first.line) });
      if (first.faults.length === 0) first.faults.push({ field: "", message: clash(entry.line) });
    }
  }
}
