import * as z from "zod/mini";
import { ADJUSTMENTS, amountOf, bookedCharge, type Charge } from "../../core/charge.ts";
import { CALL_MEASURES, MODEL_MEASURES, SUMMED, type Summed } from "../../core/figures.ts";
import { BUDGET, isMetered, isPrepaid, isSold, named, type Standing } from "../../core/limit.ts";
import { countedAmount } from "../../core/limit-text.ts";
import { MEASURES, recordOf } from "../../core/measures.ts";
import { ERASED_ORG, MAX_NAME_CHARS } from "../../core/names.ts";
import { type NetUse, shortOf } from "../../core/net-use.ts";
import type { Receipt } from "../../core/receipt.ts";
import { windowNamed } from "../../core/windows.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { measuredAmount, shortName } from "../../policy/fields.ts";
import type { Settings } from "../../policy/schema.ts";
import type { LimitKind } from "../../policy/setting.ts";
import { sha256Hex } from "../../wire/digest.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { sharedStandings } from "../accounts/key-views.ts";
import { currentDetail, withKey } from "../accounts/keys.ts";
import { controlIsOff, orgTermsAt } from "../accounts/patches.ts";
import { defineOperation } from "../operation.ts";
import { invalidField, invalidInput, keyNotFound } from "../problems.ts";
import { textLine } from "../requests.ts";
import { keyDetail } from "../resources.ts";
import { auditOnce, isKnownCaller, isRepeat, note, reference, referenceReused, refundTooLarge } from "./references.ts";

/** So many of a key's latest calls tell which limits a correction is likely for. */
const EXAMINED_RECEIPTS = 500;

const amounts = recordOf(SUMMED, (measure) => z.optional(measuredAmount(measure, true)));

const adjustment = z.strictObject({
  ...amounts,
  requests: amounts.requests.check(z.describe("It reaches only quotas of a day or longer")),
  quota: z
    .optional(z.nullable(shortName))
    .check(z.describe("The one limit that it reaches; null changes only the usage")),
  org: z
    .optional(textLine(MAX_NAME_CHARS))
    .check(z.describe("For a key that has moved: the organization that it is for")),
  reference,
  note,
});

const adjusted = z.object({ org: z.string(), limits: z.array(z.string()).check(z.describe("Those that it reached")) });

export const adjustKey = defineOperation({
  route: "POST /keys/:id/adjustments",
  summary: "Correct a key's charges up or down, in its own and its organization's limits, once for each reference",
  role: "support",
  logs: { "key.adjust": "Corrected a charge" },
  input: adjustment,
  output: z.extend(keyDetail, {
    isRepeat,
    adjusted: z.optional(adjusted).check(z.describe("The organization and the limits that it reached")),
  }),
  run: (admin, input, id) =>
    withKey(admin, id, async (view) => {
      const { quota, reference } = input;
      const { settings } = admin.policy;
      const faults = SUMMED.flatMap((measure) => {
        const section = missingSection(settings, measure);
        return section && input[measure] ? [controlIsOff(measure, section)] : [];
      });
      if (faults.length > 0) return invalidInput(faults);
      const change = bookedCharge(
        ADJUSTMENTS,
        recordOf(SUMMED, (measure) => countedAmount(measure, input[measure] ?? 0)),
      );
      if (change.lines.length === 0) {
        const [field = "", ...others] = adjustableMeasures(settings);
        return invalidField(field, `${others.map((other) => `or ${other} `).join("")}must be given, and not 0`);
      }

      if (!(await isKnownCaller(admin, id, view))) return keyNotFound;
      const presentOrg = view.org ?? id;
      const uses = (await admin.key(id, (key) => key.netUse())).filter(({ org }) => org !== ERASED_ORG);
      const org = input.org ?? payerOf(change, presentOrg, uses);
      if (org !== presentOrg && !uses.some((use) => use.org === org))
        return invalidField("org", "must be the key's organization, or one that it was used for");
      const query = { org, fromMs: 0, untilMs: Number.MAX_SAFE_INTEGER, limit: EXAMINED_RECEIPTS };
      const { receipts } = await admin.key(id, (key) => key.receipts(query));
      // The organization may no longer be the key's own.
      const terms = orgTermsAt(admin.policy.rules, await admin.orgRecord(org), Date.now());
      const own = view.standings.filter(({ scope }) => scope === "key");
      const standings = [...own, ...(await sharedStandings(admin, org, terms, "review"))];
      const limits = limitsReached(admin.policy, standings, receipts, change, quota);
      if (isProblem(limits)) return limits;

      const refusal = excessOverUse(change, org, uses) ?? excessOverLimits(change, limits);
      // Repeated after the key has moved, it would reach a second organization. A digest leaves no name to erase.
      const content = sha256Hex(
        JSON.stringify([change.lines, input.org ?? presentOrg, ...(quota === undefined ? [] : [quota])]),
      );
      const asked = { change, org, tier: terms.orgTier, limits, reference, content, isRefused: refusal !== undefined };
      const result = await admin.key(id, (key) => key.adjust(asked));
      if (result === "conflict") return referenceReused;
      if (result === "refused") return refusal ?? refundTooLarge("Another refund has just given back part of this.");
      await auditOnce(admin, "key.adjust", id, { ...input, org }, result);
      const reached = result === "applied" ? { org, limits: limits.map(({ name }) => name) } : undefined;
      const detail = await currentDetail(admin, id);
      return isProblem(detail) ? detail : { ...detail, isRepeat: result === "repeated", adjusted: reached };
    }),
});

/** What a correction can be made in under this policy, the likeliest first. */
export function adjustableMeasures(settings: Settings): Summed[] {
  return [...MODEL_MEASURES, ...CALL_MEASURES].filter((measure) => !missingSection(settings, measure));
}

/** Dollars need no prices here, since an origin can state them. */
function missingSection(settings: Settings, measure: Summed): string | undefined {
  const section = isMetered({ measure }) ? "budget" : MEASURES[measure].needs;
  return section && !settings[section] ? section : undefined;
}

/** Whether a correction can reach it. One that only protects the origin is left as it is. */
export function isAdjustable({ window, ...limit }: LimitKind): boolean {
  return isMetered(limit) || isSold({ ...limit, window: window ?? undefined });
}

/** A refund goes to the latest organization that paid as much for this key. */
function payerOf(change: Charge, presentOrg: string, uses: readonly NetUse[]): string {
  const candidates = [presentOrg, ...uses.map(({ org }) => org)];
  return candidates.find((org) => !shortOf(change, org, uses)) ?? presentOrg;
}

/**
 * Unless a quota is named: the limits that one call would have met. Of those with routes of their own,
 * that is the group that bore most of the key's latest calls, and no second balance. Calls that are sold by the request
 * or the unit leave no receipts to tell by, so such a limit is reached only if no other of its measure covers all routes.
 */
function limitsReached(
  { settings }: CompiledPolicy,
  standings: readonly Standing[],
  receipts: readonly Receipt[],
  change: Charge,
  quota: string | null | undefined,
): Standing[] | Problem {
  const touched = standings.filter((limit) => isAdjustable(limit) && amountOf(change, limit) !== 0);
  if (quota === null) return [];
  if (quota !== undefined) {
    const message = `must be a limit on what this changes, which are: ${touched.map(({ name }) => name).join(", ") || "none"}`;
    const found = touched.filter(({ name }) => name === quota);
    return found.length > 0 ? found : invalidField("quota", message);
  }
  // What a minute or an hour no longer counts needs no giving back.
  const hasLeft = (limit: Standing): boolean => windowNamed(limit.window)?.kind === "recent" && isShort(limit, change);
  const counting = touched.filter(
    (limit) => (limit.amount !== null || limit.overage || limit.name === BUDGET) && !hasLeft(limit),
  );
  const routesOf = ({ name }: Standing): string | undefined => settings.quotas[name]?.routes?.toSorted().join();
  const general = counting.filter((limit) => routesOf(limit) === undefined);
  const givesWay = (limit: Standing): boolean =>
    general.some((other) => other.measure === limit.measure && (isSold(limit) || [limit, other].every(isPrepaid)));
  const bound = counting.filter((limit) => !general.includes(limit) && !givesWay(limit));
  const borneBy = (limit: Standing): number =>
    receipts
      .filter(({ bearers }) => bearers.some(({ limits }) => named(limits, limit.name)))
      .reduce((sum, receipt) => sum + amountOf(receipt, limit), 0);
  const [mostUsed] = bound.toSorted((a, b) => borneBy(b) - borneBy(a) || b.used - a.used);
  return [...general, ...bound.filter((limit) => mostUsed && routesOf(limit) === routesOf(mostUsed))];
}

function isShort(limit: Standing, change: Charge): boolean {
  return limit.used + amountOf(change, limit) < 0;
}

function excessOverUse(change: Charge, org: string, uses: readonly NetUse[]): Problem | undefined {
  const short = shortOf(change, org, uses);
  return short && refundTooLarge(`This key has used only ${MEASURES[short.measure].phrase(short.used)} for ${org}.`);
}

function excessOverLimits(change: Charge, limits: readonly Standing[]): Problem | undefined {
  const short = limits.find((limit) => isShort(limit, change));
  return (
    short &&
    refundTooLarge(
      `The limit "${short.name}" counts only ${MEASURES[short.measure].phrase(short.used)} now.`,
      "Refund the calls by their receipts, or say which quota this is for, or that it is for none.",
    )
  );
}
