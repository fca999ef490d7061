import { own } from "../reply/subject.ts";
import { type ReplyWatch, watchFigure } from "../reply/usage-report.ts";
import { text } from "../reply/watchers.ts";
import { settingAt } from "../request/settings.ts";
import type { ApiDefinition } from "./definition.ts";

export const ollama: ApiDefinition = {
  seller: "ollama",
  paths: [[/\/api\/(?:chat|generate)$/], [/\/api\/(?:embed|embeddings)$/, "embeds"]],
  modelList: { path: /\/api\/tags$/, list: "models", name: "name" },
  dialect: { caps: [settingAt("options.num_predict")], streams: "by-default" },
  replyMembers(fit) {
    if (fit === "other") return { thinking: text };
    const givesShape: ReplyWatch = { onEnd: ({ draft }) => (draft.shape = ollama.shape) };
    return {
      thinking: text,
      done: { onValue: ({ draft }, done) => (draft.closes = done === true ? ollama.shape : undefined) },
      prompt_eval_count: { ...watchFigure("input", own), ...givesShape },
      eval_count: { ...watchFigure("output", own), ...givesShape },
    };
  },
  shape: {
    errorEvent: ({ code, message }) => ({ error: message, code }),
    namesErrorEvent: true,
    isLines: true,
  },
};
