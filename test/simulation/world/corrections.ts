import type { Key, Org } from "../history.ts";
import type { Platform } from "../platform/platform.ts";
import { isMetered, type Rules } from "../settings.ts";
import type { AdminClient } from "./admin-client.ts";
import { pathOf, receiptIn } from "./replies.ts";

/** What an operator does to a customer's bill. Some calls are repeated, and some ask for too much. */

const MORE_THAN_ANY_USE = 1e12;

/** Gives back one of a key's latest calls, whole or in part. */
export async function refund({ random, history, injected }: Platform, admin: AdminClient, key: Key): Promise<void> {
  const { reply: page } = await admin.ask("GET", `${pathOf(key)}/receipts?limit=30`, undefined, { allows: [404] });
  const charged = (page.receipts ?? []).map(receiptIn).filter(({ cost }) => cost.usd + cost.units > 0);
  if (charged.length === 0) return;
  const preferred = charged.filter(({ isLapsed, refunds }) => isLapsed || refunds.length > 0);
  const { id, cost, refunds, isLapsed } = random.pick<ReturnType<typeof receiptIn>>(
    preferred.length > 0 && random.chance(0.5) ? preferred : charged,
  );
  const leftUsd = refunds.reduce((left, one) => left - one.cost.usd, cost.usd);
  const spent = refunds.length === 0 ? "whole" : "too large";
  const kind = leftUsd === 0 ? spent : random.weighted({ whole: 3, partial: 4, "too large": 1 });
  const usd = { whole: undefined, partial: random.between(1, leftUsd || 1), "too large": leftUsd + 1 }[kind];
  const body = { usd: usd && usd / 1e6, note: `ticket-${admin.calls}` };
  // The Registry may have yet to hear of a caller without a managed key, and adjustments may have left too little.
  const send = () => admin.ask("POST", `/receipts/${id}/refund`, body, { allows: [404, 422] });

  injected.add(`refund: ${kind}`);
  const { reply, isOk, span } = await send();
  if (!isOk) return;
  // A late ending may have just replaced a lapsed receipt.
  if (kind === "too large" && !isLapsed) history.errors.push(`${id} was refunded more than it cost.`);
  key.refunds.push({ ...span, receipt: receiptIn(reply) });
  if (random.chance(0.6)) return;
  injected.add("refund: repeated");
  if (!(await send()).reply.isRepeat) history.errors.push(`A repeated refund of ${id} was not taken for one.`);
}

/** Corrects what a key was charged for an organization, up or down. */
export async function adjust(platform: Platform, admin: AdminClient, rules: Rules, key: Key, org: Org): Promise<void> {
  const { random, history, injected } = platform;
  const kind = random.weighted({ up: 3, down: 4, "too large": 1 });
  const amount = () => ({ up: 1, down: -1, "too large": -MORE_THAN_ANY_USE })[kind] * random.between(1, 3);
  const isInUnits = rules.hasUnits && (!rules.budget || random.chance(0.4));
  const upTo = (most: number) => amount() * (kind === "too large" ? 1 : random.between(1, most));
  const [tokens, usd, units] = isInUnits ? [0, 0, upTo(10)] : [upTo(900), upTo(900), 0];
  const reachable = rules.quotas.filter(
    (quota) => (isInUnits ? quota.measure === "units" : isMetered(quota)) && /key|org/.test(quota.scope),
  );
  const quota = random.chance(0.5)
    ? undefined
    : random.pick([null, ...(isInUnits ? [] : ["budget"]), ...reachable.map(({ name }) => name)]);
  const reference = `correction-${admin.calls}`;
  const body = { ...(isInUnits ? { units } : { tokens, usd: usd / 1e6 }), quota, org: org.name, reference };
  // The key may not have been used for that organization yet, or at all.
  const send = () => admin.ask("POST", `${pathOf(key)}/adjustments`, body, { allows: [400, 404, 422] });

  injected.add(`adjustment: ${kind}`);
  const { reply, isOk, span } = await send();
  if (!isOk) return;
  if (kind === "too large") history.errors.push(`${reference} gave back more than was used.`);
  const limits = quota === undefined ? reply.adjusted?.limits : quota === null ? [] : [quota];
  key.adjustments.push({ ...span, tokens, usd, units, org: org.name, reference, limits });
  if (random.chance(0.6)) return;
  injected.add("adjustment: repeated");
  if (!(await send()).reply.isRepeat) history.errors.push(`${reference} was not taken for a repeat.`);
}
