import type { Child, FC } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { createKey } from "../../admin/accounts/keys.ts";
import { type PageRoute, useRequest } from "../page-request.ts";
import { keyPath, orgPath, PATHS, pathTo, withQuery } from "../paths.ts";

type AnchorLook = JSX.IntrinsicElements["a"] & { label: Child; query?: Parameters<typeof withQuery>[1] };

/** Leads to one of the console's paths, wherever the viewer's site has it. */
export const Anchor: FC<AnchorLook & { href: string }> = ({ href, query = {}, label, ...attributes }) => (
  <a {...attributes} href={useRequest().visitor.at(withQuery(href, query))}>
    {label}
  </a>
);

/** Missing where the page does not apply. */
type Destination = PageRoute | false | undefined;

type PageLinkProps = AnchorLook & { to: Destination; of?: string };

/** Leads to a page about a key, an organization or some other subject, for those who may open it. */
export const PageLink: FC<PageLinkProps> = ({ to, of: subject = "", ...anchor }) =>
  to && useRequest().may(to.operation) ? <Anchor {...anchor} href={pathTo(to.path, subject)} /> : null;

/** The pages about one subject, by their labels. */
export const Buttons: FC<{ of: string; to: Readonly<Record<string, Destination>> }> = ({ of, to: pages }) => (
  <>
    {Object.entries(pages).map(
      ([label, to]) =>
        to && <PageLink to={to} of={of} label={label} class={to.isDangerous ? "button risky" : "button"} />,
    )}
  </>
);

export const KeyLink: FC<{ id: string; name?: string | null; isBare?: boolean }> = ({ id, name, isBare }) => (
  <>
    <Anchor class="name" href={keyPath(id)} label={<bdi>{name || id}</bdi>} />
    {name && !isBare && <small class="id">{id}</small>}
  </>
);

export const OrgLink: FC<{ org: string; class?: string }> = ({ org, class: className }) => (
  <Anchor class={className} href={orgPath(org)} label={<bdi>{org}</bdi>} />
);

export const NewKeyLink: FC<{ org?: string; label?: string }> = ({ org, label = "Create a key" }) =>
  useRequest().settings.auth === "managed" && useRequest().may(createKey) ? (
    <Anchor class="button primary" href={PATHS.newKey} query={{ org }} label={label} />
  ) : null;

type RangesProps = { name: string; labels: Readonly<Record<string, string>>; chosen: string };

/** Links that choose which period this page covers. The labels are by the values of the parameter `name`. */
export const Ranges: FC<RangesProps> = ({ name, labels, chosen }) => {
  const href = useRequest().url.pathname;
  return (
    <nav class="ranges" aria-label="Period">
      {Object.entries(labels).map(([value, label]) => (
        <Anchor {...{ href, label }} query={{ [name]: value }} aria-current={value === chosen ? "true" : undefined} />
      ))}
    </nav>
  );
};
