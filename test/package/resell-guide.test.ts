import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { outcome } from "../e2e/harness/client.ts";
import { serveFetch, startGateway } from "../e2e/harness/index.ts";
import { followGuide } from "./guide.ts";

async function provider(request) {
  const { model } = await request.json();
  return Response.json(
    request.url.endsWith("/messages")
      ? {
          type: "message",
          model,
          content: [{ type: "text", text: "Hi from Claude" }],
          usage: { input_tokens: 1000, output_tokens: 100 },
        }
      : {
          model,
          choices: [{ message: { content: "Hi from GPT" } }],
          usage: { prompt_tokens: 1000, completion_tokens: 100 },
        },
  );
}

test("the guide's commands lead from init to the invoice that it shows", async () => {
  const { blocks, shell, folder, read } = followGuide("resell-model-calls.md", "openai", "@anthropic-ai");
  const [setUp, , ...rest] = blocks("sh");

  expect(await shell(setUp)).toMatch(
    /The price list is from 2026-10-15, and is \d+ days old.\nheadgate.config.ts is valid\./,
  );
  const origin = await serveFetch(provider);
  onTestFinished(origin.stop);
  const { ADMIN_TOKEN } = parseEnv(read(".dev.vars"));
  const providers = { OPENAI_URL: origin.url, ANTHROPIC_URL: origin.url, OPENAI_API_KEY: "a", ANTHROPIC_API_KEY: "b" };
  const gateway = await startGateway({
    entry: { file: join(folder, "src/worker.ts") },
    vars: { ADMIN_TOKEN, ...providers },
  });
  onTestFinished(gateway.stop);
  // The gateway is bundled by now, so only the commands see these, and no call can go to a real provider.
  const [deepseek, spare] = blocks("js").slice(-2);
  const config = read("headgate.config.ts").replace(/(?<=origins: \[\n)(.*)(?=\],\n\}\);)/s, `${deepseek}$1${spare}`);
  writeFileSync(join(folder, "headgate.config.ts"), config);
  expect(await shell("npx headgate check --strict")).toContain("is valid.");
  const output = await shell(rest.join("").replace("http://localhost:8787", gateway.url));

  expect(output.match(/^Hi from .+/gm)).toEqual(["Hi from GPT", "Hi from Claude", "Hi from Claude"]);
  expect(output).toMatch(
    /^claude-sonnet-4-5 +1,100 .* \$0\.0054\ngpt-5-mini +1,100 .* \$0\.00054\n\nTotal +\$0\.00594$/m,
  );
  expect(output.match(/(?<=^(?:Answered|Or else) by +)\S.*/gm)).toEqual([
    "deepseek for deepseek-* at /chat/completions",
    "api.openai.com (OPENAI_API_KEY)",
    "openai-spare",
  ]);
  const { month, from, to } = await gateway.admin("GET", "/orgs/globex/invoice");
  expect(read("invoices.csv")).toBe(
    blocks("csv")[0].replaceAll("2027-01,2027-01-01,2027-01-31", [month, from, to].join()),
  );
  expect(await gateway.admin("GET", "/orgs/initech")).toMatchObject({
    quotas: { credit: { limit: 20, remaining: 19.9946 } },
  });

  const body = JSON.stringify({ model: "gpt-5", messages: [] });
  for (const [tier, code] of [
    ["free", "model_not_allowed"],
    ["prepaid", "credit_exhausted"],
  ]) {
    const { headers } = await gateway.createKey({ tier });
    expect(await outcome(fetch(`${gateway.url}/v1/chat/completions`, { method: "POST", headers, body }))).toBe(code);
  }
});
