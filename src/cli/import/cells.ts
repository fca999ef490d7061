import type { ImportRow } from "../../admin/requests.ts";
import { USED_FIELDS } from "../../core/key-import.ts";
import { named } from "../../core/limit.ts";
import { recordOf } from "../../core/measures.ts";
import { bareName } from "../../core/text.ts";
import { HOUR_MS } from "../../core/time.ts";
import type { DecimalMark } from "../../core/typed-count.ts";
import { listsAt } from "../../policy/setting-table.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { isPresentable, PRESENTABLE_RULE } from "../../wire/credentials.ts";
import { BadValue } from "../cli-error.ts";
import { assertNotRounded, readBudget, readCount } from "../input/numbers.ts";
import { AmbiguousDate, type DateOrder, readTime } from "../input/time.ts";
import { type Field, meaningsOf } from "./columns.ts";

/** Anything shorter is a label, such as "Total", and would be a key that anyone could guess. */
const SHORTEST_KEY_CHARS = 8;

const DATABASE_NULL = /^(?:null|\\N)$/i;
const SPREADSHEET_ERROR = /^(?:#(?:N\/A|NAME\?|REF!|VALUE!|DIV\/0!|NUM!|NULL!|ERROR!|SPILL!)|#{3,})$/;
const MASK = /\*{3}|\.{3}|[•…]|x{8}|redacted/i;
/** A spreadsheet keeps 15 digits of a number, and writes zeros for the rest. */
const TRUNCATED_NUMBER = /^\d{15}0+$/;
const PASSWORD_HASH = /^\$(?:2[abxy]|argon2\w*|scrypt|pbkdf2[\w-]*)\$/;

/** PostgreSQL and SQL Server put the first two before bytes in hex. */
const DIGEST_PREFIX = /^(?:\\x|0x(?=.{64}$)|sha-?256[:$=-])/i;
const HEX = /^[0-9a-f]{64}$/i;
/** 32 bytes leave two bits of the last character unused. */
const BASE64 = /^[\w+/-]{42}[AEIMQUYcgkosw048]=?$/;

type SheetStatus = "active" | "suspended" | "revoked";

const YES = "true t yes y 1";
const NO = "false f no n 0";

/**
 * The words of key tables and billing systems, without case, spaces or punctuation. A customer whose payment is still
 * being retried, or who has paid to the end of the period, is active. One who may come back is only suspended.
 */
const STATUS_OF_WORD = meaningsOf<SheetStatus>({
  active: `${YES} active enabled live valid paid trial trialing trialling intrial ontrial pastdue overdue graceperiod ingraceperiod nonrenewing pendingcancel pendingcancellation`,
  suspended: "suspended paused onhold unpaid incomplete pending future frozen locked halted",
  revoked: `${NO} revoked inactive disabled deactivated expired deleted archived blocked banned canceled cancelled incompleteexpired trialended ended terminated closed churned`,
});

/** What MySQL, Go, .NET and Unix store for a time that was never set. */
const ZERO_TIME = /^(?:0000-00-00|0001-01-01|1970-01-01)/;

/** A time without its zone is read as UTC, so one that has just passed can seem this far ahead. */
const LARGEST_ZONE_OFFSET_MS = 14 * HOUR_MS;

/** How one file writes its numbers and dates. */
export interface Conventions {
  readonly decimalMark: DecimalMark;
  readonly dateOrder: DateOrder | undefined;
}

type Settings = Omit<Extract<ImportRow, { org: string }>, "mode" | "status">;

export type CellValues = Partial<Settings & { mode: string; status: SheetStatus; revoked: boolean }>;

/** An empty cell in these columns says that the key has none, which clears what an earlier import set. */
const CLEARABLE: readonly Field[] = ["tier", "expiresAt"];

const READERS: { readonly [Name in Field]?: (cell: string, conventions: Conventions) => CellValues[Name] } = {
  key: readKey,
  sha256: readDigest,
  org: readIdentifier,
  name: (cell) => cell.normalize().replace(/[\t\n]+/g, " "),
  tier: (cell) => cell,
  mode: bareName,
  hourlyLimit: readNumber,
  ...recordOf(USED_FIELDS, () => readNumber),
  tokenBudget: (cell, { decimalMark }) => readBudget(cell, decimalMark),
  expiresAt: readExpiry,
  status: readStatus,
  revoked: readRevocation,
};

export function readCell(field: Field, cell: string, conventions: Conventions): CellValues[Field] {
  // A NULL budget may be the default one or none at all, so that one is left to be refused.
  if (cell === "" || (DATABASE_NULL.test(cell) && field !== "tokenBudget")) {
    return CLEARABLE.includes(field) ? null : undefined;
  }
  if (SPREADSHEET_ERROR.test(cell)) throw new BadValue(`is the spreadsheet error ${cell}`);
  const read = READERS[field];
  return read ? read(cell, conventions) : readList(field, cell);
}

function readList(field: Field, cell: string): CellValues[Field] {
  const value = named(listsAt("importRow"), field)?.read(cell);
  // One system's empty list of permissions allows nothing, and another's allows all.
  if (Array.isArray(value) && value.length === 0 && bareName(cell) !== "none") {
    throw new BadValue('is an empty list; write "any" or "none", or leave the cell empty');
  }
  return value as CellValues[Field];
}

function readNumber(cell: string, { decimalMark }: Conventions): number {
  return readCount(cell, decimalMark);
}

function readKey(cell: string): string {
  if (issuedKeyId(cell)) return cell;
  readIdentifier(cell);
  if (PASSWORD_HASH.test(cell)) throw new BadValue("is a salted hash; export the key itself, or its plain SHA-256");
  if (MASK.test(cell)) throw new BadValue("looks masked or cut short; export the whole key, or its SHA-256");
  if (cell.length < SHORTEST_KEY_CHARS) throw new BadValue(`has fewer than ${SHORTEST_KEY_CHARS} characters`);
  if (!isPresentable(cell)) throw new BadValue(PRESENTABLE_RULE);
  return cell;
}

function readDigest(cell: string): string {
  assertNotRounded(cell);
  const digest = digestIn(cell);
  if (!digest) throw new BadValue("must be the key's SHA-256, as 64 hex digits or in base64");
  return digest;
}

/** A SHA-256 in hex, base64 or base64url, as lower-case hex. */
export function digestIn(cell: string): string | undefined {
  const text = cell.replace(DIGEST_PREFIX, "");
  if (HEX.test(text)) return text.toLowerCase();
  return BASE64.test(text) ? Buffer.from(text, "base64").toString("hex") : undefined;
}

function readIdentifier(cell: string): string {
  assertNotRounded(cell);
  if (TRUNCATED_NUMBER.test(cell)) {
    throw new BadValue("has only zeros after its 15th digit, as a spreadsheet leaves a long number");
  }
  return cell;
}

function readExpiry(cell: string, { dateOrder }: Conventions): string | null {
  try {
    return /^(?:never|none|infinity)$/i.test(cell) ? null : readTime(cell, dateOrder);
  } catch (error) {
    throw error instanceof AmbiguousDate ? new BadValue(`${error.message}, or add --date-order dmy or mdy`) : error;
  }
}

function readStatus(cell: string): SheetStatus {
  // -1 is true in some databases, and deleted in others.
  const status = /^-\d/.test(cell) ? undefined : STATUS_OF_WORD.get(bareName(cell));
  if (status) return status;
  throw new BadValue('does not say whether the key is in use; write "active", "suspended" or "revoked"');
}

/** Reads a column such as `is_deleted` or `revoked_at`. */
function readRevocation(cell: string, { dateOrder }: Conventions): boolean {
  const word = bareName(cell);
  if (NO.split(" ").includes(word) || ZERO_TIME.test(cell)) return false;
  if (YES.split(" ").includes(word)) return true;
  if (!/\d{4}|\d[/.-]\d/.test(cell)) throw new BadValue('must be "yes", "no" or a date');
  if (isAhead(cell, dateOrder)) throw new BadValue("is in the future; give such a date as the key's expiry");
  return true;
}

function isAhead(cell: string, dateOrder: DateOrder | undefined): boolean {
  try {
    return Date.parse(readTime(cell, dateOrder)) > Date.now() + LARGEST_ZONE_OFFSET_MS;
  } catch (error) {
    if (error instanceof BadValue) return false;
    throw error;
  }
}
