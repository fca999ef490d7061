import * as z from "zod/mini";
import { NO_OVERRIDES } from "../../core/amounts.ts";
import { rotated } from "../../core/key-record.ts";
import { bucketName } from "../../core/names.ts";
import { BLANK_ORG } from "../../core/org-record.ts";
import { SECOND_MS } from "../../core/time.ts";
import type { KeyView } from "../../objects/key.ts";
import { wholeNumber } from "../../policy/fields.ts";
import { asFailure, ObjectFailure } from "../../rpc/failure.ts";
import { issueKey, newKeyId } from "../../wire/api-key.ts";
import { sha256Hex } from "../../wire/digest.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import type { Admin } from "../admin.ts";
import { keySettings } from "../changes.ts";
import { ownIssuedKey, ownKey } from "../customer-resources.ts";
import { defineOperation } from "../operation.ts";
import { changedMeanwhile, conflict, invalidField, keyNotFound } from "../problems.ts";
import { keyPatch, newKey } from "../requests.ts";
import { issuedKey, type KeyDetail, keyDetail } from "../resources.ts";
import { allowOwnKey } from "./key-allowance.ts";
import { bucketTerms, detailOf, findKey, indexEntry, indexEntryOfView, summaryOf, viewKey } from "./key-views.ts";
import { changeOf, checkedPatch } from "./patches.ts";

const LONGEST_GRACE_SECONDS = 90 * 24 * 3600;

const rotation = z.strictObject({ graceSeconds: z._default(wholeNumber(0, LONGEST_GRACE_SECONDS), 0) });

const resetParts = z
  .partial(z.strictObject({ buckets: z.boolean(), window: z.boolean(), holds: z.boolean() }))
  .check(z.describe("Its buckets, its hourly window, or what its running calls hold. By default the first two"));

export const notManaged = conflict("Headgate issues no keys under this policy.", 'Set auth: "managed" in the policy.');
export const keyRevoked = conflict("The key is revoked, which cannot be undone.", "Create a new key.");
const beingErased = conflict(
  "This organization is being erased, and a new key would end with it.",
  "Wait until that is done.",
);

export const createKey = defineOperation({
  route: "POST /keys",
  summary: "Issue a key",
  role: "support",
  confined: { takes: ["org", "name", "scopes"], shows: ownIssuedKey },
  status: 201,
  issuesSecret: true,
  logs: { "key.create": "Created the key" },
  input: newKey,
  output: issuedKey,
  async run(admin, given) {
    const { policy } = admin;
    if (policy.settings.auth !== "managed") return notManaged;
    // The key's copy only spares its first request a trip, so an organization that is down does not stop it being issued.
    const found = await admin.orgRecord(given.org).catch(asFailure);
    const orgRecord = found instanceof ObjectFailure ? BLANK_ORG : found;
    const input = checkedPatch(admin, given, orgRecord, NO_OVERRIDES);
    if (isProblem(input)) return input;
    const change = changeOf(policy, input);
    if (typeof change.expiresAtMs === "number" && change.expiresAtMs <= Date.now()) {
      return invalidField("expiresAt", "must be in the future");
    }
    if (!(await admin.registry((registry) => registry.erasureProgress(input.org))).isDone) return beingErased;

    const id = newKeyId();
    const allowed = admin.confinedTo === undefined ? change : await allowOwnKey(admin, input.org, id, change);
    if (isProblem(allowed)) return allowed;
    const key = issueKey(policy.settings.brand, id);
    await admin.key(id, (stub) => stub.issue({ ...allowed, org: input.org }, sha256Hex(key), orgRecord));
    return withKey(admin, id, async (view) => {
      const created = summaryOf(admin.policy, id, view);
      await admin.audit("key.create", id, { details: input, after: keySettings(created) }, [indexEntry(id, input)]);
      return { key, ...created };
    });
  },
});

export const showKey = defineOperation({
  route: "GET /keys/:id",
  summary: "Read a key with its live buckets, window, holds and usage",
  role: "viewer",
  confined: { shows: ownKey },
  output: keyDetail,
  run: (admin, _input, id) => currentDetail(admin, id),
});

export const updateKey = defineOperation({
  route: "PATCH /keys/:id",
  summary: "Change a key, for good or until a time",
  role: "support",
  confined: { takes: ["name"], shows: ownKey },
  logs: { "key.update": "Changed the key" },
  input: keyPatch,
  output: keyDetail,
  run: (admin, { ifRevision, ...given }, id) =>
    withKey(admin, id, async (view) => {
      const { policy } = admin;
      const orgRecord = given.org === undefined ? view.orgRecord : await admin.orgRecord(given.org);
      const tier = view.record?.tier ?? (given.org === undefined ? view.terms.tier : undefined);
      const patch = checkedPatch(admin, given, orgRecord, { ...NO_OVERRIDES, ...view.record, tier });
      if (isProblem(patch)) return patch;
      if (view.record?.revokedAtMs !== undefined) return keyRevoked;
      const answer = await admin.key(id, (key) =>
        key.amend(policy.rules, changeOf(policy, patch), orgRecord, ifRevision),
      );
      if (!answer) return changedMeanwhile;
      const withOrg = (side: KeyView): KeyView => ({ ...side, org: side.org ?? view.org });
      const changed = withOrg(answer.after);
      const [before, after] = [settingsOf(admin, id, withOrg(answer.before)), settingsOf(admin, id, changed)];
      await admin.audit("key.update", id, { details: patch, before, after }, [indexEntryOfView(id, changed)]);
      if (patch.families || patch.org || patch.tier !== undefined || patch.until === null)
        await renumberBuckets(admin, id, changed);
      return currentDetail(admin, id);
    }),
});

export const revokeKey = defineOperation({
  route: "DELETE /keys/:id",
  summary: "Revoke a key",
  role: "support",
  confined: { shows: ownKey },
  logs: { "key.revoke": "Revoked the key" },
  output: keyDetail,
  // A leaked key must be stopped even if every object but its own is down.
  async run(admin, _input, id) {
    const view = await findKey(admin, id);
    if (!view) return keyNotFound;
    await admin.key(id, (key) => key.revoke(admin.confinedTo !== undefined));
    const [before, after] = [settingsOf(admin, id, view), settingsOf(admin, id, await findKey(admin, id))];
    await admin.audit("key.revoke", id, { before, after }, [indexEntryOfView(id, view)]);
    return currentDetail(admin, id);
  },
});

export const rotateKey = defineOperation({
  route: "POST /keys/:id/rotate",
  summary: "Issue a new secret for a key; the old one ends after the grace",
  role: "support",
  confined: { takes: ["graceSeconds"], shows: ownIssuedKey },
  issuesSecret: true,
  logs: { "key.rotate": "Rotated the key" },
  input: rotation,
  output: issuedKey,
  run: (admin, input, id) =>
    withKey(admin, id, async (view) => {
      const { auth, brand } = admin.policy.settings;
      if (auth !== "managed") return notManaged;
      if (view.record?.revokedAtMs !== undefined) return keyRevoked;
      // Nothing may fail after the rotation: the old key would be ending, and the new one never shown.
      await admin.audit("key.rotate", id, { details: input });
      const key = issueKey(brand, id);
      await admin.key(id, (stub) => stub.rotate(sha256Hex(key), input.graceSeconds * SECOND_MS));
      const record = view.record && rotated(view.record, sha256Hex(key), input.graceSeconds * SECOND_MS, Date.now());
      return { key, ...summaryOf(admin.policy, id, { ...view, record, atMs: Date.now() }) };
    }),
});

export const endGrace = defineOperation({
  route: "POST /keys/:id/end-grace",
  summary: "End now the secrets that a rotation replaced",
  role: "support",
  confined: { shows: ownKey },
  logs: { "key.end-grace": "Ended the old secret" },
  output: keyDetail,
  run: (admin, _input, id) =>
    withKey(admin, id, async (view) => {
      await admin.key(id, (key) => key.endGrace());
      const { graceEndsAt } = summaryOf(admin.policy, id, view);
      await admin.audit("key.end-grace", id, { before: { graceEndsAt } });
      return currentDetail(admin, id);
    }),
});

export const resetKey = defineOperation({
  route: "POST /keys/:id/reset",
  summary: "Refill a key's buckets and hourly window, or drop its holds",
  role: "support",
  logs: { "key.reset": "Reset the key" },
  input: resetParts,
  output: keyDetail,
  run: (admin, input, id) =>
    withKey(admin, id, async () => {
      const isDefault = !Object.values(input).includes(true);
      const parts = { buckets: isDefault, window: isDefault, holds: false, ...input };
      const families = parts.buckets ? [...admin.policy.families.keys()] : [];
      await Promise.all([
        admin.key(id, (key) => key.reset(parts)),
        ...families.map((family) => admin.bucket(bucketName(family, id), (bucket) => bucket.reset())),
      ]);
      await admin.audit("key.reset", id, { details: parts });
      return currentDetail(admin, id);
    }),
});

export async function withKey<Result>(
  admin: Admin,
  id: string,
  use: (view: KeyView) => Result | Promise<Result>,
): Promise<Result | Problem> {
  const view = await viewKey(admin, id);
  return view ? use(view) : keyNotFound;
}

/** A bucket learns its numbers from each draw. One that takes nothing starts the new rate now, not at the next request. */
async function renumberBuckets(admin: Admin, id: string, view: KeyView): Promise<void> {
  const draws = [...admin.policy.families.values()].map((family) => {
    const draw = { ...bucketTerms(admin, family, view), cost: 0, isObserved: false };
    return admin.bucket(bucketName(family.name, id), (bucket) => bucket.draw([draw]));
  });
  await Promise.all(draws);
}

function settingsOf(admin: Admin, id: string, view: KeyView | undefined): object | undefined {
  return view && keySettings(summaryOf(admin.policy, id, view));
}

export function currentDetail(admin: Admin, id: string): Promise<KeyDetail | Problem> {
  return withKey(admin, id, (view) => detailOf(admin, id, view));
}
