import type { Resolved } from "../../admin/key-views.ts";
import { invalidInput } from "../../admin/problems.ts";
import type { KeyDetail } from "../../admin/resources.ts";
import type { Shortfalls } from "../../core/blocking.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { editForm, type Form, refusedIfOutOfDate } from "../form.ts";
import type { Page, PageRequest } from "../page-request.tsx";
import type { Owner } from "../paths.ts";
import { boxFaults, type Editable, editsIn, fieldValues, inputNames } from "../setting-fields.ts";

/** A key or an organization, for the forms that serve both. */
export interface ManagedAccount<Changed = object>
  extends Owner,
    Resolved,
    Pick<KeyDetail, "org" | "limits" | "temporary"> {
  readonly shortfalls: Shortfalls;
  /** Its name, and its page. */
  readonly back: readonly [label: string, href: string];
  /** Fails if anything has changed since this request read it. */
  update(patch: object): Promise<Changed | Problem>;
}

export const SAVED = "Saved. It holds everywhere within 5 seconds.";

interface Editing<Changed> {
  readonly fields: readonly Editable[];
  /** What is set now, under the fields' names. */
  readonly own: object;
  /** What the admin API would take, and a person hardly means. */
  doubt?(sent: Form): Promise<Problem | undefined> | Problem | undefined;
  onSaved?(changed: Changed): ReturnType<Page> | undefined;
}

/** Saves what was edited, and answers. If nothing was sent, or it was refused, it gives the form to show. */
export async function saveEdits<Changed>(
  request: PageRequest,
  { back: [, path], update }: ManagedAccount<Changed>,
  { fields, own, doubt, onSaved }: Editing<Changed>,
): Promise<Response | Form> {
  const [{ sent }, present] = [request, editForm(fieldValues(fields, own))];
  if (!sent) return request.form(undefined, present);
  const patch = editsIn(sent, fields);
  if (Object.keys(patch).length === 0) return request.confirmAt(path, "Nothing was different, so nothing was changed.");
  const outdated = refusedIfOutOfDate(sent, present, fields.map(inputNames));
  if (outdated) return outdated;
  const faults = boxFaults(sent, fields);
  const result = faults.length > 0 ? invalidInput(faults) : ((await doubt?.(sent)) ?? (await update(patch)));
  return isProblem(result) ? sent.refused(result) : (onSaved?.(result) ?? request.confirmAt(path, SAVED));
}
