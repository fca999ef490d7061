type Row = Record<string, SqlStorageValue>;

type Part = Sql | SqlStorageValue | Uint8Array | boolean | undefined | readonly Part[];

type Template = [strings: TemplateStringsArray, ...parts: Part[]];

/** A statement or a piece of one, with the values that it binds. Its constructor is only for text of our own. */
export class Sql {
  readonly text: string;
  readonly values: readonly unknown[];

  constructor(text: string, values: readonly unknown[] = []) {
    this.text = text;
    this.values = values;
  }
}

/** Only another `Sql` becomes part of the text. Any other value is bound, and an array is its items with commas between. */
export function sql(...[strings, ...parts]: Template): Sql {
  const values: unknown[] = [];
  const textOf = (part: Part): string => {
    if (Array.isArray(part)) return part.map(textOf).join();
    if (part instanceof Sql) values.push(...part.values);
    else values.push(typeof part === "boolean" ? Number(part) : (part ?? null));
    return part instanceof Sql ? part.text : "?";
  };
  return new Sql(String.raw(strings, ...parts.map(textOf)), values);
}

/** For `IN`, where a list may be longer than the 100 values that a statement can bind. */
export function anyOf(items: readonly string[]): Sql {
  return sql`(SELECT value FROM json_each(${JSON.stringify(items)}))`;
}

/** An object's tables. Its methods take templates, as `sql` does. Only `exec` can leave a cursor half read, which would lock them. */
export class Database {
  readonly #storage: DurableObjectStorage;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  get sizeBytes(): number {
    return this.#storage.sql.databaseSize;
  }

  exec<Found extends Row>(...statement: Template): SqlStorageCursor<Found> {
    const { text, values } = sql(...statement);
    return this.#storage.sql.exec<Found>(text, ...values);
  }

  rows<Found extends Row>(...query: Template): Found[] {
    return this.exec<Found>(...query).toArray();
  }

  /** The first value of each row. */
  column<Value extends SqlStorageValue>(...query: Template): Value[] {
    return this.rows(...query).map((row) => Object.values(row)[0] as Value);
  }

  /** The first value of the first row. A `NULL` is as good as no row. */
  value<Value extends SqlStorageValue>(...query: Template): Value | undefined {
    return this.column<Value>(...query)[0] ?? undefined;
  }

  /** `rows` is a table or a query in brackets, and perhaps a condition. */
  count(...rows: Template): number {
    return this.value`SELECT count(*) FROM ${sql(...rows)}` ?? 0;
  }

  has(...rows: Template): boolean {
    return this.value`SELECT 1 FROM ${sql(...rows)} LIMIT 1` !== undefined;
  }

  hasTable(name: string): boolean {
    return this.has`sqlite_master WHERE name = ${name}`;
  }

  hasColumn(table: string, name: string): boolean {
    return this.has`pragma_table_info(${table}) WHERE name = ${name}`;
  }

  /** Adds those that an earlier release did not have, by name and type. */
  addColumns(table: string, columns: Readonly<Record<string, string>>): void {
    for (const [name, type] of Object.entries(columns))
      if (!this.hasColumn(table, name)) this.exec`ALTER TABLE ${new Sql(`${table} ADD COLUMN ${name} ${type}`)}`;
  }

  /** For rows that expire in the order that they came in, so it reads only those that it deletes. Returns when the next does. */
  expireInOrder(table: Sql, nowMs: number): number | undefined {
    const [first] = this.rows<{ place: number; atMs: number }>`SELECT rowid AS place, expires_at_ms AS atMs
      FROM ${table} WHERE expires_at_ms > ${nowMs} ORDER BY rowid LIMIT 1`;
    this.exec`DELETE FROM ${table} WHERE rowid < ${first?.place ?? Number.MAX_SAFE_INTEGER}`;
    return first?.atMs;
  }

  transaction<Result>(work: () => Result): Result {
    return this.#storage.transactionSync(work);
  }
}
