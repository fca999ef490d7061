import { MAX_NAME_CHARS } from "../core/names.ts";
import { type JsonWatcher, type ScanAllowance, scanJson } from "../metering/scan/json.ts";
import { decodePath } from "../policy/target.ts";

const FORM_EVENTS = /(?:^|&)events(?:(?:\[|%5b)\d*(?:\]|%5d))?=/gi;
const COMMA = 0x2c;
const utf8 = new TextDecoder();

const ID_MEMBER = /^(?:(?:webhook|hook|endpoint|subscription)_?)?id$/i;
const ENVELOPE_MEMBER = /^(?:data|results?|response|payload|item|resource|value|.*(?:hook|endpoint|subscription)s?)$/i;
const MAX_ENVELOPES = 3;

/**
 * How many event types a request names, as far as its body can be read: the origin will refuse the rest. Origins differ
 * on the case of a member and on which of two wins, so the longest list counts.
 */
export function countEventTypes(body: Uint8Array, contentType: string | null, allowance: ScanAllowance): number {
  let most = 0;
  let commas = 0;
  const events: JsonWatcher = {
    onText(_, bytes, start, end) {
      for (let at = start; at < end; at++) if (bytes[at] === COMMA) commas++;
    },
    onEnd(_, { kind, size }) {
      most = Math.max(most, kind === "string" ? commas + 1 : size);
      commas = 0;
    },
  };
  const root: JsonWatcher = { member: (key) => (key.toLowerCase() === "events" ? events : undefined) };
  const isJson = scanJson(body, root, undefined, allowance);
  if (isJson || !/x-www-form-urlencoded/i.test(contentType ?? "")) return most;
  const fields = utf8
    .decode(body)
    .matchAll(FORM_EVENTS)
    .take(Math.max(0, allowance.values + 1))
    .reduce((count) => count + 1, 0);
  allowance.values -= fields;
  return fields;
}

/** The id of the endpoint that a reply describes, also inside an envelope such as `{"data":{"id":"wh_1"}}`. */
export function endpointIdIn(body: Uint8Array): string | undefined {
  let best: { id: string; rank: number } | undefined;
  const idAt = (rank: number): JsonWatcher => ({
    onValue(_, value, { kind, start, end }) {
      // A number is kept as written: parsing would round a 64-bit id.
      const text = kind === "literal" && end - start <= MAX_NAME_CHARS ? utf8.decode(body.subarray(start, end)) : "";
      const id = /^\d+$/.test(text) ? text : value;
      const isUsable = typeof id === "string" && id !== "" && id.length <= MAX_NAME_CHARS;
      if (isUsable && rank <= (best?.rank ?? rank)) best = { id, rank };
    },
  });
  // The shallowest id wins, so that of the endpoint's owner or secret is never taken for it.
  const envelope = (depth: number): JsonWatcher => {
    const member = (key: string): JsonWatcher | undefined => {
      if (ID_MEMBER.test(key)) return idAt(2 * depth + Number(key !== "id"));
      return depth < MAX_ENVELOPES && ENVELOPE_MEMBER.test(key) ? envelope(depth + 1) : undefined;
    };
    return { member, item: { member } };
  };
  return scanJson(body, envelope(0), undefined) ? best?.id : undefined;
}

/** The id that ends a path or a `Location`. */
export function endpointIdAt(location: string): string | undefined {
  const segments = location.replace(/[?#].*/, "").split("/");
  const id = decodePath(segments.findLast(Boolean) ?? "");
  return id !== "" && id.length <= MAX_NAME_CHARS ? id : undefined;
}
