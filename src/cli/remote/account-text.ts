import type {
  IssuedKey,
  KeyDetail,
  KeyList,
  KeySummary,
  LimitResource,
  OrganizationResource,
  OrgList,
} from "../../admin/resources.ts";
import { modeNote } from "../../admin/wording/explanation-text.ts";
import {
  type CountedLimit,
  comparedUse,
  countedLimits,
  figureText,
  idleCreditWords,
  isWorthShowing,
  type ListedAccount,
  limitLabel,
  limitPhrases,
  orgTierText,
  overageText,
  planText,
  ruleText,
  settingFacts,
  stateReasons,
  useText,
} from "../../admin/wording/summaries.ts";
import type { Figure } from "../../core/figures.ts";
import { isMetered, isPrepaid, isQuota } from "../../core/limit.ts";
import { isListedAs } from "../../core/states.ts";
import { thousands } from "../../core/text.ts";
import { windowNamed } from "../../core/windows.ts";
import { settingOfLimit } from "../../policy/setting-table.ts";
import { type Fact, facts, minute, paragraphs, type TableRow, type Text, table } from "../output/text.ts";

/** How the CLI prints keys and organizations. */

export function describeKeys(keys: KeyList["keys"], sort: Figure | undefined): Text {
  const isOwn = ({ scope }: CountedLimit): boolean => scope === "key";
  const rows = keys.map((key) => ({ id: key.id, name: key.name, org: key.org, ...listCells(key, sort, isOwn) }));
  return table(rows, "No keys found.");
}

export function describeOrgs(orgs: OrgList["orgs"], sort: Figure | undefined): Text {
  const rows = orgs.map((row) => ({ org: row.org, ...listCells(row, sort, isPrepaid) }));
  return table(rows, "No organizations.");
}

/** Its tier and state, the figure that the list is sorted by, and the use of each limit that `isShown`. */
function listCells(row: ListedAccount, sort: Figure | undefined, isShown: (limit: CountedLimit) => boolean): TableRow {
  const { tier, thisMonth, limits = [] } = row;
  const sorted = sort && thisMonth && { [`${sort} this month`]: useText(sort, thisMonth[sort]) };
  const shown = countedLimits(limits).filter(isShown);
  const shares = Object.fromEntries(shown.map((limit) => [shortLabel(limit), shareText(limit)]));
  return { tier, status: stateText(row), ...sorted, ...shares };
}

export function stateText(account: ListedAccount): string {
  const { state, suspended } = account;
  const { causes, refusals } = stateReasons(account);
  if (state === "blocked") return `blocked by ${causes.join(", ")}`;
  if (state === "suspended" && !suspended) return "organization suspended";
  if (!state || !isListedAs("active", state)) return state ?? "unavailable";
  return [causes.length > 0 ? `active, near ${causes.join(", ")}` : "active", ...refusals].join("; ");
}

export function describeIssuedKey(issued: IssuedKey): Text {
  const advice = "Copy this key now. It is stored nowhere, and cannot be shown again.";
  return paragraphs(issued.key, advice, keyFacts(issued));
}

export function describeKey(key: KeyDetail): Text {
  const buckets = key.buckets.map(({ family, remaining, burst, perMinute, fullInSeconds, mode }) => {
    const refill = fullInSeconds === 0 ? "full" : `full in ${thousands(fullInSeconds)} s`;
    const state = `${remaining === 0 ? "EMPTY, " : ""}${refill}${modeNote(mode)}`;
    return { family, left: remaining, burst, "per minute": perMinute, state };
  });
  return paragraphs(keyFacts(key), table(buckets));
}

function keyFacts(key: KeySummary): string[] {
  const endGrace = `end it now with: headgate keys end-grace ${key.id}`;
  return facts([
    ["Id", key.id],
    ["Name", key.name || null],
    ["Organization", key.org],
    ["Status", key.revokedAt ? `revoked on ${minute(key.revokedAt)}` : stateText(key)],
    ["Tier", key.tier],
    ["pk", key.pk],
    ["Created", key.createdAt ? minute(key.createdAt) : undefined],
    ["Expires", key.expiresAt ? minute(key.expiresAt) : "never"],
    ["Old secret", key.graceEndsAt ? `works until ${minute(key.graceEndsAt)}; ${endGrace}` : undefined],
    ...limitFacts(key, key.limits.filter(isWorthShowing)),
  ]);
}

export function describeOrg(org: OrganizationResource): Text {
  const share = (used: number, cap: number | null, own: number | undefined): string | undefined =>
    cap === null ? undefined : `${thousands(used)} / ${thousands(cap)}${own === undefined ? "" : " (its own cap)"}`;
  const quotas = org.limits.filter((limit) => isQuota(limit) && isWorthShowing(limit));
  return facts([
    ["Organization", org.org],
    ["Status", stateText(org) === "active" ? undefined : stateText(org)],
    ["Tier", orgTierText(org)],
    ["Reset day", org.resetDay],
    ...limitFacts(org, quotas),
    ["Open streams", share(org.openStreams, org.maxStreams, org.overrides.maxStreams)],
    ["Webhooks", share(org.webhookIds.length, org.maxWebhooks, org.overrides.maxWebhooks)],
    ...org.webhookIds.map((id) => ["", id] as const),
  ]);
}

/** A line for each limit that is `shown`, then its lists, its own amounts and the temporary ones. */
function limitFacts(account: KeySummary | OrganizationResource, shown: readonly LimitResource[]): Fact[] {
  const { limits, temporary, blockedBy, partlyBlockedBy } = account;
  const isBlocking = ({ name }: LimitResource): boolean => [...blockedBy, ...partlyBlockedBy].includes(name);
  return [
    ...shown.map((limit): Fact => [shortLabel(limit), standingText(limit, isBlocking(limit)) + modeNote(limit.mode)]),
    ...Object.entries(settingFacts(account)),
    ...temporary.map(
      (raise): Fact => ["Temporary", `${limitPhrases(raise, limits).join("; ")}, until ${minute(raise.until)}`],
    ),
  ];
}

function standingText(limit: LimitResource, isBlocking: boolean): string {
  const [counted] = countedLimits([limit]);
  if (!counted) return ruleText(limit);
  const { held, resetsAt, idleCredit, overage } = counted.standing;
  const { used, amount, note } = comparedUse(counted);
  const isSpent = amount !== null && used >= amount;
  const hasReset = isSpent || windowNamed(limit.window ?? undefined)?.kind === "daily";
  return [
    idleCredit
      ? `${shareText(counted)}, as the plan has no limit here`
      : `${figureText(limit, used)} / ${planText(limit, amount)}${note}`,
    overage && `${figureText(limit, overage)} in overage`,
    limit.routes && `only for ${limit.routes.join(", ")}`,
    limit.scope === "org" && "shared",
    held > 0 && `${figureText(limit, held)} held`,
    isSpent ? (isMetered(limit) || isPrepaid(limit) ? "SPENT" : "REACHED") : isBlocking && "TOO LITTLE LEFT",
    hasReset && resetsAt && `resets on ${minute(resetsAt)}`,
  ]
    .filter(Boolean)
    .join(", ");
}

function shortLabel(limit: LimitResource): string {
  return settingOfLimit(limit.name)?.limit.useHeading ?? limitLabel(limit);
}

export function shareText(limit: CountedLimit): string {
  const { idleCredit } = limit.standing;
  if (idleCredit) return `${figureText(limit, Math.abs(idleCredit))} ${idleCreditWords(idleCredit)}`;
  const { used, amount } = comparedUse(limit);
  const share = `${figureText(limit, used)} / ${amount === null ? "no limit" : figureText(limit, amount)}`;
  return limit.overage ? `${share} (${overageText(limit)})` : share;
}
