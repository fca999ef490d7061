import * as z from "zod/mini";
import { defineOperation } from "../../admin/operation.ts";
import { ownTiersIn, showOrg } from "../../admin/orgs.ts";
import type { OwnTiers } from "../../admin/resources.ts";
import { ownTiersText } from "../../admin/summaries.ts";
import { isProblem } from "../../wire/problem.ts";
import { Heading, Notice } from "../components/blocks.tsx";
import { KeyLink } from "../components/links.tsx";
import { Table } from "../components/table.tsx";
import { orgRoute } from "./for-org.tsx";

/** Where a change of tier leads if some keys keep their own. */
export const ownTiersPage = orgRoute("/own-tiers", showOrg, async (request, { tier, back }) => {
  const ownTiers = await request.perform(
    defineOperation({ ...showOrg, output: z.custom<OwnTiers>(), run: (admin, _, org) => ownTiersIn(admin, org, tier) }),
  );
  if (isProblem(ownTiers)) return request.fail(ownTiers);
  return request.show(
    { title: "Tier changed", isNarrow: true },
    <>
      <Heading title="Tier changed" back={back} />
      <div class="card">
        <Notice tone="warn">{ownTiersText(ownTiers) || "No key has another tier now."}</Notice>
        {ownTiers.keys.length > 0 && (
          <Table
            rows={ownTiers.keys}
            columns={[
              { label: "Key", cell: ({ id, name }) => <KeyLink id={id} name={name} /> },
              { label: "Its own tier", cell: ({ tier }) => tier },
            ]}
          />
        )}
      </div>
    </>,
  );
});
