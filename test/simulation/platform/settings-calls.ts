import type { Address } from "../history.ts";
import type { Reading } from "../live.ts";
import type { Sender } from "./network.ts";
import type { Platform } from "./platform.ts";

/** Watches the calls that carry the live settings. It records their revisions, and never looks at their values. */

interface Revised {
  revision: number;
  ifRevision?: number;
}

interface Call {
  sender: Sender;
  object: Address;
  method: string;
  values: unknown[];
  hasFault: boolean;
  answer: Promise<unknown>;
}

/** When each save was sent, by its arguments. */
const sentWallMs = new WeakMap<unknown[], number>();

export function noteSettingsSent({ history: { live }, scheduler }: Platform, call: Call): void {
  const { sender, object, method, values, hasFault, answer } = call;
  if (method === "keepSettings") {
    live.sendings.push({ copy: object, at: scheduler.now, revision: (values[0] as Revised).revision, hasFault });
  } else if (method === "saveSettings") {
    sentWallMs.set(values, scheduler.wallMs);
  } else if (method === "settingsAfter") {
    const knownRevision = values[0] as number;
    const reading: Reading = { isolate: sender.isolate, copy: object, sentAt: scheduler.now, knownRevision, hasFault };
    live.readings.push(reading);
    answer.then(
      (newer) => {
        reading.answer = { at: scheduler.now, revision: (newer as Revised | undefined)?.revision ?? knownRevision };
      },
      () => {
        reading.hasFault = true;
      },
    );
  }
}

export function noteSettingsArrived(platform: Platform, object: Address, method: string, values: unknown[]): void {
  const { live } = platform.history;
  const at = platform.scheduler.now;
  if (method === "keepSettings") {
    live.arrivals.push({ copy: object, at, revision: (values[0] as Revised).revision });
  } else if (method === "saveSettings") {
    const [{ ifRevision, revision }, { action, details }] = values as [Revised, Record<string, string>];
    // Of two edits that cross, the second is turned down.
    if (ifRevision !== (live.saves.at(-1)?.revision ?? 0)) return;
    const wallMs = sentWallMs.get(values) as number;
    live.saves.push({ at, wallMs, revision, ended: action === "settings.end" ? JSON.parse(details).ended : undefined });
  }
}
