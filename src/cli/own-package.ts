import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Reads a file that ships with Headgate. `src` and `dist` lie equally deep, so one path serves both. */
export function readOwnFile(path: string): string {
  return readFileSync(join(import.meta.dirname, "../..", path), "utf8");
}

/** The versions that this release was tested with. */
export function testedVersions(): Record<"hono" | "node" | "wrangler", string> {
  const { peerDependencies, devDependencies } = JSON.parse(readOwnFile("package.json"));
  return { hono: peerDependencies.hono, node: devDependencies.node, wrangler: devDependencies.wrangler };
}
