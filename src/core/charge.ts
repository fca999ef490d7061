import type { Limit } from "./limit.ts";
import { MEASURES } from "./measures.ts";
import { NO_TOKENS, type TokenCounts } from "./usage.ts";

/** One model's part of what a call cost, or under the name of their kind its units. */
export interface ChargeLine extends TokenCounts {
  readonly model: string;
  readonly microUsd: number;
  readonly units?: number;
  /** Only in a correction. */
  readonly requests?: number;
}

export function isModelLine({ units, requests }: ChargeLine): boolean {
  return units === undefined && requests === undefined;
}

/** What a call cost, as a ledger books it. A call that cost nothing has no lines. */
export interface Charge {
  readonly lines: readonly ChargeLine[];
  /** It is not a figure that the origin reported. */
  readonly isEstimated: boolean;
}

/** Stands for the model of a call that names none, and whose reply names none either. */
export const UNNAMED_MODEL = "(unnamed)";

export const ADJUSTMENTS = "(adjustments)";
export const REFUNDS = "(refunds)";

/** Names in brackets are Headgate's own lines, so a model that has one is put in quotes. */
export function lineNameOf(model: string | undefined): string {
  if (!model) return UNNAMED_MODEL;
  return model.startsWith("(") ? `"${model}"` : model;
}

export const NO_CHARGE: Charge = { lines: [], isEstimated: false };

export function amountOf({ lines }: Charge, limit: Pick<Limit, "measure" | "omitsCacheReads">): number {
  const { charged } = MEASURES[limit.measure];
  return lines.reduce((sum, line) => sum + charged(line) - (limit.omitsCacheReads ? line.cacheReadTokens : 0), 0);
}

/** By the name of their kind. */
export function unitsOf({ lines }: Charge): Record<string, number> {
  const units: Record<string, number> = Object.create(null);
  for (const line of lines) if (line.units) units[line.model] = (units[line.model] ?? 0) + line.units;
  return { ...units };
}

/** A correction or an import, of which only the totals are known. Units and requests are no part of a model's line. */
export function bookedCharge(
  name: string,
  {
    tokens = 0,
    microUsd = 0,
    units = 0,
    requests = 0,
  }: Partial<Record<"tokens" | "microUsd" | "units" | "requests", number>>,
): Charge {
  const ofModel = tokens || microUsd ? flatCharge(name, tokens, microUsd, false).lines : [];
  const ofCalls = units || requests ? [{ ...NO_TOKENS, model: name, microUsd: 0, units, requests }] : [];
  return { lines: [...ofModel, ...ofCalls], isEstimated: false };
}

/** A model's charge of which only the totals are known. */
export function flatCharge(model: string, tokens: number, microUsd: number, isEstimated: boolean): Charge {
  return { lines: [{ ...NO_TOKENS, model, outputTokens: tokens, microUsd }], isEstimated };
}
