import { decodePath } from "./target.ts";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"];

/** How specific each kind of segment is. `end` stands after the last one, so `/a` beats `/a/*`. */
const RANK = { literal: 5, prefix: 4, constrained: 3, parameter: 2, end: 1, rest: 0 } as const;

export interface RoutePattern {
  /** `undefined` is every method. */
  readonly methods: readonly string[] | undefined;
  readonly anyCase: RegExp;
  readonly exactCase: RegExp;
  /** Sorts higher for a more specific route: segment by segment from the left, then named methods above `ALL`. */
  readonly specificity: string;
}

interface Segment {
  readonly source: string;
  readonly rank: number;
}

/**
 * Reads a route such as `POST|PUT /v1/items/:id`. One that ends in an optional parameter gives a pattern for each
 * length. Returns what is wrong, as a string, if it is not a route.
 */
export function parseRoute(route: string): RoutePattern[] | string {
  const [, methodList, path] = /^\s*([A-Za-z|]+)\s+(\/\S*)\s*$/.exec(route) ?? [];
  if (!methodList || !path) return 'must be a method and a path, such as "GET /v1/items/:id" or "ALL /v1/*"';
  const methods = methodList.toUpperCase().split("|");
  const unknown = methods.find((method) => method !== "ALL" && !METHODS.includes(method));
  if (unknown === "HEAD") return "names HEAD, which counts as GET; write GET";
  if (unknown !== undefined) return `names the method "${unknown}"; use ALL, or any of ${METHODS.join("|")}`;

  // A slash inside a parameter's {pattern} does not end the segment.
  const texts = path.match(/:\w+\{(?:\{[\d,]+\}|[^}])+\}\??|[^/]+/g) ?? [];
  const optional = texts.findIndex((text) => /^:.*\?$/.test(text));
  const shortest = optional < 0 ? texts.length : optional;
  const lengths = Array.from({ length: texts.length - shortest + 1 }, (_, extra) => shortest + extra);
  try {
    return lengths.map((length) => patternOf(methods, texts.slice(0, length)));
  } catch (error) {
    const { message } = error as Error;
    return error instanceof SyntaxError ? `has a pattern that is not a regular expression (${message})` : message;
  }
}

function patternOf(methods: readonly string[], texts: readonly string[]): RoutePattern {
  const segments = texts.map((text, index) => segmentOf(text, index === texts.length - 1));
  const source = `^${segments.map((segment) => segment.source).join("")}/?$`;
  const isForAll = methods.includes("ALL");
  return {
    methods: isForAll ? undefined : methods,
    anyCase: new RegExp(source, "is"),
    exactCase: new RegExp(source, "s"),
    specificity: `${segments.map((segment) => segment.rank).join("")}${RANK.end}${isForAll ? 0 : 1}`,
  };
}

function segmentOf(text: string, isLast: boolean): Segment {
  if (text === "*")
    return isLast ? { source: "(?:/.*)?", rank: RANK.rest } : { source: "/[^/]+", rank: RANK.parameter };
  const parameter = /^:\w+(?:\{(.+)\})?\??$/.exec(text);
  if (parameter?.[1]) return { source: `/(?:${parameter[1]})`, rank: RANK.constrained };
  if (parameter) return { source: "/[^/]+", rank: RANK.parameter };

  const isPrefix = isLast && text.endsWith("*");
  const literal = isPrefix ? text.slice(0, -1) : text;
  if (/^:|[*?#{}]/.test(literal)) {
    throw new Error(`has the segment "${text}"; use plain text, :name, :name{regex} or *, and no query`);
  }
  const source = `/${decodePath(literal).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`;
  return isPrefix ? { source: `${source}.*`, rank: RANK.prefix } : { source, rank: RANK.literal };
}
