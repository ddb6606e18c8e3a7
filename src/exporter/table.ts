import { MultiMap, unique } from '../base/lists.ts';
import { MAX_BUCKET_SHARDS, MAX_SHARD_BYTES } from '../snapshot/limits.ts';
import { type FamilyIndex, KEY_SPACE, keyPosition } from '../snapshot/manifest.ts';
import { type Blob, partition, type ShardEntry, shardEntryOf, writeShards } from '../snapshot/partition.ts';
import type { Warning } from '../snapshot/warnings.ts';
import { type EmittedRow, inMebibytes, leftOutWarnings, rowsNotIn, rowsThatFit } from './overflow.ts';

/** A shorter list is quick to search, so its rows are removed at once. */
const LONG_LIST = 256;

function isSameRow(a: EmittedRow, b: EmittedRow): boolean {
  return a.objectKey === b.objectKey && a.kind === b.kind && a.json === b.json;
}

/**
 * Keeps rows by key. One key can have a row from every Ingress in the cluster, as the parent of their hostnames does,
 * and all of them are replaced when their controller goes down. So removals from a long list wait, and go in one pass.
 */
class RowLists {
  readonly #rows = new MultiMap<EmittedRow>();
  readonly #removals = new MultiMap<EmittedRow>();

  add(row: EmittedRow): void {
    this.#rows.add(row.key, row);
  }

  remove(row: EmittedRow): void {
    const { length } = this.#rows.get(row.key);
    if (length < LONG_LIST) {
      this.#rows.removeFirst(row.key, (stored) => isSameRow(stored, row));
      return;
    }
    this.#removals.add(row.key, row);
    if (this.#removals.get(row.key).length > length / 2) this.#applyRemovals(row.key);
  }

  get(key: string): readonly EmittedRow[] {
    this.#applyRemovals(key);
    return this.#rows.get(key);
  }

  all(): EmittedRow[] {
    return [...this.#rows.entries()].flatMap(([key]) => this.get(key));
  }

  #applyRemovals(key: string): void {
    const removals = this.#removals.take(key);
    if (removals.length === 0) return;
    const byObject = Map.groupBy(removals, ({ objectKey }) => objectKey);
    for (const stored of this.#rows.take(key)) {
      const candidates = byObject.get(stored.objectKey) ?? [];
      const at = candidates.findIndex((removal) => isSameRow(stored, removal));
      if (at >= 0) candidates.splice(at, 1);
      else this.add(stored);
    }
  }
}

const MAX_BUCKET_BYTES = MAX_BUCKET_SHARDS * MAX_SHARD_BYTES;

interface Written {
  shards: Blob[];
  /** These name the objects whose rows did not fit in their bucket. */
  warnings: Warning[];
}

interface BuiltTable extends Written {
  index: FamilyIndex;
}

interface WrittenBucket extends Written {
  keys: number;
}

/** One family's rows. A row may be added more than once, and stays until it is removed as often. */
export class Table {
  readonly #family: string;
  readonly #rows = new RowLists();
  /** These rows are passed over, because their namespace or the cluster has too many. */
  #leftOut = new Set<EmittedRow>();
  /** These keys have had a row added or removed since the last build. */
  readonly #touchedKeys = new Set<string>();
  /** Each key's distinct rows are here in order, as a shard has them. */
  readonly #entries = new Map<string, ShardEntry>();
  #bucketsByRange = new Map<string, WrittenBucket>();
  #built: BuiltTable | undefined;

  constructor(family: string) {
    this.#family = family;
  }

  add(row: EmittedRow): void {
    this.#rows.add(row);
    this.#touchedKeys.add(row.key);
  }

  remove(row: EmittedRow): void {
    this.#rows.remove(row);
    this.#touchedKeys.add(row.key);
  }

  allRows(): EmittedRow[] {
    return this.#rows.all();
  }

  /** Passes over these rows from now on, in place of those that were left out before. */
  leaveOut(rows: EmittedRow[]): void {
    for (const { key } of [...this.#leftOut, ...rows]) this.#touchedKeys.add(key);
    this.#leftOut = new Set(rows);
  }

  /** Cuts the rows into shards. Only the buckets that have a changed key are written again. */
  build(): BuiltTable {
    const changedKeys = [...this.#touchedKeys].filter((key) => this.#refreshEntry(key));
    this.#touchedKeys.clear();
    if (this.#built?.warnings.length === 0 && changedKeys.length === 0) return this.#built;

    const changedPositions = changedKeys.map(keyPosition);
    const bucketsByRange = new Map<string, WrittenBucket>();
    const index: FamilyIndex = { keys: 0, buckets: [] };
    for (const range of partition({ start: 0, end: KEY_SPACE, entries: [...this.#entries.values()] })) {
      const rangeId = `${range.start} ${range.end}`;
      const hasChanged = changedPositions.some((position) => position >= range.start && position < range.end);
      const before = this.#bucketsByRange.get(rangeId);
      // What an overfull bucket keeps depends on who emitted each row, which its entries do not show.
      const isReusable = before?.warnings.length === 0 && !hasChanged;
      const bucket = isReusable ? before : this.#writeBucket(range.entries);
      bucketsByRange.set(rangeId, bucket);
      index.keys += bucket.keys;
      index.buckets.push([range.start, ...bucket.shards.map(({ hash }) => hash)]);
    }
    this.#bucketsByRange = bucketsByRange;
    const buckets = [...bucketsByRange.values()];
    this.#built = {
      index,
      shards: buckets.flatMap(({ shards }) => shards),
      warnings: buckets.flatMap(({ warnings }) => warnings),
    };
    return this.#built;
  }

  #writeBucket(entries: ShardEntry[]): WrittenBucket {
    const shards = writeShards(this.#family, entries);
    if (shards.length <= MAX_BUCKET_SHARDS) return { keys: entries.length, shards, warnings: [] };
    return this.#writeWhatFits(entries.flatMap(({ key }) => this.#rowsOf(key)));
  }

  /** A bucket overflows only when all its keys have one position, so that it cannot be split. */
  #writeWhatFits(rows: EmittedRow[]): WrittenBucket {
    // Large rows leave gaps at the ends of shards, so the first budget may still be too much.
    for (let budget = MAX_BUCKET_BYTES - MAX_SHARD_BYTES; ; budget -= MAX_SHARD_BYTES) {
      const kept = rowsThatFit(rows, budget);
      const byKey = Map.groupBy(kept, ({ key }) => key);
      const entries = [...byKey].map(([key, ofKey]) => shardEntryOf(key, distinctJson(ofKey)));
      const shards = writeShards(this.#family, entries);
      if (shards.length > MAX_BUCKET_SHARDS) continue;
      const cause = `one name or block of addresses may hold only ${inMebibytes(MAX_BUCKET_BYTES)}`;
      return { keys: entries.length, shards, warnings: leftOutWarnings(rowsNotIn(kept, rows), cause) };
    }
  }

  #rowsOf(key: string): EmittedRow[] {
    return this.#rows.get(key).filter((row) => !this.#leftOut.has(row));
  }

  /** Says whether the entry has changed. Rows that were removed and added again leave it as it was. */
  #refreshEntry(key: string): boolean {
    const rows = distinctJson(this.#rowsOf(key));
    const before = this.#entries.get(key)?.rows ?? [];
    if (rows.length === before.length && rows.every((row, at) => row === before[at])) return false;
    if (rows.length > 0) this.#entries.set(key, shardEntryOf(key, rows));
    else this.#entries.delete(key);
    return true;
  }
}

function distinctJson(rows: EmittedRow[]): string[] {
  return unique(rows.map(({ json }) => json)).sort();
}
