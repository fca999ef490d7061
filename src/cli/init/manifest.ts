import * as z from "zod/mini";
import { CliError } from "../cli-error.ts";
import { readOwnFile } from "../own-package.ts";
import type { ProjectFile } from "./project-file.ts";

const WRANGLER_NEEDS_NODE = "22.19";

const section = z.optional(z.record(z.string(), z.unknown()));
const sections = { scripts: section, dependencies: section, devDependencies: section, allowScripts: section };
const manifestSchema = z.looseObject(sections);

export interface ManifestFacts {
  /** The names under which the scripts ended up. */
  readonly scripts: Readonly<Record<"dev" | "deploy", string>>;
  readonly dependsOnHeadgate: boolean;
}

/** Adds the scripts and packages that are missing. No entry that is there changes, nor the file's indentation. */
export function completeManifest(file: ProjectFile, wranglerFile: string): ManifestFacts {
  const manifest = parse(file.text);
  const dependsOn = (name: string): boolean => name in { ...manifest.dependencies, ...manifest.devDependencies };

  function add(section: keyof typeof sections, name: string, value: string | boolean): void {
    if (manifest[section]?.[name] !== undefined) return;
    manifest[section] = { ...manifest[section], [name]: value };
    if (section !== "allowScripts") file.added.push(section === "scripts" ? `the script ${name}` : name);
  }

  function addScript(verb: string): string {
    // Left to search, wrangler would prefer a parent folder's wrangler.json to this folder's wrangler.toml.
    const command = `wrangler ${verb} --config ${wranglerFile}`;
    const isFreeOrEquivalent = [command, `wrangler ${verb}`].includes(String(manifest.scripts?.[verb] ?? command));
    const name = isFreeOrEquivalent ? verb : `headgate:${verb}`;
    add("scripts", name, command);
    return name;
  }

  const scripts = { dev: addScript("dev"), deploy: addScript("deploy") };
  // The versions that this release was tested with.
  const { peerDependencies, devDependencies: tested } = JSON.parse(readOwnFile("package.json"));
  if (!dependsOn("hono")) add("dependencies", "hono", peerDependencies.hono);
  if (!dependsOn("wrangler")) {
    add("devDependencies", "wrangler", tested.wrangler);
    add("allowScripts", "esbuild", true);
    add("allowScripts", "workerd", true);
  }
  const isNodeTooOld = process.versions.node.localeCompare(WRANGLER_NEEDS_NODE, "en", { numeric: true }) < 0;
  if (isNodeTooOld && !dependsOn("node")) {
    // npm scripts and npx run on the project's own Node, if it has one.
    add("devDependencies", "node", tested.node);
    add("allowScripts", "node", true);
  }

  if (file.added.length > 0) file.text = file.withOwnLineEnds(formatLike(file.text, manifest));
  return { scripts, dependsOnHeadgate: dependsOn("headgate") };
}

function parse(text: string): z.output<typeof manifestSchema> {
  let json: unknown;
  try {
    json = JSON.parse(text.trim());
  } catch (error) {
    throw new CliError(`package.json is not valid JSON, so nothing was changed. ${(error as Error).message}`);
  }
  const issue = manifestSchema.safeParse(json).error?.issues[0];
  if (issue)
    throw new CliError(`${["package.json", ...issue.path].join(": ")} must be an object. Nothing was changed.`);
  // Zod's copy would have its keys in another order.
  return json as z.output<typeof manifestSchema>;
}

function formatLike(original: string, manifest: object): string {
  const byteOrderMark = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  const indent = original.match(/^[ \t]+(?=")/m)?.[0] ?? "  ";
  return `${byteOrderMark}${JSON.stringify(manifest, null, indent)}\n`;
}
