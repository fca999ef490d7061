/** An address, perhaps in quotes, in a request line or after `curl`. */
const REQUEST = /^(?:curl\s+(?:-i\s+)?(?:-X\s*)?)?(?:([a-z]+)\s+)?["'`<]?([^\s"'`<>]\S*?)["'`>]?(?:\s+HTTP\/[\d.]+)?$/i;

/** Without a scheme, a host is told from a first segment such as `v1.0` or `openapi.json` by its form and what follows. */
const HOST =
  /^(?:\w+:\/\/[^/?#]*|(?:localhost|[\w.-]+(?=:\d)|\[[\da-f:]+\]|\d+(?:\.\d+){3}|(?:[\w-]+\.)+[a-z]{2,}(?=\/))(?::\d+)?(?=[/?#]|$))/i;

/** Reads a request as people paste one: with or without its method, its host and its first slash. */
export function parseRequest(typed: string): { method: string | undefined; path: string } | undefined {
  const [, method, address] = REQUEST.exec(typed.trim()) ?? [];
  if (address === undefined) return undefined;
  return { method: method?.toUpperCase(), path: address.replace(HOST, "").replace(/^\/?/, "/") };
}
