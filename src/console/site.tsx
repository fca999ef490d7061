import { type Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { html } from "hono/html";
import type { Child } from "hono/jsx";
import { AdminRequest, type AdminServices } from "../admin/admin-request.ts";
import { unlessDown } from "../admin/problems.ts";
import { isProblem, newRequestId, type Problem, problemResponse } from "../wire/problem.ts";
import { requestTooLarge, routeNotFound } from "../wire/problems.ts";
import { assetsOf } from "./assets/files.ts";
import { browserRules, forgeryIn, showsNothingElse } from "./browser-rules.ts";
import { ProblemView, Shell, setStatus } from "./components/layout.tsx";
import { Form } from "./form.ts";
import { pageNotFound } from "./problems.ts";

/** The same pages serve an operator in the console and a customer on a site of its own. This is how the two differ. */
export interface Site {
  readonly name: string;
  /** It answers whatever is under this path, so nothing there is forwarded. */
  readonly root: string;
  readonly hostname: string | undefined;
  /** What its icon shows, as SVG. */
  readonly emblem: string;
  /** What a page that refuses someone who has no session offers. */
  readonly wayOn: Child;
  /** Why it is closed to all, if it is. */
  whyClosed(request: AdminRequest): Problem | undefined;
  bodyLimitAt(path: string): [bytes: number, tooLarge?: Problem];
  /** What it calls a limit. */
  nameOf(limit: string): string;
  /** An operation puts its problems for an operator. */
  reword(problem: Problem): Problem;
}

/** What answers at one path. An outage that it meets is shown as a problem. */
export type Endpoint = (request: SiteRequest) => Promise<Response | Problem>;

/** A browser's request, whoever sent it. */
export class SiteRequest extends AdminRequest {
  readonly site: Site;

  constructor(services: AdminServices, context: Context, site: Site) {
    super(services, context);
    this.site = site;
  }

  /** A file is no part of a form, so it is never kept as a draft. */
  async sentForm(): Promise<Form | undefined> {
    const { req } = this.context;
    if (req.method !== "POST") return undefined;
    const fields = req.header("content-type")?.startsWith("multipart/form-data")
      ? Object.entries(await req.parseBody().catch(() => ({})))
      : [...new URLSearchParams(await req.text())];
    const texts = fields.filter((field): field is [string, string] => typeof field[1] === "string");
    return new Form(Object.fromEntries(texts));
  }

  redirect(path: string): Response {
    return this.context.redirect(path, 303);
  }

  async render(page: Child): Promise<Response> {
    return this.context.html(html`<!doctype html>${page}`);
  }

  /** A page for someone who has no session. */
  show(title: string, content: Child, problem?: Problem): Promise<Response> {
    setStatus(this.context, problem);
    return this.render(
      <Shell site={this.site} title={title}>
        {content}
      </Shell>,
    );
  }

  async refuse(met: Problem): Promise<Response> {
    const problem = this.site.reword(met);
    // Nothing is to show that there is a site.
    if (problem === routeNotFound) return problemResponse(problem, this.live.file.settings, newRequestId());
    return this.show(problem.title, <ProblemView problem={problem}>{this.site.wayOn}</ProblemView>, problem);
  }
}

/** `endpoints` are by their paths, and the first that matches answers. */
export function createSite(services: AdminServices, site: Site, endpoints: Readonly<Record<string, Endpoint>>): Hono {
  const { root, hostname } = site;
  const assets = assetsOf(root, site.emblem);
  const requestOf = (c: Context): SiteRequest => new SiteRequest(services, c, site);

  const app = new Hono().use(`${root}/*`, browserRules, async (c, next) => {
    const request = requestOf(c);
    const closure = site.whyClosed(request);
    // The page that says why the site is closed needs its style too.
    const [type, text] = assets.get(c.req.path) ?? [];
    if (text && closure !== routeNotFound) return c.body(text, 200, { "Content-Type": `${type}; charset=utf-8` });
    const refusal = closure ?? forgeryIn(c.req.raw);
    if (refusal) return request.refuse(refusal);
    const [maxSize, tooLarge = requestTooLarge(maxSize)] = site.bodyLimitAt(c.req.path);
    return bodyLimit({ maxSize, onError: () => request.refuse(tooLarge) })(c, next);
  });
  for (const [path, endpoint] of Object.entries(endpoints)) {
    app.on(["GET", "POST"], path, async (c) => {
      const request = requestOf(c);
      const result = await unlessDown(path, endpoint(request));
      return isProblem(result) ? request.refuse(result) : result;
    });
  }
  app.all(`${root}/*`, (c) => requestOf(c).refuse(pageNotFound));
  if (hostname === undefined) return app;
  return app.use(showsNothingElse(hostname, `${root}/`, (c) => requestOf(c).refuse(routeNotFound)));
}
