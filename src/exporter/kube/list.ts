import { Failure } from '../../base/errors.ts';
import { Transient } from '../../node/http.ts';
import { type Kind, type KubeObject, objectKey } from '../kinds/kind.ts';
import type { ObjectStore } from '../object-store.ts';
import { hasStatus, type KubeClient } from './client.ts';

const DEFAULT_PAGE_SIZE = 500;
const MAX_RESTARTS = 5;
/** Like client-go, the exporter retries a throttled request ten times. */
export const THROTTLED_ATTEMPTS = 11;

interface Page {
  metadata?: { continue?: string; resourceVersion?: string };
  items?: KubeObject[] | null;
}

/** The objects of one kind: those in one namespace, or else all of them. */
export interface Scope {
  kind: Kind;
  namespace?: string | undefined;
}

export interface Listing extends Scope {
  path: string;
  onProgress?(count: number): void;
}

/** Gives the path at which a scope is listed, or nothing for a CRD that is not installed. */
export async function pathOf(client: KubeClient, { kind, namespace }: Scope): Promise<string | undefined> {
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

export function keysIn(store: ObjectStore, { kind, namespace }: Scope): string[] {
  const keys = [...store.of(kind).keys()];
  return namespace ? keys.filter((key) => key.startsWith(`${namespace}/`)) : keys;
}

/** Gives the version that the API server has reached, at the cost of one object. */
export async function currentVersion(client: KubeClient, path: string): Promise<string | undefined> {
  const { metadata } = await client.json<Page>(`${path}?limit=1`);
  return metadata?.resourceVersion;
}

/** Makes the store's objects in one scope equal to a whole listing, and gives the version to watch from. */
export async function listInto(client: KubeClient, store: ObjectStore, listing: Listing): Promise<string> {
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

async function listAllPages(
  client: KubeClient,
  store: ObjectStore,
  { kind, namespace, path, onProgress }: Listing,
): Promise<string> {
  const unseen = new Set(keysIn(store, { kind, namespace }));
  const query = new URLSearchParams({ limit: String(kind.pageSize ?? DEFAULT_PAGE_SIZE) });
  let count = 0;
  for (;;) {
    const { metadata, items } = await client.json<Page>(`${path}?${query}`);
    if (items === undefined) throw new Transient(`the API server sent no list for ${path}`);
    for (const object of items ?? []) {
      store.set(kind, object);
      if (unseen.size > 0) unseen.delete(objectKey(kind, object));
    }
    count += items?.length ?? 0;
    onProgress?.(count);
    if (!metadata?.continue) {
      for (const key of unseen) store.delete(kind, key);
      return metadata?.resourceVersion ?? '';
    }
    query.set('continue', metadata.continue);
  }
}
