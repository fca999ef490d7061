import { join } from "node:path";
import { build } from "esbuild";

export const ROOT = join(import.meta.dirname, "../../..");

/** A Worker's entry: a file, or TypeScript source. Relative paths start at the repository's root. */
export type Entry = { file: string } | { source: string };

export async function bundle(entry: Entry): Promise<string> {
  const { outputFiles } = await build({
    ...("file" in entry
      ? { entryPoints: [entry.file] }
      : { stdin: { contents: entry.source, resolveDir: ROOT, loader: "ts" } }),
    absWorkingDir: ROOT,
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    logLevel: "silent",
  });
  return outputFiles.map((file) => file.text).join("");
}
