#!/usr/bin/env node
import { Command } from "commander";
import { CliError } from "./cli-error.ts";

const program = new Command("headgate").description("Operate a Headgate gateway and check its policy.");

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CliError)) throw error;
  console.error(`error: ${error.message}`);
  process.exitCode = error.exitCode;
}
