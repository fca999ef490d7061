import type { Exchange, Key, KeySettings, OrgSettings, Rate, Span } from "../history.ts";

/** The numbers under which a request may have been judged. */
export interface Terms {
  rate: Rate;
  hourlyLimit: number | undefined;
  budgetTokens: number | null;
  resetDay: number;
  streams: number;
  webhooks: number;
}

/** Every combination of the key's and its organization's settings that stood at some moment since the given times. */
export function termsBetween(exchange: Exchange, keySince: number, orgSince: number, until: number): Terms[] {
  const key = exchange.credential.key as Key;
  return standing(key.versions, keySince, until).flatMap((ofKey) =>
    standing(key.org.versions, orgSince, until).map((ofOrg) => termsOf(exchange, ofKey, ofOrg)),
  );
}

export function standing<Settings>(
  versions: (Span & { settings: Settings })[],
  since: number,
  until: number,
): Settings[] {
  return versions
    .filter(({ from }, index) => from <= until && (versions[index + 1]?.to ?? until) >= since)
    .map(({ settings }) => settings);
}

/** A number is the key's, else its tier's, else the policy's. */
function termsOf({ isolate: { rules }, family }: Exchange, key: KeySettings, org: OrgSettings): Terms {
  const pro = (key.tier ?? org.tier) === "pro" ? rules.pro : undefined;
  const { tokenBudget = "inherit" } = key;
  const budgetTokens = tokenBudget === "inherit" ? (pro?.tokens ?? rules.budget?.tokens ?? null) : tokenBudget;
  return {
    rate: family === "reads" ? (key.families?.reads ?? pro?.reads ?? rules.families.reads) : rules.families[family],
    hourlyLimit: rules.hourly && (key.hourlyLimit ?? pro?.hourlyLimit ?? rules.hourly.limit),
    budgetTokens: rules.budget ? budgetTokens : null,
    resetDay: org.resetDay ?? 1,
    streams: org.maxStreams ?? pro?.streams ?? rules.streams,
    webhooks: org.maxWebhooks ?? rules.webhooks,
  };
}
