/** A count as people read it: `5,000,000`. */
export function thousands(count: number): string {
  return count.toLocaleString("en-US");
}
