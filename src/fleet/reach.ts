// Decides by which of an offer's addresses a client can reach it. A client is known by its home cluster, if it has one.
//
//   The offer has                    At home        On the same network           On another
//   an outside address               that           that                          that
//   cluster IPs, and is exported     cluster IPs    what its cluster routes       nothing
//   no cluster IP, and is exported   its pods       its pods                      nothing

import type { Cluster } from '../snapshot/catalog.ts';
import { UNDECLARED_NETWORK } from '../snapshot/manifest.ts';
import type { Port } from '../snapshot/rows.ts';
import type { HostOffer, JudgedClaim, ServiceOffer } from './offers.ts';
import { mostSeniorFirst } from './offers.ts';
import type { Reason } from './reasons.ts';

/** A client's home cluster. A client that has none counts as being on the undeclared network. */
export type Home = Cluster | undefined;
type PrivateWay = 'clusterIps' | 'pods';

export type Reach =
  | {
      way: 'outside' | PrivateWay;
      /** This is set if the addresses are private to another cluster, and nobody has declared that the client can reach it. */
      isAssumed: boolean;
      gap?: undefined;
    }
  | { gap: Reason };

export const FROM_OUTSIDE: Reach = { way: 'outside', isAssumed: false };

/** Says why a cluster's cluster IPs and pod addresses mean nothing to a client, if that is so. */
function networkGap({ facts: { network } }: Cluster, home: Home): Reach | undefined {
  const clientNetwork = home?.facts.network ?? UNDECLARED_NETWORK;
  return network === clientNetwork ? undefined : { gap: { kind: 'otherNetwork', network, clientNetwork } };
}

function privately(way: PrivateWay, cluster: Cluster, home: Home): Reach {
  return { way, isAssumed: cluster !== home && cluster.facts.network === UNDECLARED_NETWORK };
}

/** Says whether a client can reach a cluster's cluster IPs or pods. A cluster routes one or the other to its network. */
export function privateReach(cluster: Cluster, way: PrivateWay, home: Home): Reach {
  const routed = cluster.facts.routable === 'services' ? 'clusterIps' : 'pods';
  if (cluster === home) return privately(way, cluster, home);
  const notRouted: Reach = { gap: { kind: routed === 'pods' ? 'routesOnlyPods' : 'routesOnlyClusterIps' } };
  return networkGap(cluster, home) ?? (way === routed ? privately(way, cluster, home) : notRouted);
}

export function hostReach({ cluster, claim, hasAddress, fault }: HostOffer, home: Home): Reach {
  if (!hasAddress) return { gap: fault ?? { kind: 'noAddress' } };
  return claim.reach ? privateReach(cluster, claim.reach, home) : FROM_OUTSIDE;
}

export function outsideReach({ values }: JudgedClaim): Reach {
  return values.length > 0 ? FROM_OUTSIDE : { gap: { kind: 'noOutsideAddress' } };
}

/** A headless service's clients expect its pods, from every cluster, so none of them is doubted. */
export function headlessReach({ cluster, service }: ServiceOffer, home: Home): Reach {
  return (
    networkGap(cluster, home) ?? (service.podPorts ? { way: 'pods', isAssumed: false } : { gap: { kind: 'notReady' } })
  );
}

/** Prefers a service's outside addresses, and then whatever its cluster routes to the client's network. */
export function serviceReach(offer: ServiceOffer, home: Home): Reach {
  const { cluster, service, values } = offer;
  if (values.length > 0) return FROM_OUTSIDE;
  const isHeadless = service.ips.length === 0;
  if (cluster.facts.routable === 'services') {
    return (
      networkGap(cluster, home) ??
      (isHeadless ? { gap: { kind: 'headlessUnrouted' } } : privately('clusterIps', cluster, home))
    );
  }
  const pods = headlessReach(offer, home);
  return pods.gap || isHeadless ? pods : privately('pods', cluster, home);
}

/** Under its clusterset name, a service answers a client at home with its cluster IPs. */
export function exportReach(offer: ServiceOffer, home: Home): Reach {
  const hasIpsAtHome = offer.cluster === home && offer.service.ips.length > 0;
  return hasIpsAtHome ? privately('clusterIps', offer.cluster, home) : serviceReach(offer, home);
}

/** The oldest export decides whether a clusterset name is headless. */
export function isHeadlessName(exported: readonly ServiceOffer[]): boolean {
  return mostSeniorFirst(exported)[0]?.service.ips.length === 0;
}

/** Names the first of a service's ports for which its pods listen on another number, if there is one. */
export function portMismatchOf(servicePorts: Port[], podPorts: Port[] = []): string | undefined {
  const numbers = new Map(servicePorts.map(([name, protocol, number]) => [`${name}/${protocol}`, number]));
  for (const [name, protocol, listening] of podPorts) {
    const dialled = numbers.get(`${name}/${protocol}`) ?? listening;
    if (dialled !== listening) return `pods listen on port ${listening}, and the service on ${dialled}`;
  }
  return undefined;
}
