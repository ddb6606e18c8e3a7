// Reads the rows of one revision, from memory or else from whichever feed has them.

import { LRUCache } from 'lru-cache';
import { SingleFlight } from '../base/concurrency.ts';
import { messageOf } from '../base/errors.ts';
import { sleep, withTimeout } from '../base/time.ts';
import { type Catalog, FLEET, KV_SPREAD_MS, type Stored } from '../snapshot/catalog.ts';
import { FAMILIES } from '../snapshot/families/index.ts';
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

/** Cloudflare runs this many of a request's reads at once, and the rest wait their turn. */
const READS_AT_ONCE = 6;
/** Each turn that a read may have to wait for adds this much to the time that it is given. */
const TURN_MS = 100;

/** Reads a blob from the feed that should have it, and from the other if that fails or, for the checkpoints, is slow. */
async function readBlob(
  { clock, feed, checkpoints }: ReplicaSetting,
  { dataset, hash, isCheckpointed }: { dataset: string; hash: string; isCheckpointed: boolean },
  { isFeedFailing, readsAhead }: { isFeedFailing: boolean; readsAhead: number },
): Promise<string> {
  // A read that only waits for its turn is not slow, and asking the other feed too would double the queue.
  const queuedMs = Math.floor(readsAhead / READS_AT_ONCE) * TURN_MS;
  const from = async (source: Feed, timeoutMs: number): Promise<string> => {
    const text = await withTimeout(clock, timeoutMs, source.blob(dataset, hash, isCheckpointed)).catch(() => {
      throw new Error(`${source.name}: no answer`);
    });
    if (text === null) throw new Error(`${source.name}: not there`);
    if (contentHash(text) !== hash) throw new Error(`${source.name}: corrupt`);
    return text;
  };
  const fromFeed = (): Promise<string> => from(feed, queuedMs + FEED_TIMEOUT_MS);
  const fromCheckpoints = (): Promise<string> => from(checkpoints, queuedMs + CHECKPOINTS_TIMEOUT_MS);

  const areCheckpointsFirst = isCheckpointed || isFeedFailing;
  const first = areCheckpointsFirst ? fromCheckpoints() : fromFeed();
  try {
    return await (areCheckpointsFirst ? withTimeout(clock, queuedMs + SLOW_CHECKPOINTS_MS, first) : first);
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
    return this.#load(
      `manifest ${hash}`,
      dataset,
      [hash],
      () => isCheckpointed,
      ([manifest]) => manifest as Manifest,
    );
  }

  async #read<Row>(
    dataset: string,
    stored: Stored,
    { name: family }: Family,
    pick: (buckets: Bucket[]) => (Bucket | undefined)[],
  ): Promise<Map<string, Row[]>[]> {
    // Reading a key too early would make this location remember the miss.
    const spread = stored.checkpoints.find(({ at }) => this.#setting.clock.now() - at >= KV_SPREAD_MS)?.manifest;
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
      return await Promise.all(filled.map((hashes) => this.#bucket<Row>(dataset, hashes, isCheckpointed)));
    } catch (error) {
      throw new Unreadable(dataset, error);
    }
  }

  #bucket<Row>(
    dataset: string,
    hashes: string[],
    isCheckpointed: (hash: string) => boolean,
  ): Promise<Map<string, Row[]>> {
    return this.#load(hashes.join(), dataset, hashes, isCheckpointed, (shards) => mergeShards(shards as Shard<Row>[]));
  }

  #peek<Value extends object>(key: string): Value | undefined {
    return this.#parsed.get(key) as Value | undefined;
  }

  /** Gives what `combine` makes of some parsed blobs. Only one request at a time loads them. */
  async #load<Value extends object>(
    key: string,
    dataset: string,
    hashes: string[],
    isCheckpointed: (hash: string) => boolean,
    combine: (blobs: unknown[]) => Value,
  ): Promise<Value> {
    const { clock } = this.#setting;
    const deadline = clock.now() + LOAD_DEADLINE_MS;
    const mustWait = (): boolean => !this.#parsed.has(key) && this.#loads.size >= MAX_LOADS_IN_FLIGHT;
    while (mustWait() && clock.now() < deadline) await sleep(clock, WAIT_FOR_ROOM_MS);

    const run = async (): Promise<Value> => {
      const traffic = { isFeedFailing: this.#keeper.isFeedFailing, readsAhead: this.#loads.size };
      const read = (hash: string): Promise<string> =>
        readBlob(this.#setting, { dataset, hash, isCheckpointed: isCheckpointed(hash) }, traffic);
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

/** More shards than this would not fit in memory, and would only push out those that queries use. */
const MAX_SHARDS = 1024;

/**
 * Reads shards before any query needs them. Servers that share a bucket may lose the Registry and KV with one machine,
 * and until another takes over, only what is in memory can answer.
 */
export class ReadAhead {
  readonly #snapshots: Snapshots;
  /** Each revision is read once. This holds the number of shards in those that have been, by manifest. */
  #shardCounts = new Map<string, number>();

  constructor(snapshots: Snapshots) {
    this.#snapshots = snapshots;
  }

  async read({ clusters, fleet }: Catalog): Promise<void> {
    const datasets = clusters.map((cluster): [string, Stored] => [cluster.id, cluster]);
    if (fleet) datasets.unshift([FLEET, fleet]);
    const counts = new Map<string, number>();
    let room = MAX_SHARDS;
    for (const [dataset, stored] of datasets) {
      const count =
        this.#shardCounts.get(stored.manifest) ??
        (await this.#readRevision(dataset, stored, room).catch(() => undefined));
      // A revision that could not be read is tried again next time.
      if (count === undefined) continue;
      counts.set(stored.manifest, count);
      room -= count;
    }
    this.#shardCounts = counts;
  }

  /** Gives the number of shards read, which is none if they would not fit. */
  async #readRevision(dataset: string, stored: Stored, room: number): Promise<number> {
    const manifest = await this.#snapshots.manifest(dataset, stored.manifest, false);
    const count = FAMILIES.flatMap(({ name }) => bucketsOf(manifest, name).flatMap(shardsIn)).length;
    if (count > room) return 0;
    for (const family of FAMILIES) await this.#snapshots.family(dataset, stored, family);
    return count;
  }
}
