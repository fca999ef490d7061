import { createReadStream } from "node:fs";
import { CliError } from "../cli-error.ts";

const MAX_FILE_MIB = 64;

/** Reads a file, or standard input for `-`, without its byte order mark and with `\n` for every line end. */
export async function readText(path: string, encoding = "utf-8"): Promise<string> {
  const bytes = await readBytes(path);
  try {
    return new TextDecoder(encoding, { fatal: true, ignoreBOM: false }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new CliError(`${path} is not ${encoding} text. Save it as UTF-8; in a spreadsheet, as "CSV UTF-8".`);
  }
}

async function readBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  try {
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      sizeBytes += chunk.length;
      if (sizeBytes > MAX_FILE_MIB * 2 ** 20) throw new Error(`it is larger than ${MAX_FILE_MIB} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new CliError(`Cannot read ${path}: ${(error as Error).message}.`, "usage");
  }
  return Buffer.concat(chunks);
}
