import { sha256Hex } from "../wire/digest.ts";
import { isProblem } from "../wire/problem.ts";
import { ProblemPage } from "./components/layout.tsx";
import { type PageHandler, PageRequest, RequestScope, untilStopped, type Visitor } from "./page-request.ts";
import { unsavedForm } from "./problems.ts";
import { takeHandover } from "./session.ts";
import type { SiteRequest } from "./site.tsx";

/** Runs a page for someone who is signed in, and makes a response of what it comes to. */
export async function servePage(request: SiteRequest, visitor: Visitor, page: PageHandler<void>): Promise<Response> {
  const sent = await request.sentForm();
  // A form without this session's secret is most often from a tab that was open before the latest sign-in.
  const isOfSession = sha256Hex(sent?.text("formSecret") ?? "") === sha256Hex(visitor.session.formSecret);
  const typed = sent && (isOfSession ? { sent } : { draft: sent.refused(unsavedForm) });
  const pageRequest = new PageRequest(request, visitor, typed ?? (await takeHandover(request, visitor)));
  const result = await untilStopped(() => page(pageRequest));
  if (result instanceof Response) return result;
  const shown = isProblem(result) ? <ProblemPage problem={result} /> : result;
  return request.render(<RequestScope.Provider value={pageRequest}>{shown}</RequestScope.Provider>);
}

export function fileResponse(name: string, type: string, text: string): Response {
  return new Response(text, {
    headers: { "Content-Type": type, "Content-Disposition": `attachment; filename="${name}"` },
  });
}
