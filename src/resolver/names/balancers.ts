import type { Cluster } from '../../snapshot/catalog.ts';
import type { Visit } from '../context.ts';
import { absent, type Entry, PARENT } from '../entry.ts';
import { clustersBelow } from '../parents.ts';
import { candidatesOf, viaOutside } from '../steering/candidates.ts';
import { select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

const STATIC_IP_TTL = 300;

/** The names below `lb.<fleetDomain>`; with `only`, those below `lb.<cluster>.<fleetDomain>`. */
export async function balancerEntry(visit: Visit, path: string[], only?: Cluster): Promise<Entry> {
  const [namespace, serviceName, ...below] = path;
  visit.rule = only ? "one cluster's load balancer" : 'load balancer';
  const covers = (cluster: Cluster): boolean => !only || cluster === only;
  if (namespace === undefined) return PARENT;
  if (serviceName === undefined) {
    const clusters = await clustersBelow(visit, `lb/${namespace}`);
    return clusters.some(covers) ? PARENT : absent(`no service in namespace ${namespace} has an outside address`);
  }

  const key = `${serviceName}.${namespace}`;
  const candidates = (await candidatesOf(visit, key))
    .filter(({ cluster }) => covers(cluster))
    .map((offered) => viaOutside(visit, offered))
    .filter(({ addresses }) => addresses.length > 0);
  if (candidates.length === 0) {
    visit.missing = key;
    return absent(`${key} has no outside address in ${only?.id ?? 'any cluster'}`);
  }
  const chosen = select(visit, candidates, only ? { health: 'ignore' } : { health: 'fail open', policy: true });
  const ttl = only && chosen[0]?.offer.staticIp ? STATIC_IP_TTL : undefined;
  return sharedEntry(visit, { candidates, chosen, below, ttl });
}
