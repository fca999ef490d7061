import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Gateway } from "../test/e2e/harness/gateway.ts";

/** Runs a command against a gateway. The time includes starting Node. */
export async function timeCli(
  { url, adminToken }: Gateway,
  ...command: string[]
): Promise<{ seconds: number; stdout: string }> {
  const startedMs = performance.now();
  const options = { env: { HEADGATE_URL: url, HEADGATE_ADMIN_TOKEN: adminToken }, maxBuffer: 2 ** 28 };
  const { stdout } = await promisify(execFile)(process.execPath, ["src/cli/main.ts", ...command], options);
  return { seconds: (performance.now() - startedMs) / 1000, stdout };
}
