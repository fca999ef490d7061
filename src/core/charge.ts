import { CALL_MEASURES, MODEL_MEASURES, type Summed } from "./figures.ts";
import type { Limit } from "./limit.ts";
import { MEASURES, type Measure, type ModelMeasure } from "./measures.ts";
import { NO_TOKENS, type TokenCounts, totalTokens } from "./usage.ts";

/** Every line has tokens and dollars. Any other measure is there under its own name, or not at all. */
export type Count = Exclude<Summed, "tokens" | "usd">;

export function isCount<Name extends Measure>(measure: Name): measure is Name & Count {
  return MEASURES[measure].field === measure && measure !== "tokens";
}

/** One model's part of what a call cost, or under the name of their kind its units. Only a correction has requests. */
export interface ChargeLine extends TokenCounts, Readonly<Partial<Record<Count, number>>> {
  readonly model: string;
  readonly microUsd: number;
}

export type ModelLine = Omit<ChargeLine, Exclude<Count, ModelMeasure>>;

export function isModelLine(line: ChargeLine): boolean {
  return CALL_MEASURES.every((measure) => line[measure] === undefined);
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
  return lines.reduce(
    (sum, line) => sum + amountIn(line, limit.measure) - (limit.omitsCacheReads ? line.cacheReadTokens : 0),
    0,
  );
}

export function amountIn(line: ChargeLine, measure: Measure): number {
  if (isCount(measure)) return line[measure] ?? 0;
  if (measure === "tokens") return totalTokens([line]);
  return measure === "usd" ? line.microUsd : 0;
}

/** By the name of their kind. */
export function unitsOf({ lines }: Charge): Record<string, number> {
  const units: Record<string, number> = Object.create(null);
  for (const line of lines) if (line.units) units[line.model] = (units[line.model] ?? 0) + line.units;
  return { ...units };
}

/** A charge of which only the totals are known, such as a correction or an import. */
export function bookedCharge(name: string, amounts: Partial<Record<Summed, number>>): Charge {
  const isGiven = (measure: Summed): boolean => Boolean(amounts[measure]);
  const lineOf = (measures: readonly Summed[]): ChargeLine => {
    const fieldOf = (measure: Summed): string => (measure === "tokens" ? "outputTokens" : MEASURES[measure].field);
    const members = measures.map((measure) => [fieldOf(measure), amounts[measure] ?? 0]);
    return { ...NO_TOKENS, model: name, microUsd: 0, ...Object.fromEntries(members) };
  };
  const lines = [MODEL_MEASURES.filter(isGiven), CALL_MEASURES].filter((measures) => measures.some(isGiven));
  return { lines: lines.map(lineOf), isEstimated: false };
}
