import { withTimeout } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { blobKey } from '../snapshot/catalog.ts';
import { contentHash } from '../snapshot/hash.ts';
import type { CatalogKeeper } from './catalog-keeper.ts';
import { KV_TIMEOUT_MS, SHORTEST_KV_CACHE_SECONDS, type Stores } from './stores.ts';

const REGISTRY_TIMEOUT_MS = 1000;
/** The Registry is asked too once KV has taken this long, so that several slow reads still fit in a query's deadline. */
const SLOW_KV_MS = 250;
const NEAR_CACHE_TIMEOUT_MS = 50;
/** A blob never changes, so a location may keep it for a day. */
const BLOB_CACHE_SECONDS = 86_400;

/** Reads the text of a blob from whichever store has it, and checks it against its hash. */
export class BlobReader {
  readonly #stores: Stores;
  readonly #keeper: CatalogKeeper;

  constructor(stores: Stores, keeper: CatalogKeeper) {
    this.#stores = stores;
    this.#keeper = keeper;
  }

  /** `inKv` says whether KV should have the blob by now. A blob that it lacks is shared through the near cache. */
  async text(owner: string, hash: string, inKv: boolean): Promise<string> {
    const { clock, nearCache } = this.#stores;
    if (inKv || !nearCache) return this.#fromEitherStore(owner, hash, inKv);
    const key = blobKey(owner, hash);
    try {
      return await checkedRead('the cache', hash, withTimeout(clock, NEAR_CACHE_TIMEOUT_MS, nearCache.get(key)));
    } catch {
      const text = await this.#fromEitherStore(owner, hash, inKv);
      nearCache.put(key, text);
      return text;
    }
  }

  /** Reads from the store that should have the blob, and from the other if that fails or, for KV, is slow. */
  async #fromEitherStore(owner: string, hash: string, inKv: boolean): Promise<string> {
    const { clock } = this.#stores;
    const fromKv = (): Promise<string> =>
      checkedRead('KV', hash, withTimeout(clock, KV_TIMEOUT_MS, this.#readKv(blobKey(owner, hash), inKv)));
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

  /** KV remembers a miss for as long as a value. Reading again with a short time takes back the long one. */
  async #readKv(key: string, isExpected: boolean): Promise<string | null> {
    const { readKv } = this.#stores;
    const text = isExpected ? await readKv(key, BLOB_CACHE_SECONDS) : null;
    return text ?? readKv(key, SHORTEST_KV_CACHE_SECONDS);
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
