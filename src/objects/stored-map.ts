import type { Store } from "./store.ts";

/** A small map that is read from memory. `set` and `delete` write through to a row per entry. */
export class StoredMap<Value> extends Map<string, Value> {
  readonly #store: Store;
  readonly #prefix: string;
  readonly #keptRows = new Set<string>();

  constructor(store: Store, prefix: string) {
    super();
    this.#store = store;
    this.#prefix = prefix;
    for (const [id, value] of store.list<Value>(prefix)) super.set(id, value);
  }

  override set(id: string, value: Value): this {
    this.#store.put(this.#prefix + id, value);
    return super.set(id, value);
  }

  override delete(id: string): boolean {
    if (this.has(id) && !this.#keptRows.has(id)) this.#store.delete(this.#prefix + id);
    return super.delete(id);
  }

  /** Until `dropRow`, deleting the entry leaves its row, for a restart to find. */
  keepRow(id: string): void {
    this.#keptRows.add(id);
  }

  dropRow(id: string): void {
    if (this.#keptRows.delete(id) && !this.has(id)) this.#store.delete(this.#prefix + id);
  }
}
