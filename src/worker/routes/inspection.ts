// The routes that an isolate answers from its own replica, and that therefore work while the Registry is down.

import type { ClientInfo, NamePage, ServeTls } from '../../api/admin.ts';
import { deploymentProof } from '../../api/admin.ts';
import type { ServiceFilter } from '../../api/names.ts';
import type { InputOf, ResultOf } from '../../api/operations.ts';
import { Problem } from '../../api/problem.ts';
import { VERSION } from '../../base/version.ts';
import type { ResolverConfig } from '../../config/resolver.ts';
import { maskResolverConfig } from '../../config/urls.ts';
import { Scope } from '../../fleet/scope.ts';
import { viewerOf } from '../../replica/query-reads.ts';
import { searchServices } from '../../replica/service-search.ts';
import { Unreadable } from '../../replica/snapshots.ts';
import { zoneInfoOf } from '../../resolver/catalog-view.ts';
import { searchList } from '../../resolver/resolve.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { PUSH_FORMAT } from '../../snapshot/formats.ts';
import { checkCaller, requireSetUp } from '../access.ts';
import { isolateOf } from '../isolate.ts';
import { type RequestContext, viewOf } from './caller.ts';

/** This is what the kubelet writes into a pod's resolv.conf. */
const NDOTS = 5;

export async function health(): Promise<string> {
  return 'ok\n';
}

export async function readiness(c: RequestContext): Promise<string> {
  requireSetUp(c.env);
  const { catalog } = await viewOf(c);
  if (c.env.KUBEDOH_READ_AHEAD) c.executionCtx.waitUntil(isolateOf(c.env).replica.ahead.read(catalog));
  return 'ok\n';
}

export async function version(): Promise<ResultOf<'version'>> {
  return { version: VERSION, format: PUSH_FORMAT };
}

export async function prove(c: RequestContext, { challenge }: InputOf<'prove'>): Promise<ResultOf<'prove'>> {
  const key = c.env.KUBEDOH_PROOF_KEY;
  if (!key) throw new Problem('not-found', 'this Worker was not uploaded by kubedoh deploy');
  const { host } = new URL(c.req.url);
  return { host, proof: deploymentProof(key, challenge, host) };
}

export async function configInUse(c: RequestContext): Promise<ResolverConfig> {
  return maskResolverConfig((await viewOf(c)).config);
}

export async function clusterDns(
  c: RequestContext,
  { cluster: id, namespace }: InputOf<'clusterDns'>,
): Promise<ResultOf<'clusterDns'>> {
  const view = await viewOf(c);
  checkCaller({ home: id }, view);
  const cluster = view.clusters.get(id) as Cluster;
  return {
    cluster: id,
    domains: cluster.facts.domains,
    source: cluster.facts.domainSource,
    fleetDomain: `${id}.${view.config.fleetDomain}`,
    search: searchList(cluster, namespace),
    ndots: NDOTS,
  };
}

export async function listServices(c: RequestContext, filter: ServiceFilter): Promise<NamePage> {
  const view = await viewOf(c);
  checkCaller({ home: filter.cluster }, view);
  const viewer = viewerOf(view, Scope.of(c.var.grant), Date.now());
  return searchServices(isolateOf(c.env).replica.snapshots, viewer, filter).catch((error) => {
    if (!(error instanceof Unreadable)) throw error;
    throw new Problem('unavailable', `the data of ${error.dataset} is unreadable (${error.message})`);
  });
}

export async function clientInfo(c: RequestContext): Promise<ClientInfo> {
  const view = await viewOf(c);
  const { role, cluster, namespaces } = c.var.grant;
  return {
    role,
    home: cluster,
    namespaces: namespaces?.slice(),
    anonymousQueries: view.config.anonymousQueries,
    ...zoneInfoOf(view),
    tls: c.env.KUBEDOH_TLS ? (JSON.parse(c.env.KUBEDOH_TLS) as ServeTls) : undefined,
  };
}
