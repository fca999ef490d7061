import { DOOR_PATH, ticketIn } from "../admin/accounts/portal-links.ts";
import { Throttle, WRONG_GUESSES_A_MINUTE } from "../admin/throttle.ts";
import { Notice } from "../console/components/blocks.tsx";
import { Input, Submit } from "../console/components/forms.tsx";
import { withQuery } from "../console/paths.ts";
import { canHoldSession } from "../console/session.ts";
import type { Endpoint } from "../console/site.tsx";
import { clientNetwork } from "../wire/address.ts";
import { sha256Hex } from "../wire/digest.ts";
import { beginSession, homeOf } from "./session.ts";
import { linkAltered, linkExpired, linkUsed, tooManyLinks } from "./wording.ts";

/** Where a link leads. A GET only looks, and the form's POST uses the link up. */
export function createDoor(): Endpoint {
  const wrongLinks = new Throttle(WRONG_GUESSES_A_MINUTE, tooManyLinks);
  return async (request) => {
    const { req } = request.context;
    const [link = "", sent, network] = [req.query("link"), await request.sentForm(), clientNetwork(req.raw.headers)];
    const refusal = wrongLinks.refusalOf(network);
    if (refusal) return refusal;

    const ticket = ticketIn(link, request.env);
    const secret = sent?.text("address")?.split("#").at(-1) ?? "";
    if (!ticket || (sent && sha256Hex(secret) !== ticket[1])) return wrongLinks.strike(network) ?? linkAltered;
    const [org, digest, expiresAtMs] = ticket;
    if (expiresAtMs <= Date.now()) return linkExpired;
    const flood = request.services.lookUps.strike(digest);
    if (flood) return flood;
    if (sent) return (await beginSession(request, org, digest)) ? request.redirect(homeOf(org)) : linkUsed;
    const visit = await request.org(org, (stub) => stub.visit(digest));
    if (!visit || visit.hasBegun) return linkUsed;

    return request.show(
      "Sign in",
      <form method="post" action={withQuery(DOOR_PATH, { link })} class="card sign-in">
        <h1>Your {request.site.name} usage</h1>
        <p class="muted">See what is left, what used it, and your API keys.</p>
        {!canHoldSession(request) && (
          <Notice tone="warn">Open this link over https, or you cannot stay signed in.</Notice>
        )}
        <div class="unscripted">
          <Input name="address" label="Paste this page's address" />
        </div>
        <Submit label="Continue" />
      </form>,
    );
  };
}
