import { MAX_NAME_CHARS } from "../core/names.ts";
import { type JsonSpan, type JsonWatcher, scanJson, watchMembers } from "../metering/json-scan.ts";

const FORM_EVENTS = /(?:^|&)events(?:(?:\[|%5b)\d*(?:\]|%5d))?=/gi;
const COMMA = 0x2c;

/**
 * How many event types a request names, as far as its body can be read: the origin will refuse the rest. Origins differ
 * on the case of a member and on which of two wins, so the longest list counts.
 */
export function countEventTypes(body: Uint8Array, contentType: string | null): number {
  let most = 0;
  let commas = 0;
  const events: JsonWatcher = {
    onText(bytes, start, end) {
      for (const byte of bytes.subarray(start, end)) commas += Number(byte === COMMA);
    },
    onEnd({ kind, size }) {
      most = Math.max(most, kind === "string" ? commas + 1 : size);
      commas = 0;
    },
  };
  const isJson = scanJson(body, { member: (key) => (key.toLowerCase() === "events" ? events : undefined) });
  if (isJson || !/x-www-form-urlencoded/i.test(contentType ?? "")) return most;
  return new TextDecoder()
    .decode(body)
    .matchAll(FORM_EVENTS)
    .reduce((count) => count + 1, 0);
}

/** The `id` of the endpoint that a reply describes. */
export function endpointIdIn(body: Uint8Array): string | undefined {
  let id: string | undefined;
  const onEnd = ({ kind, start, end }: JsonSpan): void => {
    if (end - start > MAX_NAME_CHARS) return;
    const text = new TextDecoder().decode(body.subarray(start, end));
    // A number is kept as written: parsing would round a 64-bit id.
    if (kind === "literal" && /^\d+$/.test(text)) id = text;
  };
  const onValue = (value: unknown): void => {
    if (typeof value === "string" && value !== "" && value.length <= MAX_NAME_CHARS) id = value;
  };
  return scanJson(body, watchMembers({ id: { onValue, onEnd } })) ? id : undefined;
}
