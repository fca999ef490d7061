import type { Context } from "hono";
import { type Child, createContext, useContext } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type * as z from "zod/mini";
import type { AdminIdentity } from "../admin/access.ts";
import { Admin } from "../admin/admin.ts";
import { type Operation, perform } from "../admin/operation.ts";
import type { CompiledPolicy } from "../policy/compile.ts";
import type { Settings } from "../policy/schema.ts";
import { isProblem, type Problem } from "../wire/problem.ts";
import { Form } from "./form.ts";
import { handOver, type SignedIn, saveSession } from "./session.ts";
import type { Site, SiteRequest } from "./site.tsx";

/** The field by which a form that issues a secret is known when it is sent again. */
export const ISSUE_MARK = "issueMark";

/** What a page comes to: something to show, a redirect or a file, or the reason that it cannot be shown. */
export type PageResult = JSX.Element | Response | Problem;

/** `Of` is its subject, if that has been read for it already. */
export type PageHandler<Of = unknown> = (request: PageRequest, subject: Of) => PageResult | Promise<PageResult>;

/** A page at its address, to which its form is sent too. */
export interface PageRoute<Of = unknown> {
  /** With `:subject` for the key, the organization or whatever else it is about. */
  readonly path: string;
  readonly page: PageHandler<Of>;
  /** What the page is for. Only those who may run this can open it, or see a link to it. */
  readonly operation?: Operation;
  readonly isDangerous?: boolean;
}

/** Under its label, the menu leads to the first page of each section. */
export type Sections<Of = unknown> = Readonly<Record<string, readonly [PageRoute<Of>, ...PageRoute<Of>[]]>>;

/** Someone who is signed in, and what stands around their pages. */
export interface Visitor extends SignedIn {
  readonly name: string;
  /** What stands under the name, and beside it. */
  readonly note: string;
  readonly badge?: Child;
  readonly menu: Sections<never>;
  /** The one that the page is in. */
  readonly section: string;
  readonly banner?: Child;
  readonly footer?: Child;
  /** Where their site has one of the console's paths. */
  at(path: string): string;
}

/** What a request brings to its page. It has at most one of these. */
interface PageInput {
  /** A form to act on. */
  readonly sent?: Form;
  /** A form from outside this session, which is shown again and never acted on. */
  readonly draft?: Form;
  readonly confirmation?: string;
}

type Call<Of extends Operation> = [operation: Of, input?: object, subject?: string];
type Output<Of extends Operation> = z.output<Of["output"]>;

/** One request of someone who is signed in. */
export class PageRequest {
  readonly context: Context;
  readonly site: Site;
  readonly input: PageInput;
  readonly policy: CompiledPolicy;
  readonly settings: Settings;
  /** The policy without its live changes. */
  readonly file: CompiledPolicy;
  readonly visitor: Visitor;
  readonly identity: AdminIdentity;
  readonly url: URL;
  readonly query: Form;
  readonly isCustomer: boolean;
  /** The key, the organization or the admin that the path names, or else a customer's own organization. */
  readonly subject: string;
  readonly #admin: Admin;

  constructor(request: SiteRequest, visitor: Visitor, input: PageInput) {
    this.#admin = new Admin(request, visitor.identity);
    this.context = request.context;
    this.site = request.site;
    this.input = input;
    this.policy = this.#admin.policy;
    this.settings = this.policy.settings;
    this.file = request.live.file;
    this.visitor = visitor;
    this.identity = visitor.identity;
    this.url = request.url;
    this.query = new Form(Object.fromEntries(this.url.searchParams));
    this.isCustomer = this.identity.org !== undefined;
    this.subject = this.context.req.param("subject") ?? this.identity.org ?? "";
  }

  /** Whatever was typed and is not saved yet. */
  get typed(): Form | undefined {
    return this.input.sent ?? this.input.draft;
  }

  may(operation: Operation | undefined): boolean {
    return !operation || !this.#admin.denialOf(operation);
  }

  async perform<Of extends Operation>(...call: Call<Of>): Promise<Output<Of> | Problem> {
    const [operation, input = {}, subject = this.subject] = call;
    const issueMark = this.input.sent?.text(ISSUE_MARK);
    const result = await perform<Of["input"], Of["output"]>(operation, this.#admin, input, subject, issueMark);
    return isProblem(result) ? this.site.reword(result) : result;
  }

  /** For what a page cannot go on without. A problem ends the work that `untilStopped` runs. */
  async need<Of extends Operation>(...call: Call<Of>): Promise<Output<Of>> {
    const result = await this.perform(...call);
    if (isProblem(result)) throw new Error(result.detail, { cause: result });
    return result;
  }

  /** For what a page can do without. */
  async tryRead<Of extends Operation>(...call: Call<Of>): Promise<Output<Of> | undefined> {
    const result = await this.perform(...call);
    return isProblem(result) ? undefined : result;
  }

  /** For a list under filters. If one of those is wrong, nothing is `found`, and the `form` says why. */
  async search<Of extends Operation>(
    operation: Of,
    filters: readonly string[],
    limit?: string,
  ): Promise<{ found?: Output<Of>; form: Form }> {
    const found = await this.perform(operation, { ...this.query.only(...filters, "cursor"), ...(limit && { limit }) });
    if (!isProblem(found)) return { found, form: this.query };
    const form = this.query.refused(found);
    if (filters.some((name) => form.fault(name))) return { form };
    throw new Error(found.detail, { cause: found });
  }

  goTo(path: string): Response {
    return this.context.redirect(this.visitor.at(path), 303);
  }

  /** Ends a change by a redirect, so that a reload does not repeat it. */
  async confirmAt(path: string, confirmation: string): Promise<Response> {
    const { at, cookie, session } = this.visitor;
    await saveSession(this.#admin, cookie, { ...session, handover: handOver(at(path), confirmation) });
    return this.goTo(path);
  }
}

/** What `work` comes to, or the problem with something that it needed. */
export async function untilStopped<Result>(work: () => Result | Promise<Result>): Promise<Result | Problem> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof Error && isProblem(error.cause)) return error.cause;
    throw error;
  }
}

/** Only the pages of those who are signed in have one. */
export const RequestScope = createContext<PageRequest>(undefined as never);

export const useRequest = (): PageRequest => useContext(RequestScope);
