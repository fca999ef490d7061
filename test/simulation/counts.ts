/** How often each named thing happened. */
export class Counts extends Map<string, number> {
  add(name: string, count = 1): void {
    this.set(name, (this.get(name) ?? 0) + count);
  }

  addAll(other: Iterable<[string, number]>): void {
    for (const [name, count] of other) this.add(name, count);
  }

  table(title: string): string {
    const lines = [...this.keys()]
      .sort()
      .map((name) => `${this.get(name)?.toLocaleString("en-US").padStart(12)}  ${name}`);
    return [title, ...lines, ""].join("\n");
  }
}
