// Reads the rows of one revision, from memory or else from wherever the replica keeps its blobs.

import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../base/concurrency.ts';
import { messageOf } from '../base/errors.ts';
import type { Clock } from '../base/time.ts';
import { sleep } from '../base/time.ts';
import { KV_SPREAD_MS, type Stored } from '../snapshot/catalog.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  type Manifest,
  mergeShards,
  type Shard,
  shardsIn,
} from '../snapshot/manifest.ts';
import type { Family } from '../snapshot/rows.ts';

/** Parsed JSON takes up to about this many times its text; `bench/` measures the result. */
const HEAP_PER_BYTE = 3;
const HEAP_PER_BLOB = 600;
const MAX_HEAP_BYTES = 32 * 1024 * 1024;
/** A headless name reads from every cluster that has it, and none of those reads should wait here. */
const MAX_LOADS_IN_FLIGHT = 256;
const WAIT_FOR_ROOM_MS = 10;
const LOAD_DEADLINE_MS = 2500;

export class Unreadable extends Error {
  readonly dataset: string;

  constructor(dataset: string, cause: unknown) {
    super(messageOf(cause));
    this.dataset = dataset;
  }
}

/** A manifest or a shard that a query needs. */
export interface WantedBlob {
  dataset: string;
  hash: string;
  /** A manifest has no family. */
  family?: string | undefined;
  /** Whether KV should have it by now. */
  isCheckpointed: boolean;
}

/** Gives a blob whose hash has been checked, or rejects. `readsAhead` counts the loads that are under way. */
export type ReadBlob = (wanted: WantedBlob, readsAhead: number) => Promise<string>;

/** Reads manifests and shards, and keeps them parsed within a budget of memory. */
export class Snapshots {
  readonly #clock: Clock;
  readonly #readBlob: ReadBlob;
  readonly #parsed = new LRUCache<string, object>({ maxSize: MAX_HEAP_BYTES });
  readonly #loads: SingleFlight<object>;

  constructor(clock: Clock, readBlob: ReadBlob, { sharesPromises = false } = {}) {
    this.#clock = clock;
    this.#readBlob = readBlob;
    this.#loads = new SingleFlight(clock, { sharesPromises });
  }

  /** Gives a key's rows in one revision if they are in memory, and otherwise nothing. */
  peekRows<Row>({ manifest: hash }: Stored, family: Family, key: string): readonly Row[] | undefined {
    const manifest = this.#peek<Manifest>(`manifest ${hash}`);
    if (!manifest) return undefined;
    const buckets = bucketsOf(manifest, family.name);
    const shards = shardsIn(buckets[bucketIndexOf(buckets, key)]);
    if (shards.length === 0) return [];
    const bucket = this.#peek<Map<string, Row[]>>(shards.join());
    return bucket && (bucket.get(key) ?? []);
  }

  /** A key's rows in one revision. Rejects with `Unreadable`. */
  async rows<Row>(dataset: string, stored: Stored, family: Family, key: string): Promise<readonly Row[]> {
    const [bucket] = await this.#read<Row>(dataset, stored, family, (buckets) => [
      buckets[bucketIndexOf(buckets, key)],
    ]);
    return bucket?.get(key) ?? [];
  }

  /** A whole family in one revision. Rejects with `Unreadable`. */
  async family<Row>(dataset: string, stored: Stored, family: Family<Row>): Promise<Map<string, Row[]>> {
    const buckets = await this.#read<Row>(dataset, stored, family, (all) => all);
    return new Map(buckets.flatMap((bucket) => [...bucket]));
  }

  manifest(dataset: string, hash: string, isCheckpointed: boolean): Promise<Manifest> {
    return this.#load(`manifest ${hash}`, [{ dataset, hash, isCheckpointed }], ([manifest]) => manifest as Manifest);
  }

  async #read<Row>(
    dataset: string,
    stored: Stored,
    { name: family }: Family,
    pick: (buckets: Bucket[]) => (Bucket | undefined)[],
  ): Promise<Map<string, Row[]>[]> {
    // Reading a key too early would make this location remember the miss.
    const spread = stored.checkpoints.find(({ at }) => this.#clock.now() - at >= KV_SPREAD_MS)?.manifest;
    try {
      let manifest = this.#peek<Manifest>(`manifest ${stored.manifest}`);
      if (!manifest) {
        const older =
          spread && spread !== stored.manifest && this.manifest(dataset, spread, true).catch(() => undefined);
        [manifest] = await Promise.all([this.manifest(dataset, stored.manifest, spread === stored.manifest), older]);
      }
      const isCheckpointed = (hash: string): boolean =>
        bucketsOf(this.#peek<Manifest>(`manifest ${spread}`), family).some((bucket) => bucket.includes(hash));
      const filled = pick(bucketsOf(manifest, family))
        .map(shardsIn)
        .filter((hashes) => hashes.length > 0);
      const bucketOf = (hashes: string[]): Promise<Map<string, Row[]>> => {
        const shards = hashes.map((hash) => ({ dataset, hash, family, isCheckpointed: isCheckpointed(hash) }));
        return this.#load(hashes.join(), shards, (parsed) => mergeShards(parsed as Shard<Row>[]));
      };
      return await Promise.all(filled.map(bucketOf));
    } catch (error) {
      throw new Unreadable(dataset, error);
    }
  }

  #peek<Value extends object>(key: string): Value | undefined {
    return this.#parsed.get(key) as Value | undefined;
  }

  /** Gives what `combine` makes of some parsed blobs. Only one request at a time loads them. */
  async #load<Value extends object>(
    key: string,
    blobs: WantedBlob[],
    combine: (parsed: unknown[]) => Value,
  ): Promise<Value> {
    const clock = this.#clock;
    const deadline = clock.now() + LOAD_DEADLINE_MS;
    const mustWait = (): boolean => !this.#parsed.has(key) && this.#loads.size >= MAX_LOADS_IN_FLIGHT;
    while (mustWait() && clock.now() < deadline) await sleep(clock, WAIT_FOR_ROOM_MS);

    const run = async (): Promise<Value> => {
      const readsAhead = this.#loads.size;
      const texts = await Promise.all(blobs.map((blob) => this.#readBlob(blob, readsAhead)));
      const value = combine(texts.map((text) => JSON.parse(text)));
      const heapBytes = texts.reduce((sum, text) => sum + HEAP_PER_BLOB + text.length * HEAP_PER_BYTE, 0);
      this.#parsed.set(key, value, { size: Math.min(heapBytes, MAX_HEAP_BYTES) });
      return value;
    };
    const value = this.#peek(key) ?? (await this.#loads.share(key, { deadline, run }));
    if (!value) throw new Error('too many reads are waiting');
    return value as Value;
  }
}
