import { MEASURES } from "../../core/measures.ts";
import { parseAmount, parsePrice } from "../../core/typed-count.ts";
import { BadValue } from "./bad-value.ts";

/** A shell reads `$50` as its variable `$5` and a 0. Nobody else starts an amount as these do, and 0 cuts a customer off. */
const SHELL_REMAINS = /^(?:[.,]\d|0\d|0(?:[.,]0*)?[kmb]?$|0,)/i;

const TYPED_UNITS = Object.values(MEASURES).map(({ words }) => words.typedUnit);

/** A count or dollars, with or without its unit. */
export function amount(text: string): number {
  return readAmount(text, parseAmount);
}

export function price(text: string): number {
  return readAmount(text, parsePrice);
}

function readAmount(text: string, parse: typeof parseAmount): number {
  if (SHELL_REMAINS.test(text)) {
    const zeros = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(TYPED_UNITS.map((unit) => `0${unit}`));
    throw new BadValue(
      `is ${text}, which is what a shell leaves of an unquoted amount such as $50 or $1.50. Leave out the $; for zero, write ${zeros}`,
    );
  }
  const value = parse(text.replace(new RegExp(` ?(?!usd)(?:${TYPED_UNITS.join("|")})$`, "i"), ""));
  if (value === "ambiguous")
    throw new BadValue(
      `is ${text}, where the punctuation may mark thousands or decimals; write digits alone, or ${text}usd for dollars`,
    );
  if (value === "invalid") throw new BadValue("must be a number, such as 5000, 1.5k or 12.50");
  return value;
}
