import { fromAllApis } from "../metering/apis/list.ts";
import type { OriginSettings } from "../policy/schema.ts";

/** What a provider's API needs of a request. Nothing here names the customer, or selects one of the operator's projects. */
const TO_PROVIDER = new Set([
  ...["accept", "accept-encoding", "content-type", "content-length", "content-encoding", "user-agent", "range"],
  ...["last-event-id", "upgrade", "sec-websocket-key", "sec-websocket-version", "sec-websocket-extensions"],
  ...fromAllApis((api) => api.sentHeaders),
]);
const PATTERNS_TO_PROVIDER = [...TO_PROVIDER].filter((name) => name instanceof RegExp);

/** A provider answers a browser's preflight by these. */
const OF_BROWSERS = /^(?:origin|access-control-.*)$/;

/** What a client needs of a reply. Nothing here names the operator's account or tells of its limits. */
const FROM_PROVIDER = new Set([
  ...["content-type", "content-length", "content-encoding", "content-disposition", "content-range", "cache-control"],
  ...["date", "vary", "allow", "x-request-id", "request-id"],
  ...["retry-after", "retry-after-ms", "x-should-retry", "x-headgate-tokens", "x-headgate-usd"],
  ...["upgrade", "connection", "sec-websocket-accept", "sec-websocket-extensions"],
  ...fromAllApis((api) => api.returnedHeaders),
]);

export function goesToProvider(name: string, origin: OriginSettings): boolean {
  return (
    TO_PROVIDER.has(name) || PATTERNS_TO_PROVIDER.some((pattern) => pattern.test(name)) || goesBothWays(name, origin)
  );
}

export function comesFromProvider(name: string, origin: OriginSettings): boolean {
  return FROM_PROVIDER.has(name) || goesBothWays(name, origin);
}

function goesBothWays(name: string, { forwardHeaders }: OriginSettings): boolean {
  return OF_BROWSERS.test(name) || forwardHeaders.some((added) => added.toLowerCase() === name);
}
