import { setTimeout as sleep } from "node:timers/promises";
import { figure, section } from "../report.ts";
import type { Deployment } from "./deployment.ts";
import type { Findings } from "./findings.ts";
import { heapBytes, MEGABYTE, openFiles } from "./gauges.ts";
import { paced } from "./pace.ts";
import { Traffic } from "./traffic.ts";

const SAMPLES_PER_LIFE = 4;
const CLIENTS = 200;

/** Half of what an isolate may use. */
const MOST_HEAP_BYTES = 64 * MEGABYTE;

export interface Load {
  seconds: number;
  perSecond: number;
  kills: number;
}

/** Runs the mixed traffic, with the kills spread evenly over it. Returns its report, and when the last kill was. */
export async function applyLoad(deployment: Deployment, { seconds, perSecond, kills }: Load, findings: Findings) {
  const { runtime } = deployment;
  const traffic = new Traffic(deployment);
  const startedMs = performance.now();
  const samples: { atSeconds: number; life: number; bytes: number; liveBytes: number; files: number | undefined }[] =
    [];
  let killedAtMs = Number.NEGATIVE_INFINITY;

  async function watchAndKill(): Promise<void> {
    const count = (kills + 1) * SAMPLES_PER_LIFE;
    for (let sample = 1; sample <= count; sample++) {
      await sleep((seconds * 1000) / count);
      const [atSeconds, life] = [(performance.now() - startedMs) / 1000, Math.ceil(sample / SAMPLES_PER_LIFE)];
      const [bytes, files] = [await heapBytes(runtime, "as it is"), await openFiles(runtime)];
      samples.push({ atSeconds, life, bytes, files, liveBytes: await heapBytes(runtime, "after collection") });
      if (sample % SAMPLES_PER_LIFE > 0 || sample === count) continue;
      await traffic.killRuntime();
      killedAtMs = performance.now();
    }
  }
  // Samples and restarts take time of their own, and the traffic must last through all of them.
  const over = new AbortController();
  const pace = { count: 2 * seconds * perSecond, perSecond, atOnce: CLIENTS, stop: over.signal };
  await Promise.all([paced(pace, () => traffic.act()), watchAndKill().finally(() => over.abort())]);

  const outcomes = [...traffic.outcomes].sort(([, a], [, b]) => b - a);
  const countOf = (pattern: RegExp) =>
    outcomes.reduce((sum, [name, count]) => sum + (pattern.test(name) ? count : 0), 0);
  const [errors, lost] = [countOf(/^500/), countOf(/^(?:unanswered|connection lost)|shown as whole$/)];
  const mostLiveBytes = Math.max(...samples.map(({ liveBytes }) => liveBytes));
  findings.add("No 500", errors === 0, `${errors} in ${figure(countOf(/./))} requests`);
  findings.add("No request hangs or ends wrongly, but in a kill", lost === 0, `${lost} did`);
  findings.add(
    "The live heap stays under 64 MB",
    mostLiveBytes < MOST_HEAP_BYTES,
    `at most ${figure(mostLiveBytes / MEGABYTE, 1)} MB`,
  );

  const outcomeRows = outcomes.map(([name, count]) => ({ Outcome: name, Requests: figure(count) }));
  const heapRows = samples.map(({ atSeconds, life, bytes, liveBytes, files }) => ({
    Second: figure(atSeconds),
    "Life of the runtime": String(life),
    "Heap with garbage, MB": figure(bytes / MEGABYTE, 1),
    "Live heap, MB": figure(liveBytes / MEGABYTE, 1),
    "Open files": files === undefined ? "unknown" : figure(files),
  }));
  const report = [
    section(
      "Mixed traffic",
      `${figure((performance.now() - startedMs) / 1000)} s on ${figure(deployment.customers.length)} keys, with ${kills} kills.`,
      outcomeRows,
    ),
    section("The gateway's heap over time", "Buffers are included. The objects have another isolate.", heapRows),
  ];
  return { report: report.join("\n"), killedAtMs };
}
