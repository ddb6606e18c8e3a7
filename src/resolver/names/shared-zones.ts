import { enterCluster } from '../cluster-choice.ts';
import type { Visit } from '../context.ts';
import { absent, NO_SUCH_SHAPE, type Node, notReady, PARENT } from '../entry.ts';
import { balancerNode } from './balancers.ts';
import { clusterZoneNode } from './cluster-zone.ts';
import { clustersetNode } from './clusterset.ts';
import { appNode } from './labels.ts';

/** Of KEP-1645's DNS specification. */
const SCHEMA_VERSION = '1.0.0';

export function clustersetZoneNode(visit: Visit, [first, ...path]: string[]): Node | Promise<Node> {
  visit.rule = 'shared zone';
  if (first === undefined) return PARENT;
  if (first === 'svc') return clustersetNode(visit, path);
  if (first !== 'dns-version' || path.length > 0) return NO_SUCH_SHAPE;
  return { kind: 'records', ttl: visit.context.topology.config.sharedTTL, texts: [SCHEMA_VERSION] };
}

export function fleetZoneNode(visit: Visit, path: string[]): Node | Promise<Node> {
  const [first, ...rest] = path;
  if (first === undefined || first === 'svc' || first === 'dns-version') return clustersetZoneNode(visit, path);
  if (first === 'lb') return balancerNode(visit, rest);
  if (first === 'app') return appNode(visit, rest);

  visit.rule = 'cluster zone';
  const cluster = visit.context.topology.clusters.get(first);
  if (!cluster) {
    return first === visit.context.home
      ? notReady(`cluster ${first} has not pushed yet`)
      : absent(`there is no cluster ${first}`);
  }
  visit.zone = `${first}.${visit.zone}`;
  return clusterZoneNode(visit, enterCluster(visit, cluster, 'the name says so'), rest);
}
