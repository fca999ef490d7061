import type { RequestListener } from "node:http";
import { json as readJson } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { connectionFrom } from "../../src/cli/remote/connection.ts";
import { sha256Hex } from "../../src/wire/digest.ts";
import { serveNode } from "../e2e/harness/index.ts";
import { cliFor } from "./run.ts";

async function cliAgainst(handler: RequestListener) {
  const { url, stop } = await serveNode(handler);
  onTestFinished(stop);
  return { ...cliFor(() => ({ url, adminToken: "admin-secret" })), url, stop };
}

const connect = (url: string, token = "admin-secret") =>
  connectionFrom({ HEADGATE_URL: url, HEADGATE_ADMIN_TOKEN: token });

it.each([
  "http://api.acme.example",
  "http://127.0.0.1.acme.example",
  "http://localhost@acme.example",
  "http://192.0.2.1",
])("keeps the token off plain http to %s", (url) => {
  expect(() => connect(url)).toThrow("unencrypted");
});

it.each(["http://localhost:8787", "http://127.0.0.1:8787", "http://[::1]:8787", "https://api.acme.example"])(
  "takes %s, also as the console's address",
  (url) => {
    expect(connect(`${url}/_headgate/`).origin).toBe(url);
  },
);

it("names the variable that is wrong, and never the token", () => {
  expect(() => connect("localhost:8787")).toThrow("Set HEADGATE_URL");
  expect(() => connect("https://acme.example", "two\nlines")).toThrow(/^Set HEADGATE_ADMIN_TOKEN(?!.*lines)/);
});

it("follows no redirect", async () => {
  const paths: unknown[] = [];
  const { run } = await cliAgainst((request, response) => {
    paths.push(request.url);
    response.writeHead(307, { location: "/elsewhere" }).end();
  });
  expect(await run(["orgs", "show", "acme"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("redirects to /elsewhere"),
  });
  expect(paths).toEqual(["/_headgate/api/orgs/acme"]);
});

it("sends an import's batch again after a 503 or a dropped connection, with digests alone", async () => {
  const bodies: unknown[] = [];
  const { json } = await cliAgainst(async (request, response) => {
    const attempt = bodies.push(await readJson(request));
    if (attempt === 1) response.writeHead(503).end();
    else if (attempt === 2) response.destroy();
    else
      response.end(
        JSON.stringify({ dryRun: false, created: 1, existing: 0, failed: 0, results: [{ status: "created" }] }),
      );
  });
  expect(await json(["keys", "import", "-"], { input: "key,org\nlegacy-key-1,acme" })).toMatchObject({ created: 1 });
  expect(bodies).toEqual(Array(3).fill({ keys: [{ sha256: sha256Hex("legacy-key-1"), org: "acme" }], dryRun: false }));
});

it("never repeats a call that issues a secret", async () => {
  let calls = 0;
  const { run } = await cliAgainst((_, response) => {
    calls++;
    response.writeHead(503).end();
  });
  expect([(await run(["keys", "create", "--name", "n", "--org", "o"])).status, calls]).toEqual([5, 1]);
});

it("says so when the address is not a gateway, or nothing is there", async () => {
  const { run, stop, url } = await cliAgainst((_, response) => response.end("<html>Welcome</html>"));
  expect(await run(["keys", "list"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("not as Headgate's admin API"),
  });
  await stop();
  expect(await run(["keys", "list"])).toMatchObject({
    status: 5,
    stderr: expect.stringContaining(`No answer from ${url}`),
  });
});

it("says after a lost reply what running the command again would do twice", async () => {
  const { run } = await cliAgainst((_, response) => response.writeHead(500).end());
  expect((await run(["keys", "rotate", "key_1"])).stderr).toContain("A secret may have been issued");
  const credit = await run(["orgs", "credit", "acme", "--quota", "credit", "--amount", "5"]);
  expect(credit.stderr).toMatch(/run it again with --reference cli-[\w-]{36}\n/);
});
