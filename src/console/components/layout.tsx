import type { Context } from "hono";
import type { Child, FC } from "hono/jsx";
import { RETRY_HEADERS } from "../../wire/limit-headers.ts";
import type { Problem } from "../../wire/problem.ts";
import { useRequest } from "../page-request.ts";
import { PATHS } from "../paths.ts";
import { unsavedForm } from "../problems.ts";
import type { Site } from "../site.tsx";
import { Badge, Card, Notice, type Parent, type WayBack } from "./blocks.tsx";
import { PostForm, problemText, SubmitButton } from "./forms.tsx";
import { Anchor } from "./links.tsx";

interface ShellProps {
  readonly site: Site;
  readonly title: string;
  /** For a page that is one form. */
  readonly isNarrow?: boolean;
  readonly home?: string;
  readonly badge?: Child;
  /** What follows the name, for someone who is signed in. */
  readonly bar?: Child;
}

export const Shell: Parent<ShellProps> = ({ title, isNarrow, site, home, badge, bar, children }) => (
  <html lang="en">
    <head>
      <meta charset="utf-8" />
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>{`${title} · ${site.name}`}</title>
      <link rel="stylesheet" href={`${site.root}/page.css`} />
      <link rel="icon" href={`${site.root}/icon.svg`} />
      <script src={`${site.root}/page.js`} defer />
    </head>
    <body>
      <header class="bar">
        <a class="skip" href="#main">
          Skip to the content
        </a>
        <a class="brand" href={home ?? `${site.root}/`}>
          <img src={`${site.root}/icon.svg`} alt="" width={24} height={24} />
          {site.name}
          {badge && <Badge>{badge}</Badge>}
        </a>
        {bar}
      </header>
      <main id="main" class={isNarrow ? "narrow" : undefined}>
        {children}
      </main>
    </body>
  </html>
);

/** The menu, and who is signed in. */
const Bar: FC = () => {
  const request = useRequest();
  const { menu, section, name, note, badge, at } = request.visitor;
  const offered = Object.entries(menu).filter(([, [first]]) => request.may(first.operation));
  return (
    <>
      <nav aria-label="Sections">
        {offered.map(([label, [first]]) => (
          <Anchor href={first.path} aria-current={label === section ? "page" : undefined} label={label} />
        ))}
      </nav>
      <PostForm action={at(PATHS.signOut)}>
        {badge}
        <span class="who muted">
          <bdi>{name}</bdi>
          <small>{note}</small>
        </span>
        <SubmitButton class="quiet" label="Sign out" />
      </PostForm>
    </>
  );
};

interface PageProps extends Pick<ShellProps, "title" | "isNarrow"> {
  /** Gives the response its status. */
  readonly problem?: Problem;
  /** If that is not the title. It is `false` if the content has its own. */
  readonly heading?: string | false;
  readonly badge?: Child;
  readonly about?: Child;
  readonly back?: WayBack | false;
  readonly actions?: Child;
}

/** What every page of someone who is signed in stands in. */
export const Page: Parent<PageProps> = (props) => {
  const { title, isNarrow, problem, heading = title, badge, about, back, actions, children } = props;
  const { context, site, settings, visitor, input } = useRequest();
  const brand = settings.brand !== site.name && settings.brand;
  setStatus(context, problem ?? input.draft?.problem);
  return (
    <Shell {...{ site, title, isNarrow }} home={visitor.at(PATHS.overview)} badge={brand} bar={<Bar />}>
      {visitor.banner}
      {input.confirmation && <Notice tone="good">{input.confirmation}</Notice>}
      {input.draft && !problem && <Notice tone="warn">{problemText(unsavedForm)}</Notice>}
      {heading !== false && (
        <div class="heading">
          <div>
            {back && <Anchor class="back" href={back[1]} label={<bdi>{back[0]}</bdi>} />}
            <h1>
              <bdi>{heading}</bdi> {badge}
            </h1>
            {about && <p class="muted">{about}</p>}
          </div>
          <div class="actions">{actions}</div>
        </div>
      )}
      {children}
      {visitor.footer}
    </Shell>
  );
};

export const ProblemPage: FC<{ problem: Problem }> = ({ problem }) => (
  <Page title={problem.title} problem={problem} heading={false}>
    <ProblemView problem={problem}>
      <Anchor class="button" href={PATHS.overview} label="Go to the overview" />
    </ProblemView>
  </Page>
);

/** The children are the way on. */
export const ProblemView: Parent<{ problem: Problem }> = ({ problem, children }) => {
  const { status, title, detail, suggestedAction } = problem;
  const [, command] = /^Run: (.*)/.exec(suggestedAction) ?? [];
  return (
    <div class="card problem">
      <p class="muted">Error {status}</p>
      <h1>{title}</h1>
      {detail.includes("\n") ? <pre>{detail}</pre> : <p>{detail}</p>}
      {command ? <pre>{command}</pre> : status < 500 && <p class="muted">{suggestedAction}</p>}
      {(status >= 500 || command) && (
        <p class="muted">{status === 503 ? "Reload this page to try again." : "Then reload this page."}</p>
      )}
      {children}
    </div>
  );
};

/** A secret is shown once. The children are the secret, and `onward` the ways on. */
export const SecretPage: Parent<PageProps & { noun: string; onward: Child }> = (props) => (
  <Page {...props} isNarrow>
    <Card>
      <Notice tone="warn">Copy the {props.noun} now. It is stored nowhere, so it cannot be shown again.</Notice>
      {props.children}
      <div class="actions">{props.onward}</div>
    </Card>
  </Page>
);

export function setStatus(c: Context, problem: Problem | undefined): void {
  if (problem?.retryAfterSeconds) c.header(RETRY_HEADERS.after, String(problem.retryAfterSeconds));
  if (problem) c.status(problem.status as Parameters<Context["status"]>[0]);
}
