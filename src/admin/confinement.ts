import { sha256 } from "@noble/hashes/sha2.js";
import { utf8ToBytes } from "@noble/hashes/utils.js";
import * as z from "zod/mini";
import { recordOf } from "../core/measures.ts";
import { retryAfterSeconds } from "../core/time.ts";
import { check } from "../policy/faults.ts";
import { isProblem } from "../wire/problem.ts";
import { findKey } from "./accounts/key-views.ts";
import type { Admin } from "./admin.ts";
import type { Operation } from "./operation.ts";
import { badCursor } from "./paging.ts";
import { conflict, invalidInput, keyNotFound, orgNotFound, orgSuspended, tooManyCalls } from "./problems.ts";

const CIPHER = "AES-GCM";
const IV_BYTES = 12;

/** A caller that something else authenticates may call for other organizations too. */
const notItsOwn = conflict("This key is managed elsewhere.", "Change it where it was made.");

/** How an operation is open to a customer. Both are lists of what is allowed, so what is added later stays closed. */
export interface Confinement {
  /** The fields of its input. An `org` among them is always the customer's own. */
  readonly takes?: readonly string[];
  /** The members of its answer. */
  readonly shows: z.ZodMiniType<object>;
}

/**
 * Keeps a customer's call within its organization, and lets any other through. A key or an organization in the path is
 * checked here. An operation that finds anything else must ask `Admin.reaches`.
 */
export async function confine(
  admin: Admin,
  { method, path, confined }: Operation,
  subject: string,
  input: unknown,
  run: (input: unknown) => Promise<unknown>,
): Promise<unknown> {
  const org = admin.confinedTo;
  if (org === undefined) return run(input);
  const { takes = [], shows = z.object({}) } = confined ?? {};
  const isChange = method !== "GET";
  const kind = isChange ? "changes" : admin.readsAs;
  const { waitMs, isSuspended } = await admin.org(org, (organization) => organization.countCustomerCall(kind));
  if (waitMs > 0) return tooManyCalls(retryAfterSeconds(waitMs));
  if (isSuspended && isChange) return orgSuspended;

  const { value: given, faults } = check(z.strictObject(recordOf(takes, () => z.optional(z.unknown()))), input);
  if (faults) return invalidInput(faults);
  if ((given.org ?? org) !== org || (path.startsWith("/orgs/:") && subject !== org)) return orgNotFound([]);
  if (path.startsWith("/keys/:")) {
    const key = await findKey(admin, subject);
    if (!key) return keyNotFound;
    if (isChange && key.record?.org !== org) return notItsOwn;
  }
  const cursor = given.cursor === undefined ? undefined : await openCursor(admin, String(given.cursor));
  if (cursor === null) return badCursor;

  const result = await run({ ...given, ...(takes.includes("org") && { org }), ...(cursor && { cursor }) });
  if (isProblem(result)) return result;
  const shown = z.parse(shows, result);
  const nextCursor = "nextCursor" in shown && shown.nextCursor;
  return nextCursor ? { ...shown, nextCursor: await sealCursor(admin, String(nextCursor)) } : shown;
}

/** A cursor can hold a place among everybody's rows, so a customer can neither read nor make one. */
async function sealCursor(admin: Admin, cursor: string): Promise<string> {
  const iv = crypto.getRandomValues(new Uint8Array(IV_BYTES));
  const sealed = await crypto.subtle.encrypt({ name: CIPHER, iv }, await cursorKeyOf(admin), utf8ToBytes(cursor));
  return Buffer.concat([iv, new Uint8Array(sealed)]).toString("base64url");
}

/** `null` if it was not sealed for this organization. */
async function openCursor(admin: Admin, sealed: string): Promise<string | null> {
  const bytes = Buffer.from(sealed, "base64url");
  const cipher = { name: CIPHER, iv: bytes.subarray(0, IV_BYTES) };
  const opening = crypto.subtle.decrypt(cipher, await cursorKeyOf(admin), bytes.subarray(IV_BYTES));
  return opening.then((cursor) => Buffer.from(cursor).toString()).catch(() => null);
}

function cursorKeyOf({ env, confinedTo }: Admin): Promise<CryptoKey> {
  const secret = sha256(utf8ToBytes(JSON.stringify(["cursor", env.ADMIN_TOKEN, confinedTo])));
  return crypto.subtle.importKey("raw", secret, CIPHER, false, ["encrypt", "decrypt"]);
}
