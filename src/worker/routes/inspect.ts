import { z } from 'zod';
import { clientInfo, namePage, type ServeTls } from '../../api/admin.ts';
import { Problem } from '../../api/problem.ts';
import { searchText } from '../../api/shared-names.ts';
import { label } from '../../config/fields.ts';
import { listNames } from '../../reader/name-list.ts';
import { viewerOf } from '../../reader/scoped-reads.ts';
import { Unreadable } from '../../reader/snapshots.ts';
import { Scope } from '../../snapshot/scope.ts';
import { checkCaller } from '../access.ts';
import { readerOf } from '../isolate.ts';
import { type App, endpoint, viewOf } from './endpoint.ts';

const namesQuery = z.object({
  cluster: label.optional(),
  search: searchText.default(''),
  after: z.string().max(253).default(''),
  skip: z.coerce.number().int().min(0).default(0).describe('Pass over this many matches.'),
  limit: z.coerce.number().int().min(1).max(500).default(50),
});

const clientInfoQuery = z.object({
  cluster: z.string().optional().describe("The cluster whose keys are tried first on a proxy's ServiceAccount token."),
});

export function addInspectionRoutes(app: App): void {
  const view = { method: 'get', role: 'view' } as const;
  endpoint(
    app,
    { ...view, path: '/v1/names', summary: 'Search the services', query: namesQuery, result: namePage },
    async (c, { query }) => {
      const view = await viewOf(c);
      checkCaller({ home: query.cluster }, view);
      return listNames(readerOf(c.env).snapshots, viewerOf(view, Scope.of(c.var.grant), Date.now()), query).catch(
        (error) => {
          throw error instanceof Unreadable
            ? new Problem('unavailable', `the data of ${error.owner} is unreadable (${error.message})`)
            : error;
        },
      );
    },
  );

  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/client-info',
      summary: 'Read what a client set-up needs',
      role: 'query',
      query: clientInfoQuery,
      result: clientInfo,
    },
    async (c) => {
      const { config, catalog } = await viewOf(c);
      return {
        role: c.var.grant.role,
        home: c.var.grant.cluster,
        namespaces: c.var.grant.namespaces?.slice(),
        anonymousQueries: config.anonymousQueries,
        forwards: config.upstreams.length > 0,
        fleetDomain: config.fleetDomain,
        federations: config.federations.map(({ name, domain }) => ({ name, domain })),
        hostZones: config.hostZones.map(({ domain, unclaimed }) => ({ domain, unclaimed })),
        negativeTTL: config.negativeTTL,
        sharedTTL: config.sharedTTL,
        clusters: catalog.clusters.map(({ id, facts }) => ({ id, domains: facts.domains })),
        tls: c.env.KUBEDOH_TLS ? (JSON.parse(c.env.KUBEDOH_TLS) as ServeTls) : undefined,
      };
    },
  );
}
