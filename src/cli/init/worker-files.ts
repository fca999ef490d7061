const CLASSES = ["Bucket", "Key", "Organization", "Registry", "Replay"];
const BINDINGS = CLASSES.map((name) => ({ name: `HEADGATE_${name.toUpperCase()}`, class_name: name }));
const THROTTLE = { name: "HEADGATE_ADDRESS_THROTTLE", namespace_id: "4201", simple: { limit: 3000, period: 10 } };
const MIGRATION = { tag: "headgate-v1", new_sqlite_classes: CLASSES };
const COMPATIBILITY_DATE = "2026-12-08";
const LONGEST_WORKER_NAME = 54;

export const WORKER_FILE = "src/worker.ts";

export const WORKER_ENTRY = `import { createGateway } from "headgate";
import policy from "../headgate.config.js";

export default createGateway(policy);
export { ${CLASSES.join(", ")} } from "headgate";
`;

export interface WorkerSettings {
  readonly name: string;
  readonly vars: Readonly<Record<string, string>>;
}

/** A name that both Cloudflare and npm accept. */
export function workerName(folderName: string): string {
  const words =
    folderName
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return words.join("-").slice(0, LONGEST_WORKER_NAME).replace(/-$/, "") || "gateway";
}

export function wranglerToml({ name, vars }: WorkerSettings): string {
  const variables = Object.entries(vars).map(([variable, value]) => `${variable} = ${quoted(value)}`);
  const bindings = BINDINGS.map(({ name, class_name }) => `  { name = "${name}", class_name = "${class_name}" },`);
  return `name = ${quoted(name)}
main = "${WORKER_FILE}"
compatibility_date = "${COMPATIBILITY_DATE}"
minify = true
upload_source_maps = true

[vars]
${variables.join("\n") || '# ORIGIN_URL = "https://origin.example.com"'}

[observability.logs]
enabled = true
# Every object call would be logged too. Headgate writes its own line for each refusal and failure.
invocation_logs = false

[[ratelimits]]
name = "${THROTTLE.name}"
namespace_id = "${THROTTLE.namespace_id}"
simple = { limit = ${THROTTLE.simple.limit}, period = ${THROTTLE.simple.period} }

[durable_objects]
bindings = [
${bindings.join("\n")}
]

[[migrations]]
tag = "${MIGRATION.tag}"
new_sqlite_classes = [${CLASSES.map(quoted).join(", ")}]
`;
}

/** What a gateway needs, for a project that keeps wrangler's settings as JSON. */
export function wranglerJson({ vars }: WorkerSettings): string {
  const settings = {
    main: WORKER_FILE,
    compatibility_date: COMPATIBILITY_DATE,
    vars,
    ratelimits: [THROTTLE],
    durable_objects: { bindings: BINDINGS },
    migrations: [MIGRATION],
  };
  return JSON.stringify(settings, null, 2);
}

export function hasBindings(wranglerText: string): boolean {
  return BINDINGS.every(({ name }) => wranglerText.includes(name));
}

/** JSON and TOML escape printable ASCII alike, and a Worker's name or a parsed URL holds nothing else. */
function quoted(text: string): string {
  return JSON.stringify(text);
}
