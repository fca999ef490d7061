import * as z from "zod/mini";
import { type Position, SECTIONS, type Section } from "../../core/backup.ts";
import { type DatedUsage, UNUSED_DAY } from "../../core/day-usage.ts";
import { isoTime } from "../../core/time.ts";
import { sharesOf } from "../../core/usage-shares.ts";
import type { ReceiptPage } from "../../objects/key/receipts.ts";
import type { BackupRow } from "../../objects/registry/backup-pages.ts";
import type { SnapshotPart } from "../../objects/snapshot.ts";
import type { Problem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { receiptsKeptFromMs } from "../billing/receipts.ts";
import { defineOperation } from "../operation.ts";
import { badCursor, inGroups, nextCursor } from "../paging.ts";
import { conflict } from "../problems.ts";
import { readJson } from "../requests.ts";
import { BACKUP_VERSION, lineOf } from "./format.ts";

/** Each may be an object call, and a request on the free plan may make 1,000. */
const PAGE_ROWS = 500;
const KEYS_A_PAGE = 400;
const PAGE_CHARS = 2 ** 22;
const OBJECTS_AT_ONCE = 25;
const RECEIPTS_A_LINE = 200;

/** A larger object is asked again by itself, so that a group of them cannot fill the memory. */
const GROUPED_CHARS = 2 ** 19;

const OBJECT_SECTIONS: readonly Section[] = ["org", "caller", "key"];

const exportRequest = z.strictObject({
  cursor: z.optional(z.string().check(z.maxLength(8192))),
  receipts: z.optional(z.boolean()).check(z.describe("Whether the receipts follow the rest. Send it with each page")),
});

const exportPage = z.object({
  lines: z.array(z.string()).check(z.describe("The next lines of the file. The first page has only its header")),
  objects: z.int().check(z.describe("How many keys and organizations are on this page")),
  totalObjects: z.optional(z.int()).check(z.describe("On the first page, how many there are in all")),
  nextCursor,
});

export type ExportPage = z.output<typeof exportPage>;

const WITH_RECEIPTS = [...SECTIONS, "receipts"] as const;

/** It starts with how many erasures there had been when the export began. */
const cursorFields = z.tuple([z.int(), z.enum(WITH_RECEIPTS), z.array(z.union([z.string(), z.number()]))]);

interface Page {
  readonly lines: string[];
  readonly objects?: number;
  /** Those that its keys name. */
  readonly orgs?: string[];
  /** Where its section goes on, if it does. */
  readonly rest?: Position;
}

const beingErased = conflict("An organization is being erased, and a backup would keep part of it.", "Try again soon.");
const erasedMeanwhile = conflict(
  "An organization was erased during this export, and the backup could bring it back.",
  "Start the export again.",
);

export const exportBackup = defineOperation({
  route: "POST /export",
  summary: "Read the next lines of a backup",
  role: "owner",
  input: exportRequest,
  output: exportPage,
  async run(admin, { cursor, receipts }) {
    if (cursor === undefined) return firstPage(admin);
    const place = readJson(cursorFields, cursor);
    if (!place) return badCursor;
    const [erasures, section, after] = place;
    // The first page gives nothing away, and may only have been read for its count.
    if (section === SECTIONS[0] && after.length === 0)
      await admin.audit("backup.export", "", { details: { receipts } });
    const reading = section === "receipts" ? receiptsPage(admin, after) : sectionPage(admin, section, after);
    const { lines, objects = 0, orgs = [], rest } = await reading;
    if (!(await admin.registry((registry) => registry.continueExport(erasures, orgs)))) return erasedMeanwhile;
    const next = rest ? section : (receipts ? WITH_RECEIPTS : SECTIONS)[WITH_RECEIPTS.indexOf(section) + 1];
    return { lines, objects, nextCursor: next ? JSON.stringify([erasures, next, rest ?? []]) : null };
  },
});

async function firstPage(admin: Admin): Promise<ExportPage | Problem> {
  const begun = await admin.registry((registry) => registry.beginExport());
  if (!begun) return beingErased;
  const header = lineOf({ type: "headgate-backup", version: BACKUP_VERSION, startedAt: isoTime(Date.now()) });
  const nextCursor = JSON.stringify([begun.erasures, SECTIONS[0], []]);
  return { lines: [header], objects: 0, totalObjects: begun.orgs + begun.keys, nextCursor };
}

async function sectionPage(admin: Admin, section: Section, after: Position): Promise<Page> {
  const rows = await admin.registry((registry) => registry.backupPage(section, after, PAGE_ROWS));
  const [lines, orgs]: [string[], string[]] = [[], []];
  let [taken, chars] = [0, 0];
  const read = inGroups(rows, OBJECTS_AT_ONCE, (row) => partsOf(admin, section, row, GROUPED_CHARS));
  for await (const [row, ifSmall] of read) {
    const parts = ifSmall ?? (await partsOf(admin, section, row, Number.POSITIVE_INFINITY)) ?? [];
    const ofRow = parts.map((part) => lineOf({ type: section, ...row.members, ...part }));
    lines.push(...ofRow);
    orgs.push(...parts.flatMap(orgsNamedIn));
    taken++;
    chars += ofRow.reduce((sum, line) => sum + line.length, 0);
    if (chars >= PAGE_CHARS) break;
  }
  const last = taken < rows.length || rows.length === PAGE_ROWS ? rows[taken - 1] : undefined;
  return { lines, objects: OBJECT_SECTIONS.includes(section) ? taken : 0, orgs, rest: last?.position };
}

/** A key's organization, and those of its latest day. Only these can be new since the export began. */
function orgsNamedIn({ rows = {} }: Partial<SnapshotPart>): string[] {
  type Named = { org?: string };
  type KeyRows = { record?: Named; membership?: Named; latest?: { heads: { day?: DatedUsage } } };
  const { record, membership, latest } = rows as KeyRows;
  return [record, membership, ...sharesOf(latest?.heads.day?.[1] ?? UNUSED_DAY)].flatMap((row) => row?.org ?? []);
}

/** A row that names an object has a line for each part of that object's snapshot. */
async function partsOf(
  admin: Admin,
  section: Section,
  { members }: BackupRow,
  mostChars: number,
): Promise<Partial<SnapshotPart>[] | undefined> {
  if (!OBJECT_SECTIONS.includes(section)) return [{}];
  return section === "org"
    ? admin.org(String(members.org), (organization) => organization.snapshot(mostChars))
    : admin.key(String(members.id), (key) => key.snapshot(mostChars));
}

/** `after` has the last key that is done, and then perhaps the last id that was taken of the next. */
async function receiptsPage(admin: Admin, after: Position): Promise<Page> {
  const [afterKey = "", partKey, partId] = after.map(String);
  const { ids, left } = await admin.registry((registry) => registry.usageSenders(undefined, afterKey, KEYS_A_PAGE));
  const query = { fromMs: receiptsKeptFromMs(admin), untilMs: Number.MAX_SAFE_INTEGER, limit: RECEIPTS_A_LINE };
  const read = (id: string, before = id === partKey ? partId : undefined): Promise<ReceiptPage> =>
    admin.key(id, (key) => key.receipts({ ...query, before }));

  const lines: string[] = [];
  let [chars, doneKey] = [0, afterKey];
  for await (const [id, first] of inGroups(ids, OBJECTS_AT_ONCE, read)) {
    for (let page = first; page.receipts.length > 0; page = await read(id, page.last)) {
      const line = lineOf({ type: "receipts", id, receipts: page.receipts });
      lines.push(line);
      chars += line.length;
      if (chars >= PAGE_CHARS) return { lines, rest: page.last ? [doneKey, id, page.last] : [id] };
      if (!page.last) break;
    }
    doneKey = id;
  }
  return { lines, rest: left > 0 ? [doneKey] : undefined };
}
