import { sha256Hex } from "../wire/digest.ts";
import { userHeaderName } from "../wire/limit-headers.ts";

export interface Route {
  /** The method and path, with whatever looks like an id blanked out. */
  readonly name: string;
  /** The method and the path's depth: all that `/users/ann` and `/users/bob` are sure to have in common. */
  readonly shape: string;
  /** The end user that the call names, or an empty string. */
  readonly user: string;
}

const CREDENTIAL_HEADER = /^(authorization|x-(.+-)?api-key)$/;
const USER_HEADER = new RegExp(`^${userHeaderName(".+")}$`, "i");
const VERSION_SEGMENT = /^v\d+$/;

export function identifyRoute(method: string, url: URL, headers: Headers): Route {
  const verb = method === "HEAD" ? "GET" : method;
  const segments = url.pathname.split("/").filter(Boolean);
  const pattern = segments.map((segment) => (/\d/.test(segment) && !VERSION_SEGMENT.test(segment) ? ":id" : segment));
  const user = [...headers].flatMap(([name, value]) => (USER_HEADER.test(name) ? value : [])).join("\n");
  // Only a call that names an end user meets their quotas, so it has other limits than one that does not.
  const suffix = user && " for a user";
  return { name: `${verb} /${pattern.join("/")}${suffix}`, shape: `${verb} ${segments.length}${suffix}`, user };
}

/** One name for all spellings of a credential at an origin. It is kept, so it does not contain the credential. */
export function identifyCaller(url: URL, headers: Headers): string {
  const credentials = new Set<string>();
  for (const [name, value] of headers) {
    if (CREDENTIAL_HEADER.test(name)) credentials.add(value.replace(/^bearer\s+/i, ""));
  }
  return `${url.origin} ${sha256Hex([...credentials].join("\n"))}`;
}
