import { adminProblem } from "../admin/problems.ts";

/** The refusals that only a browser can meet. */

export const foreignForm = adminProblem(
  403,
  "foreign_form",
  "Form refused",
  "This form did not come from the console, or is from before your latest sign-in. Nothing was changed.",
  "Open the page again, and send the form from there.",
);

export const notANavigation = adminProblem(
  403,
  "not_a_navigation",
  "Request refused",
  "The console answers a browser's own window, and never a script or a frame.",
  "Scripts can use the admin API.",
);

export const pageNotFound = adminProblem(
  404,
  "not_found",
  "Page not found",
  "The console has no such page.",
  "Check the address, or start again from the keys.",
);
