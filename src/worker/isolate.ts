import { systemClock } from '../api/clock.ts';
import type { RegistryReply } from '../api/registry-protocol.ts';
import { Reader } from '../reader/reader.ts';
import { CATALOG_KEY } from '../snapshot/catalog.ts';
import type { Env } from './env.ts';
import { logError } from './log.ts';

/** The least that KV allows. Blobs never change, but a miss is cached for as long as a value. */
const CATALOG_CACHE_SECONDS = 30;
const BLOB_CACHE_SECONDS = 60;

let reader: Reader | undefined;

/** The read side that all requests in this isolate share. */
export function readerOf(env: Env): Reader {
  reader ??= new Reader({
    clock: systemClock,
    readKv: (key) =>
      env.SNAPSHOTS.get(key, { cacheTtl: key === CATALOG_KEY ? CATALOG_CACHE_SECONDS : BLOB_CACHE_SECONDS }),
    // A stub belongs to the request that made it.
    callRegistry: (call) => env.REGISTRY.getByName('registry').call(call) as Promise<RegistryReply>,
    log: logError,
  });
  return reader;
}
