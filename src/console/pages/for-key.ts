import { showKey } from "../../admin/keys.ts";
import type { KeyDetail, KeySummary } from "../../admin/resources.ts";
import { isProblem } from "../../wire/problem.ts";
import { keyPath } from "../paths.ts";
import type { Page, Visit } from "../visit.tsx";

/** A page about the key that the path names. */
export function forKey(page: (visit: Visit, key: KeyDetail) => ReturnType<Page>): Page {
  return async (visit) => {
    const key = await visit.perform(showKey);
    return isProblem(key) ? visit.fail(key) : page(visit, key);
  };
}

/** A caller that something else authenticates may have no name. */
export function nameOf({ name, id }: KeySummary): string {
  return name || id;
}

export function backTo(key: KeySummary): [label: string, href: string] {
  return [nameOf(key), keyPath(key.id)];
}
