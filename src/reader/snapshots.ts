import { withTimeout } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { blobKey, KV_SPREAD_MS, type Stored } from '../snapshot/catalog.ts';
import type { Family } from '../snapshot/families/family.ts';
import { contentHash } from '../snapshot/hash.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  type Manifest,
  mergeShards,
  type Shard,
  shardsIn,
} from '../snapshot/manifest.ts';
import type { CatalogKeeper } from './catalog-keeper.ts';
import { LoadCache } from './load-cache.ts';
import { KV_TIMEOUT_MS, type Stores } from './stores.ts';

const REGISTRY_TIMEOUT_MS = 1000;
/** The Registry is asked too once KV has taken this long, so that several slow reads still fit in a query's deadline. */
const SLOW_KV_MS = 250;
/** Parsed JSON takes up to about this many times its text; `bench/` measures the result. */
const HEAP_PER_BYTE = 3;
const HEAP_PER_BLOB = 600;

export class Unreadable extends Error {
  readonly owner: string;

  constructor(owner: string, cause: unknown) {
    super(messageOf(cause));
    this.owner = owner;
  }
}

/** Reads manifests and shards, from KV where it should have them and from the Registry otherwise. */
export class Snapshots {
  readonly #stores: Stores;
  readonly #keeper: CatalogKeeper;
  readonly #cache: LoadCache;

  constructor(stores: Stores, keeper: CatalogKeeper) {
    this.#stores = stores;
    this.#keeper = keeper;
    this.#cache = new LoadCache(stores.clock);
  }

  /** Gives a key's rows in one revision if they are in memory, and otherwise nothing. */
  peekRows<Row>({ manifest: hash }: Stored, family: Family, key: string): readonly Row[] | undefined {
    const manifest = this.#cache.peek<Manifest>(`manifest ${hash}`);
    if (!manifest) return undefined;
    const buckets = bucketsOf(manifest, family.name);
    const shards = shardsIn(buckets[bucketIndexOf(buckets, key)]);
    if (shards.length === 0) return [];
    const bucket = this.#cache.peek<Map<string, Row[]>>(shards.join());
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

  manifest(owner: string, hash: string, inKv: boolean): Promise<Manifest> {
    return this.#cache.get(`manifest ${hash}`, async () => {
      const text = await this.#text(owner, hash, inKv);
      return { value: JSON.parse(text) as Manifest, heapBytes: HEAP_PER_BLOB + text.length * HEAP_PER_BYTE };
    });
  }

  async #read<Row>(
    owner: string,
    stored: Stored,
    { name: family }: Family,
    pick: (buckets: Bucket[]) => (Bucket | undefined)[],
  ): Promise<Map<string, Row[]>[]> {
    // Reading a key too early would make this location remember the miss.
    const spread = stored.checkpoints.find(({ at }) => this.#stores.clock.now() - at >= KV_SPREAD_MS)?.manifest;
    try {
      let manifest = this.#cache.peek<Manifest>(`manifest ${stored.manifest}`);
      if (!manifest) {
        const older = spread && spread !== stored.manifest && this.manifest(owner, spread, true).catch(() => undefined);
        [manifest] = await Promise.all([this.manifest(owner, stored.manifest, spread === stored.manifest), older]);
      }
      const inKv = (hash: string): boolean =>
        bucketsOf(this.#cache.peek<Manifest>(`manifest ${spread}`), family).some((bucket) => bucket.includes(hash));
      const filled = pick(bucketsOf(manifest, family))
        .map(shardsIn)
        .filter((hashes) => hashes.length > 0);
      return await Promise.all(filled.map((hashes) => this.#bucket<Row>(owner, hashes, inKv)));
    } catch (error) {
      throw new Unreadable(owner, error);
    }
  }

  #bucket<Row>(owner: string, hashes: string[], inKv: (hash: string) => boolean): Promise<Map<string, Row[]>> {
    return this.#cache.get(hashes.join(), async () => {
      const texts = await Promise.all(hashes.map((hash) => this.#text(owner, hash, inKv(hash))));
      const heapBytes = texts.reduce((sum, text) => sum + HEAP_PER_BLOB + text.length * HEAP_PER_BYTE, 0);
      return { value: mergeShards(texts.map((text) => JSON.parse(text) as Shard<Row>)), heapBytes };
    });
  }

  /** Reads a blob from the store that should have it, and from the other if that fails or, for KV, is slow. */
  async #text(owner: string, hash: string, inKv: boolean): Promise<string> {
    const { clock, readKv } = this.#stores;
    const fromKv = (): Promise<string> =>
      checkedRead('KV', hash, withTimeout(clock, KV_TIMEOUT_MS, readKv(blobKey(owner, hash))));
    const fromRegistry = (): Promise<string> =>
      checkedRead(
        'Registry',
        hash,
        withTimeout(clock, REGISTRY_TIMEOUT_MS, this.#keeper.registry.read({ owner, hash })),
      );

    const isKvFirst = inKv || this.#keeper.registryIsFailing;
    const first = isKvFirst ? fromKv() : fromRegistry();
    try {
      return await (isKvFirst ? withTimeout(clock, SLOW_KV_MS, first) : first);
    } catch {
      return Promise.any([first, isKvFirst ? fromRegistry() : fromKv()]).catch(({ errors }: AggregateError) => {
        throw new Error(errors.map(messageOf).join(', '));
      });
    }
  }
}

/** Gives a blob's text if it matches its hash, and otherwise rejects with what was wrong at that store. */
async function checkedRead(store: string, hash: string, read: Promise<string | null>): Promise<string> {
  const text = await read.catch(() => {
    throw new Error(`${store}: no answer`);
  });
  if (text === null) throw new Error(`${store}: not there`);
  if (contentHash(text) !== hash) throw new Error(`${store}: corrupt`);
  return text;
}
