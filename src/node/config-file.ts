import { parseDocuments } from '../base/documents.ts';
import { messageOf, UsageError } from '../base/errors.ts';
import type { ConfigFile } from '../config/config-file.ts';
import { mergeConfigs, type ParsedFile } from '../config/merge.ts';
import { nameOfFile, readText } from './read-file.ts';

/** Rethrows a failure to read a file that the command line names as a setting, since the usage is then wrong. */
export function asUsageError(error: unknown): never {
  throw new UsageError(messageOf(error));
}

async function parseFile(path: string): Promise<ParsedFile> {
  const name = nameOfFile(path);
  const documents = await readText(path)
    .then((text) => parseDocuments(text, name))
    .catch(asUsageError);
  return { name, documents };
}

export async function readConfigFiles(paths: string[]): Promise<ConfigFile> {
  if (paths.indexOf('-') !== paths.lastIndexOf('-'))
    throw new UsageError('standard input can be read once: give one -');
  const files: ParsedFile[] = [];
  for (const path of paths) files.push(await parseFile(path));
  return mergeConfigs(files);
}

export async function readConfigOfKind<Kind extends keyof ConfigFile>(
  paths: string[],
  kind: Kind,
): Promise<NonNullable<ConfigFile[Kind]>> {
  const config = (await readConfigFiles(paths))[kind];
  if (!config) throw new UsageError(`${paths.map(nameOfFile).join(' + ')} has no document of kind ${kind}`);
  return config;
}
