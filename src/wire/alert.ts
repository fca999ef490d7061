import { createHmac } from "node:crypto";
import { isQuota, type Scope, type Standing } from "../core/limit.ts";
import { amountText, priceText, statedAmount } from "../core/limit-text.ts";
import { isoTime, SECOND_MS } from "../core/time.ts";

const SECRET_PATTERN = /^(?:whsec_)?([A-Za-z0-9+/]{32,}={0,2})$/;

/** Whose ledger it is. */
export interface LedgerOwner {
  readonly keyId?: string;
  readonly name?: string;
  readonly org?: string;
  readonly user?: string;
  readonly address?: string;
}

/** What an alert's share is of. Only an amount with overage has both. */
export type Threshold = "included" | "limit";

export function alertBody(
  owner: LedgerOwner,
  standing: Standing,
  percent: number,
  { refused, of = "limit" }: { readonly refused?: true; readonly of?: Threshold } = {},
): string {
  const { name, scope, measure, used, startedAtMs, resetAtMs, amount, overage } = standing;
  const passed = of === "included" ? overage : undefined;
  const what = isQuota(standing) ? `its quota "${name}"` : "its token budget";
  const figures = `${amountText(measure, used)} of ${amountText(measure, passed?.included ?? amount ?? 0)}`;
  const share = passed ? `what ${what} includes: ${figures}. More cost ${priceText(passed)}` : `${what}: ${figures}`;
  return JSON.stringify({
    type: isQuota(standing) ? "quota.threshold_reached" : "budget.threshold_reached",
    timestamp: isoTime(standing.atMs),
    text: `${inertInChat(describe(owner, scope))} has used ${percent}% of ${share}.${refused ? " A request was refused, as what is left is not enough for it." : ""}`,
    data: {
      keyId: owner.keyId ?? null,
      name: owner.name || null,
      org: owner.org ?? null,
      ...(isQuota(standing) && { user: owner.user, address: owner.address, quota: name, per: scope, measure }),
      percent,
      refused,
      used: statedAmount(measure, used),
      limit: amount && statedAmount(measure, amount),
      ...(overage && { ...overage, of }),
      cycleStartedAt: resetAtMs === undefined ? null : isoTime(startedAtMs ?? 0),
      cycleEndsAt: resetAtMs === undefined ? null : isoTime(resetAtMs),
    },
  });
}

function describe({ keyId, name, org, user, address }: LedgerOwner, scope: Scope): string {
  if (scope === "org") return `Organization ${org}`;
  if (scope === "address") return `Address ${address}`;
  const ofOrg = org && org !== keyId ? ` of ${org}` : "";
  if (scope === "user") return `User "${user}"${ofOrg}`;
  return `API key ${name ? `"${name}" (${keyId})` : keyId}${ofOrg}`;
}

/** Signs as Standard Webhooks specifies. */
export function signedAlertRequest(
  receiver: { readonly url: string | undefined; readonly secret: string | undefined },
  messageId: string,
  body: string,
  nowMs: number,
): Request {
  const signingKey = SECRET_PATTERN.exec(receiver.secret?.trim() ?? "")?.[1];
  if (!signingKey) throw new Error('ALERT_SECRET must be "whsec_" and at least 24 random bytes in base64.');
  // The runtime's own message would quote the address, and a chat tool's address is a secret.
  if (!receiver.url || !URL.canParse(receiver.url)) throw new Error("ALERT_URL must be a URL.");

  const timestamp = String(Math.floor(nowMs / SECOND_MS));
  const signature = createHmac("sha256", Buffer.from(signingKey, "base64"))
    .update(`${messageId}.${timestamp}.${body}`)
    .digest("base64");
  const headers = {
    "content-type": "application/json",
    "webhook-id": messageId,
    "webhook-timestamp": timestamp,
    "webhook-signature": `v1,${signature}`,
  };
  return new Request(receiver.url, { method: "POST", headers, body, redirect: "manual" });
}

/** Chat tools read `<!channel>`, `@all` and `[text](link)` as markup. Look-alike characters keep a name as text. */
function inertInChat(text: string): string {
  const lookAlikes: Readonly<Record<string, string>> = { "<": "‹", ">": "›", "@": "＠", "[": "［", "]": "］" };
  return text.replace(/[<>@[\]]/g, (character) => lookAlikes[character] ?? "");
}
