import { MEASURES } from "../core/measures.ts";
import type { Units } from "../core/units.ts";
import type { Routes } from "./routes.ts";
import type { CostFunction, Settings } from "./schema.ts";
import { perMethod, type Target } from "./target.ts";

/** It takes the routes that no other kind names. */
export const DEFAULT_KIND = "default";

/** One of the policy's `units`. */
export interface UnitKind extends Omit<Units, "amount"> {
  readonly amount: number | CostFunction;
}

/** What a request costs. Missing if that is nothing. */
export function unitKindOf({ units }: Settings, routes: Routes, target: Target): UnitKind | undefined {
  if (!units) return undefined;
  // Nobody knows whether the origin honours a method override, so the dearer kind is charged.
  const variants = target.readings.length === 1 ? [target] : perMethod(target);
  const kinds = variants.map((variant) => unitKindNamed(units, routes.units.match(variant)?.value ?? DEFAULT_KIND));
  const dearest = kinds.reduce((one, other) => (sizeOf(other) > sizeOf(one) ? other : one));
  return dearest.amount === 0 ? undefined : dearest;
}

export function unitKindNamed(units: NonNullable<Settings["units"]>, name: string): UnitKind {
  const { each, most, receipts = false } = units[name] ?? {};
  return {
    name,
    amount: most ?? each ?? 0,
    isStated: most !== undefined,
    hasReceipt: receipts || most !== undefined,
  };
}

/** `5 units`, or `what it turns out to use, up to 1,000 units`. An amount that is not a number depends on the request. */
export function unitsText({ amount, isStated }: { amount: unknown; isStated: boolean }): string {
  const size =
    typeof amount === "number" ? MEASURES.units.phrase(amount) : "a number of units that depends on the request";
  return isStated ? `what it turns out to use, up to ${size}` : size;
}

function sizeOf({ amount }: UnitKind): number {
  return typeof amount === "number" ? amount : Number.POSITIVE_INFINITY;
}
