import type { Cluster } from '../../snapshot/catalog.ts';
import type { Visit } from '../context.ts';
import { type Entry, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import { balancerEntry } from './balancers.ts';
import { federationEntry, federationOf } from './federation.ts';
import { podEntry } from './pods.ts';
import { serviceEntry } from './services.ts';

/** Of the Kubernetes DNS specification. */
const SCHEMA_VERSION = '1.1.0';

/** The labels that are ours directly below any cluster's domain, even a public one. */
export const CLUSTER_SUBTREES: readonly string[] = ['svc', 'pod'];
export const CLUSTER_TEXT_NAMES: readonly string[] = ['dns-version', 'cluster-domain'];

/** A name in one of a cluster's domains, or in `<cluster>.<fleetDomain>`. */
export function clusterZoneEntry(visit: Visit, cluster: Cluster, [first, ...path]: string[]): Entry | Promise<Entry> {
  const { config } = visit.context.view;
  const { domains, ttl } = cluster.facts;
  visit.rule = 'cluster zone';
  if (first === undefined) return PARENT;
  if (first === 'svc') {
    const federation = federationOf(config, path);
    return federation ? federationEntry(visit, cluster, federation, path) : serviceEntry(visit, cluster, path);
  }
  if (first === 'pod') return podEntry(visit, cluster, path);
  if (first === 'lb' && visit.zone === `${cluster.id}.${config.fleetDomain}`) {
    return balancerEntry(visit, path, cluster);
  }
  if (path.length > 0 || !CLUSTER_TEXT_NAMES.includes(first)) return NO_SUCH_SHAPE;
  return { kind: 'records', ttl, texts: first === 'dns-version' ? [SCHEMA_VERSION] : domains };
}
