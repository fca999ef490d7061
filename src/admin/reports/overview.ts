import * as z from "zod/mini";
import { REFUSAL_DAYS } from "../../core/retention.ts";
import { isoTime } from "../../core/time.ts";
import { applyChanges } from "../../policy/live-changes.ts";
import { asFailure, ObjectFailure } from "../../rpc/failure.ts";
import { isProblem } from "../../wire/problem.ts";
import { liveKey } from "../accounts/lists.ts";
import { currentOrg } from "../accounts/orgs.ts";
import type { Admin } from "../admin.ts";
import { defineOperation } from "../operation.ts";
import { type KeySummary, limitResource } from "../resources.ts";
import { settingLabel } from "../settings/phrases.ts";
import { comparedUse, countedLimits } from "../wording/summaries.ts";
import { rankUsage, usageQuery } from "./usage.ts";
import { GROUPINGS, type UsageRanking, usageRanking } from "./usage-resources.ts";

const HEAVIEST_ROWS = 5;
const SHOWN_MODELS = 20;

/** Of keys, and as many again of organizations. */
const EXAMINED_LEADS = 20;

/** Some may have been priced since. */
const EXAMINED_MODELS = 200;

const { rows: heaviest } = usageRanking.shape;

const atLimit = z.object({
  scope: z.enum(["key", "org"]),
  id: z.string().check(z.describe("A key's id, or an organization's name")),
  name: z.string(),
  org: z.nullable(z.string()),
  state: z.nullable(z.enum(["blocked", "near"])).check(z.describe("null if it could not be read just now")),
  limit: z.nullable(limitResource).check(z.describe("Of its own limits, the tightest")),
});

const passedOver = z.object({
  origin: z.string().check(z.describe("The name of an entry of `origins`")),
  cause: z.string().check(z.describe("Its last status, or the code of the refusal that took its place")),
  isForEveryone: z.boolean().check(z.describe("If not, only for the customers whose calls it failed")),
  since: z.string(),
  lastFailedAt: z.string(),
});

const unpricedModel = z.object({
  model: z.string().check(z.describe("A customer's text")),
  provider: z.nullable(z.string()),
  refusals: z.number(),
  orgs: z.number().check(z.describe("How many organizations asked for it")),
  lastAt: z.string(),
  like: z.nullable(z.string()).check(z.describe("The model on the price list that it most resembles")),
});

const overview = z.object({
  ...z.pick(usageRanking, { from: true, to: true, asOf: true, isComplete: true, total: true, sort: true }).shape,
  heaviest: z.object({ orgs: heaviest, keys: heaviest, models: heaviest, kinds: heaviest }),
  atLimit: z.array(atLimit),
  hasMoreAtLimit: z.boolean().check(z.describe("There may be more, which the lists find by state")),
  unpricedModels: z
    .array(unpricedModel)
    .check(
      z.describe(`Up to ${SHOWN_MODELS} that were refused in the last ${REFUSAL_DAYS} days, and still have no price`),
    ),
  closedRoutes: z.readonly(z.array(z.string())),
  leftOutSettings: z.array(z.string()).check(z.describe("The live changes that do not hold under the deployed file")),
  passedOver: z.array(passedOver).check(z.describe("The origins that have kept failing in the last two minutes")),
});

type AtLimit = z.output<typeof atLimit>;
export type Overview = z.output<typeof overview>;
type Pressed = Pick<KeySummary, "state" | "limits" | "blockedBy" | "nearLimits"> & { readonly name?: string };

export const showOverview = defineOperation({
  route: "GET /overview",
  summary:
    "The heaviest organizations, keys, models and kinds of unit, by default of this month, who is at or near a limit now, and the models that were refused for lack of a price",
  role: "viewer",
  input: usageQuery,
  output: overview,
  async run(admin, period) {
    const [ranked, ofOrgs, ofKeys, unpriced, failing, live] = await Promise.all([
      Promise.all(GROUPINGS.map((by) => rankUsage.run(admin, { ...period, by, limit: HEAVIEST_ROWS }, ""))),
      atLimits(admin, "org", currentOrg),
      atLimits(admin, "key", liveKey),
      listUnpricedModels(admin),
      admin.registry((registry) => registry.passedOver()),
      admin.registry((registry) => registry.settings()),
    ]);
    const problem = ranked.find(isProblem);
    if (problem) return problem;
    const [orgs, keys, models, kinds] = ranked as [UsageRanking, UsageRanking, UsageRanking, UsageRanking];
    const { policy, leftOut } = applyChanges(admin.live.file, live, Date.now());
    const { from, to, asOf, isComplete, total, sort } = orgs;
    return {
      ...{ from, to, asOf, isComplete, total, sort },
      heaviest: { orgs: orgs.rows, keys: keys.rows, models: models.rows, kinds: kinds.rows },
      atLimit: [...ofOrgs.rows, ...ofKeys.rows].sort((a, b) => gravityOf(b) - gravityOf(a)),
      hasMoreAtLimit: ofOrgs.hasMore || ofKeys.hasMore,
      unpricedModels: unpriced,
      closedRoutes: policy.settings.closed,
      leftOutSettings: [...new Set([...leftOut.keys()].map(({ path }) => path.join(".")))],
      passedOver: failing.map(({ sinceMs, lastAtMs, ...rest }) => ({
        ...rest,
        since: isoTime(sinceMs),
        lastFailedAt: isoTime(lastAtMs),
      })),
    };
  },
});

export function settingsWarnings({ closedRoutes, leftOutSettings }: Overview): string[] {
  return [
    closedRoutes.length > 0 && `These routes are closed, and answer 503: ${closedRoutes.join(", ")}.`,
    leftOutSettings.length > 0 &&
      `Since a deploy, these live changes are left out: ${leftOutSettings.map(settingLabel).join("; ")}.`,
  ].filter((warning) => warning !== false);
}

/** `timeText` writes a time as the reader's other times are written. */
export function passedOverText(
  { origin, cause, isForEveryone, since, lastFailedAt }: Overview["passedOver"][number],
  timeText: (at: string) => string,
): string {
  const whom = isForEveryone ? "everyone" : "some customers";
  return `The origin ${origin} is being passed over for ${whom}, since ${timeText(since)}. It last failed with ${cause}, at ${timeText(lastFailedAt)}.`;
}

async function listUnpricedModels(admin: Admin): Promise<Overview["unpricedModels"]> {
  const [{ pricer }, nowMs] = [admin.policy, Date.now()];
  if (!pricer) return [];
  const rows = await admin.registry((registry) => registry.unpricedModels(EXAMINED_MODELS));
  return rows
    .filter(({ model, provider }) => !pricer.hasPrice(provider || undefined, model, nowMs))
    .slice(0, SHOWN_MODELS)
    .map(({ lastAtMs, ...row }) => ({
      ...row,
      provider: row.provider || null,
      lastAt: isoTime(lastAtMs),
      like: pricer.nearestModel(row.provider || undefined, row.model, nowMs) ?? null,
    }));
}

/** A key that only its organization's limit holds back is left to that organization's row. */
async function atLimits(
  admin: Admin,
  scope: AtLimit["scope"],
  read: (admin: Admin, id: string) => Promise<(Pressed & { readonly org: string | null }) | undefined>,
): Promise<{ rows: AtLimit[]; hasMore: boolean }> {
  const ids = await admin.registry((registry) => registry.pressed(scope, EXAMINED_LEADS + 1));
  const rows = ids.slice(0, EXAMINED_LEADS).map(async (id): Promise<AtLimit[]> => {
    const live = await read(admin, id).catch(asFailure);
    if (live instanceof ObjectFailure) return [{ scope, id, name: "", org: null, state: null, limit: null }];
    if (live?.state !== "blocked" && live?.state !== "near") return [];
    const own = countedLimits(live.limits).filter((limit) => limit.scope === scope);
    const rowsIn = (state: "blocked" | "near", names: readonly string[]): AtLimit[] =>
      own
        .filter((limit) => names.includes(limit.name))
        .map((limit) => ({ scope, id, name: live.name ?? id, org: live.org, state, limit }));
    const pressing = [...rowsIn("blocked", live.blockedBy), ...rowsIn("near", live.nearLimits)];
    return pressing.sort((a, b) => gravityOf(b) - gravityOf(a)).slice(0, 1);
  });
  return { rows: (await Promise.all(rows)).flat(), hasMore: ids.length > EXAMINED_LEADS };
}

/** The blocked first, and then the fullest. */
function gravityOf({ state, limit }: AtLimit): number {
  const { used = 0, amount = null } = countedLimits(limit ? [limit] : []).map(comparedUse)[0] ?? {};
  return (state === "blocked" ? 1 : 0) + Math.min(1, amount ? used / amount : 0);
}
