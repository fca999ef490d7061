import type { Child, FC } from "hono/jsx";
import type { KeyDetail } from "../../admin/resources.ts";
import {
  type CountedLimit,
  comparedUse,
  figureText,
  idleCreditWords,
  overageText,
} from "../../admin/wording/summaries.ts";
import { isMetered } from "../../core/limit.ts";
import { spanText } from "../../core/limit-text.ts";
import { MEASURES } from "../../core/measures.ts";
import { WARNING_PERCENT } from "../../core/states.ts";
import { thousands } from "../../core/text.ts";
import { briefText } from "../format.ts";
import { Card, ModeBadge, type Parent, type Tone } from "./blocks.tsx";

interface MeterProps {
  readonly value: number;
  readonly limit: number;
  readonly held?: number;
  /** By default, the fuller the graver. */
  readonly tone?: Tone;
  readonly hasMark?: boolean;
}

/** Drawn with SVG attributes, which need no inline style. The figures always stand beside it as text. */
export const MeterBar: FC<MeterProps> = ({ value, limit, held = 0, tone, hasMark }) => {
  const percentOf = (count: number): number => (count >= limit ? 100 : Math.ceil((count * 1000) / limit) / 10);
  const toneOfUse = value >= limit ? "bad" : value * 100 >= limit * WARNING_PERCENT ? "warn" : "info";
  const mark = `${WARNING_PERCENT}%`;
  return (
    <svg class={`meter ${tone ?? toneOfUse}`} aria-hidden="true">
      {held > 0 && <rect class="held" width={`${percentOf(value + held)}%`} height="100%" />}
      <rect width={`${percentOf(value)}%`} height="100%" />
      {hasMark && <line x1={mark} x2={mark} y2="100%" />}
    </svg>
  );
};

/** A figure and the words that follow it, over its meter if it has a limit. */
export const Gauge: FC<{ figure: string; words: string; meter?: MeterProps | false }> = ({ figure, words, meter }) => (
  <>
    <p class="figure">
      <b>{figure}</b> {words}
    </p>
    {meter && <MeterBar {...meter} />}
  </>
);

/** How many of an organization's places are taken, if it has only so many. */
export const CapCard: Parent<{ title: string; aside?: Child; used: number; cap: number | null; unit: string }> = (
  props,
) =>
  props.cap === null ? null : (
    <Card title={props.title} aside={props.aside}>
      <Gauge
        figure={thousands(props.used)}
        words={`of ${thousands(props.cap)} ${props.unit}`}
        meter={{ value: props.used, limit: props.cap }}
      />
      <p class="muted">{props.children}</p>
    </Card>
  );

/** How much of a limit is used. In a table's cell it has round figures, and no unit. */
export const LimitUse: FC<{ of: CountedLimit; isInCell?: boolean }> = ({ of: limit, isInCell }) => {
  const { held, idleCredit } = limit.standing;
  const { used, amount, note } = comparedUse(limit);
  const { notation, words } = MEASURES[limit.measure];
  const text = (value: number): string =>
    isInCell ? briefText(notation, notation.counted(value)) : figureText(limit, value);
  if (amount !== null) {
    const unit = isInCell ? "" : ` ${words.unit}${spanText(limit.window ?? undefined)}${note}`;
    const meter = { value: used, limit: amount, held, hasMark: isMetered(limit) };
    return <Gauge figure={text(used)} words={`of ${text(amount)}${unit}`} meter={meter} />;
  }
  const state = idleCredit ? idleCreditWords(idleCredit) : `with no ${limit.overage ? "limit" : "budget"}`;
  const inFull = idleCredit ? `${words.unit} ${state}: the plan has no limit here` : `${words.unit}, ${state}`;
  return <Gauge figure={text(Math.abs(idleCredit ?? used))} words={isInCell ? state : inFull} />;
};

export const limitCell = (limit: CountedLimit): Child => (
  <div class="small-gauge">
    <LimitUse of={limit} isInCell />
    {limit.overage && <small class="id">{overageText(limit)}</small>}
  </div>
);

const LOW_BUCKET_SHARE = 0.2;

export const BucketsCard: FC<{ of: KeyDetail["buckets"]; title: string }> = ({ of: buckets, title }) =>
  buckets.length > 0 ? (
    <Card title={title} aside="Requests left in each">
      <ul class="rates">
        {buckets.map(({ family, burst, perMinute, remaining, mode }) => (
          <li>
            <span class="name">
              {family} <ModeBadge mode={mode} />
            </span>
            <MeterBar
              value={remaining}
              limit={burst}
              tone={remaining < 1 ? "bad" : remaining <= burst * LOW_BUCKET_SHARE ? "warn" : "good"}
            />
            <span class="number">
              {thousands(remaining)} <span class="muted">of {thousands(burst)}</span>
            </span>
            <span class="number muted">+{thousands(perMinute)}/min</span>
          </li>
        ))}
      </ul>
    </Card>
  ) : null;
