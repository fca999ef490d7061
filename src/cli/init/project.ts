import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { readOwnFile } from "../own-package.ts";
import { ignoreLocalFiles, saveLocalSecrets } from "./local-secrets.ts";
import { completeManifest, type ManifestFacts } from "./manifest.ts";
import { ProjectFile } from "./project-file.ts";
import { completeWrangler, WORKER_ENTRY, WORKER_FILE, WRANGLER_FILES, workerName } from "./worker-files.ts";

/**
 * `--origin` sets a starter's `variables`, and one with ORIGIN_URL has nowhere to send a request without it. On
 * `firstPath` a new key shows its limits.
 */
export const PRESETS = {
  rest: { variables: ["ORIGIN_URL"], secrets: [], firstPath: "/" },
  metered: { variables: ["ORIGIN_URL"], secrets: [], firstPath: "/v1/health" },
  llm: {
    variables: ["OPENAI_URL", "ANTHROPIC_URL", "GEMINI_URL"],
    secrets: ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"],
    firstPath: "/v1/health",
  },
};

export interface InitOptions {
  readonly origin?: string;
  readonly preset: keyof typeof PRESETS;
  readonly env?: string;
}

export interface Project extends Pick<ManifestFacts, "scripts"> {
  readonly files: readonly ProjectFile[];
  /** What is left for the user to do by hand. */
  readonly chores: readonly string[];
}

/** Gives `folder` what it lacks to be a gateway. */
export function completeProject(folder: string, { origin, preset, env }: InitOptions): Project {
  const { variables, secrets } = PRESETS[preset];
  const name = workerName(basename(folder));
  const starter = readOwnFile(`examples/${preset}/headgate.config.ts`);
  const has = (file: string): boolean => existsSync(join(folder, file));
  const wrangler = new ProjectFile(folder, WRANGLER_FILES.find(has) ?? "wrangler.toml");
  const policy = new ProjectFile(folder, "headgate.config.ts", starter);
  const entry = new ProjectFile(folder, WORKER_FILE, WORKER_ENTRY);
  const manifest = new ProjectFile(folder, "package.json", JSON.stringify({ name, private: true, type: "module" }));
  const [gitignore, devVars] = [new ProjectFile(folder, ".gitignore"), new ProjectFile(folder, ".dev.vars")];

  const vars = origin ? Object.fromEntries(variables.map((variable) => [variable, origin])) : {};
  const { scripts, dependsOnHeadgate } = completeManifest(manifest, wrangler.name);
  const needsOrigin = variables.includes("ORIGIN_URL");
  const hasOrigin = (origin && !env) || /^[^#]*?\bORIGIN(_URL)?\b/m.test(wrangler.text);
  const chores = [
    !dependsOnHeadgate && "Add Headgate to this project: npm install <its tarball or git URL>",
    ...completeWrangler(wrangler, { name, vars: env ? {} : vars }, env ? { name: env, vars } : undefined),
    needsOrigin && !hasOrigin && `Set ORIGIN_URL in ${wrangler.name} to the address of your API.`,
    needsOrigin && env && !origin && `Give the environment ${env} an ORIGIN_URL of its own.`,
    !entry.text.includes("headgate") && `${entry.name} does not use Headgate. A gateway's entry is:\n\n${WORKER_ENTRY}`,
    policy.text !== starter &&
      `${policy.name} differs from the ${preset} starter, which is in node_modules/headgate/examples/${preset}.`,
    secrets.length > 0 && `Fill in ${new Intl.ListFormat("en").format(secrets)} in ${devVars.name}.`,
    !has(devVars.name) &&
      has(".env") &&
      `Wrangler now reads ${devVars.name} in place of .env. Copy over what the Worker needs.`,
  ];

  ignoreLocalFiles(gitignore);
  const files = [wrangler, policy, entry, manifest, gitignore];
  for (const file of files) file.save();
  // After .gitignore, so that the token is never there to be committed.
  saveLocalSecrets(devVars, secrets);
  return { files: [...files, devVars], chores: chores.flatMap((chore) => chore || []), scripts };
}
