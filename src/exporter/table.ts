import { Failure } from '../api/failure.ts';
import { KEY_SPACE, keyPosition } from '../snapshot/hash.ts';
import { MAX_BUCKET_SHARDS, MAX_SHARD_BYTES } from '../snapshot/limits.ts';
import type { Bucket, FamilyIndex } from '../snapshot/manifest.ts';
import { type Blob, type Entry, entryOf, partition, writeShards } from '../snapshot/partition.ts';

/** One family's rows. A row may be added more than once, and stays until it is removed as often. */
export class Table {
  readonly #family: string;
  readonly #rows = new Map<string, string[]>();
  readonly #entries = new Map<string, Entry>();
  readonly #changedKeys = new Set<string>();
  #shardsByRange = new Map<string, Blob[]>();
  #built: { index: FamilyIndex; shards: Blob[] } | undefined;

  constructor(family: string) {
    this.#family = family;
  }

  add(key: string, row: string): void {
    if (!this.#rows.get(key)?.push(row)) this.#rows.set(key, [row]);
    this.#changedKeys.add(key);
  }

  remove(key: string, row: string): void {
    const rows = this.#rows.get(key) ?? [];
    rows.splice(rows.indexOf(row), 1);
    if (rows.length === 0) this.#rows.delete(key);
    this.#changedKeys.add(key);
  }

  /** Only the buckets that hold a changed key are written again. */
  build(): { index: FamilyIndex; shards: Blob[] } {
    if (this.#built && this.#changedKeys.size === 0) return this.#built;
    for (const key of this.#changedKeys) {
      const rows = this.#rows.get(key);
      if (rows) this.#entries.set(key, entryOf(key, [...new Set(rows)].sort()));
      else this.#entries.delete(key);
    }
    const changed = [...this.#changedKeys].map(keyPosition);
    const shardsByRange = new Map<string, Blob[]>();
    const buckets = partition({ start: 0, end: KEY_SPACE, entries: [...this.#entries.values()] }).map(
      ({ start, end, entries }): Bucket => {
        const earlier = this.#shardsByRange.get(`${start} ${end}`);
        const shards =
          earlier && !changed.some((at) => at >= start && at < end) ? earlier : writeShards(this.#family, entries);
        if (shards.length > MAX_BUCKET_SHARDS) {
          const limit = MAX_BUCKET_SHARDS * MAX_SHARD_BYTES;
          throw new Failure(
            `${entries[0]?.key} has over ${limit} bytes of ${this.#family} data: leave it out with a filter`,
          );
        }
        shardsByRange.set(`${start} ${end}`, shards);
        return [start, ...shards.map(({ hash }) => hash)];
      },
    );
    this.#changedKeys.clear();
    this.#shardsByRange = shardsByRange;
    this.#built = { index: { keys: this.#entries.size, buckets }, shards: [...shardsByRange.values()].flat() };
    return this.#built;
  }
}
