import { parseDocuments } from '../base/documents.ts';
import { messageOf, UsageError } from '../base/errors.ts';
import type { ConfigFile } from '../config/config-file.ts';
import { configsIn } from '../config/config-file.ts';
import { nameOfFile, readText } from './read-file.ts';

/** Rethrows a failure to read a file that the command line names as a setting, since the usage is then wrong. */
export function asUsageError(error: unknown): never {
  throw new UsageError(messageOf(error));
}

export async function readConfigFile(path: string): Promise<ConfigFile> {
  const file = nameOfFile(path);
  const documents = await readText(path)
    .then((text) => parseDocuments(text, file))
    .catch(asUsageError);
  return configsIn(documents, file);
}

export async function readConfigOfKind<Kind extends keyof ConfigFile>(
  path: string,
  kind: Kind,
): Promise<NonNullable<ConfigFile[Kind]>> {
  const config = (await readConfigFile(path))[kind];
  if (!config) throw new UsageError(`${nameOfFile(path)} has no document of kind ${kind}`);
  return config;
}
