import { createHmac } from "node:crypto";
import type { Cycle } from "../core/cycle.ts";
import { thousands } from "../core/text.ts";
import { DAY_MS, isoTime, SECOND_MS } from "../core/time.ts";

const SECRET_PATTERN = /^(?:whsec_)?([A-Za-z0-9+/]{32,}={0,2})$/;

export interface BudgetAlert {
  readonly key: { readonly id: string; readonly name: string | undefined; readonly org: string | undefined };
  readonly percent: number;
  readonly usedTokens: number;
  readonly limitTokens: number;
  readonly cycle: Cycle;
}

export function alertBody({ key, percent, usedTokens, limitTokens, cycle }: BudgetAlert, nowMs: number): string {
  const who = `${key.name ? `"${key.name}" (${key.id})` : key.id}${key.org && key.org !== key.id ? ` of ${key.org}` : ""}`;
  return JSON.stringify({
    type: "budget.threshold_reached",
    timestamp: isoTime(nowMs),
    text: `API key ${inertInChat(who)} has used ${percent}% of its token budget: ${thousands(usedTokens)} of ${thousands(limitTokens)}.`,
    data: {
      keyId: key.id,
      name: key.name || null,
      org: key.org ?? null,
      percent,
      used: usedTokens,
      limit: limitTokens,
      cycleStartedAt: isoTime(cycle.startDay * DAY_MS),
      cycleEndsAt: isoTime(cycle.endDay * DAY_MS),
    },
  });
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
