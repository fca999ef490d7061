import { type JsonWatcher, watchMembers } from "./json-scan.ts";
import { isCount } from "./token-count.ts";

const PROMPT_PARTS = ["input", "cacheWrite", "cacheRead", "toolInput"] as const;
const OUTPUT_PARTS = ["output", "thoughts", "compaction"] as const;
type Figure = "total" | (typeof PROMPT_PARTS)[number] | (typeof OUTPUT_PARTS)[number];

/** What an origin reported. A figure that is no count is NaN, which spoils every sum that it is part of. */
export type Figures = Partial<Record<Figure, number>>;

/** The members of `usage`. Breakdowns that are already inside another figure are left out. */
const USAGE: Record<string, Figure> = {
  total_tokens: "total",
  prompt_tokens: "input",
  input_tokens: "input",
  total_input_tokens: "input",
  cache_creation_input_tokens: "cacheWrite",
  cache_read_input_tokens: "cacheRead",
  completion_tokens: "output",
  output_tokens: "output",
  total_output_tokens: "output",
};

export const GEMINI_USAGE: Record<string, Figure> = {
  totalTokenCount: "total",
  promptTokenCount: "input",
  toolUsePromptTokenCount: "toolInput",
  candidatesTokenCount: "output",
  thoughtsTokenCount: "thoughts",
};

export const OLLAMA_USAGE: Record<string, Figure> = { prompt_eval_count: "input", eval_count: "output" };

/** A watcher for each named figure. Null is no figure, so it leaves an earlier one standing. */
export function watchFigures(names: Record<string, Figure>, into: () => Figures): Record<string, JsonWatcher> {
  const watch = (figure: Figure): JsonWatcher => ({
    onValue: (value) => {
      if (value !== null) into()[figure] = isCount(value) ? value : Number.NaN;
    },
  });
  return Object.fromEntries(Object.entries(names).map(([name, figure]) => [name, watch(figure)]));
}

/** Watches a `usage` object, with Anthropic's compaction passes, which its own figures leave out. */
export function watchUsage(into: () => Figures): JsonWatcher {
  let pass: Figures = {};
  let isCompaction = false;
  const iteration: JsonWatcher = {
    ...watchMembers({
      ...watchFigures(USAGE, () => pass),
      type: { onValue: (type) => (isCompaction = type === "compaction") },
    }),
    onEnd: () => {
      if (isCompaction) into().compaction = (into().compaction ?? 0) + (totalOf(pass) ?? 0);
      pass = {};
      isCompaction = false;
    },
  };
  return watchMembers({ ...watchFigures(USAGE, into), iterations: { item: iteration } });
}

export function totalOf(figures: Figures): number | undefined {
  return sumOf(figures, figures.total === undefined ? [...PROMPT_PARTS, ...OUTPUT_PARTS] : ["total"]);
}

export function promptOf(figures: Figures): number | undefined {
  return sumOf(figures, PROMPT_PARTS);
}

function sumOf(figures: Figures, parts: readonly Figure[]): number | undefined {
  const given = parts.map((part) => figures[part]).filter((figure) => figure !== undefined);
  const sum = given.reduce((total, figure) => total + figure, 0);
  return given.length > 0 && isCount(sum) ? sum : undefined;
}
