import { Arena, CONNECTIONS, type Settings, type Subject } from "../arena.ts";
import { figure, section } from "../report.ts";
import {
  EVERY_CONTROL,
  gatewayWorker,
  headgateApp,
  loadTraffic,
  managedTraffic,
  peerApp,
  takeHeadStart,
  worker,
} from "../subjects.ts";
import type { Counts } from "../workers/counting.ts";

/** Cloudflare's list prices on the Workers Paid plan, December 2026. */
const DOLLARS_PER_MILLION = { calls: 0.15, rows: 1 };

async function costColumns(arena: Arena, subject: Subject): Promise<Record<string, string>> {
  const read = async (): Promise<Counts> => (await fetch(`${arena.runtime.urlOf(subject.worker)}/counts`)).json();
  await arena.warmUp(subject, CONNECTIONS);
  const before = await read();
  await arena.drive(subject, CONNECTIONS);
  const after = await read();

  const requests = after.requests - before.requests;
  const calls = (after.calls - before.calls) / requests;
  const rows = (after.rows - before.rows) / requests;
  return {
    "Calls per 1,000": figure(calls * 1000, 1),
    "Rows per 1,000": figure(rows * 1000, 1),
    "$ per million": figure(calls * DOLLARS_PER_MILLION.calls + rows * DOLLARS_PER_MILLION.rows, 4),
    "Requests counted": figure(requests),
  };
}

export async function cost(settings: Settings): Promise<string> {
  const rows: Record<string, string>[] = [];
  for (const load of settings.loads) {
    const workers = [worker("Headgate", headgateApp(load), true), worker("peer", peerApp(load), true)];
    await using arena = await Arena.start(workers, settings);
    await takeHeadStart(arena.runtime.urlOf("Headgate"), load);
    for (const { name } of workers) {
      rows.push({
        Load: load.name,
        Subject: name,
        ...(await costColumns(arena, { worker: name, traffic: loadTraffic(load) })),
      });
    }
  }

  await using arena = await Arena.start([worker("Headgate", EVERY_CONTROL, true), gatewayWorker("Headgate")], settings);
  const subject = { worker: "Headgate", traffic: await managedTraffic(arena.runtime) };
  rows.push({ Load: "every control on", Subject: "Headgate", ...(await costColumns(arena, subject)) });

  const note =
    `Counted after warm-up, in a pass of its own, at $${DOLLARS_PER_MILLION.calls} per million object calls and ` +
    `$${DOLLARS_PER_MILLION.rows} per million rows written. The Worker's own price, duration and included allowances are left out. ` +
    `Batching depends on how many requests meet in one isolate: here, ${CONNECTIONS} connections.`;
  return section("Object calls, rows and dollars", note, rows);
}
