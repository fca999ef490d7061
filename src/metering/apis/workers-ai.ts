import { aside, OWN } from "../reply/subject.ts";
import { watchUsage } from "../reply/usage-report.ts";
import { object, text } from "../reply/watchers.ts";
import { settingAt } from "../request/settings.ts";
import type { ApiDefinition } from "./definition.ts";
import { openAiChat } from "./openai-chat.ts";

export const workersAi: ApiDefinition = {
  seller: "cloudflare",
  paths: [[/\/ai\/run\//]],
  modelInPath: /\/ai\/run\/(.+?)\/?$/,
  dialect: { caps: [settingAt("max_tokens"), settingAt("max_completion_tokens")], choices: openAiChat.dialect.choices },
  takesBareMedia: true,
  replyMembers: (fit) => ({
    result: fit === "other" ? undefined : object({ response: text, usage: watchUsage(aside) }),
    errors: fit === "own" ? OWN.error : undefined,
  }),
  shape: openAiChat.shape,
};
