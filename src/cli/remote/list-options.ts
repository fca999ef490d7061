import { listKeys } from "../../admin/accounts/lists.ts";
import type { KeyList } from "../../admin/resources.ts";
import { type Figure, USAGE_SORTS } from "../../core/figures.ts";
import type { State } from "../../core/states.ts";
import { inert } from "../../core/text.ts";
import { issuedKeyId } from "../../wire/api-key.ts";
import { CliError } from "../cli-error.ts";
import { choice, type Flag, flag, toggle, withDefault } from "../input/flags.ts";
import { positiveCount } from "../input/numbers.ts";
import { gather } from "./paging.ts";

/** What the lists of keys, of organizations and of changes share. */

const LISTED_ROWS = 50;

type ListedKey = KeyList["keys"][number];

export const LENGTH_FLAGS = {
  limit: withDefault(flag("--limit <count>", "how many to list", positiveCount), LISTED_ROWS),
  all: toggle("--all", "list every one").conflicts("limit"),
};

export const sortFlag = choice("--sort <figure>", "the most this month first", USAGE_SORTS);

export function stateFlag<Listed extends State>(states: readonly Listed[]): Flag<Listed | undefined> {
  return choice("--state <state>", 'only those in this state; "near" is 80% of a limit', states);
}

/** A list that lacks a key is an error, unless the caller takes the ids of those that could not be read. */
export function findKeys(
  { q, ...choices }: { org?: string; q?: string; state?: State; sort?: Figure },
  mostRows?: number,
  onUnavailable: (ids: string[]) => void = throwUnavailable,
): Promise<{ rows: ListedKey[]; hasMore: boolean }> {
  const keysOf = ({ keys, unavailable }: KeyList): ListedKey[] => {
    if (unavailable.length > 0) onUnavailable(unavailable.map(({ id }) => id));
    return keys;
  };
  return gather(listKeys, { ...choices, q: q && (issuedKeyId(q) ?? q) }, keysOf, mostRows);
}

export function throwUnavailable(ids: string[]): never {
  throw new CliError(inert(`These keys could not be read just now, so try again: ${ids.join(", ")}.`), "unavailable");
}
