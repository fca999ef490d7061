import type { Rewrite } from "../policy/origin.ts";
import type { Destination } from "./destination.ts";

/** Headers whose value is an address, which an origin builds from the host and the path that it was called by. */
const ADDRESS_HEADERS = ["location", "content-location", "link"];

/** The host of an absolute address, and the rest. Behind a proxy that ends TLS, an origin often gets its scheme wrong. */
const HOST_AND_REST = /^(?:https?:)?\/\/([^/?#]*)(.*)$/is;

/** The headers with which a reply's addresses under the origin's `baseUrl` are as the client must call them. */
export function addressesAtGateway(
  headers: Headers,
  { baseUrl, rewrite = ["", ""] }: Destination,
  requestUrl: string,
): [name: string, value: string][] {
  if (!baseUrl) return [];
  const move = (address: string): string => atGateway(address, new URL(baseUrl), new URL(requestUrl), rewrite);
  return ADDRESS_HEADERS.flatMap((name) => {
    const value = headers.get(name);
    return value === null ? [] : [[name, name === "link" ? value.replace(/(?<=<)[^>]*(?=>)/g, move) : move(value)]];
  });
}

function atGateway(address: string, base: URL, gateway: URL, [from, to]: Rewrite): string {
  const [, host, rest = address] = HOST_AND_REST.exec(address) ?? [];
  const atOrigin = withoutPrefix(rest, base.pathname.replace(/\/$/, ""));
  if (atOrigin === undefined) return address;
  // A query or a fragment alone is relative to the request's own path, whatever that was rewritten to.
  const unwritten = atOrigin.startsWith("/") ? withoutPrefix(atOrigin, to) : undefined;
  const path = unwritten === undefined ? atOrigin : from + unwritten;
  if (host === undefined && path === address) return address;
  // Alone, a path such as `//host` or `?page=2` would lead somewhere else.
  if (host === undefined) return /^\/(?![/\\])/.test(path) ? path : gateway.origin + path;

  // An origin that heeds `X-Forwarded-Host` names the gateway, but with its own prefix.
  const named = host.toLowerCase().replace(/:(?:80|443)$/, "");
  const isOurs = named === base.host || (named === gateway.host && path !== rest);
  return isOurs ? gateway.origin + path : address;
}

/** `undefined` for a path that is not under `prefix`, or is relative to the request's own. */
function withoutPrefix(path: string, prefix: string): string | undefined {
  const rest = path.slice(prefix.length);
  return path.startsWith(prefix) && /^(?:[/?#]|$)/.test(rest) ? rest : undefined;
}
