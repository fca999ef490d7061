/** Everything that the CLI prints passes through here, so that no name can move the cursor or reorder a line. */

const ACTIVE_CHARACTERS = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Spells out the characters that a terminal would obey. */
export function inert(text: string): string {
  return text.replace(ACTIVE_CHARACTERS, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A command's result, on standard output. */
export function print(lines: readonly string[]): void {
  process.stdout.write(lines.map((line) => `${inert(line)}\n`).join(""));
}

/** A remark for the person, on standard error, where it stays out of a pipe. */
export function remark(lines: string | readonly string[]): void {
  for (const line of [lines].flat()) process.stderr.write(`${inert(line)}\n`);
}

/** Prints `value` as JSON for a script, or as `describe` puts it for a person. */
export function report<Value>(
  value: Value,
  { json }: { readonly json?: boolean },
  describe: (value: Value) => readonly string[],
): void {
  // The escapes of `inert` are JSON's own, so the value is unchanged.
  print(json ? JSON.stringify(value, null, 2).split("\n") : describe(value));
}

/** Rewrites one line on a terminal, and adds a line to a log. */
export function progress(line: string, isLast: boolean): void {
  process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${line}${isLast ? "\n" : ""}` : `${line}\n`);
}
