import { COUNT, isModelMeasure, MEASURES, type MeasureWith, measuresWith, recordOf } from "./measures.ts";

/** What usage is reported in and ranked by. As in a limit, `usd` is whole micro-dollars until it is stated. */
export type Figure = Summed | "refusals" | "observed";
export type Figures = Readonly<Record<Figure, number>>;

/** The measures that a day adds up. */
export type Summed = MeasureWith<{ field: string }>;

export const SUMMED: readonly Summed[] = measuresWith("field");
/** A line of a charge is a model's, or has only the others. */
export const MODEL_MEASURES = SUMMED.filter(isModelMeasure);
export const CALL_MEASURES = SUMMED.filter((measure) => !isModelMeasure(measure)).reverse();
/** What a receipt can be charged, in the order in which people read that. */
export const RECEIPTED = measuresWith("refundedField").reverse();
export const FIGURE_NAMES: readonly Figure[] = [...SUMMED, "refusals", "observed"];
export const USAGE_SORTS: readonly Figure[] = [...SUMMED.toReversed(), "refusals", "observed"];

export const FIGURES = {
  ...MEASURES,
  refusals: { notation: COUNT, needs: undefined, field: "refusals", heading: "Refusals" },
  observed: { notation: COUNT, needs: undefined, field: "observed", heading: "Would have been refused" },
} as const;

export function byFigure<Value>(valueFor: (figure: Figure) => Value): Record<Figure, Value> {
  return recordOf(FIGURE_NAMES, valueFor);
}

/** A model's requests are its calls. Nothing else that is not metered is counted by model. */
export function isByModel(figure: Figure): boolean {
  return figure === "requests" || MODEL_MEASURES.some((measure) => measure === figure);
}
