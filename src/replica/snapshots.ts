// Reads the rows of one revision, from memory or else from whichever feed has them.

import { LRUCache } from 'lru-cache';
import { sleep, withTimeout } from '../base/clock.ts';
import { SingleFlight } from '../base/concurrency.ts';
import { messageOf } from '../base/errors.ts';
import { KV_SPREAD_MS, type Stored } from '../snapshot/catalog.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  contentHash,
  type Manifest,
  mergeShards,
  type Shard,
  shardsIn,
} from '../snapshot/manifest.ts';
import type { Family } from '../snapshot/rows.ts';
import type { CatalogKeeper } from './catalog-keeper.ts';
import { CHECKPOINTS_TIMEOUT_MS, type Feed, type ReplicaSetting } from './feed.ts';

const FEED_TIMEOUT_MS = 1000;
/** The feed is asked too once the checkpoints have taken this long, so that several slow reads fit in a query's deadline. */
const SLOW_CHECKPOINTS_MS = 250;

/** Reads a blob from the feed that should have it, and from the other if that fails or, for the checkpoints, is slow. */
async function readBlob(
  { clock, feed, checkpoints }: ReplicaSetting,
  { owner, hash, isCheckpointed }: { owner: string; hash: string; isCheckpointed: boolean },
  isFeedFailing: boolean,
): Promise<string> {
  const from = async (source: Feed, timeoutMs: number): Promise<string> => {
    const text = await withTimeout(clock, timeoutMs, source.blob(owner, hash, isCheckpointed)).catch(() => {
      throw new Error(`${source.name}: no answer`);
    });
    if (text === null) throw new Error(`${source.name}: not there`);
    if (contentHash(text) !== hash) throw new Error(`${source.name}: corrupt`);
    return text;
  };
  const fromFeed = (): Promise<string> => from(feed, FEED_TIMEOUT_MS);
  const fromCheckpoints = (): Promise<string> => from(checkpoints, CHECKPOINTS_TIMEOUT_MS);

  const areCheckpointsFirst = isCheckpointed || isFeedFailing;
  const first = areCheckpointsFirst ? fromCheckpoints() : fromFeed();
  try {
    return await (areCheckpointsFirst ? withTimeout(clock, SLOW_CHECKPOINTS_MS, first) : first);
  } catch {
    return Promise.any([first, areCheckpointsFirst ? fromFeed() : fromCheckpoints()]).catch(
      ({ errors }: AggregateError) => {
        throw new Error(errors.map(messageOf).join(', '));
      },
    );
  }
}

/** Parsed JSON takes up to about this many times its text; `bench/` measures the result. */
const HEAP_PER_BYTE = 3;
const HEAP_PER_BLOB = 600;
const MAX_HEAP_BYTES = 32 * 1024 * 1024;
/** A headless name reads from every cluster that has it, and all of those reads should be one round trip. */
const MAX_LOADS_IN_FLIGHT = 256;
const WAIT_FOR_ROOM_MS = 10;
const LOAD_DEADLINE_MS = 2500;

export class Unreadable extends Error {
  readonly owner: string;

  constructor(owner: string, cause: unknown) {
    super(messageOf(cause));
    this.owner = owner;
  }
}

/** Reads manifests and shards, and keeps them parsed within a budget of memory. */
export class Snapshots {
  readonly #setting: ReplicaSetting;
  readonly #keeper: CatalogKeeper;
  readonly #parsed = new LRUCache<string, object>({ maxSize: MAX_HEAP_BYTES });
  readonly #loads: SingleFlight<object>;

  constructor(setting: ReplicaSetting, keeper: CatalogKeeper) {
    this.#setting = setting;
    this.#keeper = keeper;
    this.#loads = new SingleFlight(setting.clock);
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
  async rows<Row>(owner: string, stored: Stored, family: Family, key: string): Promise<readonly Row[]> {
    const [bucket] = await this.#read<Row>(owner, stored, family, (buckets) => [buckets[bucketIndexOf(buckets, key)]]);
    return bucket?.get(key) ?? [];
  }

  /** A whole family in one revision. Rejects with `Unreadable`. */
  async family<Row>(owner: string, stored: Stored, family: Family<Row>): Promise<Map<string, Row[]>> {
    const buckets = await this.#read<Row>(owner, stored, family, (all) => all);
    return new Map(buckets.flatMap((bucket) => [...bucket]));
  }

  manifest(owner: string, hash: string, isCheckpointed: boolean): Promise<Manifest> {
    return this.#load(
      `manifest ${hash}`,
      owner,
      [hash],
      () => isCheckpointed,
      ([manifest]) => manifest as Manifest,
    );
  }

  async #read<Row>(
    owner: string,
    stored: Stored,
    { name: family }: Family,
    pick: (buckets: Bucket[]) => (Bucket | undefined)[],
  ): Promise<Map<string, Row[]>[]> {
    // Reading a key too early would make this location remember the miss.
    const spread = stored.checkpoints.find(({ at }) => this.#setting.clock.now() - at >= KV_SPREAD_MS)?.manifest;
    try {
      let manifest = this.#peek<Manifest>(`manifest ${stored.manifest}`);
      if (!manifest) {
        const older = spread && spread !== stored.manifest && this.manifest(owner, spread, true).catch(() => undefined);
        [manifest] = await Promise.all([this.manifest(owner, stored.manifest, spread === stored.manifest), older]);
      }
      const isCheckpointed = (hash: string): boolean =>
        bucketsOf(this.#peek<Manifest>(`manifest ${spread}`), family).some((bucket) => bucket.includes(hash));
      const filled = pick(bucketsOf(manifest, family))
        .map(shardsIn)
        .filter((hashes) => hashes.length > 0);
      return await Promise.all(filled.map((hashes) => this.#bucket<Row>(owner, hashes, isCheckpointed)));
    } catch (error) {
      throw new Unreadable(owner, error);
    }
  }

  #bucket<Row>(
    owner: string,
    hashes: string[],
    isCheckpointed: (hash: string) => boolean,
  ): Promise<Map<string, Row[]>> {
    return this.#load(hashes.join(), owner, hashes, isCheckpointed, (shards) => mergeShards(shards as Shard<Row>[]));
  }

  #peek<Value extends object>(key: string): Value | undefined {
    return this.#parsed.get(key) as Value | undefined;
  }

  /** Gives what `combine` makes of some parsed blobs. Only one request at a time loads them. */
  async #load<Value extends object>(
    key: string,
    owner: string,
    hashes: string[],
    isCheckpointed: (hash: string) => boolean,
    combine: (blobs: unknown[]) => Value,
  ): Promise<Value> {
    const { clock } = this.#setting;
    const deadline = clock.now() + LOAD_DEADLINE_MS;
    const mustWait = (): boolean => !this.#parsed.has(key) && this.#loads.size >= MAX_LOADS_IN_FLIGHT;
    while (mustWait() && clock.now() < deadline) await sleep(clock, WAIT_FOR_ROOM_MS);

    const run = async (): Promise<Value> => {
      const read = (hash: string): Promise<string> =>
        readBlob(this.#setting, { owner, hash, isCheckpointed: isCheckpointed(hash) }, this.#keeper.isFeedFailing);
      const texts = await Promise.all(hashes.map(read));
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
