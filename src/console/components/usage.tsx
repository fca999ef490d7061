import type { Child, FC } from "hono/jsx";
import { hasReceipts } from "../../admin/billing/receipts.ts";
import type { DayResource } from "../../admin/reports/usage-resources.ts";
import { isCounted, kindRows, modelRows } from "../../admin/reports/usage-views.ts";
import { figureText } from "../../admin/wording/summaries.ts";
import { dateOf, dayOf } from "../../core/cycle.ts";
import { FIGURE_NAMES, FIGURES, type Figure, SUMMED, type Summed } from "../../core/figures.ts";
import { thousands } from "../../core/text.ts";
import { briefText, dateText } from "../format.ts";
import { useRequest } from "../page-request.ts";
import { PATHS, withQuery } from "../paths.ts";
import { type MonthSpan, PERIODS, periodIn } from "../periods.ts";
import { Card, Fold, type Parent, type Tone } from "./blocks.tsx";
import { Anchor, Ranges } from "./links.tsx";
import { Gauge } from "./meters.tsx";
import { type CellOf, type ColumnsOf, Table } from "./table.tsx";

type Days = readonly DayResource[];

const CHART_HEIGHT = 100;
const LEAST_BAR_HEIGHT = 2;
const TONES: Partial<Record<Figure, Tone>> = { requests: "info", refusals: "bad", observed: "warn" };
const PERIOD_LABELS = Object.fromEntries(Object.entries(PERIODS).map(([id, { label }]) => [id, label]));

export const usePeriod = (): MonthSpan => periodIn(useRequest().query);

export const PeriodCard: Parent = ({ children }) => {
  const { id, name } = usePeriod();
  return (
    <Card title={`Use per day, ${name}`} aside={<Ranges name="period" labels={PERIOD_LABELS} chosen={id} />}>
      {children}
    </Card>
  );
};

type UsageCardProps = { usage?: { days: Days; isExact?: boolean; missingBefore?: string }; receiptsPath?: string };

/** A key's or an organization's use. `usage` is missing if it could not be read, and may have more days than the period. */
export const UsageCard: FC<UsageCardProps> = ({ usage, receiptsPath = `${useRequest().url.pathname}/receipts` }) => {
  const { from, to } = usePeriod().dates;
  const days = usage?.days.filter(({ date }) => date >= from && date <= to) ?? [];
  const models = modelRows(days);
  return (
    <PeriodCard>
      {days.length > 0 ? (
        <UsageByDay days={days} receiptsPath={receiptsPath} />
      ) : (
        <p class="muted">{usage ? "Nothing was recorded in this period." : "It could not be read just now."}</p>
      )}
      <Table
        rows={kindRows(days)}
        columns={{ "Kind of unit": ({ kind }) => <code>{kind}</code> }}
        more={[measureColumn("units")]}
      />
      <Table
        rows={models}
        columns={{
          Model: ({ model }) => <code>{model}</code>,
          Calls: ({ calls }) => calls,
          "Of which estimated": models.some((row) => row.estimatedCalls > 0) && ((row) => row.estimatedCalls),
        }}
        more={[measureColumn("tokens"), ...(figuresShown(days).includes("usd") ? [measureColumn("usd")] : [])]}
      />
      {usage?.missingBefore && <p class="muted">The days before {dateText(usage.missingBefore)} could not be read.</p>}
      {usage?.isExact === false && <p class="muted">The last 5 minutes may be missing.</p>}
    </PeriodCard>
  );
};

/** With a `receiptsPath`, a day leads to its receipts. Without one, a total leads to the page of who is behind it. */
export const UsageByDay: FC<{ days: Days; receiptsPath?: string }> = ({ days, receiptsPath }) => {
  const { settings, site } = useRequest();
  const shown = figuresShown(days);
  const sharesText = (counts: DayResource["refusedBy"]): string =>
    Object.entries(counts)
      .map(([limit, count]) => `${site.nameOf(limit)} ${thousands(count)}`)
      .join(", ") || "–";
  const columns: ColumnsOf<DayResource> = {
    "Day (UTC)": ({ date, models, units }) => {
      const isBilled = models.some(({ calls }) => calls > 0) || (units > 0 && hasReceipts(settings));
      if (!receiptsPath || !isBilled) return dateText(date);
      return <Anchor href={receiptsPath} query={{ from: date, to: date }} label={dateText(date)} />;
    },
    ...Object.fromEntries(SUMMED.filter((measure) => shown.includes(measure)).map(measureColumn)),
    "Free requests": days.some((day) => day.freeRequests !== 0) && ((day) => day.freeRequests),
    "Refused by": (day) => sharesText(day.refusedBy),
    "Would have been refused by": (day) => shown.includes("observed") && sharesText(day.observedBy),
  };
  return (
    <>
      <div class="charts">
        {shown.map((figure) => (
          <Chart figure={figure} days={days} isLinked={!receiptsPath} />
        ))}
      </div>
      <Fold summary="Show as a table">
        <Table rows={days.toReversed()} columns={columns} />
      </Fold>
    </>
  );
};

const Chart: FC<{ figure: Figure; days: Days; isLinked: boolean }> = ({ figure, days, isLinked }) => {
  const { startDay, endDay, dates } = usePeriod();
  const { heading: label, notation } = FIGURES[figure];
  const amountOn = (day: DayResource): number => notation.counted(day[figure]);
  const total = days.reduce((sum, day) => sum + amountOn(day), 0);
  const peak = Math.max(0, ...days.map(amountOn));
  const bar = (day: DayResource): Child => {
    const height = Math.max(LEAST_BAR_HEIGHT, Math.round((amountOn(day) / peak) * CHART_HEIGHT));
    return (
      <rect x={dayOf(Date.parse(day.date)) - startDay + 0.15} y={CHART_HEIGHT - height} width={0.7} height={height}>
        <title>{`${dateText(day.date)}: ${notation.rough(amountOn(day))}`}</title>
      </rect>
    );
  };
  const description = `${label} per day, at most ${notation.rough(peak)}`;
  return (
    <figure class={TONES[figure] ?? "good"}>
      <figcaption>
        {isLinked ? <a href={withQuery(PATHS.usage, { sort: figure, ...dates })}>{label}</a> : <span>{label}</span>}
        {peak > 0 && <small class="muted">Peak {briefText(notation, peak)}</small>}
        <Gauge figure={notation.rough(total)} words="" />
      </figcaption>
      <svg
        viewBox={`0 0 ${endDay - startDay} ${CHART_HEIGHT}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={description}
      >
        {days.filter((day) => amountOn(day) > 0).map(bar)}
      </svg>
      <p class="axis muted">
        <span>{dateText(dateOf(startDay))}</span>
        <span>{dateText(dateOf(endDay - 1))}</span>
      </p>
    </figure>
  );
};

/** A customer is not told of limits that are only observed. */
function figuresShown(days: Days): Figure[] {
  const { settings, isCustomer } = useRequest();
  const known = FIGURE_NAMES.filter((figure) => !isCustomer || figure !== "observed");
  return known.filter((figure) => isCounted(figure, settings) || days.some((day) => day[figure] !== 0));
}

function measureColumn<Name extends Summed>(measure: Name): [string, CellOf<Record<Name, number>>] {
  return [FIGURES[measure].heading, (row) => figureText({ measure }, row[measure])];
}
