import { identify } from "../../admin/access.ts";
import { invalidAdminToken, invalidField, unlessDown } from "../../admin/problems.ts";
import { log } from "../../wire/log.ts";
import { isProblem, type Problem } from "../../wire/problem.ts";
import { Notice } from "../components/blocks.tsx";
import { FormScope, Hidden, Input, problemText, Submit } from "../components/forms.tsx";
import { Form, type Values } from "../form.ts";
import { PATHS, withQuery } from "../paths.ts";
import { sessionEnded } from "../problems.ts";
import { canHoldSession, dropCookie, openSession, readSession } from "../session.ts";
import type { Endpoint, SiteRequest } from "../site.tsx";

export const signInPage: Endpoint = async (request) => {
  const next = URL.parse(request.url.searchParams.get("next") ?? PATHS.overview, request.url);
  // Only ever a page of the console, whatever a link asked for.
  const destination = next?.pathname.startsWith(PATHS.overview) ? next.pathname + next.search : PATHS.overview;
  const sent = await request.sentForm();
  if (sent) return signIn(request, sent.text("token") ?? "", destination);
  return (await readSession(request)) ? request.redirect(destination) : show(request);
};

/** It asks for no form secret, which a tab from before the latest sign-in lacks. A forged sign-out gains nothing. */
export const signOut: Endpoint = async (request) => {
  const signedIn = await readSession(request);
  if (!signedIn || request.context.req.method !== "POST") return request.redirect(PATHS.overview);
  await request.registry((registry) => registry.endSession(signedIn.session.id));
  dropCookie(request, signedIn.cookie);
  return request.redirect(PATHS.signIn);
};

/** If a form came after its session had ended, the sign-in takes its place, and carries its fields along unseen. */
export const signInFirst: Endpoint = async (request) => {
  const [here, sent] = [request.url.pathname + request.url.search, await request.sentForm()];
  if (!sent) return request.redirect(withQuery(PATHS.signIn, { next: here === PATHS.overview ? "" : here }));
  const { token, formSecret: _outdated, ...draft } = sent.values;
  return token === undefined ? show(request, sessionEnded, draft) : signIn(request, token, here, draft);
};

async function signIn(request: SiteRequest, token: string, destination: string, draft?: Values): Promise<Response> {
  const found = await identify(request, token);
  const identity = isProblem(found) || found.org === undefined ? found : invalidAdminToken;
  if (identity === invalidAdminToken) log("warn", { event: "admin_refused" });
  if (isProblem(identity)) return show(request, identity, draft);
  const outage = await unlessDown("sign in", openSession(request, identity, destination, draft));
  return outage ? show(request, outage, draft) : request.redirect(destination);
}

function show(request: SiteRequest, denial?: Problem, draft?: Values): Promise<Response> {
  const isWrong = denial === invalidAdminToken;
  const form = new Form({}, isWrong ? invalidField("token", "is not the token of any admin") : undefined);
  const hint = "Your own, or the Worker's ADMIN_TOKEN secret. On your own machine, that is in .dev.vars.";
  const page = (
    <form method="post" class="card sign-in">
      <h1>Sign in</h1>
      {draft && <Notice tone="warn">{problemText(sessionEnded)}</Notice>}
      {denial && !isWrong && denial !== sessionEnded && <Notice tone="bad">{denial.detail}</Notice>}
      {!canHoldSession(request) && (
        <Notice tone="warn">Open this page over https. Plain http cannot keep a sign-in.</Notice>
      )}
      <Hidden values={draft ?? {}} />
      <FormScope.Provider value={form}>
        <Input name="token" type="password" label="Admin token" hint={hint} required autofocus />
      </FormScope.Provider>
      <Submit label="Sign in" />
    </form>
  );
  return request.show("Sign in", page, denial);
}
