import { command } from "../../command.ts";
import { flag } from "../../input/flags.ts";
import { print } from "../../output/terminal.ts";
import { paragraphs } from "../../output/text.ts";
import { configFlag, liveFlag, loadPolicy, type PolicyOptions } from "../load-policy.ts";
import { audienceOf } from "./audience.ts";
import { errorSection } from "./errors.ts";
import { headerSection } from "./headers.ts";
import { LIMIT_SECTIONS } from "./limits.ts";

const SECTIONS = [...LIMIT_SECTIONS, headerSection, errorSection];

const FLAGS = {
  tier: flag("--tier <tier>", "state this tier's numbers, and no other's"),
  config: configFlag,
  live: liveFlag,
};

export const docsCommand = command("docs", 'print the "Rate limits" page for your customers, as Markdown', FLAGS, {
  printsOnlyText: true,
}).runs(printDocs);

async function printDocs(options: PolicyOptions): Promise<void> {
  const { policy } = await loadPolicy(options);
  const audience = audienceOf(policy, options.tier);
  print(paragraphs("# Rate limits", ...SECTIONS.flatMap((section) => section(audience))));
}
