import { PUSH_FORMAT } from './formats.ts';
import { contentHash, keyPosition } from './hash.ts';
import { MAX_SHARD_BYTES, TARGET_SHARD_BYTES } from './limits.ts';

/** One key with its rows, each as JSON. Every key and row is ASCII, so a length is a size in bytes. */
export interface ShardEntry {
  key: string;
  position: number;
  rows: string[];
  bytes: number;
}

export interface Range {
  start: number;
  end: number;
  entries: ShardEntry[];
}

export interface Blob {
  hash: string;
  text: string;
}

/** Room for a shard's envelope and for one more key. */
const ENVELOPE_BYTES = 256;

export function shardEntryOf(key: string, rows: string[]): ShardEntry {
  const bytes = rows.reduce((sum, row) => sum + row.length + 1, key.length + 7);
  return { key, position: keyPosition(key), rows, bytes };
}

export function blobOf(text: string): Blob {
  return { hash: contentHash(text), text };
}

/**
 * Halves a range of the key space until each part is small enough. The result depends on the content alone, and
 * a change disturbs only its own part: with a fixed count of buckets, crossing a threshold would rewrite them all.
 */
export function partition(range: Range): Range[] {
  const { start, end, entries } = range;
  const bytes = entries.reduce((sum, entry) => sum + entry.bytes, 0);
  if (bytes <= TARGET_SHARD_BYTES || entries.length === 1 || end - start === 1) return [range];
  const middle = (start + end) / 2;
  return [
    ...partition({ start, end: middle, entries: entries.filter(({ position }) => position < middle) }),
    ...partition({ start: middle, end, entries: entries.filter(({ position }) => position >= middle) }),
  ];
}

/** Writes one bucket's entries as shards: none if it is empty, several if one key outgrows a shard. */
export function writeShards(family: string, entries: ShardEntry[]): Blob[] {
  const shards: string[][] = [];
  let room = 0;
  for (const { key, rows } of entries.toSorted((a, b) => (a.key < b.key ? -1 : 1))) {
    for (let from = 0, to = 0; from < rows.length; from = to) {
      if ((rows[from] as string).length + key.length + 8 > room) {
        shards.push([]);
        room = MAX_SHARD_BYTES - ENVELOPE_BYTES;
      }
      room -= key.length + 7;
      do room -= (rows[to++] as string).length + 1;
      while (to < rows.length && (rows[to] as string).length < room);
      shards.at(-1)?.push(`["${key}",[${rows.slice(from, to).join(',')}]]`);
    }
  }
  return shards.map((parts) => blobOf(`{"format":${PUSH_FORMAT},"family":"${family}","entries":[${parts.join(',')}]}`));
}
