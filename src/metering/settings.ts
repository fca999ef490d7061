import type { JsonScalar, JsonSpan } from "./json-scan.ts";

/**
 * An option of a request, by the names that it goes under. Parsers disagree about bodies that repeat a key (the first
 * wins, or the last, or they merge) or change its case (Go ignores case), so a setting is believed only if it holds
 * under every reading, and is written so that it does.
 */
export interface Setting {
  /** The member of the root that holds it, if the root does not hold it itself. */
  readonly within?: readonly [string, ...string[]];
  readonly names: readonly [string, ...string[]];
}

/** A value in a request body, with those of its members that are settings. */
export interface Field {
  readonly key: string;
  readonly value: JsonScalar | undefined;
  readonly span: JsonSpan;
  readonly fields: readonly Field[];
}

/** Text that takes the place of the bytes from `start` to `end`. */
export interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

/** Going through upper case also folds the long s, as Go does. */
export function foldCase(key: string): string {
  return key.toUpperCase().toLowerCase();
}

/** Every field that some parser could take for the setting. */
export function fieldsOf(root: Field, setting: Setting): Field[] {
  return holdersOf(root, setting).flatMap((holder) => fieldsNamed(holder, setting.names));
}

/** Whether every parser finds a value for the setting, null being none. */
export function isGiven(root: Field, setting: Setting): boolean {
  const givesValue = (holder: Field, name: string): boolean =>
    hasKey(holder, [name]) && fieldsNamed(holder, [name]).every(({ value }) => value !== null);
  return (
    (!setting.within || hasKey(root, setting.within)) &&
    holdersOf(root, setting).every((holder) => setting.names.some((name) => givesValue(holder, name)))
  );
}

/** Edits that add the setting wherever a parser could miss it. */
export function addWhereMissing(root: Field, setting: Setting, value: JsonScalar): Edit[] {
  const member = `"${setting.names[0]}":${value}`;
  const edits = holdersOf(root, setting)
    .filter((holder) => !hasKey(holder, setting.names))
    .map((holder) => (holder.span.kind === "object" ? prepend(holder, member) : replace(holder, `{${member}}`)));
  if (setting.within && !hasKey(root, setting.within)) edits.push(prepend(root, `"${setting.within[0]}":{${member}}`));
  return edits;
}

export function replace({ span }: Field, text: string): Edit {
  return { start: span.start, end: span.end, text };
}

/** The edited body, as views of the original between the new pieces. */
export function applyEdits(body: Uint8Array, edits: readonly Edit[]): Uint8Array[] {
  if (edits.length === 0) return [body];
  const encoder = new TextEncoder();
  const pieces: Uint8Array[] = [];
  let copiedBytes = 0;
  for (const { start, end, text } of edits.toSorted((a, b) => a.start - b.start)) {
    pieces.push(body.subarray(copiedBytes, start), encoder.encode(text));
    copiedBytes = end;
  }
  return [...pieces, body.subarray(copiedBytes)];
}

function prepend({ span }: Field, member: string): Edit {
  return { start: span.start + 1, end: span.start + 1, text: span.size > 0 ? `${member},` : member };
}

function holdersOf(root: Field, { within }: Setting): Field[] {
  return within ? fieldsNamed(root, within) : [root];
}

function fieldsNamed(holder: Field, names: readonly string[]): Field[] {
  return holder.fields.filter(({ key }) => names.some((name) => foldCase(name) === foldCase(key)));
}

function hasKey(holder: Field, names: readonly string[]): boolean {
  return holder.fields.some(({ key }) => names.includes(key));
}
