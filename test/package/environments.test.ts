import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { unstable_readConfig as readWranglerConfig } from "wrangler";
import { wranglerJson } from "../../src/cli/init/worker-files.ts";
import { configOf, folderWith, headgate } from "../cli/run.ts";
import { adminClient } from "../e2e/harness/admin.ts";
import { ROOT } from "../e2e/harness/bundle.ts";
import { serveFetch } from "../e2e/harness/origin.ts";
import { installFromCheckout, startDev } from "./user-project.ts";

const TOKEN = "0123456789abcdefghijklmnopqrstuvwxyz";
const SETTINGS = {
  name: "shop",
  ...JSON.parse(wranglerJson({ name: "shop", vars: { ORIGIN_URL: "http://127.0.0.1:1" } })),
};

const jsonc = (more: object = {}) =>
  `// Ours\n${JSON.stringify({ ...SETTINGS, ...more }, null, 2).replace(/\n}$/, ", // The last {\n}")}\n`;

function project(files: Record<string, string>) {
  const cwd = folderWith(files);
  installFromCheckout(cwd, "wrangler", "hono");
  const run = (...args: string[]) => headgate(args, { cwd });
  const warnings = async () =>
    JSON.parse((await run("check", "--json")).stdout).warnings.map(({ field, message }) => `${field} ${message}`);
  return { cwd, run, warnings, read: (name: string) => readFileSync(join(cwd, name), "utf8") };
}

test.each([
  ["wrangler.toml", {}, { jurisdiction: "eu" }],
  ["wrangler.jsonc", { "wrangler.jsonc": jsonc({ route: "api.example.com/*" }) }, { locationHint: "weur" }],
])("init --env gives %s a second environment that serves requests", async (file, files, objects) => {
  const origin = await serveFetch(() => new Response("staging"));
  const policy = { families: { default: { burst: 1, perMinute: 1 } }, objects };
  const { cwd, run, warnings, read } = project({ ...files, ...configOf(policy), ".dev.vars": `ADMIN_TOKEN=${TOKEN}` });
  await run("init", "--origin", "http://127.0.0.1:1");
  const { stdout } = await run("init", "--env", "staging", "--origin", origin.url);
  const written = read(file);

  expect(stdout).toContain("npx wrangler secret put ADMIN_TOKEN --env staging");
  expect(await warnings()).toEqual([]);
  expect((await run("init", "--env", "staging")).stdout).toContain("Merge what");
  expect(read(file)).toBe(written);

  const wrangler = join(ROOT, "node_modules/wrangler/bin/wrangler.js");
  await using dev = await startDev(cwd, process.execPath, wrangler, "dev", "--env", "staging");
  const { headers } = await adminClient(dev.url, TOKEN).createKey();
  expect(await (await fetch(dev.url, { headers })).text()).toBe("staging");
  expect((await fetch(dev.url, { headers })).status).toBe(429);
  await origin.stop();
});

test("a third environment joins the others, and the file keeps its comments", async () => {
  const { cwd, run, warnings, read } = project({ "wrangler.jsonc": jsonc().replaceAll("\n", "\r\n") });
  for (const env of ["staging", "qa"]) await run("init", "--env", env, "--origin", "https://test.example.com");

  expect(readWranglerConfig({ config: join(cwd, "wrangler.jsonc") }).definedEnvironments).toEqual(["qa", "staging"]);
  expect(read("wrangler.jsonc")).toMatch(/^\/\/ Ours\r\n(.*\r\n)*.*\/\/ The last \{\r\n\}\r\n$/);
  expect(await warnings()).toEqual([]);
});

test("check names what an environment that was written by hand lacks, and init prints it", async () => {
  const { cwd, run, warnings } = project({});
  await run("init", "--origin", "https://api.example.com");
  appendFileSync(join(cwd, "wrangler.toml"), "[env.staging]\n");

  expect(await warnings()).toEqual([
    "env.staging in wrangler.toml lacks HEADGATE_BUCKET, HEADGATE_KEY, HEADGATE_ORGANIZATION, HEADGATE_REGISTRY, HEADGATE_REPLAY, HEADGATE_ADDRESS_THROTTLE, ORIGIN_URL or ORIGIN; an environment inherits no binding",
  ]);
  expect((await run("check", "--strict")).status).toBe(1);
  expect((await run("init", "--env", "staging")).stdout).toContain("[env.staging.durable_objects]");
});

test("check names what two environments share", async () => {
  const { ratelimits, durable_objects, vars } = SETTINGS;
  const queues = { producers: [{ binding: "HEADGATE_EVENTS", queue: "billing" }] };
  const bindings = durable_objects.bindings.map((binding) => ({ ...binding, script_name: "shop" }));
  const env = {
    production: { name: "shop", ratelimits, durable_objects, queues, vars },
    staging: { ratelimits, durable_objects: { bindings }, queues, services: [{ binding: "ORIGIN", service: "api" }] },
  };
  const { warnings } = project({ "wrangler.jsonc": jsonc({ queues, routes: ["a.example/*"], env }), ...configOf({}) });

  expect(await warnings()).toEqual(
    [
      `the rate limiting namespace_id ${ratelimits[0].namespace_id}`,
      "the queue billing",
      "the objects of shop",
      "the route a.example/*",
    ].map((shared) => `env.staging in wrangler.jsonc shares ${shared} with the top level; give each its own`),
  );
});

test.each([
  ["2026-11-16", [], ["has a compatibility_date before 2026-11-17"]],
  ["2026-11-16", ["enable_request_signal"], []],
  ["2026-11-17", [], []],
  ["2026-12-08", ["disable_request_signal"], ["has the flag disable_request_signal"]],
])("check knows whether %s with the flags %j hears of a disconnect", async (date, flags, said) => {
  const text = jsonc({ compatibility_date: date, compatibility_flags: flags });
  const { warnings } = project({ "wrangler.jsonc": text, ...configOf({}) });
  expect(await warnings()).toEqual(said.map((words) => expect.stringContaining(words)));
});

test("check says so when it cannot read wrangler's settings", async () => {
  const { cwd, warnings } = project(configOf({}));
  writeFileSync(join(cwd, "wrangler.toml"), "name = ");
  expect(await warnings()).toEqual([expect.stringContaining("wrangler.toml was not checked")]);
});
