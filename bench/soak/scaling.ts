import { setTimeout as sleep } from "node:timers/promises";
import { figure, section } from "../report.ts";
import { addCustomers, type Customer, type Deployment } from "./deployment.ts";
import { heapBytes, MEGABYTE } from "./gauges.ts";
import { paced } from "./pace.ts";

const PROBE_KEYS = 100;
const PROBE_ROUNDS = 10;

/** Local workerd closes each idle object's database on the thread that serves requests, which is not Headgate's time. */
const IDLE_OBJECTS_CLOSE_MS = 25_000;

/** Measures the same requests when the isolate has served a tenth of the keys, and when it has served them all. */
export async function measureScaling(deployment: Deployment, keys: number, perSecond: number): Promise<string> {
  const { runtime, customers } = deployment;
  const rows: Record<string, string>[] = [];
  for (const total of [Math.ceil(keys / 10), keys]) {
    const added = await addCustomers(deployment, total, perSecond);
    const firstUsesMs: number[] = [];
    await paced({ count: added.length, perSecond, atOnce: 1 }, async (index) =>
      firstUsesMs.push(await timeRead(deployment, added[index])),
    );

    await sleep(IDLE_OBJECTS_CLOSE_MS);
    const probed = customers.slice(0, Math.min(PROBE_KEYS, Math.ceil(keys / 10)));
    // Once unmeasured, to wake these keys' objects and to warm the compiler.
    await probe(deployment, probed);
    const bytesBefore = await heapBytes(runtime, "after collection");
    const timesMs = await probe(deployment, probed);
    const bytesAfter = await heapBytes(runtime, "after collection");
    rows.push({
      Keys: figure(total),
      "First use, median ms": figure(percentile(firstUsesMs, 50), 2),
      "In use, median ms": figure(percentile(timesMs, 50), 2),
      "In use, p99 ms": figure(percentile(timesMs, 99), 2),
      "Live heap, MB": figure(bytesAfter / MEGABYTE, 1),
      "Bytes kept per request": figure((bytesAfter - bytesBefore) / timesMs.length),
    });
  }
  const note = "Admitted reads with every control on. They are timed one at a time.";
  return section("Time and memory by the number of keys", note, rows);
}

async function probe(deployment: Deployment, customers: Customer[]): Promise<number[]> {
  const timesMs: number[] = [];
  for (let round = 0; round < PROBE_ROUNDS; round++) {
    for (const customer of customers) timesMs.push(await timeRead(deployment, customer));
  }
  return timesMs;
}

async function timeRead({ url }: Deployment, { headers }: Customer): Promise<number> {
  const startedMs = performance.now();
  const response = await fetch(`${url}/v1/things`, { headers, signal: AbortSignal.timeout(30_000) });
  const text = await response.text();
  if (!response.ok) throw new Error(`A read within its limits was answered ${response.status}: ${text}`);
  return performance.now() - startedMs;
}

function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor(((values.length - 1) * percent) / 100)];
}
