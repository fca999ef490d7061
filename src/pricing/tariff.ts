import { type Billing, MEDIA, type ModelUsage, promptTokensOf, type Rates } from "../core/usage.ts";
import { approximately, type Money, times } from "./money.ts";
import type { CountedUnit, ModelPrices, TokenUnit } from "./price-list.ts";
import { type Markup, type UnitCosts, unitCostsOf } from "./unit-costs.ts";

const SECONDS_PER_HOUR = 3600n;
/** A call can draw any number of images with a tool. Few draw more than this. */
const HELD_TOOL_IMAGES = 2;

const CACHE_WRITE_UNITS: ReadonlyMap<string | undefined, TokenUnit> = new Map([
  ["5m", "cacheWrite"],
  ["1h", "hourCacheWrite"],
  ["12h", "halfDayCacheWrite"],
]);

/** By the tool's name, however it is spelled or versioned. The first match decides. */
const TOOL_UNITS: readonly (readonly [RegExp, CountedUnit])[] = [
  [/^web_?search_?preview/i, "previewSearch"],
  [/^(?:web|google|enable)_?search/i, "webSearch"],
  [/^file_?search/i, "fileSearch"],
  [/^(?:code_?interpreter|shell)$/i, "containerGb"],
  [/^image_?generation$/i, "toolImage"],
];

/** What one model costs in one service tier and region. */
export class Tariff {
  /** The operator has set a rate, so what the provider says that a call cost does not change its price. */
  readonly hasOwnRates: boolean;
  readonly #listed: ModelPrices | undefined;
  readonly #base: UnitCosts;
  readonly #longContexts: readonly { readonly aboveTokens: number; readonly costs: UnitCosts }[];

  /** With nothing listed, the operator's rates are the whole price, whatever a call asks for. */
  constructor(listed: ModelPrices | undefined, markup: Markup) {
    const { base = {}, longContexts = [], tierFactor = 1, regionFactor = 1 } = listed ?? {};
    const factors = [tierFactor, regionFactor];
    this.hasOwnRates = Object.values(markup.own).some((price) => price !== undefined);
    this.#listed = listed;
    this.#base = unitCostsOf(base, factors, markup);
    this.#longContexts = longContexts.map(({ aboveTokens, prices }) => ({
      aboveTokens,
      costs: unitCostsOf(prices, factors, markup),
    }));
  }

  /** The request alone settles the price, since it is by the character, the image or the call. */
  get needsNoUsage(): boolean {
    const { input, output, hour, character, image, request } = this.#base;
    return input + output + hour === 0n && character + image + request > 0n;
  }

  /** Names the tier or the region for which this was looked up, if it had to make do with the standard price. */
  unpricedTerm({ serviceTier, region }: Pick<Billing, "serviceTier" | "region">): string | undefined {
    if (!this.#listed) return undefined;
    if (this.#listed.tierFactor === undefined) return `the service tier ${JSON.stringify(serviceTier)}`;
    return this.#listed.regionFactor === undefined ? `the region ${JSON.stringify(region)}` : undefined;
  }

  /** Names something that a request asks for, and that could only be charged as less than it is. */
  unpricedPart(billing: Billing): string | undefined {
    const { cacheWrite, size } = billing;
    const { character, hour } = this.#base;
    if (character > 0n && size?.characters === undefined)
      return "a request with no text in `input`, `text` or `prompt`";
    if (hour > 0n && size?.seconds === undefined)
      return "a request that does not hold its recording or give its `seconds`";
    if (!this.#listed) return undefined;

    const { base, statesCost } = this.#listed;
    const isListed = (unit: TokenUnit | CountedUnit | undefined): boolean =>
      unit !== undefined && base[unit] !== undefined;
    // Servers that copy Anthropic's API take its lifetimes, and most bill nothing for a write.
    const isFreeWrite = cacheWrite === "5m" || (cacheWrite === "1h" && !isListed("cacheWrite"));
    if (cacheWrite && !isFreeWrite && !isListed(CACHE_WRITE_UNITS.get(cacheWrite)))
      return `the cache lifetime ${JSON.stringify(cacheWrite)}`;
    if (statesCost || !isListed("input")) return undefined;
    if (billing.hasAudioInput && !isListed("audioInput")) return "audio input";
    if (billing.hasAudioOutput && !isListed("audioOutput")) return "audio output";
    const tool = billing.tools.find((name) => !isListed(unitOfTool(name)));
    return tool === undefined ? undefined : `the tool ${JSON.stringify(tool)}`;
  }

  /** The exact price of one part of a call. What is billed for the request as a whole falls on the first part alone. */
  price(usage: ModelUsage, billing: Billing, isFirstPart: boolean): Money {
    const costs = this.#reachedBy(promptTokensOf(usage)).at(-1) ?? this.#base;
    const cost = (unit: keyof UnitCosts, count = 0): Money => (count === 0 ? 0n : BigInt(count) * costs[unit]);
    let sum = cost(searchUnitOf(billing), this.#billedSearches(usage.webSearches ?? 0));
    sum += cost("fileSearch", usage.fileSearches) + cost("imageOutput", usage.uncountedImageTokens);
    if (usage.hasRunCode) sum += cost("containerGb", billing.containerGb);
    if (isFirstPart) sum += this.#priceBySize(costs, billing, usage.audioSeconds ?? billing.size?.seconds);

    let { inputTokens, cacheReadTokens, outputTokens } = usage;
    for (const medium of MEDIA) {
      const share = usage.media?.[medium];
      if (!share) continue;
      sum += cost(`${medium}Input`, share.inputTokens);
      sum += cost(`${medium}CacheRead`, share.cacheReadTokens);
      sum += cost(`${medium}Output`, share.outputTokens);
      inputTokens -= share.inputTokens;
      cacheReadTokens -= share.cacheReadTokens;
      outputTokens -= share.outputTokens;
    }
    sum += cost("input", inputTokens) + cost("cacheRead", cacheReadTokens);

    // A reply that does not tell its writes apart is taken to have kept them as long as was asked.
    const { cacheWriteTokens, hourCacheWriteTokens: hour, halfDayCacheWriteTokens: halfDay } = usage;
    const askedUnit = (hour ?? halfDay) === undefined ? CACHE_WRITE_UNITS.get(billing.cacheWrite) : undefined;
    sum += cost("hourCacheWrite", hour) + cost("halfDayCacheWrite", halfDay);
    sum += cost(askedUnit ?? "cacheWrite", cacheWriteTokens - (hour ?? 0) - (halfDay ?? 0));

    const made = isFirstPart ? billing.size?.output : undefined;
    if (!made || usage.media?.[made.medium]?.outputTokens) return sum + cost("output", outputTokens);
    // Speech and images are not text that could be counted as it went by.
    return sum + cost(`${made.medium}Output`, usage.isReported ? outputTokens : made.tokens);
  }

  /** The rates of each way in which such a request could be billed. */
  rates(billing: Billing, inputTokens: number): Rates[] {
    // Few models price images or video apart, and those are made for them, so any request may involve them.
    const inputs: TokenUnit[] = ["input", "cacheRead", "imageInput", "videoInput"];
    const outputs: TokenUnit[] = ["output", "imageOutput", "videoOutput"];
    if (billing.cacheWrite) inputs.push("cacheWrite", CACHE_WRITE_UNITS.get(billing.cacheWrite) ?? "cacheWrite");
    if (billing.hasAudioInput) inputs.push("audioInput");
    if (billing.hasAudioOutput) outputs.push("audioOutput");
    const { toolCalls, containerGb, size } = billing;
    const toolImages = billing.tools.some((name) => unitOfTool(name) === "toolImage") ? HELD_TOOL_IMAGES : 0;

    return [this.#base, ...this.#reachedBy(inputTokens)].map((costs) => {
      const rate = (unit: keyof UnitCosts): number => approximately(costs[unit]);
      const searches = this.#billedSearches(toolCalls) * rate(searchUnitOf(billing));
      const tools = Math.max(searches, toolCalls * rate("fileSearch")) + containerGb * rate("containerGb");
      const bySize = approximately(this.#priceBySize(costs, billing, size?.mostSeconds ?? size?.seconds));
      return {
        microUsdPerInputToken: Math.max(...inputs.map(rate)),
        microUsdPerOutputToken: Math.max(...outputs.map(rate)),
        flatMicroUsd: Math.ceil(bySize + tools + toolImages * rate("toolImage")),
      };
    });
  }

  #priceBySize({ request, character, image, hour }: UnitCosts, { size }: Billing, seconds = 0): Money {
    const byCount = request + character * BigInt(size?.characters ?? 0) + image * BigInt(size?.images ?? 1);
    return byCount + (hour && times(hour, Math.max(seconds, this.#listed?.leastSeconds ?? 0)) / SECONDS_PER_HOUR);
  }

  #billedSearches(searches: number): number {
    return this.#listed?.billsOneSearch ? Math.min(searches, 1) : searches;
  }

  #reachedBy(promptTokens: number): UnitCosts[] {
    return this.#longContexts.filter(({ aboveTokens }) => promptTokens > aboveTokens).map(({ costs }) => costs);
  }
}

function unitOfTool(name: string): CountedUnit | undefined {
  return TOOL_UNITS.find(([pattern]) => pattern.test(name))?.[1];
}

function searchUnitOf({ tools }: Billing): CountedUnit {
  return tools.some((name) => unitOfTool(name) === "previewSearch") ? "previewSearch" : "webSearch";
}
