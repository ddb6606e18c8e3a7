import type { Cluster } from '../../snapshot/catalog.ts';
import { SHARED } from '../../snapshot/families/shared.ts';
import { type EndpointsRow, isEndpoints, isSummary } from '../../snapshot/rows.ts';
import { bySeniority, isHostname, isRetained, outsideOf, type SharedService } from '../../snapshot/shared-service.ts';
import type { Visit } from '../context.ts';
import type { PortTarget } from '../entry.ts';
import { endpointAddresses, endpointTargets } from '../ports.ts';

/** One cluster's service, as something that a shared name could answer with. */
export interface Offered {
  cluster: Cluster;
  service: string;
  offer: SharedService;
  endpoints: EndpointsRow[];
}

export interface Candidate extends Offered {
  /** Addresses, and load balancer hostnames. With none, `route` says why. */
  addresses: string[];
  route: string;
  /** The ports that go with the addresses, each under a name that leads to this cluster alone. */
  ports(): PortTarget[];
}

/** What each cluster offers under a `<service>.<namespace>`, the most senior first. */
export async function candidatesOf({ context }: Visit, service: string): Promise<Offered[]> {
  const rows = await context.rowReader.fleet(SHARED, service);
  const endpoints = Map.groupBy(rows.filter(isEndpoints), (row) => row.cluster);
  return rows
    .filter(isSummary)
    .sort(bySeniority)
    .flatMap((offer) => {
      // A checkpoint of the index may still name a cluster that was removed.
      const cluster = context.view.clusters.get(offer.cluster);
      context.volatile ||= isRetained(offer, context.now);
      return cluster ? [{ cluster, service, offer, endpoints: endpoints.get(cluster.id) ?? [] }] : [];
    });
}

export function isReachableFromOutside({ offer }: Offered, now: number): boolean {
  return outsideOf(offer, now).length > 0;
}

function ownName({ context }: Visit, { service, cluster }: Offered, subtree: 'svc' | 'lb'): string {
  return `${service}.${subtree}.${cluster.id}.${context.view.config.fleetDomain}`;
}

function candidate(offered: Offered, route: string, addresses: string[], ports: () => PortTarget[]): Candidate {
  const { cluster, service, offer, endpoints } = offered;
  return { cluster, service, offer, endpoints, route, addresses, ports };
}

export function unroutable(offered: Offered, reason: string): Candidate {
  return candidate(offered, reason, [], () => []);
}

export function viaOutside(visit: Visit, offered: Offered): Candidate {
  const addresses = outsideOf(offered.offer, visit.context.now);
  if (addresses.length === 0) return unroutable(offered, 'the service has no outside address');
  const [first = ''] = addresses;
  const plain = !addresses.some(isHostname);
  // An SRV target must not be an alias (RFC 2782).
  const target = !plain && addresses.length === 1 ? first : ownName(visit, offered, 'lb');
  const route = isRetained(offered.offer, visit.context.now) ? 'its held static address' : 'its outside addresses';
  return candidate(offered, route, addresses, () =>
    offered.offer.ports.map((port) => ({ port, target, addresses: plain ? addresses : [] })),
  );
}

export function viaClusterIps(visit: Visit, offered: Offered): Candidate {
  const { ips, ports } = offered.offer;
  if (ips.length === 0) return unroutable(offered, 'the service is headless, and its cluster routes only cluster IPs');
  return candidate(offered, 'its cluster IPs', ips, () =>
    ports.map((port) => ({ port, target: ownName(visit, offered, 'svc'), addresses: ips })),
  );
}

export function viaPods(offered: Offered, parent: string): Candidate {
  if (offered.endpoints.length === 0) return unroutable(offered, 'the service has no ready endpoints');
  return candidate(offered, 'its ready pods', endpointAddresses(offered.endpoints), () =>
    endpointTargets(offered.endpoints, parent),
  );
}

/** Says so if a cluster's own addresses mean nothing to the client. */
export function networkGap({ home }: Visit, { cluster }: Offered): string | undefined {
  const client = home?.facts.network ?? 'default';
  const { network } = cluster.facts;
  return network === client ? undefined : `out of reach: it is on network ${network}, and the client on ${client}`;
}

/** The best way for this client to reach a service in some cluster. */
export function routed(visit: Visit, offered: Offered): Candidate {
  if (isReachableFromOutside(offered, visit.context.now)) return viaOutside(visit, offered);
  const gap = networkGap(visit, offered);
  if (gap) return unroutable(offered, gap);
  return offered.cluster.facts.routable === 'services'
    ? viaClusterIps(visit, offered)
    : viaPods(offered, ownName(visit, offered, 'svc'));
}
