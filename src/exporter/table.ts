import { Failure } from '../base/errors.ts';
import { unique } from '../base/lists.ts';
import { KEY_SPACE, keyPosition } from '../snapshot/hash.ts';
import { MAX_BUCKET_SHARDS, MAX_SHARD_BYTES } from '../snapshot/limits.ts';
import type { Bucket, FamilyIndex } from '../snapshot/manifest.ts';
import {
  type Blob,
  type FilledRange,
  partition,
  type ShardEntry,
  shardEntryOf,
  writeShards,
} from '../snapshot/partition.ts';
import { MultiMap } from './multi-map.ts';

interface BuiltTable {
  index: FamilyIndex;
  shards: Blob[];
}

/** One family's rows, each as JSON. A row may be added more than once, and stays until it is removed as often. */
export class Table {
  readonly #family: string;
  readonly #rows = new MultiMap<string>();
  /** These keys have had a row added or removed since the last build. */
  readonly #touchedKeys = new Set<string>();
  /** Each key's distinct rows are here in order, as a shard has them. */
  readonly #entries = new Map<string, ShardEntry>();
  /** These keys have an entry that is not yet in a shard. They outlast a build that fails. */
  readonly #changedKeys = new Set<string>();
  #shardsByRange = new Map<string, Blob[]>();
  #built: BuiltTable | undefined;

  constructor(family: string) {
    this.#family = family;
  }

  add(key: string, row: string): void {
    this.#rows.add(key, row);
    this.#touchedKeys.add(key);
  }

  remove(key: string, row: string): void {
    this.#rows.remove(key, row);
    this.#touchedKeys.add(key);
  }

  /** Cuts the rows into shards. Only the buckets that have a changed key are written again. */
  build(): BuiltTable {
    for (const key of this.#touchedKeys) this.#refreshEntry(key);
    this.#touchedKeys.clear();
    if (this.#built && this.#changedKeys.size === 0) return this.#built;

    const changedPositions = [...this.#changedKeys].map(keyPosition);
    const shardsByRange = new Map<string, Blob[]>();
    const buckets: Bucket[] = [];
    for (const range of partition({ start: 0, end: KEY_SPACE, entries: [...this.#entries.values()] })) {
      const rangeId = `${range.start} ${range.end}`;
      const hasChanged = changedPositions.some((position) => position >= range.start && position < range.end);
      const reusable = hasChanged ? undefined : this.#shardsByRange.get(rangeId);
      const shards = reusable ?? this.#writeBucket(range);
      shardsByRange.set(rangeId, shards);
      buckets.push([range.start, ...shards.map(({ hash }) => hash)]);
    }
    this.#changedKeys.clear();
    this.#shardsByRange = shardsByRange;
    this.#built = { index: { keys: this.#entries.size, buckets }, shards: [...shardsByRange.values()].flat() };
    return this.#built;
  }

  #writeBucket({ entries }: FilledRange): Blob[] {
    const shards = writeShards(this.#family, entries);
    if (shards.length <= MAX_BUCKET_SHARDS) return shards;
    // A bucket grows this large only when it has one key, and so cannot be split.
    const limit = MAX_BUCKET_SHARDS * MAX_SHARD_BYTES;
    throw new Failure(`${entries[0]?.key} has over ${limit} bytes of ${this.#family} data: leave it out with a filter`);
  }

  /** Rows that were removed and added again leave their key unchanged. */
  #refreshEntry(key: string): void {
    const rows = unique(this.#rows.get(key)).sort();
    const before = this.#entries.get(key)?.rows ?? [];
    if (rows.length === before.length && rows.every((row, at) => row === before[at])) return;
    if (rows.length > 0) this.#entries.set(key, shardEntryOf(key, rows));
    else this.#entries.delete(key);
    this.#changedKeys.add(key);
  }
}
