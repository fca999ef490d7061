import { randomHex, sha256Hex } from "./digest.ts";

const ID_BYTES = 12;
const SECRET_BYTES = 16;
const CHECKSUM_DIGITS = 8;
const PK_BYTES = 12;

/** `<prefix>_<id>_<secret><checksum>`. Any prefix is accepted, so keys outlive a change of brand. */
const ISSUED_KEY = /^[a-z0-9]{1,32}_([0-9a-f]{24})_[0-9a-f]{40}$/;

export const KEY_ID = /^key_[0-9a-f]{24}$/;

export function newKeyId(): string {
  return `key_${randomHex(ID_BYTES)}`;
}

export function issueKey(brand: string, id: string): string {
  const unchecked = `${brand.toLowerCase().replaceAll("-", "")}_${id.slice("key_".length)}_${randomHex(SECRET_BYTES)}`;
  return unchecked + checksumOf(unchecked);
}

/** The id that an issued key carries, or `undefined` for anything else, so that junk names no object. */
export function issuedKeyId(credential: string): string | undefined {
  const id = ISSUED_KEY.exec(credential)?.[1];
  return id && credential.endsWith(checksumOf(credential.slice(0, -CHECKSUM_DIGITS))) ? `key_${id}` : undefined;
}

/**
 * The id of a key that was made elsewhere. It is the same in passthrough and after an import, so counters carry over,
 * and it does not reveal the digest, which the origin may store.
 */
export function foreignKeyId(digest: string): string {
  return `key_${sha256Hex(`id:${digest}`).slice(0, ID_BYTES * 2)}`;
}

/** The id of a passthrough caller that sent no credential. */
export function anonymousId(address: string): string {
  return `ip_${sha256Hex(`ip:${address}`).slice(0, ID_BYTES * 2)}`;
}

export function isAnonymousId(id: string): boolean {
  return /^ip_[0-9a-f]{24}$/.test(id);
}

/** The `pk` of the `RateLimit-Policy` header. */
export function partitionKey(callerId: string): string {
  return Buffer.from(sha256Hex(`pk:${callerId}`), "hex").toString("base64", 0, PK_BYTES);
}

function checksumOf(unchecked: string): string {
  return sha256Hex(unchecked).slice(0, CHECKSUM_DIGITS);
}
