import QuickLRU from "quick-lru";
import { MICRO_USD_PER_USD } from "../core/money.ts";
import { MAX_NAME_CHARS } from "../core/names.ts";
import { ANY_REGION, type Billing, type Rates, STANDARD_TIERS, type Usage } from "../core/usage.ts";
import { exactly, roundUpTogether, times } from "./money.ts";
import { nearestModels } from "./nearest-model.ts";
import { type OwnPrice, unitPricesOf } from "./own-price.ts";
import { PRICE_PERIOD_MS, type PriceList, type PriceQuery, type UnitPrices } from "./price-list.ts";
import { Tariff } from "./tariff.ts";

export interface PriceSettings {
  list?: PriceList;
  /** Multiplies the list's prices, and not those in `models`. */
  markup: number;
  models: Readonly<Record<string, OwnPrice>>;
}

export interface CallToHold {
  readonly provider: string | undefined;
  /** Every model that the request names. */
  readonly models: readonly string[];
  readonly billing: Billing;
  /** The most input that it can have. */
  readonly inputTokens: number;
  /** In place of the policy's. */
  readonly markup?: number;
}

export interface CallToCharge extends Pick<CallToHold, "provider" | "billing" | "markup"> {
  readonly askedModel: string | undefined;
}

export interface Price {
  /** Whole micro-dollars for each part of the usage. Their sum is the call's exact price, rounded up once. */
  readonly microUsd: number[];
  readonly unpriced: readonly Unpriced[];
  /** It owes nothing to a count of tokens, so it is right even where those are estimated. */
  readonly isExact: boolean;
}

/** What has no price: a model, or a part of a call to one. With neither, the request names no model. */
export interface Unpriced {
  readonly model?: string;
  /** Such as `the service tier "scale"`. */
  readonly part?: string;
}

export type Quoted =
  | { readonly rates: Rates; readonly unpriced?: undefined }
  | { readonly rates?: undefined; readonly unpriced: Unpriced };

type Terms = Pick<Billing, "serviceTier" | "region">;

const REMEMBERED_TARIFFS = 1000;
const NO_RATES: Rates = { microUsdPerInputToken: 0, microUsdPerOutputToken: 0, flatMicroUsd: 0 };
/** Where Anthropic chooses the fallback, the hold allows for this model, or for the one that was asked for. */
const USUAL_FALLBACK = "claude-opus-5";
/** Such as `-2026-03-05`, `-20260305`, `@20260305`, `-0613` and `-001`. */
const SNAPSHOT_SUFFIX = /[-@](?:\d{4}-\d{2}-\d{2}|\d{8}|\d{3,4})$/;

/** Whose prices apply: the provider that the origin names, else the one at its URL. */
export function providerOf(
  origin: { provider?: string; url?: string },
  list: PriceList | undefined,
): string | undefined {
  return origin.provider ?? (origin.url === undefined ? undefined : list?.providerAt(origin.url));
}

/** Turns usage into money, by the operator's own prices and then by a list. */
export class Pricer {
  readonly #list: PriceList | undefined;
  readonly #markup: number;
  readonly #own: ReadonlyMap<string, OwnPrice>;
  readonly #tariffs = new QuickLRU<string, Tariff | undefined>({ maxSize: REMEMBERED_TARIFFS });

  constructor({ list, markup, models }: PriceSettings) {
    this.#list = list;
    this.#markup = markup;
    this.#own = new Map(Object.entries(models).map(([model, own]) => [plainName(model), own]));
  }

  hasPrice(provider: string | undefined, model: string, nowMs: number): boolean {
    return this.#find({ provider, model, atMs: nowMs }) !== undefined;
  }

  /** The dearest way that a request could be billed, or else what in it has no price. */
  quote(call: CallToHold, atMs: number): Quoted {
    const { provider, models, billing, markup } = call;
    const terms = termsOf(billing);
    for (const model of models) {
      const tariff = this.#find({ provider, model, atMs, ...terms }, markup);
      if (!tariff) return { unpriced: { model } };
      if (billing.sideModels.includes(model)) continue;
      const part = tariff.unpricedTerm(terms) ?? tariff.unpricedPart(billing);
      if (part) return { unpriced: { model, part } };
    }
    if (models.length === 0) return { unpriced: {} };

    const ratesOf = (names: readonly string[]): Rates =>
      names.flatMap((model) => this.#ways(model, call, atMs)).reduce(dearer, NO_RATES);
    const firstModels = models.filter((model) => !billing.fallbacks.some((fallback) => fallback.model === model));
    let rates = ratesOf(models.filter((model, at) => at === 0 || firstModels.includes(model)));
    for (const { model, capTokens } of billing.fallbacks) {
      rates = withFallback(rates, ratesOf(model === undefined ? [...firstModels, USUAL_FALLBACK] : [model]), capTokens);
    }
    return { rates };
  }

  /** A part whose model has no price is charged as the model that was asked for, and is 0 if that has none either. */
  price(usage: Usage, { provider, askedModel, billing, markup = this.#markup }: CallToCharge, atMs: number): Price {
    const { serviceTier = "auto", region = billing.region, statedUsd } = usage[0] ?? {};
    const terms = termsOf({ serviceTier: serviceTier === "auto" ? billing.serviceTier : serviceTier, region });
    const unpriced = new Map<string, Unpriced>();
    const find = (model: string | undefined): Tariff | undefined => {
      if (model === undefined) return undefined;
      const tariff = this.#find({ provider, model, atMs, ...terms }, markup);
      if (!tariff) unpriced.set(model, { model });
      return tariff;
    };
    const tariffs = usage.map(({ model }) => find(model) ?? find(askedModel));
    const [main] = tariffs;
    if (statedUsd !== undefined && !main?.hasOwnRates) {
      const amount = times(exactly(statedUsd * MICRO_USD_PER_USD), markup);
      const microUsd = roundUpTogether(usage.map((_, index) => (index === 0 ? amount : 0n)));
      return { microUsd, unpriced: [], isExact: true };
    }

    const part = main?.unpricedTerm(terms);
    const amounts = usage.map((used, index) => tariffs[index]?.price(used, billing, index === 0) ?? 0n);
    return {
      microUsd: roundUpTogether(amounts),
      unpriced: [...unpriced.values(), ...(part ? [{ model: usage[0]?.model ?? askedModel, part }] : [])],
      isExact: tariffs.length === 1 && main?.needsNoUsage === true,
    };
  }

  /** The model on the list that an unpriced one most resembles. Of several, it is the dearest. */
  nearestModel(provider: string | undefined, model: string, atMs: number): string | undefined {
    const outputPrice = (name: string): number => this.#list?.find({ provider, model: name, atMs })?.base.output ?? 0;
    return nearestModels(withoutSnapshot(model), this.#list?.models(provider) ?? [])
      .filter((name) => this.#list?.find({ provider, model: name, atMs }))
      .sort((one, other) => outputPrice(other) - outputPrice(one))[0];
  }

  /** The list's standard prices, as a model that is `like` this one gets them. */
  listedPrices(query: PriceQuery): UnitPrices | undefined {
    return this.#list?.find(this.#whereSold(query))?.base;
  }

  #ways(model: string, { provider, billing, inputTokens, markup }: CallToHold, atMs: number): Rates[] {
    // Claude writes to its cache only when it is asked to. Others that charge for writes decide by themselves.
    const writesUnasked = provider !== "anthropic" && !/claude/i.test(model);
    const cacheWrite = billing.cacheWrite ?? (writesUnasked ? "5m" : undefined);
    const { serviceTier: askedTier, region } = termsOf(billing);
    // A provider may serve a call in its standard tier, whichever was asked for.
    return [...new Set([undefined, askedTier])]
      .map((serviceTier) => this.#find({ provider, model, serviceTier, region, atMs }, markup))
      .flatMap((tariff) => tariff?.rates({ ...billing, cacheWrite }, inputTokens) ?? []);
  }

  #find(query: PriceQuery, markup = this.#markup): Tariff | undefined {
    if (query.model.length > MAX_NAME_CHARS) return undefined;
    const { provider, serviceTier, region, atMs } = query;
    const model = plainName(query.model);
    const key = JSON.stringify([provider, model, serviceTier, region, markup, Math.floor(atMs / PRICE_PERIOD_MS)]);
    if (!this.#tariffs.has(key)) this.#tariffs.set(key, this.#tariffOf({ ...query, model }, markup));
    return this.#tariffs.get(key);
  }

  #tariffOf(query: PriceQuery, factor: number): Tariff | undefined {
    const list = this.#list;
    const price = this.#own.get(query.model) ?? this.#own.get(withoutSnapshot(query.model));
    const markup = { factor, own: unitPricesOf(price ?? {}), standard: {} };
    if (!price) {
      const listed = list?.find(query);
      return listed && new Tariff(listed, markup);
    }
    if (price.like === undefined) return new Tariff(undefined, markup);

    const like = this.#whereSold({ ...query, model: price.like });
    const listed = list?.find({ ...query, ...like });
    return listed && new Tariff(listed, { ...markup, standard: list?.find(like)?.base ?? {} });
  }

  /** At the call's own provider, if that sells the model. */
  #whereSold({ provider, model: named, atMs }: PriceQuery): PriceQuery {
    const model = plainName(named);
    const isSoldHere = this.#list?.find({ provider, model, atMs }) !== undefined;
    return { provider: isSoldHere ? provider : this.#list?.sellerOf(model), model, atMs };
  }
}

/** An own price serves a model's dated snapshots too. */
export function withoutSnapshot(model: string): string {
  return model.replace(SNAPSHOT_SUFFIX, "");
}

/** The tier and the region, where they are not simply the usual ones. */
function termsOf({ serviceTier, region }: Terms): Terms {
  return {
    serviceTier: STANDARD_TIERS.includes(serviceTier ?? "") ? undefined : serviceTier,
    region: region === ANY_REGION ? undefined : region,
  };
}

/** Each attempt is billed in full, and reads what the one before it wrote. `capTokens` is its own cap, if it has one. */
function withFallback(before: Rates, attempt: Rates, capTokens: number | undefined): Rates {
  const { microUsdPerInputToken: input, microUsdPerOutputToken: output, flatMicroUsd } = attempt;
  return {
    microUsdPerInputToken: before.microUsdPerInputToken + input,
    microUsdPerOutputToken: before.microUsdPerOutputToken + input + (capTokens === undefined ? output : 0),
    flatMicroUsd: before.flatMicroUsd + flatMicroUsd + Math.ceil((capTokens ?? 0) * output),
  };
}

/** Google names a model both with and without `models/`. */
export function plainName(model: string): string {
  return model
    .trim()
    .toLowerCase()
    .replace(/^models\//, "");
}

export function dearer(one: Rates, other: Rates): Rates {
  return {
    microUsdPerInputToken: Math.max(one.microUsdPerInputToken, other.microUsdPerInputToken),
    microUsdPerOutputToken: Math.max(one.microUsdPerOutputToken, other.microUsdPerOutputToken),
    flatMicroUsd: Math.max(one.flatMicroUsd, other.flatMicroUsd),
  };
}
