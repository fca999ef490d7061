import { spawn } from "node:child_process";
import { once } from "node:events";
import { parseEnv } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { adminClient } from "../e2e/harness/admin.ts";
import { followGuide } from "./guide.ts";
import { startDev } from "./user-project.ts";

/** The guide's stand-in, on a free port. */
async function startOrigin(command) {
  const listen = 'listen(0, "127.0.0.1", function () { console.log(String(this.address().port)); })';
  const origin = spawn(process.execPath, ["-e", command.split("'")[1].replace('listen(3000, "localhost")', listen)]);
  onTestFinished(() => void origin.kill());
  return `http://127.0.0.1:${Number(await once(origin.stdout, "data"))}`;
}

test("the guide's commands lead from init to the invoice that it shows", { timeout: 120_000 }, async () => {
  const { blocks, shell, folder, read } = followGuide("limit-a-rest-api.md");
  const [init, standIn, check, , ...rest] = blocks("sh");

  const checked = await shell(init.replace("http://localhost:3000", await startOrigin(standIn)) + check);
  expect(checked).toContain("headgate.config.ts is valid.");
  expect(checked).toMatch(/^Units +100 units.*\nQuota credits .*1,000,000/m);
  await using gateway = await startDev(folder, process.execPath, "node_modules/wrangler/bin/wrangler.js", "dev");
  const output = await shell(rest.join("").replace("http://localhost:8787", gateway.url));

  expect(output).toContain(blocks("http")[0].replace(/\d+\n$/, ""));
  expect(output).toContain('"x-headgate-org":"globex"');
  expect(output).toContain('"x-headgate-address":"127.0.0.1"');
  expect(output).toMatch(/\}(?:200 \n){10}429 \d+\n\{.*"code":"scope_not_allowed"/);
  expect(output).toMatch(/^Cycle .* \(open\)\nPlan .*pro/m);
  expect(output).toContain(blocks("text")[0]);
  expect(read("rate-limits.md")).toMatch(/free.*pro.*enterprise/s);

  const { admin } = adminClient(gateway.url, parseEnv(read(".dev.vars")).ADMIN_TOKEN);
  for (const [tier, amount] of [
    ["free", { limit: 10_000 }],
    ["pro", { included: 100_000, limit: 1_000_000, usdEach: 0.001 }],
    ["enterprise", { limit: null }],
  ]) {
    expect(await admin("PATCH", "/orgs/initech", { tier })).toMatchObject({ quotas: { credits: amount } });
  }
});
