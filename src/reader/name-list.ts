import type { NamePage } from '../api/admin.ts';
import type { Viewer } from '../snapshot/scoped-rows.ts';
import { servicesByNamespace } from './scoped-reads.ts';
import type { Snapshots } from './snapshots.ts';

/** This keeps one request within the Worker's CPU and subrequest limits. A page may be short, and still have a next. */
const MAX_CLUSTERS_PER_PAGE = 16;

export interface NameFilter {
  cluster?: string | undefined;
  search: string;
  /** The `next` of the page before. */
  after: string;
  limit: number;
}

/** Lists services by their fleet names, in order of cluster, namespace and service. */
export async function listNames(snapshots: Snapshots, viewer: Viewer, filter: NameFilter): Promise<NamePage> {
  const search = filter.search.trim().toLowerCase();
  // A cursor is `<cluster> <namespace> <service>`, or a cluster's id alone to start at that cluster.
  const [afterCluster = ''] = filter.after.split(' ');
  const clusters = viewer.clusters
    .filter(({ id }) => filter.cluster === undefined || id === filter.cluster)
    .filter(({ id }) => id >= afterCluster)
    .sort((a, b) => (a.id < b.id ? -1 : 1));

  const names: NamePage['names'] = [];
  let lastCursor = filter.after;
  for (const [index, cluster] of clusters.entries()) {
    if (index === MAX_CLUSTERS_PER_PAGE) return { names, next: cluster.id };
    const namespaces = await servicesByNamespace(snapshots, cluster, viewer);
    for (const { namespace, service } of servicesInOrder(namespaces)) {
      const cursor = `${cluster.id} ${namespace} ${service}`;
      const name = `${service}.${namespace}.svc.${cluster.id}.${viewer.config.fleetDomain}`;
      if (cursor <= filter.after || !name.includes(search)) continue;
      if (names.length === filter.limit) return { names, next: lastCursor };
      names.push({ name, cluster: cluster.id, namespace, service });
      lastCursor = cursor;
    }
  }
  return { names, next: null };
}

function* servicesInOrder(
  namespaces: Map<string, readonly string[]>,
): Generator<{ namespace: string; service: string }> {
  for (const namespace of [...namespaces.keys()].sort()) {
    for (const service of (namespaces.get(namespace) ?? []).toSorted()) {
      // The row '' stands for the namespace itself.
      if (service !== '') yield { namespace, service };
    }
  }
}
