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
    .action((options: InitOptions) => {
      const plan = planProject(process.cwd(), options);
      applyChanges(plan.changes);
      print(describePlan(plan));
    });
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
