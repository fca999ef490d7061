import { randomBytes } from "node:crypto";
import { parseEnv } from "node:util";
import { appendLines, type Change, type ProjectFile } from "./changes.ts";

const IGNORED = ["node_modules/", ".wrangler/", ".dev.vars*"];

/** Gives wrangler's file of local secrets a random admin token, and an empty line to fill in for each of `secrets`. */
export function addLocalSecrets(file: ProjectFile, secrets: readonly string[]): Change {
  const present = parseEnv((file.text ?? "").trim());
  const lines = new Map(secrets.filter((name) => !(name in present)).map((name) => [name, `${name}=`]));
  if (!present.ADMIN_TOKEN) lines.set("ADMIN_TOKEN", `ADMIN_TOKEN=${randomBytes(32).toString("base64url")}`);
  return { ...appendLines(file, [...lines.values()]), added: [...lines.keys()], isSecret: true };
}

export function ignoreLocalFiles(gitignore: ProjectFile): Change {
  const present = new Set(gitignore.text?.split("\n").map((line) => line.trim()));
  const missing = IGNORED.filter((pattern) => !present.has(pattern) && !present.has(pattern.replace(/\/$/, "")));
  return appendLines(gitignore, missing);
}
