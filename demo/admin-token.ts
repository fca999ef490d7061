import { parseEnv } from "node:util";
import { saveLocalSecrets } from "../src/cli/init/local-secrets.ts";
import { ProjectFile } from "../src/cli/init/project-file.ts";

/** Returns the ADMIN_TOKEN in the folder's `.dev.vars`, adding a random one if it has none. */
export function ensureAdminToken(folder: string): string {
  const file = new ProjectFile(folder, ".dev.vars");
  saveLocalSecrets(file, []);
  return parseEnv(file.text.trim()).ADMIN_TOKEN ?? "";
}
