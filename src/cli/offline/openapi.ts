import { decodePath } from "../../policy/target.ts";
import { CliError } from "../cli-error.ts";
import { readText } from "../input/text-file.ts";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace", "query"];
const MAX_REFERENCE_HOPS = 20;
const SAMPLE_UUID = "00000000-0000-4000-8000-000000000000";

export interface Operation {
  readonly method: string;
  /** With the server's base path, and its parameters in braces. */
  readonly path: string;
  /** A path that a request for it might have. */
  readonly samplePath: string;
}

type Members = Readonly<Record<string, unknown>>;

/** The operations of an OpenAPI 3 or Swagger 2 document, once for each base path that its servers have. */
export async function readOperations(file: string, basePath: string | undefined): Promise<Operation[]> {
  const document = membersOf(await parseDocument(file));
  const operations = Object.entries(membersOf(document.paths))
    .filter(([template]) => !template.startsWith("x-"))
    .flatMap(([template, item]) => operationsAt(template, resolved(item, document), document, basePath));
  if (operations.length === 0)
    throw new CliError(`${file} has no operations under "paths". Is it an OpenAPI document?`);
  return operations;
}

async function parseDocument(file: string): Promise<unknown> {
  const text = await readText(file);
  // YAML includes JSON, but its parser is far slower on the large documents that generators write.
  const yaml = /\.json$/i.test(file) ? undefined : await import("yaml");
  try {
    return yaml ? yaml.parse(text, { merge: true, logLevel: "error" }) : JSON.parse(text);
  } catch (error) {
    throw new CliError(`${file} is not valid ${yaml ? "YAML" : "JSON"}: ${(error as Error).message.trimEnd()}`);
  }
}

function operationsAt(template: string, item: Members, document: Members, basePath: string | undefined): Operation[] {
  if (typeof item.$ref === "string") {
    throw new CliError(
      `Cannot follow the reference of ${template} to ${item.$ref}. Bundle the document into one file.`,
    );
  }
  const methods = Object.keys(item).filter((name) => METHODS.includes(name.toLowerCase()));
  return methods.flatMap((method) => {
    const operation = membersOf(item[method]);
    const parameters = [operation, item]
      .flatMap((owner) => listOf(owner.parameters))
      .map((one) => resolved(one, document));
    const servers = [operation, item, document].map((owner) => listOf(owner.servers)).find((list) => list.length > 0);
    const bases =
      basePath === undefined && servers ? servers.map(serverPath) : [String(basePath ?? document.basePath ?? "")];
    return [...new Set(bases.map((base) => `/${base.trim()}/${template.trim()}`.replace(/\/+/g, "/")))].map((path) => ({
      method: method.toUpperCase(),
      path,
      samplePath: path.replace(/\{([^{}]*)\}/g, (_, name) => sampleOf(name, parameters, document)),
    }));
  });
}

function serverPath(server: unknown): string {
  const { url, variables } = membersOf(server);
  const address = String(url ?? "")
    .trim()
    .replace(/\{([^{}]*)\}/g, (written, name) => String(membersOf(membersOf(variables)[name]).default ?? written));
  // What comes before the path is a scheme and a host, a host alone, a variable without a default, or a dot.
  return address.replace(/^(?:(?:[^/]*:)?\/\/[^/]*|[^/]*[.:{][^/]*)/, "").replace(/[?#].*/, "");
}

/** A route may constrain a parameter, as `:id{[0-9]+}` does, so the sample should be a value that it really takes. */
function sampleOf(name: string, parameters: readonly Members[], document: Members): string {
  const parameter = parameters.find((candidate) => candidate.in === "path" && candidate.name === name) ?? {};
  const { example, enum: choices, format } = { ...resolved(parameter.schema, document), ...parameter };
  const sample = example ?? listOf(choices)[0] ?? (format === "uuid" ? SAMPLE_UUID : 1);
  return encodeURIComponent(String(sample).toWellFormed());
}

/** Follows references within the document. One that leads nowhere is returned with its `$ref`. */
function resolved(value: unknown, document: Members): Members {
  let members = membersOf(value);
  for (let hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
    const { $ref, ...siblings } = members;
    if (typeof $ref !== "string" || !$ref.startsWith("#/")) break;
    const steps = $ref.split("/").slice(1);
    const target = steps.reduce<unknown>(
      (parent, step) => (parent as Members | undefined)?.[unescaped(step)],
      document,
    );
    if (target === undefined) break;
    members = { ...membersOf(target), ...siblings };
  }
  return members;
}

function unescaped(pointerStep: string): string {
  return decodePath(pointerStep).replaceAll("~1", "/").replaceAll("~0", "~");
}

function membersOf(value: unknown): Members {
  return typeof value === "object" && value !== null ? (value as Members) : {};
}

function listOf(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}
