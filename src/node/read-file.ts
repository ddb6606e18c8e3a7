import { createReadStream } from 'node:fs';
import { Failure, messageOf } from '../base/errors.ts';
import { readLimited } from '../base/read-limited.ts';

export const SMALL_FILE_BYTES = 1024 * 1024;

const CAUSES: Readonly<Record<string, string>> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder, not a file',
  EACCES: 'permission denied',
};

export function nameOfFile(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** Reads a file, or stdin for `-`, as UTF-8 or, as PowerShell writes it, UTF-16. */
export async function readText(path: string, limit = SMALL_FILE_BYTES): Promise<string> {
  const bytes = await readLimited(path === '-' ? process.stdin : createReadStream(path), limit).catch((error) => {
    throw new Failure(`cannot read ${nameOfFile(path)}: ${CAUSES[error.code] ?? messageOf(error)}`);
  });
  if (!bytes) throw new Failure(`${nameOfFile(path)} is over the limit of ${limit} bytes`);
  const isLittle = bytes[0] === 0xff || (bytes[0] !== 0 && bytes[1] === 0);
  const isBig = bytes[0] === 0xfe || bytes[0] === 0;
  return new TextDecoder(isLittle ? 'utf-16le' : isBig ? 'utf-16be' : 'utf-8').decode(bytes);
}
