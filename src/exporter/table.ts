import { Failure } from '../base/errors.ts';
import { KEY_SPACE, keyPosition } from '../snapshot/hash.ts';
import { MAX_BUCKET_SHARDS, MAX_SHARD_BYTES } from '../snapshot/limits.ts';
import type { Bucket, FamilyIndex } from '../snapshot/manifest.ts';
import { type Blob, partition, type ShardEntry, shardEntryOf, writeShards } from '../snapshot/partition.ts';

/** One family's rows. A row may be added more than once, and stays until it is removed as often. */
export class Table {
  readonly #family: string;
  readonly #rows = new Map<string, string[]>();
  readonly #entries = new Map<string, ShardEntry>();
  readonly #touchedKeys = new Set<string>();
  readonly #changedKeys = new Set<string>();
  #shardsByRange = new Map<string, Blob[]>();
  #built: { index: FamilyIndex; shards: Blob[] } | undefined;

  constructor(family: string) {
    this.#family = family;
  }

  add(key: string, row: string): void {
    if (!this.#rows.get(key)?.push(row)) this.#rows.set(key, [row]);
    this.#touchedKeys.add(key);
  }

  remove(key: string, row: string): void {
    const rows = this.#rows.get(key) ?? [];
    rows.splice(rows.indexOf(row), 1);
    if (rows.length === 0) this.#rows.delete(key);
    this.#touchedKeys.add(key);
  }

  /** Only the buckets that hold a changed key are written again. */
  build(): { index: FamilyIndex; shards: Blob[] } {
    for (const key of this.#touchedKeys) this.#refresh(key);
    this.#touchedKeys.clear();
    if (this.#built && this.#changedKeys.size === 0) return this.#built;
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

  /** Rows that were removed and added again leave their key unchanged. */
  #refresh(key: string): void {
    const rows = [...new Set(this.#rows.get(key))].sort();
    const before = this.#entries.get(key)?.rows ?? [];
    if (rows.length === before.length && rows.every((row, at) => row === before[at])) return;
    if (rows.length > 0) this.#entries.set(key, shardEntryOf(key, rows));
    else this.#entries.delete(key);
    this.#changedKeys.add(key);
  }
}
