/** Keys and replay stores are named by the caller's id, and organizations by their own name. */

/** The longest id of a caller, an organization or a webhook endpoint. */
export const MAX_NAME_CHARS = 256;

export const REGISTRY_NAME = "registry";

/** The family comes first because it cannot hold a colon, and an id can. */
export function bucketName(family: string, callerId: string): string {
  return `${family}:${callerId}`;
}
