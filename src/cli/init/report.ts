import type { Change } from "./changes.ts";
import type { Plan } from "./plan.ts";

/** What init did, and the commands to run next. */
export function describePlan({ changes, chores, scripts, secrets }: Plan): string {
  const sections = [
    changes.map(describeChange).join("\n"),
    ...chores.map((chore) => chore.trimEnd()),
    commands("Run it here:", ["npm install", `npm run ${scripts.dev}`]),
    commands("Then, in another terminal, issue a key and use it:", [
      "npx headgate keys create --name first --org acme",
      "curl -i -H 'Authorization: Bearer <the key>' http://localhost:8787/",
    ]),
    commands("Deploy it, with an admin token of 32 or more random characters:", [
      `npm run ${scripts.deploy}`,
      ...["ADMIN_TOKEN", ...secrets].map((secret) => `npx wrangler secret put ${secret}`),
    ]),
  ];
  return sections.join("\n\n");
}

function describeChange({ file, text, added = [] }: Change): string {
  if (text === undefined) return `Kept     ${file.name}`;
  return file.text === undefined ? `Created  ${file.name}` : `Added to ${file.name}: ${added.join(", ")}`;
}

function commands(heading: string, lines: readonly string[]): string {
  return [heading, ...lines].join("\n  ");
}
