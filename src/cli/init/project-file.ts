import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CliError } from "../cli-error.ts";

/** A file of the project, and what is to become of it. All are edited before any is saved, so bad input leaves nothing behind. */
export class ProjectFile {
  readonly name: string;
  /** `undefined` if it does not exist. */
  readonly found: string | undefined;
  text: string;
  /** What it has gained, in words. */
  readonly added: string[] = [];
  readonly #path: string;

  constructor(folder: string, name: string, ifMissing = "") {
    this.name = name;
    this.#path = join(folder, name);
    try {
      this.found = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(this.#path));
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code !== "ENOENT")
        throw new CliError(`${name} cannot be read as UTF-8 text, so nothing was changed. ${message}`);
    }
    this.text = this.found ?? ifMissing;
  }

  get outcome(): string {
    if (this.found === undefined) return `Created  ${this.name}`;
    return this.text === this.found ? `Kept     ${this.name}` : `Added to ${this.name}: ${this.added.join(", ")}`;
  }

  withOwnLineEnds(text: string): string {
    return this.found?.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
  }

  append(lines: string, inWords = lines): void {
    const separator = this.text === "" || this.text.endsWith("\n") ? "" : "\n";
    this.text += this.withOwnLineEnds(`${separator}${lines}\n`);
    this.added.push(inWords);
  }

  save(mode = 0o666): void {
    if (this.text === this.found) return;
    try {
      mkdirSync(dirname(this.#path), { recursive: true });
      writeFileSync(this.#path, this.text, { flag: this.found === undefined ? "wx" : "w", mode });
    } catch (error) {
      throw new CliError(`${this.name} cannot be written: ${(error as Error).message}. Fix that and run init again.`);
    }
  }
}
