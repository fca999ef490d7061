import type { FC } from "hono/jsx";
import { keyPath, orgPath } from "../paths.ts";

export const KeyLink: FC<{ id: string; name: string | null }> = ({ id, name }) => (
  <>
    <a class="name" href={keyPath(id)}>
      <bdi>{name || id}</bdi>
    </a>
    {name && <small class="id">{id}</small>}
  </>
);

export const OrgLink: FC<{ org: string }> = ({ org }) => (
  <a href={orgPath(org)}>
    <bdi>{org}</bdi>
  </a>
);
