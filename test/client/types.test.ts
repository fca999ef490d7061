import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "../..");

test.each([
  ["a browser", "es2023,dom,dom.iterable", ""],
  ["Node", "es2023", "node"],
  ["a Worker", "es2023", "@cloudflare/workers-types"],
])("the client and its use type-check with only the types of %s", (_, lib, types) => {
  const options = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--allowImportingTsExtensions"];
  const platform = ["--module", "nodenext", "--target", "es2023", "--lib", lib, "--types", types];
  const { stdout, status } = spawnSync(
    process.execPath,
    ["node_modules/typescript/bin/tsc", ...options, ...platform, "test/client/typed-use.ts"],
    { cwd: ROOT, encoding: "utf8" },
  );
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
