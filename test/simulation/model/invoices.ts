import type { Audit, Invoice, Org } from "../history.ts";
import type { Model } from "./model.ts";

/** An invoice has the units and the overage of its days, and stays as it is once it is closed. */
export function checkInvoices(model: Model): void {
  const closed = new Map<string, string>();
  for (const audit of model.history.audits) {
    for (const [org, { invoices }] of audit.orgs) {
      for (const invoice of invoices) {
        checkLines(model, audit, org, invoice);
        // An organization that has used nothing takes a new reset day for its past too.
        if (invoice.isOpen || (invoice.lines.length === 0 && invoice.tier === null)) continue;
        const [name, text] = [`${org.name} ${invoice.month}`, JSON.stringify(invoice)];
        const before = closed.get(name) ?? text;
        closed.set(name, before);
        model.expect("invoice: a closed one never changes", text === before, undefined, () => `${before} is ${text}`);
      }
    }
  }
}

function checkLines(model: Model, { orgs, owed }: Audit, org: Org, { fromDay, toDay, lines }: Invoice): void {
  const { keys } = model.history;
  // A ledger's days do not say for which organization the key that moves owed something.
  const mayHaveRoamer = !keys.some((key) => key.org === org && !key.isRoaming);
  const ledgers = [`Organization/${org.name}`, ...keys.flatMap((key) => (key.org === org ? `Key/${key.id}` : []))];
  const isInCycle = ({ day }: { day: number }) => day >= fromDay && day <= toDay;
  const units = (orgs.get(org)?.days ?? [])
    .filter(isInCycle)
    .flatMap(({ unitsBy }) => Object.entries(unitsBy).map(([item, quantity]) => ({ item, quantity })));
  const overage = owed
    .filter((one) => isInCycle(one) && ledgers.includes(one.ledger))
    .map(({ quota, usdEach, quantity }) => ({ item: `${quota} overage`, usdEach, quantity }));
  const expectLines = (kind: string, expected: Line[]) => {
    const found = lines.filter((line) => line.kind === kind);
    const isPriced = found.every(({ quantity, usdEach = 0, usd }) => usd === Math.round(quantity * usdEach * 1e6));
    const detail = () => `${org.name} has ${JSON.stringify(found)}, not ${sumsOf(expected)}`;
    model.expect(
      `invoice: it has the ${kind} of its days`,
      isPriced && sumsOf(found) === sumsOf(expected),
      undefined,
      detail,
    );
  };
  expectLines("units", units);
  if (!mayHaveRoamer) expectLines("overage", overage);
}

type Line = Pick<Invoice["lines"][0], "item" | "quantity" | "usdEach">;

/** In words, and without those that come to nothing. */
function sumsOf(lines: Line[]): string {
  const sums = [...Map.groupBy(lines, ({ item, usdEach = 0 }) => `${item} at ${usdEach}`)].flatMap(([name, group]) => {
    const sum = group.reduce((total, { quantity }) => total + quantity, 0);
    return sum === 0 ? [] : `${sum} ${name}`;
  });
  return sums.sort().join(", ");
}
