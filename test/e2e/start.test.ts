import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { cliFor } from "../cli/run.ts";
import { adminClient } from "./harness/admin.ts";
import { ROOT } from "./harness/bundle.ts";
import { serveNode } from "./harness/index.ts";
import { expectMetered, SDKS } from "./harness/sdks.ts";

let project: string;

// A copy, so that the checkout's own .dev.vars and local state are left alone.
beforeEach(async () => {
  project = await mkdtemp(join(tmpdir(), "headgate-start-"));
  for (const name of ["demo", "headgate.config.ts", "package.json", "tsconfig.json", "wrangler.toml"]) {
    await cp(join(ROOT, name), join(project, name), { recursive: true });
  }
  for (const name of ["src", "node_modules"]) await symlink(join(ROOT, name), join(project, name));
});
afterEach(() => rm(project, { recursive: true, force: true }));

function npmStart(port, env = {}) {
  // In a process group of its own, which is what a terminal sends Ctrl-C to.
  const child = spawn("npm", ["start"], {
    cwd: project,
    // A wrangler that is killed leaves its temporary files, so they go with the project.
    env: { ...process.env, ...env, PORT: port, TMPDIR: project, npm_config_update_notifier: "false" },
    detached: true,
  });
  let running = true;
  const run = {
    output: "",
    // "close" waits for every process that shares the output pipes, so also for wrangler.
    closed: once(child, "close").finally(() => {
      running = false;
    }),
    pressCtrlC: () => process.kill(-child.pid, "SIGINT"),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      run.output += text;
    });
  }
  onTestFinished(() => running && process.kill(-child.pid, "SIGKILL"));
  return run;
}

async function freePort() {
  const placeholder = await serveNode(() => {});
  await placeholder.stop();
  return new URL(placeholder.url).port;
}

async function editPolicy(from, to) {
  const file = join(project, "headgate.config.ts");
  await writeFile(file, (await readFile(file, "utf8")).replace(from, to));
}

async function startDemo(env = {}) {
  const port = await freePort();
  const run = npmStart(port, env);
  await expect.poll(() => run.output, { timeout: 90_000 }).toContain("Press Ctrl-C");
  const curl = async (path) => {
    const line = run.output.match(/^ *curl -H '.*/gm).find((printed) => printed.includes(path));
    return (await promisify(exec)(line, { env: { ...process.env, no_proxy: "127.0.0.1" } })).stdout;
  };
  return { run, curl, url: `http://127.0.0.1:${port}` };
}

test("npm start prints commands that work, meters each SDK, and Ctrl-C ends everything", async () => {
  await writeFile(join(project, ".dev.vars"), "# mine\r\nOTHER=kept");
  const { run, curl, url } = await startDemo();

  expect(await curl("/v1/me")).toMatch(/^HTTP\/1.1 200.*ratelimit: "default";r=99.*"org":"demo"/is);
  expect(await curl("/v1/exports")).toMatch(/HTTP\/1.1 429.*rate_limit_exceeded/s);
  expect(await curl("/v1/chat")).toMatch(/x-acme-budget-used: (\d+)\r.*stand-in.*"total_tokens":\1\}/is);
  expect(await (await fetch(`${url}/openapi.json`)).json()).toHaveProperty(["paths", "/v1/events", "get"]);
  expect.soft((await fetch(/Console +(\S+)/.exec(run.output)[1])).headers.get("content-type")).toContain("text/html");
  expect(await (await fetch(/\S+_portal\S+/.exec(run.output)[0])).text()).toContain("Continue");
  const [, adminToken] = /Admin token +(\S+)/.exec(run.output);
  expect(await readFile(join(project, ".dev.vars"), "utf8")).toBe(
    `# mine\r\nOTHER=kept\r\nADMIN_TOKEN=${adminToken}\r\n`,
  );
  const gateway = { url, ...adminClient(url, adminToken) };
  expect(await gateway.admin("GET", "/orgs/demo/key-allowance")).toMatchObject({ canMake: true });
  await Promise.all(Object.values(SDKS).map((stream) => expectMetered(stream, gateway)));

  run.pressCtrlC();
  await run.closed;
  await expect(fetch(url)).rejects.toThrow("fetch failed");
});

test("npm start works with passthrough auth, and keeps the admin token that it finds", async () => {
  await editPolicy('"managed"', '"passthrough"');
  const adminToken = crypto.randomUUID();
  await writeFile(join(project, ".dev.vars"), `\uFEFFADMIN_TOKEN="${adminToken}"\r\n`);
  const { run, curl } = await startDemo();

  expect(run.output).toContain(adminToken);
  expect(await curl("/v1/me")).toMatch(/^HTTP\/1.1 200/);
  expect(await curl("/v1/exports")).toContain("HTTP/1.1 429");
});

test("npm start tells how to restore a backup, which is still there at the next start", async () => {
  const demo = await startDemo();
  const [adminToken, key, dataDir] = [/Admin token +(\S+)/, /Demo key +(\S+)/, /DATA_DIR=(\S+) npm start/].map(
    (line) => line.exec(demo.run.output)[1],
  );
  await cliFor(() => ({ url: demo.url, adminToken })).json(["export", join(project, "backup.jsonl")]);
  demo.run.pressCtrlC();
  await demo.run.closed;

  const empty = await startDemo({ DATA_DIR: dataDir });
  const [restore] = /HEADGATE_URL=.* backup.jsonl/.exec(empty.run.output);
  expect((await promisify(exec)(restore, { cwd: project })).stdout).toContain("Restored");
  empty.run.pressCtrlC();
  await empty.run.closed;

  const { url } = await startDemo({ DATA_DIR: dataDir });
  expect((await adminClient(url, adminToken).admin("GET", "/keys")).keys).toMatchObject([{ name: "Demo key" }]);
  expect((await fetch(`${url}/v1/me`, { headers: { authorization: `Bearer ${key}` } })).status).toBe(200);
});

test("npm start says so when its port is busy", async () => {
  const squatter = await serveNode(() => {});
  onTestFinished(squatter.stop);
  const { port } = new URL(squatter.url);

  const run = npmStart(port);

  expect(await run.closed).toEqual([1, null]);
  expect(run.output).toContain(`Port ${port} is already in use`);
});

test.each([
  ["a faulty policy", () => editPolicy("burst: 100,", "burst: -1,"), "families.reads.burst must be"],
  ["a weak admin token", () => writeFile(join(project, ".dev.vars"), "ADMIN_TOKEN=abc"), /answered.*ADMIN_TOKEN/s],
])("npm start names %s, without a stack trace, and ends", async (_, spoil, message) => {
  await spoil();

  const run = npmStart(await freePort());

  expect(await run.closed).toEqual([1, null]);
  expect(run.output).toMatch(message);
  expect(run.output).not.toMatch(/^ +at /m);
});
