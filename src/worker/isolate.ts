import { waitUntil } from 'cloudflare:workers';
import type { RegistryReply } from '../api/registry.ts';
import { systemClock } from '../base/time.ts';
import { PollingReplica } from '../replica/polling/replica.ts';
import type { RequestHeaders } from '../resolver/upstreams/exchange.ts';
import type { Env, RegistryObject } from './env.ts';
import { subrequestHeadersOf } from './env.ts';
import { logError } from './errors.ts';
import { kvFeed, type NearCache, RegistryLink } from './registry-link.ts';

/** A cache with a name is apart from the one that serves the public, so no request from outside can read it. */
const CACHE_NAME = 'kubedoh-blobs';
const HEADERS = { 'cache-control': 'max-age=86400' };

/** The URL of the latest request. Cloudflare wants the keys of the cache to lie under the Worker's own host. */
let latestUrl = '';

/** Each request starts with this. */
export function noteRequest({ url }: Request, env: Env): void {
  latestUrl = url;
  latestEnv = env;
}

const urlOf = (key: string): string => `https://${new URL(latestUrl).hostname}/${key}`;

/** Cloudflare's Cache API. It is documented only for custom domains, and elsewhere may keep nothing. */
const LOCATION_CACHE: NearCache = {
  async get(key) {
    const response = await (await caches.open(CACHE_NAME)).match(urlOf(key));
    return response ? response.text() : null;
  },

  put(key, text) {
    const store = async (): Promise<void> =>
      (await caches.open(CACHE_NAME)).put(urlOf(key), new Response(text, { headers: HEADERS }));
    waitUntil(store().catch(() => {}));
  },
};

/** What all requests in one isolate share. */
export interface Isolate {
  replica: PollingReplica;
  link: RegistryLink;
}

let isolate: Isolate | undefined;
/** Bindings may change under a running isolate, so it always uses those of the latest request. */
let latestEnv: Env;

/** Cloudflare heeds the hint only on the call that creates the Registry, and any call may be that one. */
export function registryStub({ REGISTRY, KUBEDOH_LOCATION }: Env): DurableObjectStub<RegistryObject> {
  return REGISTRY.getByName('registry', KUBEDOH_LOCATION && { locationHint: KUBEDOH_LOCATION });
}

function newIsolate(env: Env): Isolate {
  const common = { clock: systemClock, log: logError };
  const link = new RegistryLink({
    ...common,
    // A stub belongs to the request that made it, so each call makes its own.
    send: async (call) => (await registryStub(latestEnv).call(call)) as RegistryReply,
    // A server of one's own has the Registry beside it, and gains nothing from another copy.
    nearCache: env.KUBEDOH_LOCAL ? undefined : LOCATION_CACHE,
  });
  let isKvBehind = Boolean(env.KUBEDOH_KV_ONLY);
  const checkpoints = kvFeed(async (key, cacheTtl) => {
    // While `serve` runs on a copy of its storage, KV is not believed until the Registry has written all that it can.
    if (isKvBehind) await registryStub(latestEnv).flushToKv();
    isKvBehind = false;
    return latestEnv.SNAPSHOTS.get(key, { cacheTtl });
  });
  const upstreamHeaders = subrequestHeadersOf(env);
  return { link, replica: new PollingReplica({ ...common, feed: link, checkpoints, upstreamHeaders }) };
}

export function isolateOf(env: Env): Isolate {
  isolate ??= newIsolate(env);
  return isolate;
}

export function subrequestHeaders(): RequestHeaders {
  return subrequestHeadersOf(latestEnv);
}
