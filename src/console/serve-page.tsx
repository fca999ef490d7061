import { sha256Hex } from "../wire/digest.ts";
import { isProblem } from "../wire/problem.ts";
import { type MenuItem, ProblemPage } from "./components/layout.tsx";
import type { Form } from "./form.ts";
import {
  type PageHandler,
  type PageInput,
  PageRequest,
  type PageRoute,
  RequestScope,
  untilStopped,
  type Visitor,
} from "./page-request.ts";
import { unsavedForm } from "./problems.ts";
import { type Session, takeHandover } from "./session.ts";
import type { SiteRequest } from "./site.tsx";

/** Under its label, the menu leads to the first page of each section. */
export type Sections<Subject = unknown> = Readonly<
  Record<string, readonly [PageRoute<Subject>, ...PageRoute<Subject>[]]>
>;

export function menuOf(sections: Sections<never>, current: string): MenuItem[] {
  return Object.entries(sections).map(([label, [first]]) => ({ ...first, label, isCurrent: label === current }));
}

/** Runs a page for someone who is signed in, and makes a response of what it comes to. */
export async function servePage(
  request: SiteRequest,
  visitor: Visitor,
  page: PageHandler<undefined>,
): Promise<Response> {
  const sent = await request.sentForm();
  const input = sent ? inputOf(sent, visitor.session) : await takeHandover(request, visitor);
  const pageRequest = new PageRequest(request, visitor, input);
  const result = await untilStopped(() => page(pageRequest, undefined));
  if (result instanceof Response) return result;
  const shown = isProblem(result) ? <ProblemPage problem={result} /> : result;
  return request.render(<RequestScope.Provider value={pageRequest}>{shown}</RequestScope.Provider>);
}

export function fileResponse(name: string, type: string, text: string): Response {
  return new Response(text, {
    headers: { "Content-Type": type, "Content-Disposition": `attachment; filename="${name}"` },
  });
}

/** A form without this session's secret is most often from a tab that was open before the latest sign-in. */
function inputOf(sent: Form, { formSecret }: Session): PageInput {
  const isOfSession = sha256Hex(sent.text("formSecret") ?? "") === sha256Hex(formSecret);
  return isOfSession ? { sent } : { draft: sent.refused(unsavedForm) };
}
