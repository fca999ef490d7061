import type { MiddlewareHandler, NotFoundHandler } from "hono";
import type { Problem } from "../wire/problem.ts";
import { foreignForm, notANavigation } from "./problems.ts";

const HEADERS: Readonly<Record<string, string>> = {
  "Content-Security-Policy":
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
  "Cache-Control": "no-store",
  // Together these cut the link to a window that opened the console, even one of the same web origin.
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Embedder-Policy": "require-corp",
  "Cross-Origin-Resource-Policy": "same-origin",
  // Under `no-referrer`, browsers send forms with `Origin: null`.
  "Referrer-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "X-Robots-Tag": "noindex",
};

export const browserRules: MiddlewareHandler = async (c, next) => {
  await next();
  for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
};

/**
 * Pages of the proxied API share the console's web origin, so their scripts could fetch a console page with the cookie
 * and read the form secret from it. Browsers label such requests, in a header that scripts cannot set.
 */
export function forgeryIn({ method, headers, url }: Request): Problem | undefined {
  if ((headers.get("sec-fetch-dest") ?? "document") !== "document") return notANavigation;
  const site = headers.get("sec-fetch-site");
  // `none` is the user's own doing, such as a reload.
  const isOwn = site ? site === "same-origin" || site === "none" : headers.get("origin") === new URL(url).origin;
  return method === "POST" && !isOwn ? foreignForm : undefined;
}

/** The API answers on a site's own hostname too, and a page of it that loaded there would share that web origin again. */
export function showsNothingElse(hostname: string, home: string, notFound: NotFoundHandler): MiddlewareHandler {
  return async (c, next) => {
    // An API's clients send no label, or `empty`.
    const isForDisplay = (c.req.header("sec-fetch-dest") ?? "empty") !== "empty";
    if (!isForDisplay || new URL(c.req.url).hostname !== hostname) return next();
    return c.req.path === "/" ? c.redirect(home) : notFound(c);
  };
}
