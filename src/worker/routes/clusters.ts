import { z } from 'zod';
import { clusterDetail, clusterDns, clusterSummary } from '../../api/admin.ts';
import { drainRequest } from '../../api/drains.ts';
import { label } from '../../config/fields.ts';
import { searchList } from '../../resolver/search-path.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { checkCaller } from '../access.ts';
import { type App, endpoint, clusterParams as params, viewOf } from './endpoint.ts';

/** What the kubelet writes into a pod's resolv.conf. */
const NDOTS = 5;

export function addClusterRoutes(app: App): void {
  const path = '/v1/clusters/{cluster}';
  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/clusters',
      summary: 'List the clusters',
      role: 'view',
      result: z.array(clusterSummary),
    },
    (c) => c.var.registry.listClusters(),
  );
  endpoint(
    app,
    { method: 'get', path, summary: 'Show a cluster and its warnings', role: 'view', params, result: clusterDetail },
    (c, input) => c.var.registry.showCluster(input.params),
  );
  endpoint(
    app,
    {
      method: 'get',
      path: `${path}/dns`,
      summary: "Read a cluster's domains and search list",
      role: 'view',
      params,
      query: z.object({ namespace: label.default('default') }),
      result: clusterDns,
    },
    async (c, input) => {
      const view = await viewOf(c);
      checkCaller({ home: input.params.cluster }, view);
      const cluster = view.clusters.get(input.params.cluster) as Cluster;
      return {
        cluster: cluster.id,
        domains: cluster.facts.domains,
        source: cluster.facts.domainSource,
        fleetDomain: `${cluster.id}.${view.config.fleetDomain}`,
        search: searchList(cluster, input.query.namespace),
        ndots: NDOTS,
      };
    },
  );

  const operator = { method: 'post', role: 'operator', params } as const;
  const admin = { ...operator, role: 'admin' } as const;
  endpoint(
    app,
    {
      ...operator,
      path: `${path}/drain`,
      summary: 'Leave a cluster out of shared names',
      body: drainRequest.optional(),
    },
    (c, input) => c.var.registry.setDrained({ ...input.params, ...input.body, drained: true }),
  );
  endpoint(app, { ...operator, path: `${path}/undrain`, summary: 'Let a drained cluster back in' }, (c, input) =>
    c.var.registry.setDrained({ ...input.params, drained: false }),
  );
  endpoint(app, { ...admin, path: `${path}/adopt`, summary: 'Let a rebuilt cluster take over the id' }, (c, input) =>
    c.var.registry.adoptCluster(input.params),
  );
  endpoint(app, { ...admin, method: 'delete', path, summary: 'Remove a cluster and its names' }, (c, input) =>
    c.var.registry.removeCluster(input.params),
  );
}
