import type { StorageCensus } from "../history.ts";
import type { Model } from "./model.ts";

/** Thirteen months. */
const USAGE_DAYS = 397;

/** What an idle deployment still stores: keys, settings and endpoints, and usage for its thirteen months. */
export function checkStorage(model: Model): void {
  for (const { idleDays, objects } of model.history.censuses) {
    for (const object of objects.filter(({ objectClass }) => objectClass !== "Registry")) {
      const lasting = lastingRows(model, object, idleDays);
      const leftovers = object.rows.filter((row) => !lasting?.test(row));
      const mayWake = lasting && object.objectClass === "Key" && idleDays < USAGE_DAYS;
      const detail = () => `after ${idleDays} days, ${JSON.stringify(object)}`;
      model.expect(
        "storage: what is idle goes away",
        leftovers.length === 0 && (mayWake || !object.hasAlarm),
        undefined,
        detail,
      );
    }
  }
}

function lastingRows({ history }: Model, { objectClass, name }: StorageCensus["objects"][0], idleDays: number) {
  if (objectClass === "Key" && history.keys.some(({ id }) => id === name)) {
    return idleDays < USAGE_DAYS ? /^(?:format|record|latest|day:\d+)$/ : /^(?:format|record|latest)$/;
  }
  const org = objectClass === "Organization" ? history.orgs.find((other) => other.name === name) : undefined;
  const hasSettings = Object.values(org?.versions.at(-1)?.settings ?? {}).some((value) => value !== null);
  return hasSettings || org?.finalWebhookIds?.length ? /^(?:format|settings|endpoint:.+)$/ : undefined;
}
