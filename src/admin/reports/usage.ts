import * as z from "zod/mini";
import { dateOf, dayOf } from "../../core/cycle.ts";
import { UNUSED_DAY } from "../../core/day-usage.ts";
import { type Figure, USAGE_SORTS } from "../../core/figures.ts";
import { MAX_NAME_CHARS } from "../../core/names.ts";
import { REPORT_LAG_MS } from "../../core/retention.ts";
import { isoTime } from "../../core/time.ts";
import { shareFor } from "../../core/usage-shares.ts";
import { sumOfDays } from "../../core/usage-sums.ts";
import type { RankingQuery } from "../../objects/registry/usage-ranking.ts";
import type { CompiledPolicy } from "../../policy/compile.ts";
import { oneOf } from "../../policy/fields.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { withKey } from "../accounts/keys.ts";
import { soughtName } from "../accounts/org-names.ts";
import type { Admin } from "../admin.ts";
import { ownKeyUsage, ownOrgUsage, ownRanking } from "../customer-resources.ts";
import { defineOperation } from "../operation.ts";
import { cursorField, cursorOf, DEFAULT_PAGE_ROWS } from "../paging.ts";
import { invalidField } from "../problems.ts";
import { queryNumber, RANKING_ROWS, storedName } from "../requests.ts";
import { ASKED_KEYS, askToSend, type DayRange, orgDays } from "./org-days.ts";
import {
  collectedUsage,
  deploymentUsage,
  GROUPINGS,
  type Grouping,
  type KindRow,
  keyUsage,
  type ModelRow,
  orgUsage,
  type UsageRanking,
  usageRanking,
} from "./usage-resources.ts";
import {
  dayResource,
  figureIn,
  ITEM_ROWS,
  isCounted,
  isCountedBy,
  itemIn,
  statedFigures,
  totalsOf,
} from "./usage-views.ts";

type Position = NonNullable<RankingQuery["after"]>;
type Placed = readonly [position: Position, row: UsageRanking["rows"][number]];

const date = z.iso.date({ error: 'must be a date, such as "2027-01-31"' });

const periodFields = { from: z.optional(date), to: z.optional(date) };

const isInOrder = z.refine<{ from?: string; to?: string }>(({ from, to }) => !from || !to || from <= to, {
  path: ["to"],
  error: "must not be before `from`",
});

export const usageQuery = z.strictObject(periodFields).check(isInOrder);

const rankingQuery = z
  .strictObject({
    ...periodFields,
    by: z.optional(oneOf(GROUPINGS)),
    org: z.optional(storedName).check(z.describe("Only what was used for this organization")),
    sort: z
      .optional(oneOf([...USAGE_SORTS, "name"]))
      .check(z.describe("By default the first of usd, tokens, units and requests that the policy counts")),
    cursor: cursorField(z.tuple([z.number(), z.string(), z.string()])),
    limit: z.optional(queryNumber(1, RANKING_ROWS)),
  })
  .check(isInOrder, z.describe("By default the month of `to` up to that day, which is today"));

export const showUsage = defineOperation({
  route: "GET /keys/:id/usage",
  summary: "A key's requests, tokens, spend and refusals per UTC day and model, kept 13 months",
  role: "viewer",
  confined: { takes: ["from", "to"], shows: ownKeyUsage },
  input: usageQuery,
  output: keyUsage,
  run: (admin, period, id) =>
    withKey(admin, id, async () => {
      const [fromDay, toDay] = daysOf(period);
      const days = await admin.key(id, (key) => key.usage(fromDay));
      const shown = days.flatMap(([day, whole]) => {
        const usage = admin.confinedTo === undefined ? whole : shareFor(admin.confinedTo, whole);
        return usage && day <= toDay ? dayResource([day, usage]) : [];
      });
      return { id, days: shown };
    }),
});

export const showOrgUsage = defineOperation({
  route: "GET /orgs/:org/usage",
  summary: "What an organization's keys used while they were its own, per UTC day and model",
  role: "viewer",
  confined: { takes: ["from", "to"], shows: ownOrgUsage },
  input: usageQuery,
  output: orgUsage,
  async run(admin, period, org) {
    const { callsLeft: _, ...usage } = await orgDays(admin, org, daysOf(period));
    return { org, ...usage, days: usage.days.map(dayResource) };
  },
});

export const showDeploymentUsage = defineOperation({
  route: "GET /usage/days",
  summary: "The whole deployment's usage per UTC day and model, at most 5 minutes behind",
  role: "viewer",
  input: usageQuery,
  output: deploymentUsage,
  async run(admin, period) {
    const asOf = isoTime(Date.now() - REPORT_LAG_MS);
    const { days, isComplete } = await admin.registry((registry) => registry.usageDays(undefined, ...daysOf(period)));
    return { asOf, isComplete, days: days.map(dayResource) };
  },
});

export const collectUsage = defineOperation({
  route: "POST /usage/collect",
  summary: "Bring the report up to the moment, by asking a page of keys for their usage",
  role: "viewer",
  input: z.strictObject({ cursor: z.optional(z.string().check(z.maxLength(MAX_NAME_CHARS))) }),
  output: collectedUsage,
  async run(admin, { cursor = "" }) {
    const { ids, left } = await admin.registry((registry) => registry.usageSenders(undefined, cursor, ASKED_KEYS));
    const nextCursor = left > 0 ? (ids.at(-1) ?? null) : null;
    return { asked: ids.length, failed: await askToSend(admin, ids), left, nextCursor };
  },
});

export const rankUsage = defineOperation({
  route: "GET /usage",
  summary:
    "The deployment's or one organization's usage by organization, key, model or kind of unit, ranked; at most 5 minutes behind",
  role: "viewer",
  confined: { takes: ["org", "from", "to", "by", "sort", "cursor", "limit"], shows: ownRanking },
  input: rankingQuery,
  output: usageRanking,
  async run(admin, query) {
    const nowMs = Date.now();
    const { by = "org", sort = usualSort(admin.policy, by), cursor: after, limit = DEFAULT_PAGE_ROWS } = query;
    const { to = dateOf(dayOf(nowMs)), from = to.replace(/\d\d$/, "01") } = query;
    if (from > to) return invalidField("from", "must not be after today");
    if (sort !== "name" && !isCountedBy(by, sort)) {
      return invalidField("sort", `cannot be ${sort}, which is not counted by ${by}`);
    }

    const [fromDay, toDay] = daysOf({ from, to });
    const org = await soughtName(admin, query.org);
    const { days, isComplete } = await (org === undefined
      ? admin.registry((registry) => registry.usageDays(undefined, fromDay, toDay))
      : orgDays(admin, org, [fromDay, toDay]));
    const found =
      by === "model" || by === "kind"
        ? rankItems(ITEM_ROWS[by](days.map(dayResource)), sort, after)
        : await rankCallers(admin, { scope: by, org, fromDay, toDay, sort, after, limit: limit + 1 });
    if (isProblem(found)) return found;
    return {
      from,
      to,
      by,
      sort,
      asOf: isoTime(nowMs - REPORT_LAG_MS),
      isComplete,
      total: totalsOf(days.reduce((sum, [, usage]) => sumOfDays(sum, usage), UNUSED_DAY)),
      rows: found.slice(0, limit).map(([, row]) => row),
      nextCursor: found.length > limit ? cursorOf(found[limit - 1]?.[0]) : null,
    };
  },
});

export function usualSort({ settings }: CompiledPolicy, by: Grouping = "org"): Figure {
  return USAGE_SORTS.find((figure) => isCountedBy(by, figure) && isCounted(figure, settings)) ?? "units";
}

async function rankCallers(admin: Admin, query: RankingQuery): Promise<Placed[] | Problem> {
  const rows = await admin.registry((registry) => registry.rankUsage(query));
  if ("horizonDay" in rows) return cutsOldMonth(query.fromDay, rows.horizonDay);
  return rows.map(({ org, keyId, name, presentOrg, ...figures }) => [
    [query.sort === "name" ? 0 : figures[query.sort], org, keyId],
    // A key that has left has whatever name its new organization gave it.
    {
      ...(query.scope === "key" && { id: keyId, name: (admin.reaches(presentOrg ?? org) && name) || "" }),
      org,
      ...statedFigures(figures),
    },
  ]);
}

function cutsOldMonth(fromDay: number, horizonDay: number): Problem {
  const [field, end] = dateOf(fromDay).endsWith("-01") ? ["to", "last"] : ["from", "first"];
  const message = `must be the ${end} day of a month, because before ${dateOf(horizonDay)} keys and organizations are ranked only by whole months. For other days, ask for the usage of one organization or key`;
  return invalidField(field, message);
}

/** A day has only so many models and kinds, so they are ranked here. */
function rankItems(
  rows: readonly (ModelRow | KindRow)[],
  sort: Figure | "name",
  after: Position | undefined,
): Placed[] {
  const compare = ([figureA, a]: Position, [figureB, b]: Position): number =>
    figureB - figureA || Number(a > b) - Number(a < b);
  return rows
    .map((row): Placed => [[sort === "name" ? 0 : figureIn(row, sort), itemIn(row), ""], row])
    .filter(([place]) => !after || compare(after, place) < 0)
    .sort(([a], [b]) => compare(a, b));
}

function daysOf({ from, to }: { readonly from?: string; readonly to?: string }): DayRange {
  return [from ? dayOf(Date.parse(from)) : 0, to ? dayOf(Date.parse(to)) : Number.MAX_SAFE_INTEGER];
}
