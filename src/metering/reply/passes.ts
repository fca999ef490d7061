import { type ModelUsage, sumOfTokenCounts } from "../../core/usage.ts";
import { usageOf } from "./usage-figures.ts";
import { type Into, type Report, type UsageLayout, type UsageWatch, watchName, watchUsage } from "./usage-report.ts";

/** An entry of Anthropic's `usage.iterations`. */
export interface Pass {
  readonly type: string | undefined;
  usage: ModelUsage;
}

const MAX_PASSES = 64;

const pass: Into = ({ draft }) => (draft.pass ??= { figures: {} });

/** Watches `iterations`, whose figures go under the names in `layout`. */
export function watchPasses(layout: UsageLayout): UsageWatch {
  const { member } = watchUsage(pass, {
    ...layout,
    type: () => watchName((reader, type) => (pass(reader).type = type)),
    model: () => watchName((reader, model) => (pass(reader).model = model)),
  });
  return (into) => ({
    item: {
      member,
      onEnd(reader) {
        addPass(into(reader), pass(reader));
        reader.draft.pass = undefined;
      },
    },
  });
}

/** Passes stay apart, since each is a long context or not by itself. Past the bound, they join one of their kind. */
function addPass(report: Report, { figures, type, model }: Report): void {
  if (type === "fallback_message" && model) report.fallbackModel = model;
  report.passes ??= [];
  const { passes } = report;
  const usage = usageOf(figures, model);
  if (!usage) return;
  const like =
    passes.length >= MAX_PASSES && passes.findLast((each) => each.type === type && each.usage.model === model);
  if (like) like.usage = { ...like.usage, ...sumOfTokenCounts([like.usage, usage]) };
  else if (passes.length < 2 * MAX_PASSES) passes.push({ type, usage });
}

/** The model that answered, if the attempts show that another began the call. */
export function takenOverBy(passes: readonly Pass[]): string | undefined {
  const models = passes.flatMap(({ type, usage }) => (type === "message" && usage.model) || []);
  return models[0] === models.at(-1) ? undefined : models.at(-1);
}

/**
 * The passes that are billed beside the call's own figures: compaction, advisors, and the attempts that were declined
 * before `fallbackModel` answered. `billedRefusers` are the models whose refusal is billed even with no output.
 */
export function billedPasses(
  passes: readonly Pass[],
  fallbackModel: string | undefined,
  billedRefusers: ReadonlySet<string>,
): ModelUsage[] {
  const isBilled = ({ type, usage: { model } }: Pass): boolean => {
    if (type === "compaction" || type === "advisor_message") return true;
    if (fallbackModel === undefined || model === undefined || model === fallbackModel) return false;
    const attempts = passes.filter((each) => each.type === type && each.usage.model === model);
    return billedRefusers.has(model) || attempts.some(({ usage }) => usage.outputTokens > 0);
  };
  return passes.filter(isBilled).map(({ usage }) => usage);
}
