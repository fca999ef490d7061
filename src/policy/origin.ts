import { apiImpliedBy } from "../metering/apis/list.ts";
import type { RouteTable } from "./route-table.ts";
import type { OriginSettings } from "./schema.ts";
import { samplesOf } from "./target.ts";

/** One entry of `origins`. */
export interface Origin extends OriginSettings {
  /** It is stored with the ids that the entry gives, so by default it depends on no other entry. */
  readonly name: string;
  /** A third party that sells something else may use words such as `files` and `jobs` in its own way. */
  readonly servesModels: boolean;
}

/** The start of a path as the client calls it, and as an origin does. Neither ends in a slash. */
export type Rewrite = readonly [from: string, to: string];

export function compileOrigin(origin: OriginSettings, metered: RouteTable<unknown>): Origin {
  const servesModels = origin.routes.some(
    (route) => metered.overlaps(route) || samplesOf(route).some(({ path }) => apiImpliedBy(path)),
  );
  return { ...origin, name: origin.name ?? defaultName(origin), servesModels };
}

/** The longest of an entry's rewrites that fits a path. */
export function rewriteFor({ rewrite = {} }: Pick<OriginSettings, "rewrite">, path: string): Rewrite | undefined {
  return Object.entries(rewrite)
    .map(([from, to]): Rewrite => [from.replace(/\/$/, ""), to.replace(/\/$/, "")])
    .filter(([from]) => `${path}/`.startsWith(`${from}/`))
    .sort(([one], [other]) => other.length - one.length)[0];
}

export function rewritten(path: string, [from, to]: Rewrite = ["", ""]): string {
  return to + path.slice(from.length);
}

/** The rest of an address can hold a secret. */
export function hostOf({ url, binding = "" }: OriginSettings): string {
  return url ? new URL(url).host : binding;
}

function defaultName(origin: OriginSettings): string {
  const secrets = Object.values(origin.headers).map(({ secret }) => secret);
  return secrets.length > 0 ? `${hostOf(origin)} (${secrets.sort().join(", ")})` : hostOf(origin);
}
