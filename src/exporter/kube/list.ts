import { Failure } from '../../base/errors.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { Transient } from '../../node/http.ts';
import { GROUPS, KINDS, type Kind, type KubeObject, MULTICLUSTER_GROUP, objectKey } from '../kinds.ts';
import type { ObjectStore } from '../object-store.ts';
import { hasStatus, type KubeClient } from './client.ts';

/** Pods and Nodes are many times the size of the rest, and a page is in memory whole. */
const PAGE_SIZES: Partial<Record<Kind, number>> = { Pod: 250, Node: 250 };
const PAGE_SIZE = 500;
const MAX_RESTARTS = 5;

interface Page {
  metadata?: { continue?: string; resourceVersion?: string };
  items?: KubeObject[] | null;
}

export function kindsToRead({ pods }: ExporterConfig): Kind[] {
  return KINDS.filter((kind) => kind !== 'Pod' || pods === 'verified');
}

/** Where a kind is listed, or nothing for a CRD that is not installed. */
export async function pathOf(client: KubeClient, kind: Kind): Promise<string | undefined> {
  const group = GROUPS[kind];
  const plural = `${kind.toLowerCase()}s`;
  if (group !== MULTICLUSTER_GROUP) return group ? `/apis/${group}/v1/${plural}` : `/api/v1/${plural}`;
  // Discovery is asked, because RBAC answers 403 even for a resource that does not exist.
  for (const version of ['v1beta1', 'v1alpha1']) {
    const served = await client.optional<{ resources?: { name: string }[] }>(`/apis/${group}/${version}`, 404);
    if (served?.resources?.some(({ name }) => name === plural)) return `/apis/${group}/${version}/${plural}`;
  }
  return undefined;
}

/** Makes the store's objects of one kind equal to a whole listing, and gives the version to watch from. */
export async function listInto(
  client: KubeClient,
  store: ObjectStore,
  { kind, path }: { kind: Kind; path: string },
  onProgress?: (count: number) => void,
): Promise<string> {
  for (let restarts = 0; ; restarts++) {
    const unseen = new Set(store.of(kind).keys());
    try {
      for (let token = '', count = 0; ; ) {
        const query = new URLSearchParams({
          limit: String(PAGE_SIZES[kind] ?? PAGE_SIZE),
          ...(token && { continue: token }),
        });
        const { metadata, items } = await client.json<Page>(`${path}?${query}`);
        if (items === undefined) throw new Transient(`the API server sent no list for ${path}`);
        for (const object of items ?? []) {
          store.set(kind, object);
          if (unseen.size > 0) unseen.delete(objectKey(kind, object));
        }
        count += items?.length ?? 0;
        onProgress?.(count);
        token = metadata?.continue ?? '';
        if (token) continue;
        for (const key of unseen) store.delete(kind, key);
        return metadata?.resourceVersion ?? '';
      }
    } catch (error) {
      if (!hasStatus(error, 410)) throw error;
      if (restarts === MAX_RESTARTS)
        throw new Failure(`the list of ${path} expired ${MAX_RESTARTS + 1} times before its end`);
    }
  }
}
