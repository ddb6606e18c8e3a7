import { SHAPES } from '../../fleet/names.ts';
import { outsideReach } from '../../fleet/reach.ts';
import type { Cluster } from '../../snapshot/catalog.ts';
import type { NameRule } from '../context.ts';
import { absent, NO_SUCH_SHAPE, PARENT } from '../entry.ts';
import { clustersBelow, readServiceOffers, serviceCandidate } from '../steering/candidates.ts';
import { type Steering, select } from '../steering/select.ts';
import { sharedEntry } from '../steering/shared-entry.ts';

const STATIC_IP_TTL = 300;

/** A service's outside addresses, in the whole fleet or in one cluster. */
export const BALANCER_NAMES: NameRule<'namespace' | 'service'> = {
  shapes: SHAPES.balancer,

  async answer(visit, { namespace, service, port, isTooDeep }) {
    const onlyCluster = visit.cluster;
    const covers = (cluster: Cluster): boolean => !onlyCluster || cluster === onlyCluster;
    visit.rule = onlyCluster ? "one cluster's load balancer" : 'load balancer';
    if (namespace === undefined) return PARENT;
    if (service === undefined) {
      const clusters = await clustersBelow(visit, `lb/${namespace}`);
      return clusters.some(covers) ? PARENT : absent(`no service in namespace ${namespace} has an outside address`);
    }

    const key = `${service}.${namespace}`;
    const offers = await readServiceOffers(visit, key);
    const candidates = offers
      .filter(({ cluster, values }) => covers(cluster) && values.length > 0)
      .map((offer) => serviceCandidate(visit, offer, outsideReach));
    if (candidates.length === 0) {
      visit.missing = key;
      return absent(`${key} has no outside address in ${onlyCluster?.id ?? 'any cluster'}`);
    }

    const steering: Steering = onlyCluster ? { health: 'ignore' } : { health: 'fail open', usePolicy: true };
    const chosen = select(visit, candidates, steering);
    if (isTooDeep) return NO_SUCH_SHAPE;
    const isStatic = onlyCluster && chosen.some(({ offer }) => offer.service.staticIp);
    return sharedEntry(visit, { candidates, chosen, port, ttl: isStatic ? STATIC_IP_TTL : undefined });
  },
};
