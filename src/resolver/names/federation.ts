import type { Federation, ResolverConfig } from '../../config/resolver.ts';
import { isLabel } from '../../dns/name.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import { SERVICES } from '../../snapshot/families/services.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { isEndpoints } from '../../snapshot/rows.ts';
import type { Visit } from '../context.ts';
import { type Entry, PARENT } from '../entry.ts';
import { clusterFault } from '../steering/select.ts';
import { serviceEntry } from './services.ts';

/** The federation whose pattern a path below `svc` fits: `[federation, namespace, service]`, or the start of that. */
export function federationOf(config: ResolverConfig, path: string[]): Federation | undefined {
  const federation = config.federations.find(({ name }) => name === path[0]);
  return federation && path.length <= 3 && path.every(isLabel) ? federation : undefined;
}

/** `<service>.<namespace>.<federation>.svc.<zone>`: the literal name if there is one, else a CNAME. */
export async function federationEntry(
  visit: Visit,
  cluster: Cluster,
  federation: Federation,
  path: string[],
): Promise<Entry> {
  const { rowReader, view } = visit.context;
  const key = path.length === 3 ? `${path[2]}.${path[1]}` : undefined;
  // The CNAME's target is read now, beside the rest, to save a cold query two round trips.
  const [literal, own] = await Promise.all([
    serviceEntry(visit, cluster, path),
    key && federation.preferLocal ? rowReader.cluster(cluster, SERVICES, key) : [],
    key && rowReader.fleet(SHARED, key).catch(() => undefined),
  ]);
  if (literal.kind !== 'absent') return literal;
  visit.rule = `federation ${federation.name}`;
  visit.missing = undefined;
  if (key === undefined) return PARENT;

  const ttl = view.config.sharedTTL;
  if (federation.preferLocal) {
    const unready = own.length === 0 ? 'the cluster has no such service' : 'the service has no ready endpoints';
    const fault = clusterFault(cluster) ?? (own.some(isEndpoints) ? undefined : unready);
    const reason = fault ?? 'preferLocal: its own service is healthy';
    visit.verdicts.push({ cluster: cluster.id, service: key, taken: !fault, reason, addresses: [] });
    if (!fault) return { kind: 'alias', target: `${key}.svc.${visit.zone}`, ttl };
  }

  const [place = {}] = cluster.facts.places;
  const withRegion = federation.target === 'zone-region' || view.isAmbiguous(place);
  const parts = [key, federation.name, 'svc', place.zone, withRegion && place.region, federation.domain];
  return { kind: 'alias', target: parts.filter(Boolean).join('.'), ttl };
}
