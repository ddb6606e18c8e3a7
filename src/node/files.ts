import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { readLimited } from '../base/bounded-input.ts';
import { parseDocuments } from '../base/documents.ts';
import { Failure, messageOf, UsageError } from '../base/errors.ts';
import { type ConfigFile, mergeConfigs, type ParsedFile } from '../config/config-file.ts';

const SMALL_FILE_BYTES = 1024 * 1024;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission denied',
};

export function nameOfFile(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Yields the bytes of a file, or of stdin for `-`. */
export async function* chunksOf(path: string): AsyncGenerator<Buffer> {
  try {
    yield* path === '-' ? process.stdin : createReadStream(path);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    throw new Failure(`cannot read ${nameOfFile(path)}: ${CAUSES[code] ?? messageOf(error)}`);
  }
}

/** Reads a file, or stdin for `-`, as UTF-8 unless a byte order mark says otherwise, as PowerShell's does. */
export async function readText(path: string, limit = SMALL_FILE_BYTES): Promise<string> {
  const bytes = await readLimited(chunksOf(path), limit);
  if (!bytes) throw new Failure(`${nameOfFile(path)} is over the limit of ${limit} bytes`);
  return legacyHookDecode(bytes);
}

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
