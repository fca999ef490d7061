import { type Command, InvalidArgumentError, Option } from "commander";
import { print } from "../output/terminal.ts";
import { applyChanges } from "./changes.ts";
import { type InitOptions, planProject } from "./plan.ts";
import { PRESETS } from "./presets.ts";
import { describePlan } from "./report.ts";

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("make this folder a deployable gateway, keeping every file that is already here")
    .option("--origin <url>", "the address of the API to protect", parseOrigin)
    .addOption(new Option("--preset <name>", "the starter policy").choices(Object.keys(PRESETS)).default("rest"))
    .option("--env <name>", "add an environment, such as staging, to which --origin then applies", parseEnvironment)
    .action((options: InitOptions) => {
      const plan = planProject(process.cwd(), options);
      applyChanges(plan.changes);
      print(describePlan(plan));
    });
}

function parseEnvironment(name: string): string {
  if (/^[a-z][a-z0-9-]{0,31}$/.test(name)) return name;
  throw new InvalidArgumentError("It must be up to 32 lower-case letters, digits and hyphens, as in staging.");
}

function parseOrigin(text: string): string {
  const url = URL.parse(text);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") {
    throw new InvalidArgumentError("It must start with https:// or http://, as in https://api.example.com.");
  }
  if (url.username || url.password || url.search || url.hash) {
    throw new InvalidArgumentError("It may have a path, but no user name, password, query or fragment.");
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}
