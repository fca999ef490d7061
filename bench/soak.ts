import { parseArgs } from "node:util";
import { audit } from "./soak/audit.ts";
import { deploy } from "./soak/deployment.ts";
import { Findings } from "./soak/findings.ts";
import { exceedLimits } from "./soak/limits.ts";
import { applyLoad } from "./soak/load.ts";
import { measureScaling } from "./soak/scaling.ts";

const USAGE = `Usage: npm run soak -- [--seconds 600] [--keys 10000] [--kills 4] [--rate 100]

  --rate  Client actions a second. Allow local workerd 200 file descriptors for each.`;

const OPTIONS = {
  seconds: { type: "string", default: "600" },
  keys: { type: "string", default: "10000" },
  kills: { type: "string", default: "4" },
  rate: { type: "string", default: "100" },
} as const;

const LEAST = { seconds: 1, keys: 10, kills: 0, rate: 1 };

function readOptions(): typeof LEAST {
  try {
    const { values } = parseArgs({ options: OPTIONS });
    const numberOf = (name: keyof typeof LEAST): number => {
      const value = Number(values[name].replace(/[,_]/g, ""));
      if (!Number.isInteger(value) || value < LEAST[name])
        throw new Error(`--${name} must be a whole number from ${LEAST[name]}.`);
      return value;
    };
    return { seconds: numberOf("seconds"), keys: numberOf("keys"), kills: numberOf("kills"), rate: numberOf("rate") };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { seconds, keys, kills, rate } = readOptions();
const findings = new Findings();
await using deployment = await deploy();

console.error(`Issuing and using ${keys} keys...`);
console.log(await measureScaling(deployment, keys, rate));
console.error(`Sending mixed traffic for ${seconds} s...`);
const { report, killedAtMs } = await applyLoad(deployment, { seconds, perSecond: rate, kills }, findings);
console.log(report);
console.error("Waiting for leases to end, then reading the books...");
await audit(deployment, killedAtMs, rate, findings);
console.log(await exceedLimits(deployment, findings));
console.log(findings.report());
process.exitCode = findings.haveAllPassed ? 0 : 1;
