import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { type Gateway, startGateway } from "../test/e2e/harness/gateway.ts";
import { timeCli } from "./cli.ts";
import { figure, section } from "./report.ts";

const KEYS_PER_ORG = 10;
const IMPORTED_AT_ONCE = 400;

const policy = { brand: "Acme", importedKeys: true, hourly: {}, budget: {} };

const { keys: sizes } = new Command("npm run bench:backup --")
  .description("Times `headgate export` and `headgate restore` on local workerd, and prints Markdown.")
  .option("--keys <counts...>", "the sizes of the deployments", ["4000", "40000"])
  .parse()
  .opts<{ keys: string[] }>();

/** Every key has a day of usage. */
async function fill(gateway: Gateway, count: number): Promise<void> {
  for (let start = 0; start < count; start += IMPORTED_AT_ONCE) {
    const keys = Array.from({ length: Math.min(IMPORTED_AT_ONCE, count - start) }, (_, index) => ({
      key: `sk-benchmark-key-${start + index}`,
      org: `org-${Math.floor((start + index) / KEYS_PER_ORG)}`,
      usedTokens: 100,
    }));
    await gateway.admin("POST", "/keys/import", { keys });
  }
}

async function withGateway<Result>(use: (gateway: Gateway) => Promise<Result>): Promise<Result> {
  const gateway = await startGateway({ policy });
  return use(gateway).finally(gateway.stop);
}

async function measure(count: number, file: string): Promise<Record<string, string>> {
  const { seconds: exportSeconds } = await withGateway(async (gateway) => {
    await fill(gateway, count);
    await gateway.runtime.restart();
    return timeCli(gateway, "export", file);
  });
  const { seconds: restoreSeconds } = await withGateway((gateway) => timeCli(gateway, "restore", file));
  return {
    Keys: figure(count),
    "File, MB": figure((await stat(file)).size / 1e6, 1),
    "Export, s": figure(exportSeconds, 1),
    "Export, ms a key": figure((exportSeconds * 1000) / count, 2),
    "Restore, s": figure(restoreSeconds, 1),
    "Restore, ms a key": figure((restoreSeconds * 1000) / count, 2),
  };
}

const folder = await mkdtemp(join(tmpdir(), "headgate-backup-"));
try {
  const rows = [];
  for (const size of sizes) rows.push(await measure(Number(size), join(folder, "backup.jsonl")));
  const note = `Local workerd with storage on disk. Each key has a day of usage, an organization has ${KEYS_PER_ORG} keys, and every object starts cold.`;
  console.log(section("Export and restore", note, rows));
} finally {
  await rm(folder, { recursive: true });
}
