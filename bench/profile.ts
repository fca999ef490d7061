import { on, once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import type { Profiler } from "node:inspector";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { figure, section } from "./report.ts";

const TOP_FUNCTIONS = 25;

/** Samples one isolate while `work` runs. Saves the profile for DevTools, and returns its top functions as a table. */
export async function profile(title: string, inspectorUrl: string, work: () => Promise<unknown>): Promise<string> {
  const socket = new WebSocket(inspectorUrl);
  await once(socket, "open");
  let lastId = 0;

  async function command<Result>(method: string, params?: object): Promise<Result> {
    const id = ++lastId;
    socket.send(JSON.stringify({ id, method, params }));
    for await (const [{ data }] of on(socket, "message", { close: ["close"] })) {
      const reply = JSON.parse(data);
      if (reply.id !== id) continue;
      if (reply.error) throw new Error(`${method}: ${reply.error.message}`);
      return reply.result;
    }
    throw new Error(`The inspector closed during ${method}.`);
  }

  await command("Profiler.enable");
  await command("Profiler.setSamplingInterval", { interval: 200 });
  await command("Profiler.start");
  await work();
  const { profile: samples } = await command<Profiler.StopReturnType>("Profiler.stop");
  socket.close();

  const file = join(await mkdtemp(join(tmpdir(), "headgate-profile-")), "headgate.cpuprofile");
  await writeFile(file, JSON.stringify(samples));
  return section(
    `Profile: ${title}`,
    `Share of samples, by self time. The whole profile is in ${file}.`,
    topOf(samples),
  );
}

function topOf({ nodes }: Profiler.Profile): Record<string, string>[] {
  const hits = new Map<string, number>();
  let total = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    const line = callFrame.lineNumber < 0 ? "" : `, bundle line ${callFrame.lineNumber + 1}`;
    const name = `\`${callFrame.functionName || "(anonymous)"}\`${line}`;
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    total += hitCount;
  }
  return [...hits]
    .sort(([, a], [, b]) => b - a)
    .slice(0, TOP_FUNCTIONS)
    .map(([name, count]) => ({ Function: name, Self: `${figure((count / total) * 100, 1)}%` }));
}
