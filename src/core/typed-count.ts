export type DecimalMark = "." | ",";

type Typed = number | "ambiguous" | "invalid";

const POWERS: Readonly<Record<string, number>> = { "": 0, k: 3, m: 6, b: 9 };

/** Digits, perhaps in groups of three (or two, as in India); decimals; and a `k`, an `M` or a `B`. */
const NUMBER = /^(?=.*\d)((?!\d+\.\d+\D*$)[1-9]\d{0,2}([,. '’_])(?:\d{2,3}\2)*\d{3}|\d*)(?:([.,])(\d+))? ?([kmb]?)$/i;

/** One mark, which reads as well for thousands as for decimals, by the mark that decimals are known to have. */
const AMBIGUOUS: Readonly<Record<DecimalMark, RegExp>> = {
  ".": /^[1-9]\d{0,2}(?:\.\d{3}|(?:\.\d\d0|,00) ?[kmb]?)$/i,
  ",": /^[1-9]\d{0,2},\d{3} ?[kmb]?$/i,
};

/** Reads a whole number as people type one: `5000000`, `5,000,000`, `5 000 000`, `5000000.00`, `5M` or `7.5M`. */
export function parseCount(typed: string, decimalMark: DecimalMark = "."): Typed {
  const text = typed.normalize("NFKC").trim();
  if (AMBIGUOUS[decimalMark].test(text)) return "ambiguous";
  return parseNumber(decimalMark === "." ? text : text.replace(/[.,]/g, (mark) => (mark === "." ? "," : ".")), 0);
}

/** Reads a count, or dollars as people type them: `0.25`, `$1,250.50` or `1.5k`. With `$` or `usd`, a point is decimal. */
export function parseAmount(typed: string): Typed {
  return parseDecimal(typed, 6);
}

/** The price of one request or unit can be less than a micro-dollar. */
export function parsePrice(typed: string): Typed {
  return parseDecimal(typed, 20);
}

function parseDecimal(typed: string, mostDecimals: number): Typed {
  const text = typed.normalize("NFKC").trim();
  const bare = text.replace(/^(?:US)?\$ ?| ?usd$/gi, "");
  return bare === text && AMBIGUOUS["."].test(text) ? "ambiguous" : parseNumber(bare, mostDecimals);
}

/** Decimals after a comma are taken only if they are all zero, since they may be a group that lost a digit. */
function parseNumber(text: string, mostDecimals: number): Typed {
  const [, whole, groupMark, mark, decimals = "", suffix = ""] = NUMBER.exec(text) ?? [];
  const [fraction, power] = [decimals.replace(/0+$/, ""), POWERS[suffix.toLowerCase()] ?? 0];
  const isMarkWrong = mark !== undefined && (mark === groupMark || (mark === "," && fraction !== ""));
  if (whole === undefined || isMarkWrong || fraction.length > power + mostDecimals) return "invalid";
  // Multiplying would make 1.1k a little more than 1,100.
  return Number(`0${whole.replace(/\D/g, "")}.${fraction}e${power}`);
}
