import { randomBytes } from "node:crypto";
import { parseEnv } from "node:util";
import type { ProjectFile } from "./project-file.ts";

const IGNORED = ["node_modules/", ".wrangler/", ".dev.vars*"];

/** Gives wrangler's file of local secrets a random admin token, and an empty line to fill in for each of `secrets`. */
export function saveLocalSecrets(file: ProjectFile, secrets: readonly string[]): void {
  const present = parseEnv(file.text.trim());
  for (const name of secrets) if (!(name in present)) file.append(`${name}=`, name);
  if (!present.ADMIN_TOKEN) file.append(`ADMIN_TOKEN=${randomBytes(32).toString("base64url")}`, "ADMIN_TOKEN");
  file.save(0o600);
}

export function ignoreLocalFiles(gitignore: ProjectFile): void {
  const present = new Set(gitignore.text.split("\n").map((line) => line.trim()));
  const missing = IGNORED.filter((pattern) => !present.has(pattern) && !present.has(pattern.replace(/\/$/, "")));
  for (const pattern of missing) gitignore.append(pattern);
}
