import { BadValue } from "./bad-value.ts";

export type DecimalMark = "." | ",";

const MULTIPLIERS: Readonly<Record<string, number>> = { "": 1, k: 1e3, m: 1e6 };

/** Digits, perhaps in groups of three (or two, as in India); decimals that are all zero; a `k` or an `M`. */
const WHOLE_NUMBER = /^(\d+|[1-9]\d{0,2}([,. '’_])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,]0+|(?<=^\d+)[.,]0+)? ?([km]?)$/i;
const ONE_MARK = /^[1-9]\d{0,2}([.,])\d{3}$/;
const EXPONENT = /^\d(?:[.,]\d{1,14})?e\+\d{1,3}$/i;

/** Reads a whole number as people write one: `5000000`, `5,000,000`, `5 000 000`, `5000000.00` or `5M`. */
export function readCount(written: string, decimalMark: DecimalMark = "."): number {
  const text = written.normalize("NFKC").trim();
  assertNotRounded(text);
  const mark = ONE_MARK.exec(text)?.[1];
  if (mark === decimalMark) {
    throw new BadValue(`is ${text}, where "${mark}" may mark thousands or decimals; write digits alone`);
  }
  const [, digits, , suffix = ""] = WHOLE_NUMBER.exec(mark ? text.replace(mark, "") : text) ?? [];
  if (digits === undefined) throw new BadValue("must be a whole number, such as 5000");
  return Number(digits.replace(/\D/g, "")) * (MULTIPLIERS[suffix.toLowerCase()] ?? 1);
}

/** A token budget, where `null` is none. */
export function readBudget(written: string, decimalMark?: DecimalMark): number | null {
  if (/^(?:none|unlimited|no (?:limit|budget))$/i.test(written)) return null;
  if (!/\p{Nd}/u.test(written)) throw new BadValue('must be a number of tokens, or "none" for no budget');
  return readCount(written, decimalMark);
}

/** A spreadsheet saves a long number as it shows it, and the digits that it did not show are gone. */
export function assertNotRounded(text: string): void {
  if (EXPONENT.test(text)) {
    throw new BadValue(`is ${text}, which a spreadsheet may have rounded; export it again, with the column as text`);
  }
}
