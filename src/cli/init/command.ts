import { ADMIN_PATH } from "../../wire/admin-path.ts";
import { BadValue } from "../cli-error.ts";
import { command } from "../command.ts";
import { choice, flag, withDefault } from "../input/flags.ts";
import { print } from "../output/terminal.ts";
import { paragraphs, type Text } from "../output/text.ts";
import { completeProject, type InitOptions, PRESETS, type Project } from "./project.ts";

const LOCAL_URL = "http://localhost:8787";
const PRESET_NAMES = Object.keys(PRESETS) as InitOptions["preset"][];

const SUMMARY = "make this folder a deployable gateway, keeping every file that is already here";
const FLAGS = {
  origin: flag("--origin <url>", "the address of the API to protect", readOrigin),
  preset: withDefault(choice("--preset <name>", "the starter policy", PRESET_NAMES), "rest"),
  env: flag("--env <name>", "add an environment, such as staging, to which --origin then applies", readEnvironment),
};

export const initCommand = command("init", SUMMARY, FLAGS, { printsOnlyText: true }).runs((given) =>
  print(describe(completeProject(process.cwd(), given), given)),
);

/** What init did, and the commands to run next. */
function describe({ files, chores, scripts }: Project, { preset, env }: InitOptions): Text {
  const { firstPath, secrets } = PRESETS[preset];
  const envFlag = env ? ` --env ${env}` : "";
  const npmRun = (script: string): string => `npm run ${script}${envFlag && ` --${envFlag}`}`;
  const commands = (heading: string, lines: string[]): Text => [heading, lines.map((line) => `  ${line}`)];
  return paragraphs(
    files.map(({ outcome }) => outcome),
    ...chores.map((chore) => chore.trimEnd().split("\n")),
    commands("Run it here:", ["npm install", npmRun(scripts.dev)]),
    commands("Then, in another terminal, issue a key and use it:", [
      `export HEADGATE_URL=${LOCAL_URL}`,
      "export HEADGATE_ADMIN_TOKEN=$(node --env-file=.dev.vars -p process.env.ADMIN_TOKEN)",
      "npx headgate keys create --name first --org acme",
      `curl -i -H 'Authorization: Bearer <the key>' ${LOCAL_URL}${firstPath}`,
    ]),
    `The console is at ${LOCAL_URL}${ADMIN_PATH}/, and its token is in .dev.vars.`,
    commands("Deploy it, with an admin token of 32 or more random characters:", [
      npmRun(scripts.deploy),
      ...["ADMIN_TOKEN", ...secrets].map((secret) => `npx wrangler secret put ${secret}${envFlag}`),
    ]),
  );
}

function readEnvironment(name: string): string {
  if (/^[a-z][a-z0-9-]{0,31}$/.test(name)) return name;
  throw new BadValue("must be up to 32 lower-case letters, digits and hyphens, as in staging");
}

function readOrigin(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new BadValue("must start with https:// or http://, as in https://api.example.com");
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new BadValue("may have a path, but no user name, password, query or fragment");
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}
