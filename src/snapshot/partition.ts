import { compareText } from '../base/lists.ts';
import { PUSH_FORMAT } from './formats.ts';
import { MAX_SHARD_BYTES, TARGET_SHARD_BYTES } from './limits.ts';
import type { Bucket } from './manifest.ts';
import { contentHash, type KeyRange, keyPosition } from './manifest.ts';

/** One key with its rows, each as JSON. Every key and row is ASCII, so a length is a size in bytes. */
export interface ShardEntry {
  key: string;
  position: number;
  rows: string[];
  bytes: number;
}

interface FilledRange extends KeyRange {
  entries: ShardEntry[];
}

export interface Blob {
  hash: string;
  text: string;
}

/** A shard leaves this much room for its envelope and for one more key. */
const ENVELOPE_BYTES = 256;
/** The brackets, quotes and commas that go around a key and its rows. */
const ENTRY_PUNCTUATION_BYTES = 7;

export function bytesOfKey(key: string): number {
  return key.length + ENTRY_PUNCTUATION_BYTES;
}

export function bytesOfRow(row: string): number {
  return row.length + ','.length;
}

export function shardEntryOf(key: string, rows: string[]): ShardEntry {
  const bytes = rows.reduce((sum, row) => sum + bytesOfRow(row), bytesOfKey(key));
  return { key, position: keyPosition(key), rows, bytes };
}

export function blobOf(text: string): Blob {
  return { hash: contentHash(text), text };
}

/**
 * Halves a range of the key space until each part is small enough. The result depends on the content alone, and
 * a change disturbs only its own part: with a fixed count of buckets, crossing a threshold would rewrite them all.
 */
export function partition(range: FilledRange): FilledRange[] {
  const { start, end, entries } = range;
  if (isSmallEnough(entries) || entries.length === 1 || end - start === 1) return [range];
  const middle = Math.floor((start + end) / 2);
  const lower = partition({ start, end: middle, entries: entries.filter(({ position }) => position < middle) });
  const upper = partition({ start: middle, end, entries: entries.filter(({ position }) => position >= middle) });
  return joinWhereSmall(lower, upper);
}

function isSmallEnough(entries: ShardEntry[]): boolean {
  return entries.reduce((sum, entry) => sum + entry.bytes, 0) <= TARGET_SHARD_BYTES;
}

/** Keys that were chosen to lie close together would otherwise leave a tiny bucket behind at every halving. */
function joinWhereSmall(lower: FilledRange[], upper: FilledRange[]): FilledRange[] {
  const last = lower.at(-1) as FilledRange;
  const first = upper[0] as FilledRange;
  const joined = { start: last.start, end: first.end, entries: last.entries.concat(first.entries) };
  return isSmallEnough(joined.entries) ? [...lower.slice(0, -1), joined, ...upper.slice(1)] : [...lower, ...upper];
}

/** Writes one bucket's entries as shards. An empty bucket gives none, and a key that outgrows a shard gives several. */
export function writeShards(family: string, entries: ShardEntry[]): Blob[] {
  const shards: Map<string, string[]>[] = [];
  let shard = new Map<string, string[]>();
  let room = 0;
  for (const { key, rows } of entries.toSorted((a, b) => compareText(a.key, b.key))) {
    for (const row of rows) {
      if (bytesOfRow(row) + (shard.has(key) ? 0 : bytesOfKey(key)) > room) {
        shard = new Map();
        shards.push(shard);
        room = MAX_SHARD_BYTES - ENVELOPE_BYTES;
      }
      if (!shard.has(key)) {
        shard.set(key, []);
        room -= bytesOfKey(key);
      }
      shard.get(key)?.push(row);
      room -= bytesOfRow(row);
    }
  }
  return shards.map((rowsByKey) => blobOf(shardText(family, rowsByKey)));
}

/** Writes the keys of one range as buckets, and hands each shard to `store` with the entries of its bucket. */
export function writeBuckets(
  family: string,
  range: KeyRange,
  rowsByKey: ReadonlyMap<string, unknown[]>,
  store: (shard: Blob, entries: ShardEntry[]) => void,
): Bucket[] {
  const asJson = (rows: unknown[]): string[] => rows.map((row) => JSON.stringify(row));
  const entries = [...rowsByKey].map(([key, rows]) => shardEntryOf(key, asJson(rows)));
  return partition({ ...range, entries }).map((part) => {
    const shards = writeShards(family, part.entries);
    for (const shard of shards) store(shard, part.entries);
    return [part.start, ...shards.map(({ hash }) => hash)];
  });
}

/** The rows are JSON already, so joining them is much cheaper than parsing and writing them again. */
function shardText(family: string, rowsByKey: Map<string, string[]>): string {
  const entries = [...rowsByKey].map(([key, rows]) => `["${key}",[${rows.join(',')}]]`);
  return `{"format":${PUSH_FORMAT},"family":"${family}","entries":[${entries.join(',')}]}`;
}
