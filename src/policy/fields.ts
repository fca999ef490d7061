import * as z from "zod/mini";
import { MODES } from "../core/controls.ts";
import { thousands } from "../core/text.ts";

/** Field types that the policy and the admin API share. Each error message reads on from the field's path. */

export function wholeNumber(least: number, most: number): z.ZodMiniInt {
  const error = `must be a whole number from ${thousands(least)} to ${thousands(most)}`;
  return z.int({ error, abort: true }).check(z.gte(least, { error }), z.lte(most, { error }));
}

export function oneOf<const Values extends readonly string[]>(
  values: Values,
): z.ZodMiniEnum<{ [Value in Values[number]]: Value }> {
  return z.enum(values, { error: `must be one of ${values.map((value) => `"${value}"`).join(", ")}` });
}

export function matching(pattern: RegExp, expectation: string): z.ZodMiniString<string> {
  const error = `must be ${expectation}`;
  return z.string({ error }).check(z.regex(pattern, { error }));
}

export const burst = wholeNumber(1, 1_000_000_000);
export const perMinute = wholeNumber(1, 1_000_000_000);
export const hourlyLimit = wholeNumber(1, 1_000_000);
export const tokenCount = wholeNumber(0, 10_000_000_000_000);
export const capSize = wholeNumber(0, 10_000);
export const mode = oneOf(MODES);

/** Family and tier names go into object names, headers and log lines as they are. */
export const shortName = matching(
  /^[A-Za-z][\w-]{0,63}$/,
  "a name of up to 64 letters, digits, - and _ that starts with a letter",
);
