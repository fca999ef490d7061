import { type JsonScalar, type JsonWatcher, scanJson } from "./json-scan.ts";
import { PromptEstimate } from "./prompt-estimate.ts";
import { type Field, foldCase, type Setting } from "./settings.ts";
import { TextEstimate } from "./text-estimate.ts";

/** No real request names its settings this often, and each one costs memory here and an edit later. */
const MAX_FIELDS = 64;

/** The little that metering needs from a request body. */
export interface RequestOutline {
  /** Undefined unless the body is one JSON object. */
  readonly root: Field | undefined;
  readonly promptTokens: number;
  /** How many separate prompts an array in `prompt` holds. Each gets its own completions. */
  readonly batchedPrompts: number;
}

/** Reads a body in one scan, keeping only the given settings. */
export function outlineRequest(body: Uint8Array, settings: readonly Setting[]): RequestOutline {
  const names = new Set(settings.flatMap(({ within = [], names }) => [...within, ...names]).map(foldCase));
  const prompt = new PromptEstimate(body);
  let fieldCount = 0;
  let batchedPrompts = 0;
  // Numbers in the array are the tokens of a single prompt.
  const batch: JsonWatcher = { item: { onEnd: ({ kind }) => kind !== "literal" && batchedPrompts++ } };

  function watchField(key: string, onField: (field: Field) => void, other?: JsonWatcher["member"]): JsonWatcher {
    const fields: Field[] = [];
    let value: JsonScalar | undefined;
    return {
      member: (name) => {
        if (!names.has(foldCase(name))) return other?.(name);
        return ++fieldCount > MAX_FIELDS ? undefined : watchField(name, (field) => fields.push(field));
      },
      onValue: (scalar) => (value = scalar),
      onEnd: (span) => onField({ key, value, span, fields }),
    };
  }

  let root: Field | undefined;
  const watchPrompt = (key: string): JsonWatcher | undefined =>
    foldCase(key) === "prompt" ? batch : prompt.watcher.member?.(key);
  const isJson = scanJson(
    body,
    watchField("", (field) => (root = field), watchPrompt),
  );
  if (isJson && root?.span.kind === "object" && fieldCount <= MAX_FIELDS) {
    return { root, promptTokens: prompt.finish(), batchedPrompts };
  }
  const allBytes = new TextEstimate();
  allBytes.addText(body, 0, body.length);
  return { root: undefined, promptTokens: allBytes.tokens, batchedPrompts: 0 };
}
