import stripJsonComments from "strip-json-comments";
import { bareName } from "../../core/text.ts";
import { decodePath } from "../../policy/target.ts";
import { CliError } from "../cli-error.ts";
import { readText } from "../input/text-file.ts";

const METHODS = ["get", "head", "post", "put", "patch", "delete", "options", "trace", "query"];
const MAX_REFERENCE_HOPS = 20;
const SAMPLE_UUID = "00000000-0000-4000-8000-000000000000";
const MAX_KNOWN_PATHS = 256;
const PARAMETER = /\{([^{}]*)\}/g;
const CODE_FENCE = /^```\w* *$/gm;

/** Stands in a known path for a parameter whose values the document does not give. */
export const ANY_VALUE = "~any~";

export interface DocumentedOperation {
  readonly method: string;
  /** With the server's base path, and its parameters in braces. */
  readonly path: string;
  /** A path that a request for it might have. */
  readonly samplePath: string;
  /** Its path with each value that the document gives for its parameters. */
  readonly knownPaths: readonly string[];
}

type Members = Readonly<Record<string, unknown>>;

/** The operations of an OpenAPI 3 or Swagger 2 document, once for each base path that its servers have. */
export async function readOperations(file: string, basePath: string | undefined): Promise<DocumentedOperation[]> {
  const document = membersOf(await parseDocument(file));
  const operations = Object.entries(membersOf(document.paths))
    .filter(([template]) => !template.startsWith("x-"))
    .flatMap(([template, item]) => operationsAt(template, resolved(item, document), document, basePath));
  if (operations.length === 0)
    throw new CliError(`${file} has no operations under "paths". Is it an OpenAPI document?`);
  return operations;
}

async function parseDocument(file: string): Promise<unknown> {
  // A document that was copied from a web page or a chat brings these along.
  const text = (await readText(file)).replace(CODE_FENCE, "").replaceAll("\u00a0", " ");
  if (text.trim() === "") throw new CliError(`${file} is empty.`);
  // YAML includes JSON, but its parser is far slower on the large documents that generators write.
  const yaml = /\.json$/i.test(file) ? undefined : await import("yaml");
  try {
    return yaml
      ? yaml.parse(text, { merge: true, logLevel: "error" })
      : JSON.parse(stripJsonComments(text, { trailingCommas: true }));
  } catch (error) {
    throw new CliError(`${file} is not valid ${yaml ? "YAML" : "JSON"}: ${(error as Error).message.trimEnd()}`);
  }
}

function operationsAt(
  template: string,
  item: Members,
  document: Members,
  basePath: string | undefined,
): DocumentedOperation[] {
  if (typeof item.$ref === "string") {
    const advice = "Bundle the document into one file.";
    throw new CliError(`Cannot follow the reference of ${template} to ${item.$ref}. ${advice}`);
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
    const parameterNamed = (name: string): Members => pathParameter(name, parameters, document);
    return [...new Set(bases.map((base) => `/${base.trim()}/${template.trim()}`.replace(/\/+/g, "/")))].map((path) => ({
      method: method.toUpperCase(),
      path,
      samplePath: path.replace(PARAMETER, (_, name) => sampleOf(parameterNamed(name))),
      knownPaths: knownPathsOf(path, parameterNamed),
    }));
  });
}

function serverPath(server: unknown): string {
  const { url, variables } = membersOf(server);
  const address = String(url ?? "")
    .trim()
    .replace(PARAMETER, (written, name) => String(membersOf(membersOf(variables)[name]).default ?? written));
  // What comes before the path is a scheme and a host, a host alone, a variable without a default, or a dot.
  return address.replace(/^(?:(?:[^/]*:)?\/\/[^/]*|[^/]*[.:{][^/]*)/, "").replace(/[?#].*/, "");
}

/** A parameter and its schema as one. */
function pathParameter(name: string, parameters: readonly Members[], document: Members): Members {
  const parameter = parameters.find((one) => bareName(String(one.in)) === "path" && one.name === name) ?? {};
  return { ...resolved(parameter.schema, document), ...parameter };
}

/** A route may constrain a parameter, as `:id{[0-9]+}` does, so the sample should be a value that it really takes. */
function sampleOf(parameter: Members): string {
  return valuesOf(parameter)[0] ?? (parameter.format === "uuid" ? SAMPLE_UUID : "1");
}

function valuesOf({ example, enum: choices }: Members): string[] {
  const values = [example, ...listOf(choices)].filter((value) => value !== undefined && value !== null);
  return values.map((value) => encodeURIComponent(String(value).trim().toWellFormed()));
}

function knownPathsOf(path: string, parameterNamed: (name: string) => Members): string[] {
  let paths = [path];
  for (const [written, name = ""] of path.matchAll(PARAMETER)) {
    const given = valuesOf(parameterNamed(name));
    const values = given.length > 0 ? given : [ANY_VALUE];
    paths = paths
      .flatMap((partial) => values.map((value) => partial.replace(written, value)))
      .slice(0, MAX_KNOWN_PATHS);
  }
  return paths;
}

/** Follows references within the document. One that leads nowhere is returned with its `$ref`. */
function resolved(value: unknown, document: Members): Members {
  let members = membersOf(value);
  for (let hops = 0; hops < MAX_REFERENCE_HOPS; hops++) {
    const { $ref, ...siblings } = members;
    if (typeof $ref !== "string" || !$ref.startsWith("#/")) break;
    const steps = $ref.split("/").slice(1);
    const target = steps.reduce<unknown>((parent, step) => membersOf(parent)[unescaped(step)], document);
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
