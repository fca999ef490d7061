import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";

/** Returns the ADMIN_TOKEN in wrangler's file of local secrets, adding a random one if it has none. */
export function ensureAdminToken(file: string): string {
  const text = new TextDecoder().decode(readOrCreate(file));
  const existing = parseEnv(text).ADMIN_TOKEN;
  if (existing) return existing;

  const token = randomBytes(32).toString("base64url");
  appendFileSync(file, `${text === "" || text.endsWith("\n") ? "" : "\n"}ADMIN_TOKEN=${token}\n`);
  return token;
}

function readOrCreate(file: string): Buffer {
  appendFileSync(file, "", { mode: 0o600 });
  return readFileSync(file);
}
