import type { JsonWatcher } from "./json-scan.ts";
import { isTokenCount } from "./token-count.ts";

const PROMPT_PARTS = ["input", "cacheWrite", "cacheRead", "toolInput"] as const;
const OUTPUT_PARTS = ["output", "thoughts", "compaction"] as const;
type Figure = "total" | (typeof PROMPT_PARTS)[number] | (typeof OUTPUT_PARTS)[number];

/** What an origin reported. A figure that is no count is NaN, which spoils every sum that it is part of. */
export type Figures = Partial<Record<Figure, number>>;

type FigureNames = ReadonlyMap<string, Figure>;

/** The members of `usage`. Breakdowns that are already inside another figure are left out. */
const USAGE: FigureNames = new Map([
  ["total_tokens", "total"],
  ["prompt_tokens", "input"],
  ["input_tokens", "input"],
  ["total_input_tokens", "input"],
  ["cache_creation_input_tokens", "cacheWrite"],
  ["cache_read_input_tokens", "cacheRead"],
  ["completion_tokens", "output"],
  ["output_tokens", "output"],
  ["total_output_tokens", "output"],
]);

const GEMINI_USAGE: FigureNames = new Map([
  ["totalTokenCount", "total"],
  ["promptTokenCount", "input"],
  ["toolUsePromptTokenCount", "toolInput"],
  ["candidatesTokenCount", "output"],
  ["thoughtsTokenCount", "thoughts"],
]);

/** Null is no figure, so it leaves an earlier one standing. */
export function watchFigure(figure: Figure | undefined, into: () => Figures): JsonWatcher {
  return {
    onValue: (value) => {
      if (figure && value !== null) into()[figure] = isTokenCount(value) ? value : Number.NaN;
    },
  };
}

export function watchUsage(into: () => Figures): JsonWatcher {
  return { member: (key) => (key === "iterations" ? { item: watchPass(into) } : watchFigure(USAGE.get(key), into)) };
}

export function watchGeminiUsage(into: () => Figures): JsonWatcher {
  return { member: (key) => watchFigure(GEMINI_USAGE.get(key), into) };
}

/** Anthropic lists its compaction passes among the iterations, and leaves them out of the figures beside them. */
function watchPass(into: () => Figures): JsonWatcher {
  let pass: Figures = {};
  let isCompaction = false;
  const type: JsonWatcher = { onValue: (value) => (isCompaction = value === "compaction") };
  return {
    member: (key) => (key === "type" ? type : watchFigure(USAGE.get(key), () => pass)),
    onEnd: () => {
      if (isCompaction) into().compaction = (into().compaction ?? 0) + (totalOf(pass) ?? 0);
      pass = {};
      isCompaction = false;
    },
  };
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
  return given.length > 0 && isTokenCount(sum) ? sum : undefined;
}
