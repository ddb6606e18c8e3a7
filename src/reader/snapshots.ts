import { messageOf } from '../base/errors.ts';
import { KV_SPREAD_MS, type Stored } from '../snapshot/catalog.ts';
import type { Family } from '../snapshot/families/family.ts';
import {
  type Bucket,
  bucketIndexOf,
  bucketsOf,
  type Manifest,
  mergeShards,
  type Shard,
  shardsIn,
} from '../snapshot/manifest.ts';
import { BlobReader } from './blob-reader.ts';
import type { CatalogKeeper } from './catalog-keeper.ts';
import { LoadCache } from './load-cache.ts';
import type { Stores } from './stores.ts';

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
  readonly #blobs: BlobReader;
  readonly #cache: LoadCache;

  constructor(stores: Stores, keeper: CatalogKeeper) {
    this.#stores = stores;
    this.#blobs = new BlobReader(stores, keeper);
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
      const text = await this.#blobs.text(owner, hash, inKv);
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
      const texts = await Promise.all(hashes.map((hash) => this.#blobs.text(owner, hash, inKv(hash))));
      const heapBytes = texts.reduce((sum, text) => sum + HEAP_PER_BLOB + text.length * HEAP_PER_BYTE, 0);
      return { value: mergeShards(texts.map((text) => JSON.parse(text) as Shard<Row>)), heapBytes };
    });
  }
}
