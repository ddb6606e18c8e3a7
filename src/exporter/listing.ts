import type { IncomingMessage } from 'node:http';
import { Failure } from '../base/errors.ts';
import { hasStatus, type KubeClient } from '../kube/client.ts';
import { PROTOBUF, readProtobufList } from '../kube/protobuf-list.ts';
import type { KubeObject } from '../kube/watch-stream.ts';
import { Transient } from '../node/http.ts';
import { type Kind, objectKey } from './kinds/kind.ts';
import type { ObjectStore } from './object-store.ts';

const DEFAULT_PAGE_SIZE = 500;
/** Asking a cache that is behind costs 3 s, in which about this many pods can be read in pages. */
const LONG_LIST = 5000;
const MAX_RESTARTS = 5;
/** Like client-go, the exporter retries a throttled request ten times. */
export const THROTTLED_ATTEMPTS = 11;

interface Page {
  metadata?: { continue?: string; resourceVersion?: string; remainingItemCount?: number };
  items?: KubeObject[] | null;
}

/** The objects of one kind: those in one namespace, or else all of them. */
export interface ListTarget {
  kind: Kind;
  namespace?: string | undefined;
}

export interface Listing extends ListTarget {
  path: string;
  onProgress?(count: number): void;
}

/** Gives the path at which a target is listed, or nothing for a CRD that is not installed. */
export async function pathOf(client: KubeClient, { kind, namespace }: ListTarget): Promise<string | undefined> {
  const resource = namespace ? `namespaces/${namespace}/${kind.plural}` : kind.plural;
  for (const version of kind.versions) {
    const base = kind.group ? `/apis/${kind.group}/${version}` : `/api/${version}`;
    if (!kind.optional || (await isServed(client, base, kind.plural))) return `${base}/${resource}`;
  }
  return undefined;
}

/** Discovery is asked, because RBAC answers 403 even for a resource that does not exist. */
async function isServed(client: KubeClient, base: string, plural: string): Promise<boolean> {
  const discovery = await client.optional<{ resources?: { name: string }[] }>(base, 404);
  return discovery?.resources?.some(({ name }) => name === plural) ?? false;
}

export function keysIn(store: ObjectStore, { kind, namespace }: ListTarget): string[] {
  const keys = [...store.of(kind).keys()];
  return namespace ? keys.filter((key) => key.startsWith(`${namespace}/`)) : keys;
}

/** Gives the version that the API server has reached, at the cost of one object. */
export async function currentVersion(client: KubeClient, path: string): Promise<string | undefined> {
  const { metadata } = await client.json<Page>(`${path}?limit=1`);
  return metadata?.resourceVersion;
}

/** Makes the store's objects in one target equal to a whole listing, and gives the version to watch from. */
export async function listInto(client: KubeClient, store: ObjectStore, listing: Listing): Promise<string> {
  const version = await listFromCache(client, store, listing);
  if (version) return version;
  for (let restarts = 0; restarts <= MAX_RESTARTS; restarts++) {
    try {
      return await listAllPages(client, store, listing);
    } catch (error) {
      const hasExpired = hasStatus(error, 410);
      if (!hasExpired) throw error;
    }
  }
  throw new Failure(`the list of ${listing.path} expired ${MAX_RESTARTS + 1} times before its end`);
}

/** Puts a listing's objects in the store as they come, and removes the others only once it has ended. */
class Replacement {
  readonly #store: ObjectStore;
  readonly #kind: Kind;
  readonly #unseen: Set<string>;
  count = 0;

  constructor(store: ObjectStore, target: ListTarget) {
    this.#store = store;
    this.#kind = target.kind;
    this.#unseen = new Set(keysIn(store, target));
  }

  add(object: KubeObject): void {
    this.#store.set(this.#kind, object);
    if (this.#unseen.size > 0) this.#unseen.delete(objectKey(this.#kind, object));
    this.count++;
  }

  finish(): void {
    for (const key of this.#unseen) this.#store.delete(this.#kind, key);
  }
}

/**
 * Reads a long list from the API server's cache, which costs the server a tenth of what pages from etcd do. A cache can
 * lag, so it must first reach the version that etcd has now. This gives nothing if the list must be read in pages.
 */
async function listFromCache(client: KubeClient, store: ObjectStore, listing: Listing): Promise<string | undefined> {
  const { kind, path, onProgress } = listing;
  const { fromProtobuf } = kind;
  if (!fromProtobuf) return undefined;
  const { metadata } = await client.json<Page>(`${path}?limit=1`);
  const { resourceVersion, remainingItemCount = 0 } = metadata ?? {};
  if (!resourceVersion || remainingItemCount < LONG_LIST) return undefined;

  const query = new URLSearchParams({ resourceVersion, resourceVersionMatch: 'NotOlderThan' });
  const replacement = new Replacement(store, listing);
  let response: IncomingMessage | undefined;
  try {
    response = await client.open(`${path}?${query}`, { accept: PROTOBUF });
    const version = await readProtobufList(response, (bytes) => {
      replacement.add(fromProtobuf(bytes));
      if (replacement.count % DEFAULT_PAGE_SIZE === 0) onProgress?.(replacement.count);
    });
    replacement.finish();
    return version;
  } catch {
    // The cache is behind, or the stream broke. Pages can be retried one by one, and they report any lasting fault.
    return undefined;
  } finally {
    response?.destroy();
  }
}

async function listAllPages(client: KubeClient, store: ObjectStore, listing: Listing): Promise<string> {
  const { kind, path, onProgress } = listing;
  const replacement = new Replacement(store, listing);
  const query = new URLSearchParams({ limit: String(kind.pageSize ?? DEFAULT_PAGE_SIZE) });
  for (;;) {
    const { metadata, items } = await client.json<Page>(`${path}?${query}`);
    if (items === undefined) throw new Transient(`the API server sent no list for ${path}`);
    for (const object of items ?? []) replacement.add(object);
    onProgress?.(replacement.count);
    if (!metadata?.continue) {
      replacement.finish();
      return metadata?.resourceVersion ?? '';
    }
    query.set('continue', metadata.continue);
  }
}
