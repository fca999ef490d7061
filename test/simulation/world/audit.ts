import type { Audit, Key, Org, Receipt } from "../history.ts";
import type { Host } from "../platform/host.ts";
import { owedIn } from "../platform/insides.ts";
import type { Platform } from "../platform/platform.ts";
import { microUsdOf } from "../settings.ts";
import type { AdminClient } from "./admin-client.ts";
import { daysIn, invoiceIn, limitsIn, pathOf, receiptIn } from "./replies.ts";

const DAY_MS = 86_400_000;

/** Reading a key makes it catch up, so all that keys owe to others is read first. */
export async function audit({ history, scheduler }: Platform, admin: AdminClient, hosts: Host[]): Promise<Audit> {
  // A caller that has no record and has used nothing is not found.
  const read = async (path: string) => (await admin.ask("GET", path, undefined, { allows: [404] })).reply;
  const readAll = async (path: string, member: string) => {
    const items = [];
    for (let cursor = ""; ; ) {
      const page = await read(path + cursor);
      items.push(...(page[member] ?? []));
      if (!page.nextCursor) return items;
      cursor = `&cursor=${encodeURIComponent(page.nextCursor)}`;
    }
  };
  const dateOf = (wallMs: number) => new Date(wallMs).toISOString().slice(0, 10);
  const period = `from=${dateOf(history.epochMs - DAY_MS)}&to=${dateOf(scheduler.wallMs + DAY_MS)}`;
  const [at, events] = [scheduler.now, [...history.events]];

  const rows = (await readAll(`/usage?by=key&${period}`, "rows")).map(({ id, org, tokens, usd }) => ({
    keyId: id,
    org,
    tokens,
    usd: microUsdOf(usd),
  }));
  const report = { rows, days: daysIn(await read(`/usage/days?${period}`)) };
  const orgLimits = [];
  for (const org of history.orgs) orgLimits.push(limitsIn(await read(pathOf(org)), "org"));

  const booksOf = async (account: Key | Org) => ({
    receipts: (await readAll(`${pathOf(account)}/receipts?limit=200`, "receipts")).map(receiptIn) as Receipt[],
    days: daysIn(await read(`${pathOf(account)}/usage?${period}`)),
  });
  // The running cycle's, and the one before it.
  const invoicesOf = async (org: Org) => {
    const running = await read(`${pathOf(org)}/invoice`);
    if (!running.month) return [];
    const monthBefore = dateOf(Date.parse(running.month) - DAY_MS).slice(0, 7);
    return [running, await read(`${pathOf(org)}/invoice?month=${monthBefore}`)].map(invoiceIn);
  };
  const found: Omit<Audit, "until"> = {
    at,
    events,
    owed: hosts.flatMap(owedIn),
    report,
    orgs: new Map(),
    keys: new Map(),
  };
  for (const [index, org] of history.orgs.entries())
    found.orgs.set(org, { limits: orgLimits[index], ...(await booksOf(org)), invoices: await invoicesOf(org) });
  for (const key of history.keys)
    found.keys.set(key, { limits: limitsIn(await read(pathOf(key)), "key"), ...(await booksOf(key)) });
  return { ...found, until: scheduler.now };
}
