import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { sign } from "hono/jwt";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { ROOT } from "../e2e/harness/bundle.ts";
import { inParallel, outcome, tally } from "../e2e/harness/client.ts";
import { type Origin, serveFetch } from "../e2e/harness/index.ts";
import { run, startDev } from "./user-project.ts";

const OLDEST_HONO = manifest.peerDependencies.hono.match(/[\d.]+/)[0];

const scratch = mkdtempSync(join(tmpdir(), "headgate-install-"));
const repository = join(scratch, "repository");
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

// Packing rebuilds dist, and git installs only what is committed, so both work on a copy.
beforeAll(async () => {
  const listing = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: ROOT });
  for (const file of listing.toString().split("\0")) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(repository, file));
  }
  const settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false"].flatMap((s) => ["-c", s]);
  await run(repository, "git", "init");
  await run(repository, "git", "add", ".");
  await run(repository, "git", ...settings, "commit", "--no-verify", "-m", "Snapshot");
});

async function packTarball() {
  symlinkSync(join(ROOT, "node_modules"), join(repository, "node_modules"));
  await run(repository, "npm", "pack", "--pack-destination", scratch);
  return join(scratch, `headgate-${manifest.version}.tgz`);
}

describe.each([
  { source: "the tarball", hono: OLDEST_HONO, locate: packTarball },
  { source: "a git URL", hono: manifest.devDependencies.hono, locate: () => `git+${pathToFileURL(repository)}` },
])("installed from $source, beside Hono $hono", ({ hono, locate }) => {
  const project = join(scratch, `My API ${hono}`);
  const installed = join(project, "node_modules/headgate");
  let origin: Origin;
  let initOutput: string;
  let packagesBeforeInit: string[];

  beforeAll(async () => {
    origin = await serveFetch((request) => Response.json({ org: request.headers.get("x-headgate-org") }));
    mkdirSync(project);
    await run(project, "npm", "init", "--yes");
    await run(project, "npm", "install", "--save-exact", await locate(), `hono@${hono}`);
    packagesBeforeInit = readdirSync(join(project, "node_modules")).filter((name) => !name.startsWith("."));
    initOutput = await run(project, "npx", "--no", "headgate", "init", "--origin", origin.url);
    await run(project, "npm", "install");
    return origin.stop;
  });

  test("nothing meant for development is installed", () => {
    const files = readdirSync(installed, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name).slice(installed.length + 1));
    const shipped = /^(dist\/.+\.(js|d\.ts)|examples\/(rest|metered|llm)\/headgate\.config\.ts|README\.md)$/;

    expect(files.filter((file) => !shipped.test(file)).sort()).toEqual(["CHANGELOG.md", "LICENSE", "package.json"]);
    expect(files).not.toContain("dist/worker.js");
    expect(packagesBeforeInit.filter((name) => name in manifest.devDependencies)).toEqual(["hono"]);
  });

  test("the gateway that init made limits real requests, and serves its console", async () => {
    await using dev = await startDev(project, "npm", "run", "dev", "--");
    const printed = initOutput.match(/^ +(export|npx headgate) .+$/gm).join("\n");
    const issued = await run(project, "sh", "-ec", `${printed.replace("http://localhost:8787", dev.url)} --json`);
    const headers = { authorization: `Bearer ${JSON.parse(issued).key}` };
    expect(await (await fetch(`${dev.url}/v1/things`, { headers })).json()).toEqual({ org: "acme" });

    const startedAtMs = Date.now();
    const counts = tally(
      await inParallel(30, () => outcome(fetch(`${dev.url}/v1/exports`, { method: "POST", headers }))),
    );
    const refilled = Math.floor((Date.now() - startedAtMs) / 10_000);

    expect(counts).toEqual({ 200: counts[200], rate_limit_exceeded: 30 - counts[200] });
    expect(counts[200]).toBeGreaterThanOrEqual(10);
    expect(counts[200]).toBeLessThanOrEqual(10 + refilled);
    expect(await (await fetch(`${dev.url}/_headgate/`)).text()).toContain("<form");
  });

  test("the Hono example runs", async () => {
    cpSync(join(ROOT, "examples/hono-jwt"), join(project, "app"), { recursive: true });
    await using dev = await startDev(join(project, "app"), "npx", "--no", "wrangler", "dev", "--var=JWT_SECRET:local");
    const headers = { authorization: `Bearer ${await sign({ sub: "ada" }, "local", "HS256")}` };

    const counted = await fetch(`${dev.url}/v1/word-count`, { method: "POST", headers, body: "one two" });

    expect(await counted.json()).toEqual({ words: 2 });
    expect(counted.headers.get("ratelimit")).toContain("r=9");
    expect(await (await fetch(`${dev.url}/v1/me`, { headers })).json()).toMatchObject({ tokensLeft: 99_998 });
  });

  test("a HEAD keeps no stream's slot, and a parsed form stays a form", async () => {
    cpSync(join(import.meta.dirname, "hono-differences.ts"), join(project, "differences.ts"));
    await using dev = await startDev(project, "npm", "run", "dev", "--", "differences.ts");
    const head = () => fetch(`${dev.url}/v1/events`, { method: "HEAD" }).then(({ status }) => status);

    expect(await head()).toBe(200);
    await expect.poll(head, { timeout: 5000 }).toBe(200);

    const form = await fetch(`${dev.url}/v1/webhooks`, { method: "POST", body: new URLSearchParams({ id: "wh_1" }) });
    expect(await form.json()).toEqual({ id: "wh_1" });
  });

  test("the client and a policy load in plain Node", async () => {
    const script = `import { definePolicy } from "headgate";
      import { createPacedFetch } from "headgate/client";
      const response = await createPacedFetch()(process.argv[1]);
      console.log(response.status, definePolicy({ brand: "Acme" }).brand);`;

    expect(await run(project, "node", "--input-type=module", "-e", script, origin.url)).toBe("200 Acme\n");
    expect(await run(project, "npx", "--no", "headgate", "check")).toContain("headgate.config.ts");
  });

  test.each(["headgate({})", "createGateway({})", "new Bucket()"])("%s in plain Node names the fix", async (use) => {
    const script = `import { Bucket, createGateway, headgate } from "headgate"; ${use};`;

    await expect(run(project, "node", "--input-type=module", "-e", script)).rejects.toThrow(
      /Error: "\w+" from "headgate" runs only in .* install @cloudflare\/vitest-plugin/,
    );
  });

  test("a strict compiler accepts the declarations, finds no `any` in them, and refuses their misuse", async () => {
    cpSync(join(import.meta.dirname, "typed-use"), join(project, "typed-use"), { recursive: true });
    await run(project, "npx", "--no", "wrangler", "types");
    const strict = ["--noEmit", "--strict", "--exactOptionalPropertyTypes", "--module", "preserve", "--listFiles"];
    // The oldest Hono's own declarations conflict with those of today's runtime.
    if (hono === OLDEST_HONO) strict.push("--skipLibCheck");
    const tsc = (...args) => run(project, join(ROOT, "node_modules/.bin/tsc"), ...strict, ...args);

    const listings = [
      await tsc("--lib", "es2024", "worker-configuration.d.ts", "typed-use/worker.ts", "src/worker.ts"),
      await tsc("--lib", "es2022,dom", "typed-use/browser.ts"),
    ];

    const declarations = listings.join("").match(/^.+\/node_modules\/headgate\/.+$/gm);
    const withoutComments = (file) => readFileSync(file, "utf8").replace(/\/\*.*?\*\//gs, "");
    expect(declarations.filter((file) => /\bany\b/.test(withoutComments(file)))).toEqual([]);
  });
});
