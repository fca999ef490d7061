import { randomInt } from "node:crypto";
import stripJsonComments from "strip-json-comments";
import type { ProjectFile } from "./project-file.ts";

const CLASSES = ["Bucket", "Key", "Organization", "Registry", "Replay"];
const BINDINGS = CLASSES.map((name) => ({ name: `HEADGATE_${name.toUpperCase()}`, class_name: name }));
const THROTTLE = { name: "HEADGATE_ADDRESS_THROTTLE", simple: { limit: 3000, period: 10 } };
const MIGRATION = { tag: "headgate-v1", new_sqlite_classes: CLASSES };
const COMPATIBILITY_DATE = "2026-12-08";
const LONGEST_WORKER_NAME = 54;

/** In the order in which wrangler looks for them. */
export const WRANGLER_FILES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

export const WORKER_FILE = "src/worker.ts";

export const WORKER_ENTRY = `import { createGateway } from "headgate";
import policy from "../headgate.config.js";

export default createGateway(policy);
export { ${CLASSES.join(", ")} } from "headgate";
`;

/** The Worker itself, or one of its environments. */
interface WorkerSettings {
  readonly name: string;
  readonly vars: Readonly<Record<string, string>>;
}

/** A name that both Cloudflare and npm accept. */
export function workerName(folderName: string): string {
  const unaccented = folderName.normalize("NFKD").replace(/\p{M}/gu, "");
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return words.join("-").slice(0, LONGEST_WORKER_NAME).replace(/-$/, "") || "gateway";
}

/** Returns what is left for the user to do by hand. */
export function completeWrangler(file: ProjectFile, worker: WorkerSettings, environment?: WorkerSettings): string[] {
  file.text = file.found ?? wranglerToml(worker);
  const { name, text } = file;
  const hasBindings = BINDINGS.every((binding) => text.includes(binding.name));
  const wanted = isToml(file) ? wranglerToml(worker) : wranglerJson(worker);
  const chores = hasBindings
    ? Object.entries(worker.vars)
        .filter(([, value]) => !text.includes(quoted(value)))
        .map(([variable, value]) => `--origin was not applied. Set ${variable} in ${name} to ${value}`)
    : [`${name} lacks Headgate's bindings. Merge in these settings, or run init in an empty folder:\n\n${wanted}`];
  if (!environment) return chores;

  const section = environmentText(file, environment);
  if (hasBindings) addEnvironment(file, environment.name, section);
  const merge = `Merge what ${name} lacks of these settings into its environment ${environment.name}:\n\n${section}`;
  return file.text === text ? [...chores, merge] : chores;
}

function wranglerToml({ name, vars }: WorkerSettings): string {
  return `name = ${quoted(name)}
main = "${WORKER_FILE}"
compatibility_date = "${COMPATIBILITY_DATE}"
minify = true
upload_source_maps = true

[observability.logs]
enabled = true
# Every object call would be logged too. Headgate writes its own line for each refusal and failure.
invocation_logs = false

${bindingsToml("", vars)}

[[migrations]]
tag = "${MIGRATION.tag}"
new_sqlite_classes = [${CLASSES.map(quoted).join(", ")}]
`;
}

/** What a gateway needs, for a project that keeps wrangler's settings as JSON. */
export function wranglerJson({ vars }: WorkerSettings): string {
  const settings = { main: WORKER_FILE, compatibility_date: COMPATIBILITY_DATE, ...bindingsJson(vars) };
  return JSON.stringify({ ...settings, migrations: [MIGRATION] }, null, 2);
}

/** An environment inherits no binding. It does inherit the routes, and would take them from the Worker itself. */
function environmentText(file: ProjectFile, { name, vars }: WorkerSettings): string {
  return isToml(file)
    ? `[env.${name}]\nroutes = []\n\n${bindingsToml(`env.${name}.`, vars)}`
    : `${quoted(name)}: ${JSON.stringify({ routes: [], ...bindingsJson(vars) }, null, 2)}`;
}

/** Leaves the rest of the file as it is, comments included. It does nothing where that cannot be done safely. */
function addEnvironment(file: ProjectFile, name: string, section: string): void {
  const [{ text }, inWords] = [file, `the environment ${name}`];
  if (isToml(file)) {
    const isTaken = new RegExp(`^[\\s[]*env\\s*(\\.\\s*["']?${name}(?![\\w-])|[\\]=])`, "m").test(text);
    if (!isTaken) file.append(`\n${section}`, inWords);
    return;
  }
  // Comments and trailing commas become spaces, so positions hold.
  const bare = stripJsonComments(text, { trailingCommas: true });
  const [env, ...lookalikes] = bare.matchAll(/"env"\s*:\s*\{/g);
  const at = env ? env.index + env[0].length : bare.search(/\s*\}\s*$/);
  if (at < 0 || lookalikes.length > 0 || (env && bare.includes(quoted(name), env.index))) return;
  const member = `\n${section}`.replaceAll("\n", "\n    ");
  const inserted = env ? `${member},` : `,\n  "env": {${member}\n  }`;
  file.text = text.slice(0, at) + file.withOwnLineEnds(inserted) + text.slice(at);
  file.added.push(inWords);
}

function isToml({ name }: ProjectFile): boolean {
  return name.endsWith(".toml");
}

function bindingsToml(prefix: string, vars: WorkerSettings["vars"]): string {
  const variables = Object.entries(vars).map(([variable, value]) => `${variable} = ${quoted(value)}`);
  const bindings = BINDINGS.map(({ name, class_name }) => `  { name = "${name}", class_name = "${class_name}" },`);
  return `[${prefix}vars]
${variables.join("\n") || '# ORIGIN_URL = "https://origin.example.com"'}

[[${prefix}ratelimits]]
name = "${THROTTLE.name}"
namespace_id = "${newNamespaceId()}"
simple = { limit = ${THROTTLE.simple.limit}, period = ${THROTTLE.simple.period} }

[${prefix}durable_objects]
bindings = [
${bindings.join("\n")}
]`;
}

function bindingsJson(vars: WorkerSettings["vars"]): object {
  const ratelimits = [{ ...THROTTLE, namespace_id: newNamespaceId() }];
  return { vars, ratelimits, durable_objects: { bindings: BINDINGS } };
}

/** All the Workers of an account that name one id share its counters. */
function newNamespaceId(): string {
  return String(randomInt(100_000, 2 ** 31));
}

/** JSON and TOML escape printable ASCII alike, and a Worker's name or a parsed URL holds nothing else. */
function quoted(text: string): string {
  return JSON.stringify(text);
}
