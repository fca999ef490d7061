import { existsSync, statfsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { cloudflareTest } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

// The tests need no network, so wrangler must not look for one.
process.env.CLOUDFLARE_CF_FETCH_ENABLED = "false";
process.env.WRANGLER_SEND_METRICS = "false";
process.env.WRANGLER_HIDE_BANNER = "true";

const MEMORY_FOLDER = "/dev/shm";
const LEAST_FREE_BYTES = 2 ** 31;

// Each object is a database file, and the tests make thousands. Memory is quicker than a disk, if it has the room.
if (existsSync(MEMORY_FOLDER)) {
  const { bavail, bsize } = statfsSync(MEMORY_FOLDER);
  if (bavail * bsize >= LEAST_FREE_BYTES) process.env.TMPDIR = MEMORY_FOLDER;
}

export default defineConfig({
  test: {
    silent: "passed-only",
    // The extra one uses a core while another waits for a socket or a timer.
    maxWorkers: availableParallelism() + 1,
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/{core,policy,wire,metering,pricing,client,simulation,docs}/**/*.test.ts"],
          isolate: false,
          // Vite makes each use of an import a getter, which slows the scanners' loops by a third.
          experimental: { viteModuleRunner: false },
          testTimeout: 120_000,
        },
      },
      {
        plugins: [cloudflareTest({ wrangler: { configPath: "./wrangler.toml" } })],
        test: {
          name: "workerd",
          include: ["test/{objects,pipeline,gateway,admin,console,portal}/**/*.test.ts"],
          isolate: false,
          setupFiles: ["test/support/shared-runtime.ts"],
          // A cached module reaches the runtime without its source map, so failures would name the wrong lines.
          fsModuleCache: false,
          testTimeout: 60_000,
        },
      },
      {
        test: {
          name: "e2e",
          include: ["test/{e2e,cli,package,upgrade}/**/*.test.ts"],
          exclude: ["test/package/install.test.ts"],
          isolate: false,
          // Each Node that a test starts would otherwise compile wrangler or the CLI again.
          env: { NODE_COMPILE_CACHE: join(import.meta.dirname, ".cache/node") },
          expect: { poll: { timeout: 20_000 } },
          testTimeout: 120_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
