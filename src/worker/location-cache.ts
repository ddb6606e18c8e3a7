import { waitUntil } from 'cloudflare:workers';
import type { NearCache } from '../reader/stores.ts';

/** A cache with a name is apart from the one that serves the public, so no request from outside can read it. */
const CACHE_NAME = 'kubedoh-blobs';
const HEADERS = { 'cache-control': 'max-age=86400' };

const urlOf = (key: string): string => `https://kubedoh.invalid/${key}`;

/** Cloudflare's Cache API. It is documented only for custom domains, and elsewhere may keep nothing. */
export const LOCATION_CACHE: NearCache = {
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
