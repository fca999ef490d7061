import { parseArgs } from "node:util";
import { Counts } from "./counts.ts";
import { hunt, PLANTS } from "./plants.ts";
import { loadProduct } from "./platform/product.ts";
import { describeViolation, simulate } from "./simulate.ts";

const USAGE = `Usage: npm run simulate -- [--seed <n>] [--operations <n>] [--plant]

  --seed        Runs that one seed; with --operations, starts from it. The default start is 1.
  --operations  Runs seeds in order until there have been this many. The default is 1,000,000.
  --plant       Plants known bugs in a bundled copy, one by one, and shows which check catches each.`;

const SEEDS_PER_PLANT = 200;

async function runSeeds(firstSeed: number, wantedOperations: number): Promise<boolean> {
  const product = await loadProduct();
  const [injected, outcomes, checked] = [new Counts(), new Counts(), new Counts()];
  const failedSeeds: number[] = [];
  const startedMs = performance.now();
  let [seed, operations] = [firstSeed, 0];
  for (; operations < wantedOperations; seed++) {
    const run = await simulate(product, seed).catch((cause) => {
      throw new Error(`Seed ${seed} could not be run to its end.`, { cause });
    });
    operations += run.operations;
    injected.addAll(run.injected);
    outcomes.addAll(run.outcomes);
    checked.addAll(run.checked);
    if (run.violations.length > 0) failedSeeds.push(seed);
    for (const [first] of Map.groupBy(run.violations, ({ check }) => check).values()) {
      console.log(`FAILED seed ${seed}: ${describeViolation(first)}\n`);
    }
  }

  console.log([injected.table("Injected"), outcomes.table("Outcomes"), checked.table("Checked")].join("\n"));
  const { user, system } = process.cpuUsage();
  const time = `${Math.round((performance.now() - startedMs) / 1000)} s (${Math.round((user + system) / 1e6)} s of CPU)`;
  console.log(`${operations.toLocaleString("en-US")} operations, seeds ${firstSeed} to ${seed - 1}, ${time}.`);
  if (failedSeeds.length === 0) console.log("No check failed.");
  else
    console.log(`Failed seeds: ${failedSeeds.join(", ")}. To repeat one: npm run simulate -- --seed ${failedSeeds[0]}`);
  return failedSeeds.length === 0;
}

async function runPlants(): Promise<boolean> {
  const sound = await loadProduct();
  let areAllCaught = true;
  console.log("| Planted bug | First seed | Caught by |\n|---|---|---|");
  for (const [bug, edit] of Object.entries(PLANTS)) {
    const caught = await hunt(edit, SEEDS_PER_PLANT);
    if (caught && (await simulate(sound, caught.seed)).violations.length > 0) {
      throw new Error(`Seed ${caught.seed} fails with no bug planted, so it proves nothing.`);
    }
    const checks = new Set(caught?.violations.map(({ check }) => check));
    console.log(`| ${bug} | ${caught?.seed ?? "none"} | ${[...checks].join("; ") || "NOT CAUGHT"} |`);
    areAllCaught &&= caught !== undefined;
  }
  return areAllCaught;
}

function readOptions() {
  const wholeNumber = (name: string, text: string | undefined) => {
    if (text !== undefined && !/^[1-9][\d,_]{0,14}$/.test(text))
      throw new Error(`--${name} must be a whole number from 1.`);
    return text === undefined ? undefined : Number(text.replace(/[,_]/g, ""));
  };
  try {
    const options = { seed: { type: "string" }, operations: { type: "string" }, plant: { type: "boolean" } } as const;
    const { seed, operations, plant } = parseArgs({ options }).values;
    return { seed: wholeNumber("seed", seed), operations: wholeNumber("operations", operations), plant };
  } catch (error) {
    console.error(`${(error as Error).message}\n\n${USAGE}`);
    process.exit(2);
  }
}

const { seed, operations, plant } = readOptions();
const hasPassed = await (plant ? runPlants() : runSeeds(seed ?? 1, operations ?? (seed ? 1 : 1_000_000)));
process.exitCode = hasPassed ? 0 : 1;
