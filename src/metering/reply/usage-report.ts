import { MAX_NAME_CHARS } from "../../core/names.ts";
import type { JsonWatcher, Members } from "../scan/json.ts";
import { isTokenCount } from "../token-count.ts";
import type { EventReader } from "./event-reader.ts";
import type { Pass } from "./passes.ts";
import type { ToolUses } from "./tools-seen.ts";
import type { UsageFigure, UsageFigures } from "./usage-figures.ts";

/** What one object of a reply says of the call: what it cost, what it left stored at the provider, and how it ended. */
export interface Report extends ToolUses {
  readonly figures: UsageFigures;
  model?: string;
  /** The model that took the call over from the one that began it. */
  fallbackModel?: string;
  /** The models that declined the call for a reason that is billed. */
  billedRefusers?: string[];
  serviceTier?: string;
  /** Anthropic's, which it reports beside the tier. */
  speed?: string;
  region?: string;
  /** A router made the call with the operator's own key for the model's maker. */
  isOwnKey?: boolean;
  /** Anthropic's record of each time that a model ran, and the type of one of them. */
  passes?: Pass[];
  type?: string;
  /** OpenAI's image tool, which is billed beside the figures too. */
  imageTool?: Report;
  imageModel?: string;
  id?: string;
  storedIds?: string[];
  hasFailed?: boolean;
  hasStopped?: boolean;
}

/** Far above any real call. */
const MAX_STATED_USD = 100_000;

export type ReplyWatch = JsonWatcher<EventReader>;
export type ReplyMembers = Members<EventReader>;
/** Finds the report that a watcher writes to, and makes it if there is none yet. */
export type Into = (reader: EventReader) => Report;
export type UsageWatch = (into: Into) => ReplyWatch;

/** Where figures stand in an object. A function reads whatever is not a plain figure. */
export interface UsageLayout {
  readonly [member: string]: UsageFigure | UsageLayout | UsageWatch;
}

/** Watches a model's name, a tier or an id. One that is empty or absurdly long is passed over. */
export function watchName(onName: (reader: EventReader, name: string) => void): ReplyWatch {
  return {
    onValue: (reader, value) => {
      if (typeof value === "string" && value !== "" && value.length <= MAX_NAME_CHARS) onName(reader, value);
    },
  };
}

/** Null is no figure, so it leaves an earlier one standing. */
export function watchFigure(figure: UsageFigure, into: Into): ReplyWatch {
  return {
    onValue: (reader, value) => {
      if (value === null) return;
      if (figure === "usd" || figure === "upstreamUsd" || figure === "usdTicks") {
        const most = figure === "usdTicks" ? Number.MAX_SAFE_INTEGER : MAX_STATED_USD;
        if (typeof value === "number" && value >= 0 && value <= most) into(reader).figures[figure] = value;
        return;
      }
      const isValid = isTokenCount(figure === "audioSeconds" && typeof value === "number" ? Math.floor(value) : value);
      into(reader).figures[figure] = isValid ? Number(value) : Number.NaN;
    },
  };
}

export function watchServiceTier(into: Into): ReplyWatch {
  return watchName((reader, tier) => (into(reader).serviceTier = plainTier(tier)));
}

/** Google also writes `ON_DEMAND_FLEX` and `SERVICE_TIER_FLEX` for `flex`. */
export function plainTier(tier: string): string {
  return tier.toLowerCase().replace(/^(?:on_demand|service_tier|traffic_type)_/, "");
}

/** Watches an object of figures. Without a layout it is a usage object, in which the names of all APIs count. */
export function watchUsage(into: Into, layout?: UsageLayout): ReplyWatch {
  return {
    member: (key, { usageLayout }) => {
      const places = layout ?? usageLayout;
      const place = Object.hasOwn(places, key) ? places[key] : undefined;
      if (typeof place === "string") return watchFigure(place, into);
      return typeof place === "function" ? place(into) : place && watchUsage(into, place);
    },
  };
}
