import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type { Unstable_Config as Worker } from "wrangler";
import type { CompiledPolicy } from "../../policy/compile.ts";
import type { Fault } from "../../policy/faults.ts";
import { neededBindings } from "../../policy/needed-bindings.ts";
import { WRANGLER_FILES } from "../init/worker-files.ts";

const DISCONNECTS_SINCE = "2026-11-17";

/** The Worker itself, or one of its environments, with all that it inherits. */
interface Environment {
  readonly label: string;
  readonly worker: Worker;
}

/** Wrangler's settings beside the policy, or else in this folder. */
export function findWranglerFile(policyFile: string): string | undefined {
  const paths = [dirname(policyFile), "."].flatMap((folder) => WRANGLER_FILES.map((name) => join(folder, name)));
  return paths.find((path) => existsSync(path));
}

/** What would keep an environment from working, or from being apart from the others. */
export function workerFindings(policy: CompiledPolicy, file: string): Fault[] {
  let environments: Environment[];
  try {
    environments = readEnvironments(file);
  } catch (error) {
    const reason = (error as Error).message.replace(/\s*Require stack:.*/s, "").replace(/\s+/g, " ");
    return [{ field: file, message: `was not checked, because the project's wrangler could not read it: ${reason}` }];
  }
  return environments.flatMap(({ label, worker }, index) => {
    const earlier = environments.slice(0, index);
    const messages = [...lacks(policy, worker, earlier[0]?.worker), ...shares(worker, earlier), ...misses(worker)];
    return messages.map((message) => ({ field: index === 0 ? file : `${label} in ${file}`, message }));
  });
}

/** Only wrangler knows for certain what an environment inherits. */
function readEnvironments(file: string): Environment[] {
  const wrangler: typeof import("wrangler") = createRequire(resolve(file))("wrangler");
  const read = (env: string): Worker => wrangler.unstable_readConfig({ config: file, env }, { hideWarnings: true });
  const top = read("");
  const named = (top.definedEnvironments ?? []).map((env: string) => ({ label: `env.${env}`, worker: read(env) }));
  return [{ label: "the top level", worker: top }, ...named];
}

function* lacks(policy: CompiledPolicy, worker: Worker, top: Worker | undefined): Generator<string> {
  const origins = policy.settings.origins?.flatMap(({ url, binding }) => (url ? [] : [binding])) ?? ["ORIGIN"];
  const ofTop = top ? bindingsOf(top).filter((name) => name.startsWith("HEADGATE_") || origins.includes(name)) : [];
  const present = bindingsOf(worker);
  const missing = [...new Set([...neededBindings(policy), ...ofTop])].filter((name) => !present.includes(name));
  if (missing.length === 0) return;
  const names = missing.join(", ").replace(/\bORIGIN\b/, "ORIGIN_URL or ORIGIN");
  yield `lacks ${names}; ${top ? "an environment inherits no binding" : "see what `headgate init` prints"}`;
}

/** The two ways to name the origin count as one. */
function bindingsOf(worker: Worker): string[] {
  const named = [...worker.durable_objects.bindings, ...worker.ratelimits, ...(worker.unsafe.bindings ?? [])];
  const bound = [...(worker.queues.producers ?? []), ...worker.analytics_engine_datasets, ...(worker.services ?? [])];
  return [...named.map(({ name }) => name), ...bound.map(({ binding }) => binding), ...Object.keys(worker.vars)].map(
    (name) => (name === "ORIGIN_URL" ? "ORIGIN" : name),
  );
}

function* shares(worker: Worker, others: readonly Environment[]): Generator<string> {
  for (const resource of new Set(resourcesOf(worker))) {
    // Under one name they are one Worker, as when the top level only serves `wrangler dev`.
    const other = others.find((it) => it.worker.name !== worker.name && resourcesOf(it.worker).includes(resource));
    if (other) yield `shares ${resource} with ${other.label}; give each its own`;
  }
}

/** What belongs to the account, and so is the same wherever it is named. */
function resourcesOf({ name, ratelimits, queues, durable_objects, routes, route }: Worker): string[] {
  const isOurs = (binding: string): boolean => binding.startsWith("HEADGATE_");
  return [
    ...ratelimits.filter((it) => isOurs(it.name)).map((it) => `the rate limiting namespace_id ${it.namespace_id}`),
    ...(queues.producers ?? []).filter((it) => isOurs(it.binding)).map((it) => `the queue ${it.queue}`),
    ...durable_objects.bindings.filter((it) => isOurs(it.name)).map((it) => `the objects of ${it.script_name ?? name}`),
    ...(routes ?? (route ? [route] : [])).map((it) => `the route ${typeof it === "string" ? it : it.pattern}`),
  ];
}

function* misses({ compatibility_date: date = "", compatibility_flags: flags }: Worker): Generator<string> {
  const harm = "so it never hears that a client has left, and that client's call keeps what it holds";
  if (flags.includes("disable_request_signal")) yield `has the flag disable_request_signal, ${harm}; remove it`;
  else if (date < DISCONNECTS_SINCE && !flags.includes("enable_request_signal")) {
    yield `has a compatibility_date before ${DISCONNECTS_SINCE}, ${harm}; raise it, or add enable_request_signal to compatibility_flags`;
  }
}
