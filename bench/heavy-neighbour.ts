import { once } from "node:events";
import { request } from "node:http";
import { gzipSync } from "node:zlib";
import { Command } from "commander";
import { CHAT_BUDGET, chatCall, chatReply } from "../test/e2e/harness/chat.ts";
import { inParallel, outcome, tally } from "../test/e2e/harness/client.ts";
import { startStage } from "../test/e2e/harness/stage.ts";
import { figure, section } from "./report.ts";

const { seconds } = new Command("node bench/heavy-neighbour.ts")
  .description("Times one customer's calls while another sends bodies that are costly to read, and prints Markdown.")
  .option("--seconds <number>", "how long each neighbour goes on", Number, 30)
  .parse()
  .opts<{ seconds: number }>();

const members = (count: number): string => `{${'"a":1,'.repeat(count)}"messages":[]}`;
const nested = `{"a":[${`${"[".repeat(5000)}${"]".repeat(5000)},`.repeat(1600)}1]}`;
const packed = (text: string) => ({ body: gzipSync(text), headers: { "content-encoding": "gzip" } });
const part = `--b\r\ncontent-disposition: form-data; name="a"\r\n\r\n${"\n-".repeat(8000)}\r\n`;
const form = {
  body: Buffer.from(`${part.repeat(1000)}--b--`),
  headers: { "content-type": "multipart/form-data; boundary=b" },
};

const NEIGHBOURS = {
  "2,790,000 members in gzip": packed(members(2_790_000)),
  "The same, uncompressed": { body: Buffer.from(members(2_790_000)), headers: {} },
  "40,000 members, uncompressed": { body: Buffer.from(members(40_000)), headers: {} },
  "Lists 5,000 deep in gzip": packed(nested),
  "A 16 MB form of 1,000 parts": form,
};

await using stage = await startStage({
  policy: { families: { default: { burst: 1e6, perMinute: 1e6 } }, budget: { ...CHAT_BUDGET, tokens: 1e11 } },
  answer: (call) => call.request.resume().on("end", () => call.json(chatReply(5))),
});

const callOnce = () => outcome(stage.send("/v1/chat", chatCall()));

/** `fetch` would copy the body each time, and hold up the calls that are being timed. */
async function upload(body: Buffer, headers: Record<string, string>): Promise<number> {
  const sending = request(`${stage.url}/v1/chat`, { method: "POST", headers }).end(body);
  const closed = new Promise((resolve) => sending.on("error", resolve).on("close", resolve));
  const [response] = await once(sending, "response");
  response.resume();
  await closed;
  return response.statusCode;
}

/** Sends one request at a time for the length of a turn. Returns each one's outcome, and their times in order of size. */
async function repeat(send: () => Promise<unknown>) {
  const [outcomes, timesMs]: [unknown[], number[]] = [[], []];
  for (const untilMs = performance.now() + seconds * 1000; performance.now() < untilMs; ) {
    const startMs = performance.now();
    outcomes.push(await send());
    timesMs.push(performance.now() - startMs);
  }
  return { outcomes, timesMs: timesMs.sort((a, b) => a - b) };
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;
const at = (sorted: number[], share: number): number => sorted[Math.floor(share * (sorted.length - 1))];

await inParallel(500, callOnce);
const usual = (await repeat(callOnce)).timesMs;
const rows = [];
for (const [name, { body, headers }] of Object.entries(NEIGHBOURS)) {
  const key = await stage.createKey();
  const [{ outcomes, timesMs }, neighbour] = await Promise.all([
    repeat(callOnce),
    repeat(() => upload(body, { ...headers, ...key.headers })),
  ]);
  rows.push({
    "The neighbour sends": name,
    "Median, times usual": figure(at(timesMs, 0.5) / at(usual, 0.5), 1),
    "Mean, times usual": figure(mean(timesMs) / mean(usual), 1),
    "Slowest ms": figure(at(timesMs, 1)),
    Failed: figure(outcomes.filter((each) => each !== 200).length),
    "The neighbour got": JSON.stringify(tally(neighbour.outcomes)),
  });
}
const note = `Small metered calls, one at a time, for ${seconds} s. Alone, their median is ${figure(at(usual, 0.5), 2)} ms.`;
console.log(section("Beside a heavy neighbour", note, rows));
