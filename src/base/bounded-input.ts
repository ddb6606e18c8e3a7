// Limits the size and the depth of what is read from others.

import { Buffer } from 'node:buffer';

/** Reads a stream to its end, or gives nothing as soon as it passes `limit` bytes. */
export async function readLimited(
  stream: AsyncIterable<Uint8Array> | null,
  limit: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream ?? []) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Parsers and validators recurse, so depth must have an end. Real documents reach about 20 levels. */
export const MAX_NESTING = 100;

/** Calls `visit` after each bracket of a JSON text that is not in a string, until it returns true. */
export function scanBrackets(text: string, visit: (depth: number, at: number) => boolean): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (inString) {
      if (character === '\\') at++;
      else if (character === '"') inString = false;
    } else if (character === '"') {
      inString = true;
    } else if (character === '{' || character === '[') {
      depth++;
      if (visit(depth, at)) return true;
    } else if (character === '}' || character === ']') {
      depth--;
      if (visit(depth, at)) return true;
    }
  }
  return false;
}

export function nestsTooDeeply(json: string): boolean {
  return scanBrackets(json, (depth) => depth > MAX_NESTING);
}
