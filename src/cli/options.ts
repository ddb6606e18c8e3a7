import { type Command, Option } from 'commander';
import type { z } from 'zod';
import { UsageError } from '../api/failure.ts';
import { messageOf } from '../api/problem.ts';
import { type ConfigFile, configsIn, validated } from '../config/config-file.ts';
import { parseDocuments } from '../config/documents.ts';
import { nameOfFile, readText } from '../exporter/read-file.ts';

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

/** An option parser that checks a value as the same field of a config file is checked. */
export function checkedBy<Value>(schema: z.ZodType<Value>, flag: string): (text: string) => Value {
  return (text) => validated(schema, text, flag);
}

/** For a file that the command line names as a setting: if it cannot be read, the usage is wrong. */
export function asUsageError(error: unknown): never {
  throw new UsageError(messageOf(error));
}

export async function readConfigFile(path: string): Promise<ConfigFile> {
  const file = nameOfFile(path);
  return configsIn(
    await readText(path)
      .then((text) => parseDocuments(text, file))
      .catch(asUsageError),
    file,
  );
}

export async function readConfigOfKind<Kind extends keyof ConfigFile>(
  path: string,
  kind: Kind,
): Promise<NonNullable<ConfigFile[Kind]>> {
  const config = (await readConfigFile(path))[kind];
  if (!config) throw new UsageError(`${nameOfFile(path)} has no document of kind ${kind}`);
  return config;
}
