import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { ROOT } from "../e2e/harness/bundle.ts";
import { outcome } from "../e2e/harness/client.ts";
import { ADMIN_TOKEN, type Deployment, startDeployment } from "../upgrade/deployment.ts";
import { cliFor, configOf, folderWith, headgate } from "./run.ts";

const POLICY = { importedKeys: true, scopes: { read: ["GET /*"], "exports.create": ["POST /v1/exports"] } };
const cliOf = (deployment: () => Deployment) => cliFor(() => ({ url: deployment().url, adminToken: ADMIN_TOKEN }));

describe("with a gateway", () => {
  let deployment: Deployment;
  const { run, json } = cliOf(() => deployment);
  beforeAll(async () => {
    deployment = await startDeployment(POLICY);
  });
  afterAll(() => deployment[Symbol.asyncDispose]());

  it("sets, shows and lifts a key's scopes, addresses and metadata", async () => {
    const flags =
      "--scopes read --scopes exports.create --addresses 192.0.2.0/24,::1 --metadata plan=pro --metadata crm=42";
    const { id } = await json(`keys create --name CI --org acme ${flags}`.split(" "));
    const { stdout } = await run(["keys", "show", id]);
    expect(stdout).toMatch(
      /Scopes +read, exports.create\nAddresses +192.0.2.0\/24, ::1\nMetadata +{"plan":"pro","crm":"42"}/,
    );

    expect((await run(["keys", "update", id, "--scopes", "write"])).stderr).toContain("is not a scope of the policy");
    expect((await run(["keys", "update", id, "--addresses", ""])).stderr).toContain("must name a range");
    await json(["orgs", "update", "acme", "--metadata", '{"region":"eu"}']);
    const lifted = await json(`keys update ${id} --scopes any --addresses any --metadata none`.split(" "));
    expect([lifted.scopes, lifted.addresses, lifted.metadata]).toEqual([null, null, { region: "eu" }]);
  });

  it("imports them as systems export them, and refuses a row that it would have to guess at", async () => {
    const rows = [
      "key,org,Permissions,Allowed IPs,meta",
      'sk_live_00000001,initech,"{read,exports.create}","[""192.0.2.1""]","{""crm"":""42""}"',
      "sk_live_00000002,initech,read|exports.create,192.0.2.1,crm=42",
      "sk_live_00000003,initech,[],,",
      "sk_live_00000004,initech,read write,,",
      "sk_live_00000005,initech,,192.0.2.300,",
      "sk_live_00000006,initech,,,crm 42",
    ];
    const { stdout } = await run(["keys", "import", "-"], { input: rows.join("\n") });
    expect(stdout.split("\n").slice(0, 5)).toEqual([
      expect.stringContaining("Line 4: Permissions is an empty list"),
      expect.stringContaining("Line 5: Permissions[1] is not a scope"),
      expect.stringContaining("Line 6: Allowed IPs[0] must be an address"),
      expect.stringContaining("Line 7: meta must be an object"),
      "2 imported, 0 already there, 4 refused.",
    ]);
    const narrow = { scopes: ["read", "exports.create"], addresses: ["192.0.2.1"], metadata: { crm: "42" } };
    expect((await json(["keys", "list", "--org", "initech"])).keys).toMatchObject([narrow, narrow]);

    const again = await run(["keys", "import", "-"], { input: `${rows[0]}\nsk_live_00000002,initech,read,,` });
    expect(again.stdout).toMatch(/changed key_\w+\. Scopes: read, exports.create → read\.\n/);
  });
});

describe("offline", () => {
  const paths = { "/v1/exports": { get: {}, post: {} }, "/v1/items/{id}": { delete: {} } };
  const inProject = (command: string, files = configOf(POLICY)) =>
    headgate(command.split(" "), {
      cwd: folderWith({ ...files, "api.json": JSON.stringify({ openapi: "3.1.0", paths }) }),
    });

  it("check reports the operations that no scope allows, and a scope's route that matches none", async () => {
    expect(await inProject("check --openapi api.json --strict")).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("Allowed by no scope: 1 of 3 operations.\n  DELETE /v1/items/{id}\n"),
    });
    const { stdout } = await inProject(
      "check --openapi api.json",
      configOf({ scopes: { "a.b": ["GET /v1/Exports"] } }),
    );
    expect(stdout).toContain("GET /v1/Exports (scopes.a.b[0])");
  });

  it("explain names the scopes that allow a request", async () => {
    expect((await inProject("explain POST /v1/exports")).stdout).toContain("a key with scopes needs exports.create");
  });

  it("the customers' page lists the scopes, their errors, and the vendor's own body", async () => {
    const source = `export default { ...${JSON.stringify(POLICY)}, onRefusal: ({ code }) => ({ failure: code }) };`;
    const { stdout } = await inProject("docs", { "headgate.config.ts": source });
    for (const words of [
      "| `read` | `GET /*` |",
      "`scope_not_allowed`",
      "`address_not_allowed`",
      '"failure": "ip_rate',
    ]) {
      expect(stdout).toContain(words);
    }
  });
});

it("a narrow key stays narrow in a backup, and release 0.2 takes neither its backup nor its storage", async () => {
  const released = folderWith({});
  execFileSync("git", ["archive", "--output", join(released, "source.tar"), "1697981", "src", "package.json"], {
    cwd: ROOT,
  });
  execFileSync("tar", ["-xf", "source.tar"], { cwd: released });
  symlinkSync(join(ROOT, "node_modules"), join(released, "node_modules"));
  const [backup, write] = [join(released, "backup.jsonl"), { method: "PUT" }];

  await using earlier = await startDeployment({}, released);
  const [narrowed, untouched] = [await earlier.createKey(), await earlier.createKey()];
  await earlier.runtime.kill();
  await using today = await startDeployment(POLICY);
  await today.restartAt(Date.now(), earlier.runtime.storagePath);
  await today.admin("PATCH", `/keys/${narrowed.id}`, { scopes: ["read"], metadata: { crm: "42" } });
  const issued = await today.createKey({ addresses: ["192.0.2.1"] });
  await today.runtime.kill();

  await earlier.restartAt(Date.now(), today.runtime.storagePath);
  const outcomes = ({ send }: Deployment) =>
    Promise.all([narrowed, issued, untouched].map(({ key }) => outcome(send(key, "/v1/items", write))));
  expect(await outcomes(earlier)).toEqual(["auth_unavailable", "auth_unavailable", 200]);

  await today.runtime.restart();
  await cliOf(() => today).json(["export", backup]);
  await using restored = await startDeployment(POLICY);
  await cliOf(() => restored).json(["restore", backup]);
  expect(await outcomes(restored)).toEqual(["scope_not_allowed", "address_not_allowed", 200]);
  expect((await restored.admin("GET", `/keys/${narrowed.id}`)).metadata).toEqual({ crm: "42" });

  await using empty = await startDeployment({}, released);
  const env = { HEADGATE_URL: empty.url, HEADGATE_ADMIN_TOKEN: ADMIN_TOKEN };
  const restoreAsReleased = () =>
    execFileSync(process.execPath, [join(released, "src/cli/main.ts"), "restore", backup], { env, stdio: "pipe" });
  expect(restoreAsReleased).toThrow(/version 2/);
  expect((await cliOf(() => empty).run(["restore", backup])).status).not.toBe(0);
  expect(await outcomes(empty)).toEqual(Array(3).fill("invalid_api_key"));
});
