import { createHash } from 'node:crypto';

/** Synchronous, so that the Registry can hash inside a transaction. */
export function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}

/** The name of a shard or manifest: the first 128 bits of its SHA-256. */
export function contentHash(text: string): string {
  return sha256(text).slice(0, 32);
}

export const KEY_SPACE = 2 ** 32;

/** Where a key falls in the key space: FNV-1a, then MurmurHash3's finaliser to spread the high bits. */
export function keyPosition(key: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}
