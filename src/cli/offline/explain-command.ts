import { explanationFacts, outsidePolicyText } from "../../admin/wording/explanation-text.ts";
import { parseRequest } from "../../core/typed-request.ts";
import { explain } from "../../policy/explain.ts";
import { parseTarget } from "../../policy/target.ts";
import { CliError } from "../cli-error.ts";
import { command, type Invocation } from "../command.ts";
import { flag } from "../input/flags.ts";
import { report } from "../output/terminal.ts";
import { facts } from "../output/text.ts";
import { configFlag, liveFlag, loadPolicy } from "./load-policy.ts";

const FLAGS = {
  tier: flag("--tier <tier>", "for a caller of this tier"),
  model: flag("--model <model>", "for a call to this model, to see which origins it would go to"),
  config: configFlag,
  live: liveFlag,
};

export const explainCommand = command("explain", "show which family and limits a request meets", FLAGS, {
  arguments: { "<method>": "such as GET", "<path>": "such as /v1/exports/42/download, or a whole URL" },
}).runs(explainRequest);

async function explainRequest(options: Invocation<typeof FLAGS>, method: string, path: string): Promise<void> {
  const request = parseRequest(`${method} ${path}`);
  if (!request || !path.includes("/")) {
    throw new CliError("Give a method and then a path, as in: headgate explain GET /v1/items", "usage");
  }
  const { policy } = await loadPolicy(options);
  const target = parseTarget(method, request.path);
  const outside = outsidePolicyText(target);
  if (outside) throw new CliError(outside);
  report(explain(policy, target, options.tier, options.model), options, (explanation) =>
    facts(explanationFacts(explanation, target.path, policy.settings)),
  );
}
