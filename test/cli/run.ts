import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ROOT } from "../e2e/harness/bundle.ts";

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  input?: string | Uint8Array;
}

export interface Result {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** Runs the CLI in a process of its own, with no terminal and none of this one's environment. */
export function headgate(args: string[], { env = {}, cwd = ROOT, input }: RunOptions = {}): Promise<Result> {
  return new Promise((resolve) => {
    const command = [join(ROOT, "src/cli/main.ts"), ...args];
    const child = execFile(process.execPath, command, { env, cwd, maxBuffer: 2 ** 26 }, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout, stderr }),
    );
    child.stdin?.end(input);
  });
}

/** The CLI, pointed at a gateway that may not have started yet. */
export function cliFor(gateway: () => { url: string; adminToken: string }) {
  const run = (args: string[], options: RunOptions = {}) => {
    const { url, adminToken } = gateway();
    return headgate(args, { ...options, env: { HEADGATE_URL: url, HEADGATE_ADMIN_TOKEN: adminToken, ...options.env } });
  };
  const json = async (args: string[], options?: RunOptions) => {
    const { status, stdout, stderr } = await run([...args, "--json"], options);
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  };
  return { run, json };
}

/** A folder outside the repository, which lasts for one test. */
export function folderWith(files: Record<string, string>): string {
  const folder = mkdtempSync(join(tmpdir(), "headgate-cli-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

export function configOf(policy: object): Record<string, string> {
  const source = `import { definePolicy } from "headgate";\nexport default definePolicy(${JSON.stringify(policy)});`;
  return { "headgate.config.ts": source };
}
