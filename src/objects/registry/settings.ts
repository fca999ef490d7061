import { type Edit, type LiveSettings, NO_LIVE_SETTINGS, type Path } from "../../core/live-settings.ts";
import { SECOND_MS } from "../../core/time.ts";
import { log } from "../../wire/log.ts";
import type { Database } from "../database.ts";
import type { RegistryContext } from "../registry.ts";
import { sendToCopies } from "../settings-copies.ts";
import { appendAudit, type StoredAuditEntry } from "./audit-log.ts";

const KEPT_EDITS = 20;

/** An edit that can be undone. */
export interface PastEdit extends Edit {
  readonly id: number;
  readonly actor: string;
  readonly changed: readonly {
    readonly path: Path;
    readonly from?: unknown;
    readonly to?: unknown;
    readonly until?: string | null;
  }[];
}

export interface SettingsUpdate extends LiveSettings {
  readonly ifRevision: number;
  readonly remember?: PastEdit;
  /** The id of the edit that it undoes. */
  readonly forget?: number;
}

export interface SettingsView extends LiveSettings {
  /** Newest first. */
  readonly edits: readonly PastEdit[];
  /** Every copy has them. */
  readonly isSent: boolean;
}

export const settingsCalls = {
  settings({ db }: RegistryContext): SettingsView {
    const edits = db.column<string>`SELECT edit FROM settings_edits ORDER BY id DESC`.map((edit) => JSON.parse(edit));
    return { ...currentSettings(db), edits, isSent: !db.has`settings WHERE NOT is_sent` };
  },

  /** Changes nothing, and returns `undefined`, if they have changed since they were read. */
  async saveSettings(
    context: RegistryContext,
    update: SettingsUpdate,
    entry: StoredAuditEntry,
  ): Promise<SettingsView | undefined> {
    const { db } = context;
    const { ifRevision, remember, forget } = update;
    if (currentSettings(db).revision !== ifRevision) return undefined;
    putSettings(db, update);
    if (remember) db.exec`INSERT INTO settings_edits VALUES (${remember.id}, ${JSON.stringify(remember)})`;
    db.exec`DELETE FROM settings_edits
      WHERE id = ${forget} OR id NOT IN (SELECT id FROM settings_edits ORDER BY id DESC LIMIT ${KEPT_EDITS})`;
    appendAudit(db, entry);
    await sendSettings(context);
    return settingsCalls.settings(context);
  },
};

export function putSettings(db: Database, { revision, changes }: LiveSettings): void {
  db.exec`REPLACE INTO settings VALUES (1, ${revision}, ${JSON.stringify(changes)}, FALSE)`;
}

/** A copy that was down must not go on with old settings, so it is tried every second. */
export async function sendSettings({ db, env, wakeBy }: RegistryContext): Promise<void> {
  if (!db.has`settings WHERE NOT is_sent`) return;
  const settings = currentSettings(db);
  wakeBy(Date.now() + SECOND_MS);
  await sendToCopies(env, settings).then(
    () => db.exec`UPDATE settings SET is_sent = TRUE WHERE revision = ${settings.revision}`,
    (error) => log("error", { event: "settings_not_sent", error: String(error) }),
  );
}

function currentSettings(db: Database): LiveSettings {
  const [row] = db.rows<{ revision: number; changes: string }>`SELECT revision, changes FROM settings`;
  return row ? { revision: row.revision, changes: JSON.parse(row.changes) } : NO_LIVE_SETTINGS;
}
