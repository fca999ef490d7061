import { createOpenAI } from "@ai-sdk/openai";
import { generateText } from "ai";
import { beforeAll, expect, test } from "vitest";
import { api } from "../../demo/api.ts";
import { type Gateway, serveFetch, startGateway } from "./harness/index.ts";
import { expectMetered, SDKS } from "./harness/sdks.ts";

const entry = {
  source: `import policy from "./examples/llm/headgate.config.ts";
    import { createGateway } from "./src/index.ts";
    export { Bucket, Key, Organization, Registry, Replay } from "./src/index.ts";
    export default createGateway({ ...policy, outage: { deadlineMs: 10_000 } });`,
};
const bodies = [];
let gateway: Gateway;

// The llm starter, with the demo's model standing in for all three providers.
beforeAll(async () => {
  const provider = await serveFetch(async (request) => {
    bodies.push(await request.clone().json());
    return api.fetch(request);
  });
  const vars = ["OPENAI", "ANTHROPIC", "GEMINI"].flatMap((name) => [
    [`${name}_URL`, provider.url],
    [`${name}_API_KEY`, "the-operator's"],
  ]);
  gateway = await startGateway({ entry, vars: Object.fromEntries(vars) });
  return () => Promise.all([gateway.stop(), provider.stop()]);
});

// Some clients retry the refusal for six seconds, so they wait together.
test.concurrent.each(Object.keys(SDKS))(
  "%s streams, is charged exactly, and shows why a spent budget refuses it",
  (name) => expectMetered(SDKS[name], gateway),
);

test("ai continues a conversation by its item references, which are of no use to another organization", async () => {
  const modelFor = ({ key }) => createOpenAI({ baseURL: `${gateway.url}/v1`, apiKey: key })("gpt-4.1-mini");
  const [own, other] = [
    await gateway.createKey({ org: "own", tier: "pro" }),
    await gateway.createKey({ org: "other", tier: "pro" }),
  ].map(modelFor);
  const question = { role: "user", content: "Who are you?" };
  const { response } = await generateText({ model: own, messages: [question] });
  const messages = [question, ...response.messages, question];

  expect((await generateText({ model: own, messages })).text).toContain("stand-in");
  expect(bodies.at(-1).input).toContainEqual({ type: "item_reference", id: expect.stringMatching(/^msg_/) });
  await expect(generateText({ model: other, messages })).rejects.toThrow("No reply gave your organization the id");
});
