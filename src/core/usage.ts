/** What one model used in a call. The four counts do not overlap, so their sum is its tokens. */
export interface TokenCounts {
  /** The input that was neither read from a cache nor written to one. */
  readonly inputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  /** With reasoning, and whatever a reported total holds beyond its parts. */
  readonly outputTokens: number;
}

export interface ModelUsage extends TokenCounts {
  /** The model that answered, if the reply names it. */
  readonly model: string | undefined;
  /** In lower case, if the reply names the tier that served it. */
  readonly serviceTier?: string;
  /** The same for the region. */
  readonly region?: string;
  /** The counts come from the reply, and not from an estimate. */
  readonly isReported?: boolean;
  /** What the provider says that the whole call cost. */
  readonly statedUsd?: number;
  /** Those of the cache writes that last an hour, and twelve. Both are missing if the reply does not tell writes apart. */
  readonly hourCacheWriteTokens?: number;
  readonly halfDayCacheWriteTokens?: number;
  /** An estimate for images that the reply holds and does not count. It is priced, and is in none of the counts. */
  readonly uncountedImageTokens?: number;
  /** The share of each count that is not text. */
  readonly media?: Readonly<Partial<Record<Medium, Omit<TokenCounts, "cacheWriteTokens">>>>;
  /** The length of audio that is billed by duration. */
  readonly audioSeconds?: number;
  readonly webSearches?: number;
  readonly fileSearches?: number;
  readonly hasRunCode?: boolean;
}

export const MEDIA = ["audio", "image", "video"] as const;
export type Medium = (typeof MEDIA)[number];

/** Audio that is billed by duration counts as this many tokens. */
export const AUDIO_TOKENS_PER_SECOND = 32;

/** The model that was called comes first. Others that the provider bills beside it, such as an advisor, follow. */
export type Usage = readonly ModelUsage[];

/** The providers' names for the tier that has the standard prices, and for a call that may run anywhere. */
export const STANDARD_TIERS: readonly string[] = [
  "auto",
  "default",
  "standard",
  "standard_only",
  "on_demand",
  "unspecified",
  "provisioned_throughput",
];
export const ANY_REGION = "global";

/** What a request says that bears on its price, besides its model and its tokens. */
export interface Billing {
  /** In lower case, as the request names it. */
  readonly serviceTier: string | undefined;
  readonly region: string | undefined;
  /** The longest life that it asks a prompt cache to have, such as `1h`. `5m` stands for each provider's shortest. */
  readonly cacheWrite: string | undefined;
  readonly hasAudioInput: boolean;
  readonly hasAudioOutput: boolean;
  /** The most searches, and other uses of the provider's own tools that are billed one by one, that it can cause. */
  readonly toolCalls: number;
  /** Those of the provider's tools that may have a fee, as the request names them. */
  readonly tools: readonly string[];
  /** The memory of the code containers that it may start. */
  readonly containerGb: number;
  /** The attempts that may follow a declined one. The provider chooses a model that is missing. */
  readonly fallbacks: readonly Fallback[];
  /** The models that it names only as a fallback or in a tool, to which its tier and its tools need not apply. */
  readonly sideModels: readonly string[];
  /** Missing for the APIs that generate text, which are billed by the token. */
  readonly size?: CallSize;
}

export interface Fallback {
  readonly model?: string;
  /** Its own cap, in place of the call's. */
  readonly capTokens?: number;
}

/** A request's size, in the other units that models are billed by. */
export interface CallSize {
  readonly characters: number | undefined;
  readonly images: number;
  /** The length of its recording, or of what it asks to have made, and the most that this could be. */
  readonly seconds?: number;
  readonly mostSeconds?: number;
  /** The speech or the images that it asks for, and their likeliest tokens. */
  readonly output?: { readonly medium: Medium; readonly tokens: number };
}

/** The most that a call can cost. Only holds are worked out from these, and are rounded up. */
export interface Rates {
  readonly microUsdPerInputToken: number;
  readonly microUsdPerOutputToken: number;
  /** For what is not billed by the token. */
  readonly flatMicroUsd: number;
}

export const NO_TOKENS: TokenCounts = { inputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, outputTokens: 0 };

export function promptTokensOf({ inputTokens, cacheReadTokens, cacheWriteTokens }: TokenCounts): number {
  return inputTokens + cacheReadTokens + cacheWriteTokens;
}

export function totalTokens(parts: readonly TokenCounts[]): number {
  return parts.reduce((sum, part) => sum + promptTokensOf(part) + part.outputTokens, 0);
}

export function sumOfTokenCounts(parts: readonly TokenCounts[]): TokenCounts {
  const sumOf = (count: keyof TokenCounts): number => parts.reduce((sum, part) => sum + part[count], 0);
  return {
    inputTokens: sumOf("inputTokens"),
    cacheReadTokens: sumOf("cacheReadTokens"),
    cacheWriteTokens: sumOf("cacheWriteTokens"),
    outputTokens: sumOf("outputTokens"),
  };
}
