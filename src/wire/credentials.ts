export const MAX_CREDENTIAL_CHARS = 8192;

export type Presented =
  { readonly kind: "none" | "ambiguous" | "oversized" } | { readonly kind: "one"; readonly credential: string };

/** As nearly every request spells it. */
const USUAL_BEARER = /^Bearer [^\s,]+$/;

/** `Digest a=1, b=2` and the like, in which commas and spaces are part of one credential. */
const PARAMETER_LIST = /^([^\s,]+)\s+([\w-]+\s*=\s*[^\s=,].*)$/;

/**
 * Finds the one credential in a request, whatever its spelling. With `isAnyScheme`, every `Authorization` scheme counts;
 * without, only `Bearer` does.
 */
export function readCredential(headers: Headers, names: readonly string[], isAnyScheme: boolean): Presented {
  let credential: string | undefined;
  for (const name of names) {
    const value = headers.get(name);
    if (!value) continue;
    if (value.length > MAX_CREDENTIAL_CHARS) return { kind: "oversized" };
    for (const found of name === "authorization" ? inAuthorization(value, isAnyScheme) : words(value)) {
      if (credential !== undefined && found !== credential) return { kind: "ambiguous" };
      credential = found;
    }
  }
  return credential === undefined ? { kind: "none" } : { kind: "one", credential };
}

export const PRESENTABLE_RULE = "must be printable ASCII with no spaces or commas, as a header carries it";

/** Whether `credential` can be sent in a header and read back as itself. */
export function isPresentable(credential: string): boolean {
  return credential.length <= MAX_CREDENTIAL_CHARS && /^[\x21-\x2b\x2d-\x7e]+$/.test(credential);
}

function inAuthorization(value: string, isAnyScheme: boolean): string[] {
  if (USUAL_BEARER.test(value)) return [value.slice("Bearer ".length)];
  const [, listScheme, parameters] = (isAnyScheme && PARAMETER_LIST.exec(value)) || [];
  if (listScheme && parameters && !isBearer(listScheme)) {
    return [`${listScheme.toLowerCase()} ${parameters.replace(/\s+/g, "")}`];
  }
  // Repeated headers arrive joined by commas.
  return value.split(",").flatMap((part) => {
    const [scheme = "", ...rest] = words(part);
    if (isBearer(scheme)) return rest;
    if (!isAnyScheme || scheme === "") return [];
    return rest.length > 0 ? rest : [scheme];
  });
}

function isBearer(scheme: string): boolean {
  return scheme.toLowerCase() === "bearer";
}

/** An origin may read only the first word, so each counts as a credential: more words must not make a new caller. */
function words(value: string): string[] {
  return value.match(/[^\s,]+/g) ?? [];
}
