import { AUDIO_TOKENS_PER_SECOND, MEDIA, type Medium, type ModelUsage, type TokenCounts } from "../../core/usage.ts";
import { isTokenCount } from "../token-count.ts";

export type MediumFigure = "Input" | "ToolInput" | "CacheRead" | "Output";

/** Any one of these makes a report. Anthropic gives its cache beside the input, and the others within it. */
const COUNTED = [
  "total",
  "input",
  "toolInput",
  "output",
  "thoughts",
  "cacheReadBeside",
  "cacheWriteBeside",
  "audioSeconds",
  "usd",
  "usdTicks",
] as const;

/** A stated cost is in dollars, or in xAI's ticks. `upstreamUsd` is what a router's own supplier billed. */
export type UsageFigure =
  | (typeof COUNTED)[number]
  | `cache${"Read" | "Write"}Within`
  | "hourCacheWrite"
  | "halfDayCacheWrite"
  | `${Medium}${MediumFigure}`
  | "webSearches"
  | "fileSearches"
  | "upstreamUsd";

/** What an origin reported. A figure that is no count is NaN, which spoils every sum that it is part of. */
export type UsageFigures = Partial<Record<UsageFigure, number>>;

const TICKS_PER_USD = 1e10;

export function hasCounts(figures: UsageFigures): boolean {
  return COUNTED.some((figure) => figures[figure] !== undefined);
}

/** Turns figures that overlap, in each provider's own way, into counts that do not. */
export function usageOf(figures: UsageFigures, model: string | undefined): ModelUsage | undefined {
  const counts = hasCounts(figures) ? countsOf(figures) : undefined;
  if (!counts) return undefined;
  const { hourCacheWrite, halfDayCacheWrite } = figures;
  const ofWrites = (tokens: number | undefined): number | undefined =>
    tokens === undefined || counts.cacheWriteTokens === 0 ? undefined : Math.min(tokens || 0, counts.cacheWriteTokens);
  return {
    model,
    ...counts,
    halfDayCacheWriteTokens: ofWrites(halfDayCacheWrite),
    hourCacheWriteTokens: halfDayCacheWrite === undefined ? ofWrites(hourCacheWrite) : undefined,
    media: mediaOf(figures, counts),
    audioSeconds: figures.audioSeconds || undefined,
    webSearches: figures.webSearches || undefined,
    fileSearches: figures.fileSearches || undefined,
  };
}

/** With the operator's own key at a router, the stated cost is only the router's fee, and the supplier bills the rest. */
export function statedUsdOf(
  { usd, usdTicks, upstreamUsd }: UsageFigures,
  isOwnKey: boolean | undefined,
): number | undefined {
  const stated = usd ?? (usdTicks ?? Number.NaN) / TICKS_PER_USD;
  const whole = (isOwnKey ?? (upstreamUsd ?? 0) > stated * 2) ? stated + (upstreamUsd ?? Number.NaN) : stated;
  return Number.isNaN(whole) ? undefined : whole;
}

export function countsOf(figures: UsageFigures): TokenCounts | undefined {
  const { toolInput = 0, output = 0, thoughts = 0, cacheReadBeside = 0, cacheWriteBeside = 0 } = figures;
  const input = (figures.input ?? Math.ceil((figures.audioSeconds ?? 0) * AUDIO_TOKENS_PER_SECOND)) + toolInput;
  const beside = cacheReadBeside + cacheWriteBeside;
  // A total below its parts, often 0, is no total.
  const stated = (figures.total ?? -1) < input + output ? undefined : figures.total;
  // Some gateways repeat Anthropic's cache figures beside an input that includes them, and some count thoughts twice.
  const isRepeated = stated ? stated < input + beside + output : cacheReadBeside === (figures.cacheReadWithin || -1);
  const wholeInput = isRepeated && beside <= input ? input : input + beside;
  const wholeOutput = stated === wholeInput + output && thoughts <= output ? output : output + thoughts;
  const total = stated === undefined ? wholeInput + wholeOutput : Math.max(stated, wholeInput + wholeOutput || 0);
  if (!isTokenCount(total)) return undefined;

  const prompt = Math.min(wholeInput || input || 0, total);
  const cacheReadTokens = Math.min(cacheReadBeside || figures.cacheReadWithin || 0, prompt);
  const cacheWriteTokens = Math.min(cacheWriteBeside || figures.cacheWriteWithin || 0, prompt - cacheReadTokens);
  const inputTokens = prompt - cacheReadTokens - cacheWriteTokens;
  return { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens: total - prompt };
}

function mediaOf(figures: UsageFigures, counts: TokenCounts): ModelUsage["media"] {
  const left = { ...counts };
  const take = (count: keyof TokenCounts, tokens: number): number => {
    const taken = Math.max(0, Math.min(tokens, left[count]));
    left[count] -= taken;
    return taken;
  };
  let media: ModelUsage["media"];
  for (const medium of MEDIA) {
    const reported = (figure: MediumFigure): number => figures[`${medium}${figure}`] || 0;
    const cacheReadTokens = take("cacheReadTokens", reported("CacheRead"));
    const inputTokens = take("inputTokens", reported("Input") + reported("ToolInput") - cacheReadTokens);
    const outputTokens = take("outputTokens", reported("Output"));
    if (inputTokens + cacheReadTokens + outputTokens > 0) {
      media = { ...media, [medium]: { inputTokens, cacheReadTokens, outputTokens } };
    }
  }
  return media;
}
