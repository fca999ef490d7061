import type { ByteRange, JsonScalar, JsonSpan } from "../scan/json.ts";

/**
 * An option of a request: for each step down from the root, the names that it goes under, the usual one first.
 * Parsers disagree about bodies that repeat a key (the first wins, or the last, or they merge) or change its case (Go
 * ignores case), so a setting is believed only if it holds under every reading, and is written so that it does.
 */
export type BodySetting = readonly (readonly string[])[];

/** A value in a request body, with those of its members that are settings. */
export interface BodyField {
  readonly key: string;
  readonly foldedKey: string;
  readonly value: JsonScalar;
  readonly span: JsonSpan;
  readonly fields: readonly BodyField[];
}

/** Text that takes the place of the bytes from `start` to `end`. */
export interface BodyEdit extends ByteRange {
  readonly text: string;
}

export function fieldOf(key: string, value: JsonScalar, span: JsonSpan, fields: readonly BodyField[] = []): BodyField {
  return { key, foldedKey: foldCase(key), value, span, fields };
}

/** Going through upper case also folds the long s, as Go does. */
export function foldCase(key: string): string {
  return /^[a-z_]*$/.test(key) ? key : key.toUpperCase().toLowerCase();
}

/** All the names in some settings, with their case folded. */
export function namesIn(settings: readonly BodySetting[]): ReadonlySet<string> {
  return new Set(settings.flat(2).map(foldCase));
}

/**
 * @example
 * settingAt("options.num_predict"); // [["options"], ["num_predict"]]
 */
export function settingAt(dottedPath: string): BodySetting {
  return dottedPath.split(".").map((name) => [name]);
}

/** Every field that some parser could take for the setting. */
export function fieldsAt(root: BodyField, ...settings: readonly BodySetting[]): BodyField[] {
  const found: BodyField[] = [];
  for (const setting of settings) gather(found, root, setting, 0);
  return found;
}

function gather(found: BodyField[], holder: BodyField, setting: BodySetting, depth: number): void {
  const names = setting[depth];
  if (!names) found.push(holder);
  else for (const field of holder.fields) if (isNamed(field, names)) gather(found, field, setting, depth + 1);
}

export function valuesAt(root: BodyField, ...settings: readonly BodySetting[]): JsonScalar[] {
  return fieldsAt(root, ...settings).map(({ value }) => value);
}

/** Whether every parser finds a value for the setting, null being none. */
export function isGiven(holder: BodyField, [names = [], ...rest]: BodySetting): boolean {
  if (rest.length > 0)
    return hasKey(holder, names) && fieldsNamed(holder, names).every((field) => isGiven(field, rest));
  return names.some(
    (name) => hasKey(holder, [name]) && fieldsNamed(holder, [name]).every(({ value }) => value !== null),
  );
}

/** Edits that add the setting wherever a parser could miss it. */
export function addWhereMissing(holder: BodyField, setting: BodySetting, value: JsonScalar): BodyEdit[] {
  const [names, ...rest] = setting;
  if (!names) return [];
  const object = setting.reduceRight((inner, [name]) => `{${JSON.stringify(name)}:${inner}}`, String(value));
  if (holder.span.kind !== "object") return [replace(holder, object)];
  const edits = fieldsNamed(holder, names).flatMap((field) => addWhereMissing(field, rest, value));
  return hasKey(holder, names) ? edits : [...edits, prepend(holder, object.slice(1, -1))];
}

export function replace({ span }: BodyField, text: string): BodyEdit {
  return { start: span.start, end: span.end, text };
}

/** The edited body, as views of the original between the new pieces. */
export function applyEdits(body: Uint8Array, edits: readonly BodyEdit[]): Uint8Array[] {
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

function prepend({ span }: BodyField, member: string): BodyEdit {
  return { start: span.start + 1, end: span.start + 1, text: span.size > 0 ? `${member},` : member };
}

function fieldsNamed(holder: BodyField, names: readonly string[]): BodyField[] {
  return holder.fields.filter((field) => isNamed(field, names));
}

function isNamed({ foldedKey }: BodyField, names: readonly string[]): boolean {
  for (const name of names) if (name.length === foldedKey.length && foldCase(name) === foldedKey) return true;
  return false;
}

function hasKey(holder: BodyField, names: readonly string[]): boolean {
  return holder.fields.some(({ key }) => names.includes(key));
}
