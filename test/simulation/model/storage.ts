import type { StorageCensus } from "../history.ts";
import { isCopy } from "../live.ts";
import type { Model } from "./model.ts";

/** Thirteen months. */
const USAGE_DAYS = 397;

/** A month's alert is kept for as long as a new reset day could make its cycle, and keeps its ledger with it. */
const ALERT_DAYS = 63;

/** The kinds of row that stay for good, and those that stay as long as usage does. */
const RECORD_ROWS = [
  "format",
  "record",
  "settings",
  "membership",
  "endpoint",
  "latest",
  "expired",
  "shortfalls",
  "table key_tiers",
];
const BALANCE_ROWS = ["credits", "top-ups", "alert"];
const USAGE_ROWS = ["format", "membership", "latest", "day", "shortfalls", "table receipts"];
/** What was done once, and what others were told of its state, last as long as a ledger does. */
const LEDGER_ROWS = ["reference", "referenced", "arrived", "pressure", "leads-sent", "tier-sent", "failures"];

/** What an idle deployment still stores: keys, settings, endpoints and balances, and usage for its thirteen months. */
export function checkStorage(model: Model): void {
  for (const { idleDays, objects } of model.history.censuses) {
    for (const object of objects.filter(({ address }) => !address.startsWith("Registry/"))) {
      const mayKeepAlerts = idleDays < ALERT_DAYS && hasMonthsAlert(model, object.address);
      const lasting = [
        ...lastingRows(model, object, idleDays),
        ...(mayKeepAlerts ? ["alert", "recent", ...USAGE_ROWS, ...LEDGER_ROWS] : []),
      ];
      const mayWake = lasting.length > 0 && !isCopy(object.address) && idleDays < USAGE_DAYS;
      const isClean = object.rows.every((row) => lasting.includes(row)) && (mayWake || !object.hasAlarm);
      model.expect(
        "storage: what is idle goes away",
        isClean,
        undefined,
        () => `after ${idleDays} days, ${JSON.stringify(object)}`,
      );
    }
  }
}

function hasMonthsAlert({ history, requests }: Model, address: string): boolean {
  const isMonthly = (name: string | undefined) =>
    !name || requests[0].isolate.rules.quotas.some((quota) => quota.name === name && quota.window === "month");
  return history.alerts.some(({ from, body }) => from === address && isMonthly(JSON.parse(body).data.quota));
}

function lastingRows({ requests }: Model, { address, rows }: StorageCensus["objects"][0], idleDays: number): string[] {
  if (/^(?:Bucket|Replay)/.test(address)) return [];
  if (isCopy(address)) return ["format", "revision", "settings"];
  const guestScope = /#(user|address):/.exec(address)?.[1];
  const scope = guestScope ?? (address.startsWith("Key/") ? "key" : "org");
  const hasBalance = requests[0].isolate.rules.quotas.some(
    (quota) => quota.scope === scope && quota.window === "never",
  );
  const balance = hasBalance ? BALANCE_ROWS : [];
  const usage = idleDays < USAGE_DAYS && (!guestScope || hasBalance) ? [...USAGE_ROWS, ...LEDGER_ROWS, ...balance] : [];
  const isKept = !guestScope && (hasBalance || rows.some((row) => /record|settings|endpoint/.test(row)));
  return isKept ? [...RECORD_ROWS, ...LEDGER_ROWS, ...balance, ...usage] : usage;
}
