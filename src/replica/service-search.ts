import type { NamePage } from '../api/admin.ts';
import { MAX_CLUSTERS_PER_SEARCH, type ServiceFilter } from '../api/names.ts';
import { compareText } from '../base/lists.ts';
import type { Viewer } from '../fleet/index-family.ts';
import { NameSearch, type ServiceTest } from '../fleet/search.ts';
import { servicesByNamespace } from './query-reads.ts';
import type { Snapshots } from './snapshots.ts';

interface Match {
  /** This is `<cluster> <namespace> <service>`. A cluster's id alone is a cursor too, and starts at that cluster. */
  cursor: string;
  cluster: string;
  namespace: string;
  service: string;
}

/** Lists services by their fleet names, in order of cluster, namespace and service. */
export async function searchServices(snapshots: Snapshots, viewer: Viewer, filter: ServiceFilter): Promise<NamePage> {
  const { after, skip, limit } = filter;
  const search = new NameSearch(filter.search, viewer.config);
  const [afterCluster = ''] = after.split(' ');
  const fleet = [...viewer.clusters.values()];
  const clusters = fleet
    .filter(({ id }) => filter.cluster === undefined || id === filter.cluster)
    .filter(({ id }) => id >= afterCluster)
    .sort((a, b) => compareText(a.id, b.id));

  const page: Match[] = [];
  let matches = 0;
  for (const cluster of clusters.slice(0, MAX_CLUSTERS_PER_SEARCH)) {
    const namespaces = await servicesByNamespace(snapshots, cluster, viewer);
    const isFound = search.servicesOf(cluster, fleet);
    const found = matchesIn(cluster.id, namespaces, isFound).filter(({ cursor }) => cursor > after);
    const first = Math.max(0, skip - matches);
    matches += found.length;
    // A cluster that has nothing on this page is only counted, which saves sorting it.
    if (first >= found.length || page.length === limit) continue;
    found.sort((a, b) => compareText(a.cursor, b.cursor));
    page.push(...found.slice(first, first + limit - page.length));
  }

  const unsearched = clusters[MAX_CLUSTERS_PER_SEARCH]?.id ?? null;
  const names = page.map(({ cluster, namespace, service }) => {
    return { name: `${service}.${namespace}.svc.${cluster}.${viewer.config.fleetDomain}`, cluster, namespace, service };
  });
  const last = page.at(-1);
  return { names, next: last && matches > skip + limit ? last.cursor : unsearched, matches, unsearched };
}

function matchesIn(cluster: string, namespaces: Map<string, readonly string[]>, isFound: ServiceTest): Match[] {
  return [...namespaces].flatMap(([namespace, services]) =>
    services
      // The row '' stands for the namespace itself.
      .filter((service) => service !== '' && isFound(service, namespace))
      .map((service) => ({ cursor: `${cluster} ${namespace} ${service}`, cluster, namespace, service })),
  );
}
