import { type Command, Option } from 'commander';
import type { z } from 'zod';
import { validated } from '../config/config-file.ts';

export interface OutputOption {
  output?: string;
}

/** Adds a subcommand. Each must have an example for its `--help`. */
export function command(
  parent: Command,
  usage: string,
  description: string,
  ...examples: [string, ...string[]]
): Command {
  const lines = examples.map((example) => `  ${example}`).join('\n');
  return parent.command(usage).description(description).addHelpText('after', `\nExample:\n${lines}`);
}

export function outputOption(...more: string[]): Option {
  return new Option('-o, --output <format>', 'print in this format').choices(['json', ...more]);
}

/** Makes an option parser that checks a value as the same field of a config file is checked. */
export function checkedBy<Value>(schema: z.ZodType<Value>, flag: string): (text: string) => Value {
  return (text) => validated(schema, text, flag);
}
