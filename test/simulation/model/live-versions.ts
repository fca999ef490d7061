import { isDeepStrictEqual } from "node:util";
import type { History } from "../history.ts";
import { INHERIT, isUnder, type LiveEdit, rulesWith, type Save, TIER, type Values, valuesOf } from "../live.ts";
import type { Rules } from "../settings.ts";
import type { Range } from "./sizes.ts";
import type { Period } from "./terms.ts";

/** One thing that the operator said of one value. */
export interface Word {
  path: string;
  value: unknown;
  /** It holds only under a file that has this there. */
  fileValue: unknown;
  at: number;
  untilWallMs?: number;
  isEnded?: boolean;
}

/** The live settings after one save. The first is the time before any. */
export interface Version extends Save {
  words: Word[];
}

type LivePeriod = Pick<Period, "versions" | "lowestWallMs" | "highestWallMs">;

/** Works out each version of the live settings from the operator's edits, and the rules that it makes of a file. */
export class Versions {
  readonly all: Version[] = [{ at: 0, wallMs: 0, revision: 0, words: [] }];
  /** For each version, the words that run after none, one, and more of its temporary ones have run out. */
  readonly #phases: { fromWallMs: number; toWallMs: number; words: Word[]; rules: Map<Rules, Rules> }[][];
  readonly #distinctRules = new Map<string, Rules>();

  constructor({ live }: History) {
    for (const save of live.saves) {
      const edit = live.edits.findLast(({ from, to }) => from < save.at && to >= save.at);
      this.all.push({ ...save, words: this.#wordsAfter(save, edit) });
    }
    this.#phases = this.all.map(({ words }) => {
      const endsMs = [...new Set(words.flatMap(({ untilWallMs }) => untilWallMs ?? []))].sort((a, b) => a - b);
      return [0, ...endsMs].map((fromWallMs, index) => ({
        fromWallMs,
        toWallMs: endsMs[index] ?? Number.POSITIVE_INFINITY,
        words: runningAt(words, fromWallMs),
        rules: new Map(),
      }));
    });
  }

  /** The one that was the latest at some moment. */
  standingAt(at: number): number {
    return Math.max(
      0,
      this.all.findLastIndex((version) => version.at < at),
    );
  }

  during(from: number, until: number): Range {
    return [this.standingAt(from), this.standingAt(until + 1)];
  }

  withRevision(revision: number): number {
    return this.all.findLastIndex((version) => version.revision <= revision);
  }

  /** Equal rules are one object. */
  rulesDuring(file: Rules, period: LivePeriod): Rules[] {
    const found = this.#phasesDuring(period).map(({ words, rules }) => {
      if (!rules.has(file)) rules.set(file, this.#distinct(rulesWith(file, valuesUnder(file, words))));
      return rules.get(file) as Rules;
    });
    return [...new Set(found)];
  }

  valuesDuring(file: Rules, period: LivePeriod): Values[] {
    return this.#phasesDuring(period).map(({ words }) => valuesUnder(file, words));
  }

  /** How often the settings may have changed in a period, by a save or because something ran out. */
  changesDuring(period: LivePeriod): number {
    return Math.max(0, period.versions[1] - period.versions[0], this.#phasesDuring(period).length - 1);
  }

  #phasesDuring({ versions: [least, most], lowestWallMs, highestWallMs }: LivePeriod) {
    return this.#phases
      .slice(least, most + 1)
      .flatMap((phases) =>
        phases.filter((phase) => phase.fromWallMs <= highestWallMs && phase.toWallMs > lowestWallMs),
      );
  }

  #distinct(rules: Rules): Rules {
    const text = JSON.stringify(rules);
    if (!this.#distinctRules.has(text)) this.#distinctRules.set(text, rules);
    return this.#distinctRules.get(text) as Rules;
  }

  #wordsAfter({ at, wallMs, ended }: Save, edit: LiveEdit | undefined): Word[] {
    const { words } = this.all.at(-1) as Version;
    if (ended) return words.map((word) => (ended.includes(word.path) ? { ...word, isEnded: true } : word));
    if (!edit) throw new Error(`No edit was being made when the settings were saved at ${at}.`);
    // Only a later edit drops what has run out. Until then, a clock that steps back has it run again.
    if (edit.undoes) return runningAt(this.#undone(words, edit, this.withRevision(edit.undoes)), wallMs);
    return edited(runningAt(words, wallMs), edit, at);
  }

  /** Each value of the edit is again as it was before, unless a deployment has ended it since. */
  #undone(words: Word[], { values }: LiveEdit, version: number): Word[] {
    const ended = this.all.slice(version).flatMap((later) => later.ended ?? []);
    const subjects = Object.keys(values);
    const isRestored = ({ path }: Word) =>
      !ended.includes(path) && subjects.some((subject) => isUnder(path, subject) || isUnder(subject, path));
    return [...words.filter((word) => !isRestored(word)), ...this.all[version - 1].words.filter(isRestored)];
  }
}

/** The tier is in a file or not, whatever it sets. */
export function fileValueAt(file: Rules, path: string): unknown {
  return path === TIER ? file.hasPro : valuesOf(file)[path];
}

function edited(before: Word[], { values, untilWallMs, rules }: LiveEdit, at: number): Word[] {
  let words = before;
  const say = (path: string, value: unknown) => {
    const fileValue = fileValueAt(rules, path);
    const stays = (word: Word) => word.path !== path || (holdsUnder(rules, word) && untilWallMs !== undefined);
    words = [...words.filter(stays), { path, value, fileValue, at, untilWallMs }];
  };
  for (const [path, value] of Object.entries(values)) {
    if (value === INHERIT) words = words.filter((word) => !isUnder(word.path, path));
    else say(path, value);
    if (value !== INHERIT && isUnder(path, TIER) && !rules.hasPro) say(TIER, true);
  }
  return words;
}

function runningAt(words: Word[], wallMs: number): Word[] {
  return words.filter(({ untilWallMs }) => !untilWallMs || untilWallMs > wallMs);
}

function holdsUnder(file: Rules, { path, fileValue, isEnded }: Word): boolean {
  return !isEnded && isDeepStrictEqual(fileValueAt(file, path), fileValue);
}

/** The latest word holds. What was said of a tier goes with the tier. */
function valuesUnder(file: Rules, words: Word[]): Values {
  const holding = words.filter((word) => holdsUnder(file, word));
  const hasTier = file.hasPro || holding.some(({ path }) => path === TIER);
  const values = valuesOf(file);
  for (const { path, value } of holding) if (path !== TIER && (hasTier || !isUnder(path, TIER))) values[path] = value;
  return values;
}
