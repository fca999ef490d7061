import { conflict, refusalsFrom } from "../admin/problems.ts";
import type { Fault } from "../policy/faults.ts";
import type { Problem } from "../wire/problem.ts";

/** The refusals that only a browser can meet. */
export const pageRefusal = refusalsFrom({
  invalid_backup: [400, "Choose the file as it was exported.", "Not a whole backup"],
  session_ended: [401, "Sign in, and the form comes back with what you typed."],
  form_refused: [403, "Open the page again, and send the form from there."],
  request_refused: [403, "Open it in a window of its own."],
  nothing_was_saved: [403, "Check it, and send it again."],
  page_not_found: [404, "Check the address, or start again from the overview."],
  no_such_organization: [404, "Check the name."],
  out_of_date: [409, "Check it, and send it again."],
  too_large: [413, "Use the command line."],
  unusual_amount: [422, "Correct the amount, or tick the box below."],
});

export const foreignForm = pageRefusal("form_refused", "This form did not come from this site. Nothing was changed.");
export const sessionEnded = pageRefusal("session_ended", "Your session has ended, so nothing was saved.");
export const pageNotFound = pageRefusal("page_not_found", "The console has no such page.");
export const noSuchOrg = pageRefusal("no_such_organization", "There is no organization of this name.");

export const notANavigation = pageRefusal(
  "request_refused",
  "This page answers a browser's own window, and never a script or a frame.",
);

export const unsavedForm = pageRefusal(
  "nothing_was_saved",
  "Nothing was saved, because this form was opened before you last signed in.",
);

export const unreadWarning = conflict(
  "Nothing was changed yet.",
  "Read the warning. To go ahead, send the form again.",
);

export function outOfDate(faults: readonly Fault[]): Problem {
  const detail = "Nothing was saved, because this has changed since you opened the form.";
  return { ...pageRefusal("out_of_date", detail), members: { errors: faults } };
}

/** `change` is as `add $2,000.00`. */
export function unusualAmount(change: string): Problem {
  return pageRefusal("unusual_amount", `Nothing was changed yet. Do you mean to ${change}?`);
}
