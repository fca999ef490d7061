import * as z from "zod/mini";
import { isBranch } from "../core/amounts.ts";
import type { Path, PlacedValue } from "../core/live-settings.ts";
import { MEASURE_NAMES, recordOf } from "../core/measures.ts";
import type { CompiledPolicy } from "./compile.ts";
import { modelName, shortName } from "./fields.ts";
import { measuresOf } from "./limits.ts";
import { type Settings, tier } from "./schema.ts";

/** The values of a policy that can change without a deploy, in the policy's own shape. */

export const INHERIT = "inherit";

/** The policy's own checks are the judge of it. */
const value = z.optional(z.unknown());

function orInherit(schema: z.ZodMiniType): z.ZodMiniOptional {
  return z.optional(z.union([z.literal(INHERIT), schema], { error: ({ errors }) => errors[1]?.[0]?.message }));
}

/** An object of which only the members in `shape` can change. */
export function changeable<Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> {
  const message = `cannot be changed without a deploy, or is misspelled; these can: ${Object.keys(shape).join(", ")}`;
  return z.strictObject(shape, { error: ({ code }) => (code === "unrecognized_keys" ? message : undefined) });
}

function section(names: readonly string[]): z.ZodMiniOptional {
  return orInherit(changeable(recordOf(names, () => value)));
}

export const LIVE_SHAPE = {
  families: orInherit(z.record(shortName, section(["burst", "perMinute"]))),
  quotas: orInherit(z.record(shortName, section(MEASURE_NAMES))),
  hourly: section(["limit"]),
  budget: section(["tokens"]),
  streams: section(["perOrg"]),
  webhooks: section(["perOrg", "eventTypes"]),
  tiers: orInherit(z.record(shortName, section(Object.keys(tier.shape)))),
  models: value,
  prices: orInherit(changeable({ markup: value, models: orInherit(z.record(modelName, value)) })),
  closed: value,
};

export type LivePatch = { readonly [Name in keyof typeof LIVE_SHAPE]?: unknown };

export type LiveValues = LivePatch & Pick<Settings, "tiers" | "closed">;

/** With their defaults filled in. A section that the policy lacks is missing. */
export function liveValuesOf({ settings, families }: CompiledPolicy): LiveValues {
  const { hourly, budget, streams, webhooks, prices } = settings;
  const quotas = Object.entries(settings.quotas).map(([name, quota]) => [
    name,
    recordOf(measuresOf(quota), (measure) => quota[measure]),
  ]);
  return {
    families: Object.fromEntries([...families].map(([name, { burst, perMinute }]) => [name, { burst, perMinute }])),
    quotas: Object.fromEntries(quotas),
    hourly: hourly && { limit: hourly.limit },
    budget: budget && { tokens: budget.tokens },
    streams: streams && { perOrg: streams.perOrg },
    webhooks: webhooks && { perOrg: webhooks.perOrg, eventTypes: webhooks.eventTypes },
    tiers: settings.tiers,
    models: settings.models ?? null,
    prices: prices && { markup: prices.markup, models: prices.models },
    closed: settings.closed,
  };
}

/** A change at such a path makes a tier. What the tier sets are changes of their own. */
export function isTierPath(path: Path): boolean {
  return path.length === 2 && path[0] === "tiers";
}

/** When a change ends, which is never for a lasting one. */
export function endOf({ untilMs = Number.POSITIVE_INFINITY }: { readonly untilMs?: number }): number {
  return untilMs;
}

/** Each value in a patch. A model's price is one value, and so are a quota's amount with overage and a list. */
export function valuesIn(tree: unknown, path: Path = []): PlacedValue[] {
  const isWhole = path.length >= (path[0] === "tiers" ? (path[2] === "families" ? 5 : 4) : 3);
  const isList = ["models", "closed"].includes((path[0] === "tiers" ? path[2] : path[0]) ?? "");
  if (!isBranch(tree) || isWhole || isList) return tree === undefined ? [] : [{ path, value: tree }];
  const within = Object.entries(tree).flatMap(([name, inner]) => valuesIn(inner, [...path, name]));
  return isTierPath(path) ? [{ path, value: {} }, ...within] : within;
}

export function valueAt(tree: unknown, path: Path): unknown {
  return path.reduce(
    (branch, name) => (isBranch(branch) && Object.hasOwn(branch, name) ? Reflect.get(branch, name) : undefined),
    tree,
  );
}

/** Sets the values in order, and copies only the objects on the way to them. */
export function withValues(tree: unknown, values: readonly PlacedValue[], depth = 0): object {
  const members = [...Map.groupBy(values, ({ path }) => path[depth] ?? "")].map(([name, own]) => {
    const last = own.findLastIndex(({ path }) => path.length <= depth + 1);
    const [start, inner] = [last < 0 ? valueAt(tree, [name]) : own[last]?.value, own.slice(last + 1)];
    return [name, inner.length > 0 ? withValues(start, inner, depth + 1) : start];
  });
  return { ...(isBranch(tree) && tree), ...Object.fromEntries(members) };
}

/** The patch that sets these values. */
export function patchOf(values: readonly PlacedValue[]): LivePatch {
  return withValues({}, values);
}

/** The path itself comes last. */
export function pathsTo(path: Path): Path[] {
  return path.map((_, index) => path.slice(0, index + 1));
}

/** For a map. A model's name can have dots, so a path with dots would not do. */
export function placeOf({ path }: { readonly path: Path }): string {
  return JSON.stringify(path);
}

export function changesAt<Change extends PlacedValue>(changes: readonly Change[], path: Path): Change[] {
  return changes.filter((change) => change.path.length === path.length && isWithinPath(change.path, path));
}

export function isWithinPath(path: Path, outer: Path): boolean {
  return outer.every((name, index) => path[index] === name);
}
