import { enterCluster } from '../cluster-choice.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, NO_SUCH_SHAPE, notReady, PARENT } from '../entry.ts';
import { balancerEntry } from './balancers.ts';
import { clusterZoneEntry } from './cluster-zone.ts';
import { clustersetEntry } from './clusterset.ts';
import { appEntry } from './labels.ts';

/** Of KEP-1645's DNS specification. */
const SCHEMA_VERSION = '1.0.0';

export function clustersetZoneEntry(visit: Visit, [first, ...path]: string[]): Entry | Promise<Entry> {
  visit.rule = 'shared zone';
  if (first === undefined) return PARENT;
  if (first === 'svc') return clustersetEntry(visit, path);
  if (first !== 'dns-version' || path.length > 0) return NO_SUCH_SHAPE;
  return { kind: 'records', ttl: visit.context.view.config.sharedTTL, texts: [SCHEMA_VERSION] };
}

export function fleetZoneEntry(visit: Visit, path: string[]): Entry | Promise<Entry> {
  const [first, ...rest] = path;
  if (first === undefined || first === 'svc' || first === 'dns-version') return clustersetZoneEntry(visit, path);
  if (first === 'lb') return balancerEntry(visit, rest);
  if (first === 'app') return appEntry(visit, rest);

  visit.rule = 'cluster zone';
  const cluster = visit.context.view.clusters.get(first);
  if (!cluster) {
    return first === visit.context.caller.home
      ? notReady(`cluster ${first} has not pushed yet`)
      : absent(`there is no cluster ${first}`);
  }
  visit.zone = `${first}.${visit.zone}`;
  return clusterZoneEntry(visit, enterCluster(visit, cluster, 'the name says so'), rest);
}
